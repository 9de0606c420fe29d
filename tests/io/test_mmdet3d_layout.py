import pickle

import numpy as np
import pytest

from tests.raw_data import S3DIS, SCANNET, SCANNET200, write_raw
from uga_mm.errors import UserError
from uga_mm.io.layouts import open_scenes
from uga_mm.io.mmdet3d_layout import MMDet3DScenes
from uga_mm.io.scene_folders import SceneFolders
from uga_mm.structures import ClassSplit

NAME, FILE = "val/scene0001_00", "scene0001_00.bin"


@pytest.fixture
def export(tmp_path, monkeypatch):
    monkeypatch.setenv("UGA_CACHE", str(tmp_path / "cache"))
    write_raw("mmdet3d_scannet", tmp_path, train=1, val=1)
    return tmp_path


def write_scene(root, file, raw_ids):
    points = np.array([[n, n % 2, 0, 10, 20, 30] for n in range(len(raw_ids))], np.float32)
    points.tofile(root / "points" / file)
    np.array(raw_ids, np.int64).tofile(root / "semantic_mask" / file)


def test_scannet_worked_by_hand(export):
    write_scene(export, FILE, [0, 1, 13, 11, 39, 40])
    scenes = open_scenes(export, SCANNET)
    assert (scenes.names("val"), scenes.names("test")) == ([NAME], [])
    assert NAME in scenes
    assert "train/scene0001_00" not in scenes
    assert scenes.read_labels(NAME).tolist() == [-1, 0, -1, 10, 19, -1]
    scene = scenes.read(NAME)
    assert (scene.coord[3].tolist(), scene.color[3].tolist()) == ([3, 1, 0], [10, 20, 30])
    assert np.abs(scene.normal[3]).tolist() == [0, 0, 1]

    own = ClassSplit.of({"base": ["picture"], "novel": ["wall"]})
    assert open_scenes(export, own).read_labels(NAME).tolist() == [-1, 1, -1, 0, -1, -1]


def test_s3dis_rooms_are_named_as_their_folders(tmp_path):
    write_raw("mmdet3d_s3dis", tmp_path, train=1, val=2)
    write_scene(tmp_path, "Area_5_office_2.bin", [0, 11, 12, 13])
    scenes = open_scenes(tmp_path, S3DIS)
    assert scenes.names("Area_5") == ["Area_5/office_1", "Area_5/office_2"]
    assert scenes.read_labels("Area_5/office_2").tolist() == [0, 11, 12, 12]


def test_the_layout_is_chosen_by_content(export):
    assert isinstance(open_scenes(export / "absent", SCANNET), SceneFolders)
    assert isinstance(open_scenes(export, SCANNET), MMDet3DScenes)
    (export / NAME).mkdir(parents=True)
    (export / NAME / "coord.npy").touch()
    assert isinstance(open_scenes(export, SCANNET200), SceneFolders)


@pytest.mark.parametrize("classes", [SCANNET200, S3DIS])
def test_classes_that_the_ids_cannot_give_are_refused(export, classes):
    with pytest.raises(UserError, match=r"NYU40.*create_data"):
        open_scenes(export, classes)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_old_info_files_with_arrays(export, protocol):
    boxes = {"name": np.array(["bed"]), "class": np.arange(3), "none": np.empty(0)}
    infos = [{"pts_path": f"points\\{FILE}", "annos": boxes}]
    (export / "scannet_infos_val.pkl").write_bytes(pickle.dumps(infos, protocol))
    assert open_scenes(export, SCANNET).names("val") == [NAME]


def test_an_info_file_runs_no_code(export, capsys):
    class Printing:
        def __reduce__(self):
            return print, ("ran",)

    (export / "scannet_infos_val.pkl").write_bytes(pickle.dumps([Printing()]))
    with pytest.raises(UserError, match=r"builtins\.print"):
        open_scenes(export, SCANNET).names("val")
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("scannet_infos_val.pkl", b"", "info file"),
        (f"points/{FILE}", bytes(25), "25 bytes"),
        (f"semantic_mask/{FILE}", bytes(16), "2 labels"),
        (f"semantic_mask/{FILE}", np.int64(41).tobytes(), "label 41"),
    ],
)
def test_damaged_files_are_named(export, file, content, message):
    write_scene(export, FILE, [1])
    (export / file).write_bytes(content)
    with pytest.raises(UserError, match=message) as caught:
        open_scenes(export, SCANNET).read_labels(NAME)
    assert file in str(caught.value)
