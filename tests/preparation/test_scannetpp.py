import json

import numpy as np
import pytest

from tests.raw_data import SCANNETPP, write_lines, write_raw
from uga_mm.errors import UserError
from uga_mm.preparation.pieces import cut_pieces
from uga_mm.preparation.scannetpp import TRAIN_SPLIT, create_scannetpp, read_mapping, stack_labels


def floor(width, depth):
    """A point every 1/32 m, edges included, away from the origin."""
    x, y = np.indices((int(width * 32) + 1, int(depth * 32) + 1)).reshape(2, -1) / 32
    return np.column_stack([x - 8, y + 16, 0 * x]).astype(np.float32)


def origins(coord, **options):
    return [(coord[p].min(0) - coord.min(0))[:2].tolist() for p in cut_pieces(coord, **options)]


def test_pieces_are_x_major_and_the_release_loses_the_far_end():
    coord = floor(7, 10)
    assert origins(coord) == [[0, 0], [0, 3], [0, 6], [3, 0], [3, 3], [3, 6]]
    assert origins(coord, as_released=True) == [[0, 0], [0, 3], [3, 0], [3, 3]]


@pytest.mark.parametrize("size", [(2.5, 5), (6, 9), (7, 10)])
def test_our_pieces_cover_the_whole_scene(size):
    coord = floor(*size)
    assert len(np.unique(np.concatenate(list(cut_pieces(coord))))) == len(coord)


def test_pieces_keep_one_point_a_voxel_and_small_ones_are_dropped():
    coord = floor(4, 4)
    assert origins(floor(2.5, 5), as_released=True) == []
    assert [len(p) for p in cut_pieces(coord[:10_000])] == [10_000]
    assert not list(cut_pieces(np.tile(coord[:9_999], (2, 1))))
    assert next(cut_pieces(np.tile(coord, (2, 1)))).max() == len(coord) - 1


def test_the_smallest_of_the_first_three_objects_comes_first():
    members = {10: [0, 1, 2, 3], 11: [0, 1, 2], 12: [0, 1], 13: [0, 3]}
    labels = stack_labels(((label, np.array(m)) for label, m in members.items()), 5)
    assert labels.tolist() == [[12, 11, 10], [12, 11, 10], [11, 10, -1], [13, 10, -1], [-1, -1, -1]]


def test_the_mapping_keeps_renames_and_drops(tmp_path):
    rows = ["class,semantic_map_to", "wall,", "books,book", "box,None", "books,"]
    write_lines(tmp_path / "map.csv", rows)
    assert read_mapping(tmp_path / "map.csv") == {"wall": "wall", "books": "book", "box": "none"}


@pytest.mark.parametrize(("labels", "books"), [("gfs-vl", -1), ("pointcept", 28)])
def test_conversion_and_its_record(tmp_path, labels, books):
    raw, out = tmp_path / "raw", tmp_path / "out"
    (train, _), (val, room) = write_raw("scannetpp", raw, train=1, val=1).items()
    create_scannetpp(raw, out, labels=labels)
    index_of = {name: index for index, name in enumerate(SCANNETPP.stored)} | {"books": books}
    np.testing.assert_array_equal(np.load(out / val / "segment.npy")[:, 0], room.labels(index_of))
    assert [p.name for p in (out / TRAIN_SPLIT).iterdir()] == [f"{train.split('/')[1]}_0"]
    assert json.loads((out / "preparation.json").read_text())["pieces"] == "full"
    with pytest.raises(UserError, match="other settings"):
        create_scannetpp(raw, out, labels=labels, pieces="release")
