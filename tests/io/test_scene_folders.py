import numpy as np
import pytest

from tests.scenes import CLASSES, write_scene
from uga_mm.errors import UserError
from uga_mm.io.scene_folders import SceneFolders


@pytest.fixture
def folder(tmp_path):
    return write_scene(tmp_path / "train/a", floor=3)


def read(folder):
    source = SceneFolders(folder.parents[1], CLASSES)
    return source.read("train/a"), source.read_labels("train/a")


@pytest.mark.parametrize(
    "labels", [np.uint8([4, 0, 1]), np.float32([4, -1, 1]), np.int16([[4, 2], [-1, -1], [1, -1]])]
)
def test_labels_of_any_type_and_scannetpps_columns(folder, labels):
    np.save(folder / "segment.npy", labels)
    found = read(folder)[1]
    assert found.dtype == np.int64 and found.tolist() == labels.reshape(3, -1)[:, 0].tolist()


@pytest.mark.parametrize(
    "file, values, message",
    [
        ("segment", [0, 5, 0], "label 5, which is out of range"),
        ("segment", np.uint8([0, 255, 0]), "label 255"),
        ("segment", [0, -100, 0], "label -100"),
        ("segment", [0, 1.5, 0], "label 1.5"),
        ("segment", [0, np.nan, 0], "label nan"),
        ("segment", [0, 1], "has 3 points"),
        ("segment", ["floor"] * 3, "not numbers"),
        ("segment", np.array([0, 1, None]), "Python objects"),
        ("coord", np.full((3, 3), np.inf), "not finite"),
        ("coord", np.zeros((3, 6)), "shape"),
        ("normal", np.zeros((2, 3)), "shape"),
        ("color", np.full((3, 3), 0.5), "0 to 255"),
        ("color", np.full((3, 3), 40000, np.uint16), "0 to 255"),
    ],
)
def test_a_wrong_array_is_refused_by_name(folder, file, values, message):
    np.save(folder / f"{file}.npy", values)
    with pytest.raises(UserError, match=f"{file}.npy.*{message}"):
        read(folder)


@pytest.mark.parametrize("length", [0, 50, -4, None])
def test_a_short_or_missing_file_is_refused_by_name(folder, length):
    path = folder / "coord.npy"
    path.unlink() if length is None else path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(UserError, match=r"Cannot read .*coord\.npy"):
        read(folder)


def test_map_coordinates_keep_their_millimetres_and_normals_are_estimated(tmp_path):
    folder = write_scene(tmp_path / "train/a", floor=200)
    floor = np.load(folder / "coord.npy") * np.array([1, 1, 0])
    np.save(folder / "coord.npy", floor + np.array([6e5, 5e6, 300]))
    (folder / "normal.npy").unlink()
    scene, _ = read(folder)
    np.testing.assert_allclose(scene.coord - scene.coord[0], floor - floor[0], atol=1e-5)
    np.testing.assert_allclose(np.abs(scene.normal[:, 2]), 1, atol=1e-4)
