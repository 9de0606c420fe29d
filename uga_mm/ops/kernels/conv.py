"""Submanifold convolution that multiplies only the neighbours that exist."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from uga_mm.ops.kernels.jit import kernel, subroutine
from uga_mm.ops.kernels.launch import run, split
from uga_mm.ops.kernels.matrix import (
    ABSENT,
    Matrix,
    copy,
    fill_rows,
    gathered,
    reshaped,
    take_columns,
    take_rows,
    transposed,
)
from uga_mm.ops.kernels.memory import empty, empty_block
from uga_mm.ops.kernels.product import PANEL_WIDTH, multiply, new_workspace

BLOCK = 512  # voxels whose inputs and outputs stay in cache while all taps pass over them


@subroutine
def _find_pairs(pairs: np.ndarray, table: np.ndarray, start: int, stop: int, tap: int) -> int:
    """List the block's voxels that have this neighbour in ``pairs[0]``, and it in ``pairs[1]``."""
    count = np.uint64(0)
    for voxel in range(np.uint64(start), np.uint64(stop)):
        neighbour = table[voxel, np.uint64(tap)]
        pairs[0, count], pairs[1, count] = voxel, neighbour
        count += np.uint64(neighbour < len(table))  # no branch: it could not be predicted
    return np.int64(count)  # type: ignore[return-value]


@kernel
def _convolve(
    out: Matrix,
    x: Matrix,
    first_tap: Matrix,
    tap_step: int,
    bias: Matrix,
    table: np.ndarray,
    rows: tuple[int, int],
    columns: tuple[int, int],
    pairs: np.ndarray,
    workspace: Matrix,
) -> None:
    """``first_tap`` is an (in, out) matrix; each next one lies ``tap_step`` floats further."""
    width = columns[1] - columns[0]
    out, bias = take_columns(out, columns[0], width), take_columns(bias, columns[0], width)
    w = take_columns(first_tap, columns[0], width)
    for start in range(rows[0], rows[1], pairs.shape[1]):
        stop = min(start + pairs.shape[1], rows[1])
        fill_rows(take_rows(out, start, stop - start), bias)
        for tap in range(table.shape[1]):
            count = _find_pairs(pairs, table, start, stop, tap)
            if count > 0:
                address = w.address + 4 * tap * tap_step
                weight = Matrix(address, w.rows, w.columns, w.row_step, w.column_step, 0)
                targets = gathered(out, np.int64(pairs[0].ctypes.data), count)
                sources = gathered(x, np.int64(pairs[1].ctypes.data), count)
                multiply(targets, sources, weight, True, workspace)


@kernel
def _weight_gradient(
    total: Matrix,
    grad: Matrix,
    x: Matrix,
    table: np.ndarray,
    rows: tuple[int, int],
    channels: tuple[int, int],
    pairs: np.ndarray,
    scratch: Matrix,
    workspace: Matrix,
) -> None:
    """``total[c, tap] = sum over voxels of grad[voxel, c] * x[its neighbour at tap]``."""
    count = channels[1] - channels[0]
    total, grad = take_rows(total, channels[0], count), take_columns(grad, channels[0], count)
    fill_rows(total, ABSENT)
    for start in range(rows[0], rows[1], pairs.shape[1]):
        stop = min(start + pairs.shape[1], rows[1])
        for tap in range(table.shape[1]):
            found = _find_pairs(pairs, table, start, stop, tap)
            if found > 0:
                own = reshaped(scratch, found, count)
                copy(own, gathered(grad, np.int64(pairs[0].ctypes.data), found))
                others = gathered(x, np.int64(pairs[1].ctypes.data), found)
                target = take_columns(total, tap * x.columns, x.columns)
                multiply(target, transposed(own), others, True, workspace)


def _divide(out: Tensor, weight: Tensor) -> tuple[list[Any], list[Any], int]:
    """Ranges of voxels and of channels for the threads, and the voxels in a block.

    Where the kernel outweighs the features, threads share out its channels instead of each
    reading all of it.
    """
    threads, (voxels, channels) = torch.get_num_threads(), out.shape
    heavy = weight.numel() > voxels * channels
    slabs = split(channels, threads if heavy else 1, PANEL_WIDTH)
    return split(voxels, max(1, threads // len(slabs))), slabs, 4 * BLOCK if heavy else BLOCK


def convolve(
    x: Tensor, weight: Tensor, bias: Tensor | None, table: Tensor, mirror: bool, rounded: bool
) -> Tensor:
    """With an (out, taps, in) kernel, or, if ``mirror``, its adjoint: the input's gradient."""
    outputs, taps, inputs = weight.shape
    if mirror:
        last = weight.data_ptr() + 4 * (taps - 1) * inputs
        first_tap, step = Matrix(last, outputs, inputs, taps * inputs, 1, 0), -inputs
    else:
        first_tap, step = Matrix(weight.data_ptr(), inputs, outputs, 1, taps * inputs, 0), inputs
    out = empty(len(x), first_tap.columns)
    parts, slabs, block = _divide(out, weight)
    shared = (out, x, first_tap, step, bias, table.numpy())
    run(
        _convolve,
        [
            (*shared, rows, slab, _new_pairs(block), new_workspace(rounded))
            for rows in parts
            for slab in slabs
        ],
    )
    return out


def weight_gradient(
    grad: Tensor, x: Tensor, weight: Tensor, table: Tensor, rounded: bool
) -> Tensor:
    """Both widths are multiples of LANES."""
    outputs, taps, inputs = weight.shape
    parts, slabs, block = _divide(grad, weight)
    totals = empty(len(parts), outputs, taps * inputs)
    jobs = []
    for total, rows in zip(totals, parts, strict=True):
        for slab in slabs:
            scratch = (
                _new_pairs(block),
                empty_block(block, slab[1] - slab[0]),
                new_workspace(rounded),
            )
            jobs.append((total, grad, x, table.numpy(), rows, slab, *scratch))
    run(_weight_gradient, jobs)
    return (totals.sum(0) if len(parts) > 1 else totals[0]).view_as(weight)


def _new_pairs(block: int) -> np.ndarray:
    return np.empty((2, block), np.int64)
