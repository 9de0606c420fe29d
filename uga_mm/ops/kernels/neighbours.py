"""Neighbour tables from the level above."""

import numpy as np
import torch
from torch import Tensor

from uga_mm.ops.kernels.jit import kernel
from uga_mm.ops.kernels.launch import run, split
from uga_mm.ops.kernels.memory import empty


@kernel
def _look_up(
    table: np.ndarray,
    around: np.ndarray,
    siblings: np.ndarray,
    places: np.ndarray,
    cells: tuple[int, int],
) -> None:
    nearby = np.empty(27 * 8, np.int32)
    for cell in range(cells[0], cells[1]):
        for n in range(27):
            other = around[cell, n]
            for octant in range(8):
                nearby[8 * n + octant] = siblings[np.uint32(other), octant]
        for octant in range(8):
            voxel = np.uint32(siblings[cell, octant])
            if voxel < len(table):
                for tap in range(places.shape[1]):
                    table[voxel, tap] = nearby[places[octant, tap]]


def look_up(around: Tensor, siblings: Tensor, places: Tensor, voxels: int) -> Tensor:
    table = empty(voxels, places.shape[1]).view(torch.int32)
    arrays = (table.numpy(), around.numpy(), siblings.numpy(), places.byte().numpy())
    run(_look_up, [(*arrays, cells) for cells in split(len(around), torch.get_num_threads())])
    return table
