"""Sparse convolution as a masked implicit matrix product: patches are gathered tile by tile.

Sums are in float32, and nothing is atomic, so results repeat exactly. ``input_precision="ieee"``
keeps float32 from being rounded to TF32; 16-bit types use the tensor cores regardless.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from uga_mm.ops.triton_kernels.launch import block, launch
from uga_mm.ops.triton_kernels.tiles import ROWS, Tiles

_PROGRAMS = 2048  # enough for several waves on a large GPU


@triton.jit(do_not_specialize=["voxels"])
def _convolve(
    x: tl.tensor,  # (V, INPUTS)
    weight: tl.tensor,  # (OUTPUTS, TAPS, INPUTS)
    bias: tl.tensor,  # (OUTPUTS,) float32
    out: tl.tensor,  # (V, OUTPUTS)
    table: tl.tensor,  # (V, TAPS)
    order: tl.tensor,
    used: tl.tensor,
    voxels: tl.tensor,
    TAPS: tl.constexpr,
    INPUTS: tl.constexpr,
    OUTPUTS: tl.constexpr,
    ROWS: tl.constexpr,
    IN_BLOCK: tl.constexpr,
    OUT_BLOCK: tl.constexpr,
) -> None:
    tile = tl.program_id(0)
    row = tile * ROWS + tl.arange(0, ROWS)
    voxel = tl.load(order + row, mask=row < voxels, other=0).to(tl.int64)
    column = tl.program_id(1) * OUT_BLOCK + tl.arange(0, OUT_BLOCK)[None, :]
    total = tl.zeros((ROWS, OUT_BLOCK), tl.float32)
    for tap in range(TAPS):
        if tl.load(used + tile * TAPS + tap) != 0:
            source = tl.load(table + voxel * TAPS + tap, mask=row < voxels, other=voxels)
            source = source.to(tl.int64)
            for start in range(0, INPUTS, IN_BLOCK):
                channel = start + tl.arange(0, IN_BLOCK)
                patch = tl.load(
                    x + source[:, None] * INPUTS + channel[None, :],
                    mask=(source[:, None] < voxels) & (channel[None, :] < INPUTS),
                    other=0,
                )
                matrix = tl.load(
                    weight + (column * TAPS + tap) * INPUTS + channel[:, None],
                    mask=(column < OUTPUTS) & (channel[:, None] < INPUTS),
                    other=0,
                )
                total = tl.dot(patch, matrix, total, input_precision="ieee")
    total += tl.load(bias + column, mask=column < OUTPUTS, other=0)
    tl.store(
        out + voxel[:, None] * OUTPUTS + column,
        total.to(out.dtype.element_ty),
        mask=(row[:, None] < voxels) & (column < OUTPUTS),
    )


@triton.jit(do_not_specialize=["voxels"])
def _weight_gradient(
    grad: tl.tensor,  # (V, OUTPUTS)
    x: tl.tensor,  # (V, INPUTS)
    parts: tl.tensor,  # (splits, OUTPUTS, TAPS, INPUTS) float32
    table: tl.tensor,
    order: tl.tensor,
    used: tl.tensor,
    voxels: tl.tensor,
    TAPS: tl.constexpr,
    INPUTS: tl.constexpr,
    OUTPUTS: tl.constexpr,
    ROWS: tl.constexpr,
    IN_BLOCK: tl.constexpr,
    OUT_BLOCK: tl.constexpr,
) -> None:
    """One block of one tap's matrix, summed over one split's tiles."""
    tap = tl.program_id(0)
    across = (INPUTS + IN_BLOCK - 1) // IN_BLOCK
    channel = tl.program_id(1) % across * IN_BLOCK + tl.arange(0, IN_BLOCK)[None, :]
    column = tl.program_id(1) // across * OUT_BLOCK + tl.arange(0, OUT_BLOCK)[:, None]
    split = tl.program_id(2)
    total = tl.zeros((OUT_BLOCK, IN_BLOCK), tl.float32)
    tile = split
    while tile * ROWS < voxels:
        if tl.load(used + tile * TAPS + tap) != 0:
            row = tile * ROWS + tl.arange(0, ROWS)
            voxel = tl.load(order + row, mask=row < voxels, other=0).to(tl.int64)
            source = tl.load(table + voxel * TAPS + tap, mask=row < voxels, other=voxels)
            upstream = tl.load(
                grad + voxel[None, :] * OUTPUTS + column,
                mask=(source[None, :] < voxels) & (column < OUTPUTS),
                other=0,
            )
            patch = tl.load(
                x + source[:, None].to(tl.int64) * INPUTS + channel,
                mask=(source[:, None] < voxels) & (channel < INPUTS),
                other=0,
            )
            total = tl.dot(upstream, patch, total, input_precision="ieee")
        # Tiles that use a tap lie together, so the splits take turns.
        tile += tl.num_programs(2)
    place = ((split.to(tl.int64) * OUTPUTS + column) * TAPS + tap) * INPUTS + channel
    tl.store(parts + place, total, mask=(column < OUTPUTS) & (channel < INPUTS))


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, table: Tensor, tiles: Tiles) -> Tensor:
    """(V, out) from (V, in) features and an (out, taps, in) kernel of the same type."""
    outputs, taps, inputs = weight.shape
    side = _largest_side(x)
    in_block, out_block = block(inputs, side), block(outputs, 2 * side)
    # Zeros, not a second variant: the input's gradient then shares the compiled kernel.
    bias = x.new_zeros(outputs, dtype=torch.float32) if bias is None else bias.float().contiguous()
    out = x.new_empty(len(x), outputs)
    launch(
        _convolve,
        (len(tiles.used), triton.cdiv(outputs, out_block)),
        *(x, weight, bias, out, table, tiles.order, tiles.used, len(x)),
        TAPS=taps,
        INPUTS=inputs,
        OUTPUTS=outputs,
        ROWS=ROWS,
        IN_BLOCK=in_block,
        OUT_BLOCK=out_block,
    )
    return out


def weight_gradient(grad: Tensor, x: Tensor, table: Tensor, tiles: Tiles) -> Tensor:
    """(out, taps, in) in float32. A narrow kernel has few blocks, so its sum is split more."""
    outputs, taps, inputs = grad.shape[1], table.shape[1], x.shape[1]
    side = _largest_side(x)
    in_block, out_block = block(inputs, side), block(outputs, side)
    blocks = triton.cdiv(inputs, in_block) * triton.cdiv(outputs, out_block)
    splits = min(triton.cdiv(_PROGRAMS, taps * blocks), triton.cdiv(len(tiles.used), 2))
    parts = x.new_empty(splits, outputs, taps, inputs, dtype=torch.float32)
    launch(
        _weight_gradient,
        (taps, blocks, splits),
        *(grad, x, parts, table, tiles.order, tiles.used, len(x)),
        TAPS=taps,
        INPUTS=inputs,
        OUTPUTS=outputs,
        ROWS=ROWS,
        IN_BLOCK=in_block,
        OUT_BLOCK=out_block,
    )
    return parts.sum(0)


def _largest_side(x: Tensor) -> int:
    """128 bytes of channels."""
    return 128 // x.element_size()
