import itertools

import pytest
import torch

from tests.reference import vectors
from uga_mm.errors import UserError
from uga_mm.ops.curves import ORDERS, encode
from uga_mm.ops.octree import build_octree
from uga_mm.ops.plan import cut_into_runs
from uga_mm.ops.voxels import voxelize


@pytest.mark.parametrize("depth", [1, 5, 8, 9, 16])
@pytest.mark.parametrize("order", ORDERS)
def test_curves_match_the_published_codes_at_every_level(order, depth):
    reference = vectors("curves")
    for level in range(depth):
        code = encode(reference[f"grid_{depth}"] >> level, depth - level, order)
        assert torch.equal(code, reference[f"{order}_{depth}"] >> 3 * level)


@pytest.mark.parametrize("extent", [1, 2, 7, 19])
def test_octree_against_a_dictionary(extent):
    generator = torch.Generator().manual_seed(extent)
    scenes = [
        torch.randint(extent, (n, 3), generator=generator).unique(dim=0) for n in (300, 1, 40)
    ]
    grid = torch.cat(scenes)
    order, levels = build_octree(grid, tuple(map(len, scenes)), 3, finest_kernel=5)
    assert torch.equal(levels[0].grid, grid[order])
    assert set(levels[0].neighbours) == {3, 5}
    for number, level in enumerate(levels):
        cells = [tuple(row) for row in torch.cat([level.scene[:, None], level.grid], 1).tolist()]
        expected = {(s, *row) for s, g in enumerate(scenes) for row in (g >> number).tolist()}
        assert sorted(cells) == sorted(expected)
        row_of = {cell: row for row, cell in enumerate(cells)}
        for size, table in level.neighbours.items():
            taps = list(itertools.product(range(-(size // 2), size // 2 + 1), repeat=3))
            assert table.tolist() == [
                [row_of.get((s, x + i, y + j, z + k), len(cells)) for i, j, k in taps]
                for s, x, y, z in cells
            ]
    for fine, coarse in itertools.pairwise(levels):
        assert torch.equal(coarse.grid[fine.parent], fine.grid >> 1)


def test_repeated_voxels_are_refused():
    with pytest.raises(ValueError, match="share a voxel"):
        build_octree(torch.ones(2, 3, dtype=torch.long), (2,), 1)


def test_runs_by_hand():
    runs = cut_into_runs(torch.tensor([0] * 7 + [1] * 2 + [2] * 3), patch_size=3)
    assert runs.members.tolist() == [[0, 1, 2], [3, 4, 5], [4, 5, 6], [7, 8, 8], [9, 10, 11]]
    assert runs.slot.tolist() == [0, 1, 2, 3, 4, 5, 8, 9, 10, 12, 13, 14]
    assert (~runs.is_key).nonzero().tolist() == [[3, 2]]


def test_voxels_by_hand():
    coord = torch.tensor([[0.1, 0, 0], [-0.1, 0, 0], [0.4, 0, 0], [0.2, 0, 0]])
    voxels = voxelize(coord, 0.5)
    assert voxels.grid.tolist() == [[0, 0, 0], [1, 0, 0]]
    assert voxels.index.tolist() == [1, 0, 1, 1]
    assert [voxels.pick(i).tolist() for i in range(4)] == [[1, 0], [1, 2], [1, 3], [1, 0]]


def test_a_scene_in_millimetres_is_refused():
    with pytest.raises(UserError, match="metres"):
        voxelize(torch.tensor([[0.0, 0, 0], [5000, 0, 0]]), 0.02)
