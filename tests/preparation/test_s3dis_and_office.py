import numpy as np
import pytest

from tests.raw_data import write_lines
from uga_mm.errors import UserError
from uga_mm.preparation.office import create_office
from uga_mm.preparation.s3dis import create_s3dis, read_points


def test_an_s3dis_room_worked_by_hand(tmp_path):
    folder = tmp_path / "raw/Area_5/WC_1/Annotations"
    write_lines(folder / "wall_1.txt", ["0 0 0 1 2 3", "0 1 0 1 2 3"])
    write_lines(folder / "stairs_1.txt", ["1 0 0 4.000000 5 6"])
    write_lines(folder / "Board_1.TXT", ["2 0 0 7 8 9"])
    write_lines(folder / "beam_1.txt", [])
    write_lines(folder / "._wall_1.txt", ["left by macOS"])
    write_lines(tmp_path / "raw/Area_5/Area_5_alignmentAngle.txt", ["WC_1 0"])
    create_s3dis(tmp_path / "raw", tmp_path / "out")
    room = tmp_path / "out/Area_5/WC_1"
    assert np.load(room / "segment.npy").tolist() == [11, 12, 2, 2]
    assert np.load(room / "color.npy")[:, 0].tolist() == [7, 4, 1, 1]
    assert np.abs(np.load(room / "normal.npy")).tolist() == [[0, 0, 1]] * 4


def test_the_known_damage_in_s3dis_is_mended(tmp_path):
    path = tmp_path / "ceiling_1.txt"
    write_lines(path, ["-9.1\x160 0 0 185\x00187 103.0\x100000", "0 0 0 1 1 167.\x1000000"])
    assert read_points(path).tolist() == [[-9.16, 0, 0, 185, 187, 103], [0, 0, 0, 1, 1, 167]]


@pytest.mark.parametrize(
    ("line", "message"),
    [("0 0 0 1 1 1\0\0\0", "line 2"), ("0 0 0 1 1 256", "colour 256"), ("0 0 0 .5 1 1", "0.5")],
)
def test_other_damage_is_refused(tmp_path, line, message):
    write_lines(tmp_path / "wall_1.txt", ["0 0 0 1 1 1", line])
    with pytest.raises(UserError, match=message):
        read_points(tmp_path / "wall_1.txt")


def write_office_room(root, name, labels=(7, 8, 9)):
    lines = ["1 0 0 1 1 1 0.9 2", "0 0 0 2 2 2 0.9 2", "1 0 0 3 3 3 0.9 2"]
    write_lines(root / f"Area_6_{name}_pred.txt", lines)
    write_lines(root / f"Area_6_{name}_gt.txt", labels)


def test_office_rooms_are_split_and_keep_the_first_of_equal_points(tmp_path):
    for name in ("office_1", "office_2", "office_3", "office_4"):
        write_office_room(tmp_path, name)
    (tmp_path / "Area_6_office_3_pred.txt").unlink()
    create_office(tmp_path, tmp_path / "out")
    rooms = sorted((tmp_path / "out").glob("*/Area_6_office_?"))
    assert [(r.parent.name, r.name[-1]) for r in rooms] == [
        ("dev", "2"),
        ("test", "4"),
        ("train", "1"),
    ]
    assert np.load(rooms[0] / "segment.npy").tolist() == [7, 8]
    assert np.load(rooms[0] / "coord.npy").tolist() == [[1, 0, 0], [0, 0, 0]]


def test_the_whole_dump_gives_the_benchmarks_rooms(tmp_path):
    counts = {"office": 37, "hallway": 6}
    counts |= dict.fromkeys(["conferenceRoom", "copyRoom", "lounge", "openspace", "pantry"], 1)
    for kind, count in counts.items():
        for number in range(1, count + 1):
            write_office_room(tmp_path, f"{kind}_{number}")
    create_office(tmp_path, tmp_path / "out")
    sizes = [len(list((tmp_path / "out" / split).iterdir())) for split in ("train", "dev", "test")]
    assert sizes == [25, 4, 8]


@pytest.mark.parametrize(("labels", "message"), [((1, 2), "2 labels"), ((1, 2, 13), "label 13")])
def test_office_labels_must_fit(tmp_path, labels, message):
    write_office_room(tmp_path, "office_1", labels)
    with pytest.raises(UserError, match=message):
        create_office(tmp_path, tmp_path / "out")
