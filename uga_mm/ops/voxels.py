"""Grouping points by voxel."""

from dataclasses import dataclass

import torch
from torch import Tensor

from uga_mm.errors import UserError
from uga_mm.ops.curves import MAX_DEPTH, encode


@dataclass(frozen=True)
class Voxels:
    """The occupied voxels of one scene, in z-order."""

    grid: Tensor  # (V, 3) voxel coordinates
    index: Tensor  # (N,) each point's voxel
    points: Tensor  # (N,) the points, voxel by voxel, in input order within each
    start: Tensor  # (V,) where each voxel begins in ``points``
    count: Tensor  # (V,)

    def __len__(self) -> int:
        return len(self.grid)

    def pick(self, rank: Tensor | int) -> Tensor:
        """(V,) point number ``rank mod count`` of each voxel."""
        return self.points.index_select(0, self.start + rank % self.count)


def grid_depth(grid: Tensor) -> int:
    """The bit length of the largest coordinate."""
    largest = int(grid.max())
    if largest.bit_length() > MAX_DEPTH:
        raise UserError(
            f"A scene spans {largest + 1} voxels, and the limit is {2**MAX_DEPTH}. "
            "Are its coordinates in metres?"
        )
    return largest.bit_length()


def voxelize(coord: Tensor, size: float) -> Voxels:
    """Voxels of ``floor(coord / size)``, less its minimum."""
    # By a plain number CUDA would multiply with its reciprocal, which moves points on a border.
    edge = coord.new_full((), size, dtype=torch.float64)
    grid = coord.to(torch.float64, copy=True).div_(edge).floor_().long()
    lowest = torch.stack([column.min() for column in grid.unbind(1)])  # quicker than amin(0)
    return group_by_voxel(grid.sub_(lowest))


def group_by_voxel(grid: Tensor) -> Voxels:
    """From each point's (N, 3) non-negative voxel coordinates."""
    code, points = encode(grid, grid_depth(grid), "z").sort(stable=True)
    _, sorted_index, count = code.unique_consecutive(return_inverse=True, return_counts=True)
    start = count.cumsum(0) - count
    index = torch.empty_like(points).scatter_(0, points, sorted_index)
    return Voxels(grid.index_select(0, points.index_select(0, start)), index, points, start, count)


def invert(permutation: Tensor) -> Tensor:
    places = torch.arange(len(permutation), device=permutation.device)
    return torch.empty_like(permutation).scatter_(0, permutation, places)
