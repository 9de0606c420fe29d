"""A batch's voxels at each resolution, with their neighbours, parents and children."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from uga_mm.ops.curves import encode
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


def build_octree(
    grid: Tensor, sizes: tuple[int, ...], num_levels: int, finest_kernel: int = 3
) -> tuple[Tensor, list[Level]]:
    """Sort distinct voxels into z-order; return that permutation and the levels, finest first.

    Every level has 3³ neighbours, and the finest also those of ``finest_kernel`` (1, 3 or 5).
    """
    if finest_kernel not in (1, 3, 5):
        raise ValueError(f"A kernel's size is 1, 3 or 5, not {finest_kernel}")
    depth = grid_depth(grid)
    height = max(depth, num_levels)
    scene = torch.repeat_interleave(torch.tensor(sizes)).to(grid.device)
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
        cubes = _children_of_neighbours(around, siblings, empty=len(grid))
        kernels = {3, finest_kernel} if number == 0 else {3}
        neighbours = {k: _windows(cubes, parent, grid & 1, k) for k in kernels}
        levels.insert(0, Level(grid, scene, max(depth - number, 0), neighbours, parent, siblings))
        around = neighbours[3]
    return order, levels[:num_levels]


def _children_of_neighbours(around: Tensor, siblings: Tensor, empty: int) -> Tensor:
    """(P, 6, 6, 6) the voxels in the 3³ cells around each cell."""
    padded = torch.cat([siblings, siblings.new_full((1, 8), empty)])
    children = padded.index_select(0, around.flatten()).view(-1, 3, 3, 3, 2, 2, 2)
    return children.permute(0, 1, 4, 2, 5, 3, 6).reshape(-1, 6, 6, 6)


def _windows(cubes: Tensor, parent: Tensor, octant: Tensor, size: int) -> Tensor:
    """(V, size**3) the window of its cell's cube that is centred on each voxel."""
    x, y, z = (octant + 2 - size // 2).unbind(1)
    windows = cubes.unfold(1, size, 1).unfold(2, size, 1).unfold(3, size, 1)
    return windows[parent, x, y, z].reshape(len(parent), -1)
