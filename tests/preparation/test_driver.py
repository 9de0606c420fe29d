import shutil

import numpy as np
import pytest

from uga_mm.errors import UserError
from uga_mm.preparation.driver import Job, prepare
from uga_mm.preparation.synthetic import create_synthetic

SETTINGS = {"dataset": "test"}
ARRAYS = {"coord.npy": np.zeros((1, 3)), "color.npy": np.ones((1, 3))}


def test_only_missing_folders_are_made_again(tmp_path):
    calls = []

    def job(name, suffixes):
        return Job("train", name, lambda: calls.append(name) or dict.fromkeys(suffixes, ARRAYS))

    jobs = [job("whole", [""]), job("cut", ["_0", "_1"]), job("tiny", [])]
    prepare(tmp_path, SETTINGS, jobs, 1)
    shutil.rmtree(tmp_path / "train/cut_1")
    prepare(tmp_path, SETTINGS, jobs, 1)
    assert calls == ["whole", "cut", "tiny", "cut"]
    assert sorted(p.name for p in (tmp_path / "train").iterdir()) == ["cut_0", "cut_1", "whole"]


def test_an_interrupted_scene_does_not_appear(tmp_path, monkeypatch):
    def save(file, array):
        if array.any():
            raise KeyboardInterrupt

    jobs = [Job("train", "room", lambda: {"": ARRAYS})]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(np, "save", save)
        prepare(tmp_path, SETTINGS, jobs, 1)
    assert not list((tmp_path / "train").iterdir())
    prepare(tmp_path, SETTINGS, jobs, 1)
    assert np.load(tmp_path / "train/room/coord.npy").shape == (1, 3)


def test_other_settings_are_refused_once_there_are_scenes(tmp_path):
    prepare(tmp_path, {"dataset": "other"}, [], 1)
    prepare(tmp_path, SETTINGS, [Job("train", "room", lambda: {"": ARRAYS})], 1)
    with pytest.raises(UserError, match="other settings"):
        prepare(tmp_path, {"dataset": "other"}, [], 1)
    (tmp_path / "preparation.json").unlink()
    with pytest.raises(UserError, match="how they were made"):
        prepare(tmp_path, SETTINGS, [], 1)


def test_two_workers_write_what_one_does(tmp_path):
    def files(workers):
        root = tmp_path / str(workers)
        create_synthetic(root, train=2, val=1, workers=workers, points=500)
        return {path.relative_to(root): path.read_bytes() for path in root.rglob("*.npy")}

    assert len(alone := files(1)) == 12
    assert files(2) == alone
