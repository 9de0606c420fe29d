"""The maximum over each cell. Of equal values the first wins, and NaN beats all, as in torch."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from uga_mm.ops.triton_kernels.launch import block, launch

_CELLS = 32


@triton.jit(do_not_specialize=["cells", "voxels"])
def _pool(
    x: tl.tensor,  # (V, CHANNELS)
    out: tl.tensor,  # (P, CHANNELS)
    winners: tl.tensor,  # (P, CHANNELS) int8 octants
    siblings: tl.tensor,  # (P, 8)
    cells: tl.tensor,
    voxels: tl.tensor,
    CHANNELS: tl.constexpr,
    CELLS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    cell = tl.program_id(0).to(tl.int64) * CELLS + tl.arange(0, CELLS)[:, None]
    column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    best = tl.zeros((CELLS, COLUMNS), tl.float32)
    winner = tl.full((CELLS, COLUMNS), -1, tl.int32)
    for octant in tl.static_range(8):
        voxel = tl.load(siblings + cell * 8 + octant, mask=cell < cells, other=voxels).to(tl.int64)
        present = (voxel < voxels) & (column < CHANNELS)
        value = tl.load(x + voxel * CHANNELS + column, mask=present, other=0).to(tl.float32)
        wins = present & ((winner < 0) | (value > best) | (value != value))
        best = tl.where(wins, value, best)
        winner = tl.where(wins, octant, winner)
    inside = (cell < cells) & (column < CHANNELS)
    tl.store(out + cell * CHANNELS + column, best.to(out.dtype.element_ty), mask=inside)
    tl.store(winners + cell * CHANNELS + column, winner.to(tl.int8), mask=inside)


@triton.jit(do_not_specialize=["cells", "voxels"])
def _unpool(
    grad_x: tl.tensor,
    grad: tl.tensor,
    winners: tl.tensor,
    siblings: tl.tensor,
    cells: tl.tensor,
    voxels: tl.tensor,
    CHANNELS: tl.constexpr,
    CELLS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Each voxel is in one cell, so every row is written, and only once."""
    cell = tl.program_id(0).to(tl.int64) * CELLS + tl.arange(0, CELLS)[:, None]
    column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    inside = (cell < cells) & (column < CHANNELS)
    value = tl.load(grad + cell * CHANNELS + column, mask=inside, other=0).to(tl.float32)
    winner = tl.load(winners + cell * CHANNELS + column, mask=inside, other=0)
    for octant in tl.static_range(8):
        voxel = tl.load(siblings + cell * 8 + octant, mask=cell < cells, other=voxels).to(tl.int64)
        share = tl.where(winner == octant, value, 0.0).to(grad_x.dtype.element_ty)
        tl.store(grad_x + voxel * CHANNELS + column, share, mask=inside & (voxel < voxels))


def max_pool(x: Tensor, siblings: Tensor) -> tuple[Tensor, Tensor]:
    """(P, C) maxima, and the octants that hold them."""
    out = x.new_empty(len(siblings), x.shape[1])
    winners = torch.empty_like(out, dtype=torch.int8)
    _over_cells(_pool, x, out, winners, siblings)
    return out, winners


def max_pool_backward(grad: Tensor, winners: Tensor, siblings: Tensor, voxels: int) -> Tensor:
    grad_x = grad.new_empty(voxels, grad.shape[1])
    _over_cells(_unpool, grad_x, grad, winners, siblings)
    return grad_x


def _over_cells(
    kernel: Any, fine: Tensor, coarse: Tensor, winners: Tensor, siblings: Tensor
) -> None:
    cells, channels = coarse.shape
    columns = block(channels, 64)
    launch(
        kernel,
        (triton.cdiv(cells, _CELLS), triton.cdiv(channels, columns)),
        *(fine, coarse, winners, siblings, cells, len(fine)),
        CHANNELS=channels,
        CELLS=_CELLS,
        COLUMNS=columns,
    )
