"""Voxels grouped by neighbour pattern, so that a tile of them can skip the taps that all lack."""

from dataclasses import dataclass

import torch
import triton
import triton.language as tl
from torch import Tensor

from uga_mm.ops.triton_kernels.launch import block, launch

ROWS = 64  # voxels in a tile


@dataclass(frozen=True)
class Tiles:
    order: Tensor  # (V,) int32, the voxels, tile by tile
    used: Tensor  # (tiles, taps) int8, whether any of a tile's voxels has that neighbour


@triton.jit(do_not_specialize=["voxels"])
def _patterns(
    table: tl.tensor,  # (V, TAPS)
    out: tl.tensor,  # (V,) int64
    voxels: tl.tensor,
    TAPS: tl.constexpr,
    STRIDE: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """A bit for every ``STRIDE``-th tap."""
    voxel = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    bit = tl.arange(0, WIDTH)[None, :]
    inside = (voxel[:, None] < voxels) & (bit * STRIDE < TAPS)
    source = tl.load(table + voxel[:, None] * TAPS + bit * STRIDE, mask=inside, other=voxels)
    pattern = tl.sum((source < voxels).to(tl.int64) << bit.to(tl.int64), axis=1)
    tl.store(out + voxel, pattern, mask=voxel < voxels)


@triton.jit(do_not_specialize=["voxels"])
def _used_taps(
    table: tl.tensor,
    order: tl.tensor,
    used: tl.tensor,
    voxels: tl.tensor,
    TAPS: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    tile = tl.program_id(0)
    row = tile * ROWS + tl.arange(0, ROWS)[:, None]
    tap = tl.arange(0, WIDTH)
    voxel = tl.load(order + row, mask=row < voxels, other=0).to(tl.int64)
    inside = (row < voxels) & (tap[None, :] < TAPS)
    source = tl.load(table + voxel * TAPS + tap[None, :], mask=inside, other=voxels)
    tl.store(used + tile * TAPS + tap, (tl.min(source, axis=0) < voxels).to(tl.int8), tap < TAPS)


def group_into_tiles(table: Tensor) -> Tiles:
    """For a (V, taps) table of neighbours."""
    voxels, taps = table.shape
    grid = (triton.cdiv(voxels, ROWS),)
    stride = triton.cdiv(taps, 63)  # a 5³ kernel has more taps than an int64 has bits
    patterns = table.new_empty(voxels, dtype=torch.long)
    sizes = {"TAPS": taps, "ROWS": ROWS}
    launch(_patterns, grid, table, patterns, voxels, STRIDE=stride, WIDTH=block(taps, 64), **sizes)
    order = patterns.argsort(stable=True).int()  # within a pattern, z-order keeps gathers close
    used = table.new_empty(*grid, taps, dtype=torch.int8)
    launch(_used_taps, grid, table, order, used, voxels, WIDTH=block(taps, 128), **sizes)
    return Tiles(order, used)
