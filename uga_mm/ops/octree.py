"""A batch's voxels at each resolution, with their neighbours, parents and children."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from uga_mm.ops.curves import Encode, encode
from uga_mm.ops.voxels import grid_depth


@dataclass(frozen=True)
class Level:
    """V voxels, scene by scene and in z-order within each, so that siblings are adjacent.

    In an index table, the row count of the level indexed stands for an empty place.
    """

    grid: Tensor  # (V, 3)
    scene: Tensor  # (V,)
    depth: int  # bits of a coordinate
    neighbours: Mapping[int, Tensor]  # kernel size k -> (V, k**3) int32, x-major
    parent: Tensor  # (V,) the voxel's cell, among the P of the next level
    siblings: Tensor  # (P, 8) int32, each cell's voxels by octant, x-major

    def __len__(self) -> int:
        return len(self.grid)


LookUp = Callable[[Tensor, Tensor, Tensor, int], Tensor]


def look_up(around: Tensor, siblings: Tensor, places: Tensor, voxels: int) -> Tensor:
    """(V, taps) each voxel's neighbours, picked from the children of the 3³ cells around its own.

    ``siblings`` ends in a row for the empty cell. ``places`` is what ``_places`` gives.
    """
    nearby = siblings.index_select(0, around.flatten()).view(len(around), 27 * 8)
    occupied = torch.nonzero(siblings[:-1].flatten() < voxels)[:, 0]  # in z-order, as the voxels
    return nearby.index_select(1, places.flatten()).view(-1, places.shape[1])[occupied]


def build_octree(
    grid: Tensor,
    sizes: tuple[int, ...],
    num_levels: int,
    finest_kernel: int = 3,
    look_up: LookUp = look_up,
    encode: Encode = encode,
) -> tuple[Tensor, list[Level]]:
    """Sort distinct voxels into z-order; return that permutation and the levels, finest first.

    Every level has 3³ neighbours, and the finest also those of ``finest_kernel`` (1, 3 or 5).
    A back end may bring its own ``look_up`` and ``encode``.
    """
    if finest_kernel not in (1, 3, 5):
        raise ValueError(f"A kernel's size is 1, 3 or 5, not {finest_kernel}")
    depth = grid_depth(grid)
    height = max(depth, num_levels)
    scene = torch.repeat_interleave(torch.tensor(sizes, device=grid.device))
    key, order = (scene << 3 * height | encode(grid, depth, "z")).sort()
    if (key[1:] == key[:-1]).any():
        raise ValueError("Two points of one scene share a voxel")
    grid = grid[order].long()

    # Upward, until each scene is a single cell.
    ascent = []
    for _ in range(height):
        cells, parent = (key >> 3).unique_consecutive(return_inverse=True)
        siblings = torch.full((len(cells), 8), len(key), dtype=torch.int32, device=key.device)
        siblings[parent, key & 7] = torch.arange(len(key), dtype=torch.int32, device=key.device)
        ascent.append((grid, scene, parent, siblings))
        any_child = siblings.amin(1)
        key, grid, scene = cells, grid[any_child] >> 1, scene[any_child]

    # Downward: a voxel's neighbours are children of its cell's neighbours, so nothing is searched.
    around = torch.full((len(key), 27), len(key), dtype=torch.int32, device=key.device)
    around[:, 13] = torch.arange(len(key), device=key.device)
    levels: list[Level] = []
    for number, (grid, scene, parent, siblings) in reversed(list(enumerate(ascent))):
        padded = F.pad(siblings, (0, 0, 0, 1), value=len(grid))
        kernels = {3, finest_kernel} if number == 0 else {3}
        neighbours = {
            k: look_up(around, padded, _places(k, grid.device), len(grid)) for k in kernels
        }
        levels.insert(0, Level(grid, scene, max(depth - number, 0), neighbours, parent, siblings))
        around = neighbours[3]
    return order, levels[:num_levels]


@cache
def _places(size: int, device: torch.device) -> Tensor:
    """(8, size³) by a voxel's octant, each tap's ``8 * cell + octant`` among the 3³ cells."""
    octants = torch.cartesian_prod(*[torch.arange(2)] * 3)
    taps = torch.cartesian_prod(*[torch.arange(size) - size // 2] * 3)
    reach = octants[:, None] + taps + 2  # from the corner of the 6³ voxels in those cells
    cell = (reach // 2 * torch.tensor([9, 3, 1])).sum(2)
    return (8 * cell + (reach % 2 * torch.tensor([4, 2, 1])).sum(2)).to(device)
