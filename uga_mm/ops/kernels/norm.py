"""Layer normalization."""

import numpy as np
from torch import Tensor

from uga_mm.ops.backends.torch_backend import NORM_EPS
from uga_mm.ops.kernels.jit import inline, kernel, subroutine
from uga_mm.ops.kernels.launch import run, split_rows
from uga_mm.ops.kernels.matrix import ABSENT, Matrix, load, store
from uga_mm.ops.kernels.memory import empty
from uga_mm.ops.kernels.simd import LANES, lane_sum, splat


@inline
def _moments(x: Matrix, i: int) -> tuple[float, float]:
    """A row's mean, and one over its standard deviation."""
    share = np.float32(1 / x.columns)
    total = splat(0)
    for j in range(0, x.columns, LANES):
        total += load(x, i, j)
    mean = lane_sum(total) * share
    total = splat(0)
    for j in range(0, x.columns, LANES):
        deviation = load(x, i, j) - mean
        total += deviation * deviation
    return mean, np.float32(1) / np.sqrt(lane_sum(total) * share + np.float32(NORM_EPS))


@subroutine
def normalize(out: Matrix, x: Matrix, affine: Matrix, residual: Matrix) -> None:
    """``out = LayerNorm(x) [+ residual]``; the rows of ``affine`` are the weight and the bias."""
    for i in range(x.rows):
        mean, scale = _moments(x, i)
        for j in range(0, x.columns, LANES):
            value = (load(x, i, j) - mean) * scale * load(affine, 0, j) + load(affine, 1, j)
            store(out, i, j, value + load(residual, i, j) if residual.rows > 0 else value)


@subroutine
def normalize_backward(
    grad_x: Matrix, grad_affine: Matrix, grad: Matrix, x: Matrix, affine: Matrix, extra: Matrix
) -> None:
    """Sets ``grad_x``, with the gradient ``extra`` added if present; adds to ``grad_affine``."""
    share = np.float32(1 / x.columns)
    for i in range(x.rows):
        mean, scale = _moments(x, i)
        total = along = splat(0)
        for j in range(0, x.columns, LANES):
            unit, upstream = (load(x, i, j) - mean) * scale, load(grad, i, j)
            store(grad_affine, 0, j, load(grad_affine, 0, j) + upstream * unit)
            store(grad_affine, 1, j, load(grad_affine, 1, j) + upstream)
            total += upstream * load(affine, 0, j)
            along += upstream * load(affine, 0, j) * unit
        offset, slope = lane_sum(total) * share, lane_sum(along) * share
        for j in range(0, x.columns, LANES):
            unit = (load(x, i, j) - mean) * scale
            value = (load(grad, i, j) * load(affine, 0, j) - offset - unit * slope) * scale
            store(grad_x, i, j, value + load(extra, i, j) if extra.rows > 0 else value)


@kernel
def _add_norm(affine: Matrix, out: Matrix, x: Matrix, residual: Matrix) -> None:
    normalize(out, x, affine, residual)


@kernel
def _norm_backward(
    grad_affine: Matrix, affine: Matrix, grad_x: Matrix, grad: Matrix, x: Matrix
) -> None:
    normalize_backward(grad_x, grad_affine, grad, x, affine, ABSENT)


def add_norm(residual: Tensor, x: Tensor, affine: Tensor) -> Tensor:
    out = empty(*x.shape)
    run(_add_norm, [(affine, *rows) for rows in split_rows([out, x, residual])])
    return out


def norm_backward(grad: Tensor, x: Tensor, affine: Tensor) -> tuple[Tensor, Tensor]:
    grad_x = empty(*x.shape)
    parts = split_rows([grad_x, grad, x])
    totals = affine.new_zeros(len(parts), *affine.shape)
    run(_norm_backward, [(total, affine, *rows) for total, rows in zip(totals, parts, strict=True)])
    return grad_x, totals.sum(0)
