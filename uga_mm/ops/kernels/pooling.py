"""Maxima over the cells of a level."""

import numpy as np
import torch
from torch import Tensor

from uga_mm.ops.kernels.jit import inline, kernel
from uga_mm.ops.kernels.launch import run, split
from uga_mm.ops.kernels.matrix import Matrix, load, store
from uga_mm.ops.kernels.memory import empty
from uga_mm.ops.kernels.simd import LANES, if_less, splat


@kernel
def _pool(out: Matrix, x: Matrix, siblings: np.ndarray) -> None:
    for cell in range(out.rows):
        first, count = siblings[cell].min(), _count(siblings[cell], x.rows)
        for j in range(0, x.columns, LANES):
            highest = load(x, first, j)
            for i in range(first + 1, first + count):
                value = load(x, i, j)
                highest = if_less(highest, value, value, highest)
            store(out, cell, j, highest)


@kernel
def _pool_backward(
    grad_x: Matrix, grad: Matrix, out: Matrix, x: Matrix, siblings: np.ndarray
) -> None:
    for cell in range(out.rows):
        first, count = siblings[cell].min(), _count(siblings[cell], x.rows)
        for j in range(0, x.columns, LANES):
            highest, unclaimed = load(out, cell, j), load(grad, cell, j)
            for i in range(first, first + count):  # among equals, the first takes it
                value = load(x, i, j)
                store(grad_x, i, j, if_less(value, highest, 0, unclaimed))
                unclaimed = if_less(value, highest, unclaimed, splat(0))


@inline
def _count(voxels: np.ndarray, absent: int) -> int:
    count = 0
    for voxel in voxels:
        count += voxel < absent
    return count


def max_pool(x: Tensor, siblings: Tensor) -> Tensor:
    out = empty(len(siblings), x.shape[1])
    parts = split(len(out), torch.get_num_threads())
    run(_pool, [(out[a:b], x, siblings[a:b].numpy()) for a, b in parts])
    return out


def max_pool_backward(grad: Tensor, out: Tensor, x: Tensor, siblings: Tensor) -> Tensor:
    grad_x = empty(*x.shape)
    jobs = [
        (grad_x, grad[a:b], out[a:b], x, siblings[a:b].numpy())
        for a, b in split(len(out), torch.get_num_threads())
    ]
    run(_pool_backward, jobs)
    return grad_x
