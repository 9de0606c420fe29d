import argparse

import numpy as np
import pytest

from tests.raw_data import write_raw
from uga_mm.cli import create_data
from uga_mm.errors import UserError
from uga_mm.io.layouts import open_scenes
from uga_mm.preparation.scannetpp import TRAIN_SPLIT
from uga_mm.structures import ClassSplit


def run(*arguments):
    parser = argparse.ArgumentParser()
    create_data.add_arguments(parser)
    create_data.run(parser.parse_args(map(str, arguments)))


@pytest.mark.parametrize(
    ("dataset", "options", "class_split", "split"),
    [
        ("scannet", [], "scannet", "train"),
        ("scannet", [], "scannet200", "train"),
        ("scannetpp", [], "scannetpp", TRAIN_SPLIT),
        ("scannetpp", ["--pieces", "release"], "scannetpp", TRAIN_SPLIT),
        ("s3dis", [], "s3dis", "Area_1"),
        ("office", [], "s3dis", "train"),
    ],
)
def test_raw_data_becomes_scenes_that_hold_every_class(
    tmp_path, monkeypatch, dataset, options, class_split, split
):
    monkeypatch.setenv("UGA_DATA", str(tmp_path))
    write_raw(dataset, tmp_path / "raw", train=1, val=1)
    run(dataset, "--root-path", tmp_path / "raw", *options)
    classes = ClassSplit.of(class_split)
    scenes = open_scenes(tmp_path / dataset, classes)
    (name,) = scenes.names(split)
    labels = classes.to_model_labels(scenes.read_labels(name), keep_novel=True)
    assert len(scenes.read(name)) == len(labels)
    assert np.bincount(labels[labels >= 0], minlength=len(classes.names)).min() > 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("scannet", "Give --root-path"),
        ("scannet --root-path absent", "not a folder"),
        ("scannet --root-path .", "holds scans/"),
        ("scannetpp --root-path .", "holds data/"),
        ("s3dis --root-path .", "Stanford3dDataset"),
        ("office --root-path .", "_pred.txt"),
        ("office --root-path . --pieces release", "option of scannetpp"),
        ("synthetic --workers 0", "--workers"),
        ("synthetic --train -1", "--train"),
        ("synthetic --out-dir file", "Cannot prepare file"),
    ],
)
def test_mistakes_are_named(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match=message):
        run(*arguments.split())
