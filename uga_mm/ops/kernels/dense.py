"""``[residual +] [keep *] Linear([GELU(Linear(] [LayerNorm](x) [))])``, a block of rows at a time.

What lies between input and output never leaves the cache; the backward pass computes it again.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from uga_mm.ops.kernels.jit import kernel, subroutine
from uga_mm.ops.kernels.launch import run, split_rows
from uga_mm.ops.kernels.matrix import (
    ABSENT,
    Matrix,
    add_rows,
    fill_rows,
    load,
    load_one,
    reshaped,
    store,
    take_rows,
    transposed,
)
from uga_mm.ops.kernels.memory import empty, empty_block
from uga_mm.ops.kernels.norm import normalize, normalize_backward
from uga_mm.ops.kernels.product import multiply, new_workspace
from uga_mm.ops.kernels.simd import LANES, gelu

BLOCK = 192  # rows

Operand = Any  # a tensor or None, which a kernel sees as a Matrix


class Layers(NamedTuple):
    """Weights, or their gradients. The norm and the hidden layer may be absent."""

    norm: Operand  # (2, in)
    hidden: Operand  # (hidden, in)
    hidden_bias: Operand
    last: Operand  # (out, hidden or in)
    last_bias: Operand


class Scratch(NamedTuple):
    """A block's rows at each stage."""

    workspace: Operand
    normalized: Operand
    hidden: Operand
    slopes: Operand  # of the GELU
    grad_hidden: Operand
    grad_out: Operand


@subroutine
def _linear(out: Matrix, x: Matrix, weight: Matrix, bias: Matrix, workspace: Matrix) -> None:
    fill_rows(out, bias)
    multiply(out, x, transposed(weight), True, workspace)


@subroutine
def _inner_layers(x: Matrix, layers: Layers, scratch: Scratch) -> tuple[Matrix, Matrix]:
    """The inputs of the first linear layer and of the last."""
    if layers.norm.rows:
        normalized = reshaped(scratch.normalized, x.rows, x.columns)
        normalize(normalized, x, layers.norm, ABSENT)
        x = normalized
    if not layers.hidden.rows:
        return x, x
    hidden = reshaped(scratch.hidden, x.rows, layers.hidden.rows)
    _linear(hidden, x, layers.hidden, layers.hidden_bias, scratch.workspace)
    for i in range(hidden.rows):
        if scratch.slopes.rows:
            for j in range(0, hidden.columns, LANES):
                value, slope = gelu(load(hidden, i, j))
                store(hidden, i, j, value)
                store(scratch.slopes, i, j, slope)
        else:
            for j in range(0, hidden.columns, LANES):
                store(hidden, i, j, gelu(load(hidden, i, j))[0])
    return x, hidden


@subroutine
def _keep_and_add(out: Matrix, x: Matrix, keep: Matrix, residual: Matrix) -> None:
    for i in range(x.rows):
        factor = load_one(keep, i, 0) if keep.rows > 0 else 1
        for j in range(0, x.columns, LANES):
            value = load(x, i, j) * factor
            store(out, i, j, value + load(residual, i, j) if residual.rows > 0 else value)


@kernel
def _dense(
    out: Matrix, x: Matrix, residual: Matrix, keep: Matrix, layers: Layers, scratch: Scratch
) -> None:
    block = scratch.normalized.rows
    for start in range(0, x.rows, block):
        result = take_rows(out, start, block)
        _, last_input = _inner_layers(take_rows(x, start, block), layers, scratch)
        _linear(result, last_input, layers.last, layers.last_bias, scratch.workspace)
        if residual.rows or keep.rows:
            kept, added = take_rows(keep, start, block), take_rows(residual, start, block)
            _keep_and_add(result, result, kept, added)


@kernel
def _dense_backward(
    grad_x: Matrix,
    grad: Matrix,
    x: Matrix,
    keep: Matrix,
    bypass: Matrix,
    layers: Layers,
    totals: Layers,
    scratch: Scratch,
) -> None:
    """``bypass`` is added to ``grad_x``: the gradient itself, where the residual is ``x``."""
    block, workspace = scratch.normalized.rows, scratch.workspace
    for start in range(0, x.rows, block):
        rows, result = take_rows(x, start, block), take_rows(grad_x, start, block)
        first_input, last_input = _inner_layers(rows, layers, scratch)
        upstream = reshaped(scratch.grad_out, rows.rows, grad.columns)
        _keep_and_add(
            upstream, take_rows(grad, start, block), take_rows(keep, start, block), ABSENT
        )
        add_rows(totals.last_bias, upstream)
        multiply(totals.last, transposed(upstream), last_input, start > 0, workspace)
        first = layers.last
        if layers.hidden.rows:
            inner = reshaped(scratch.grad_hidden, rows.rows, layers.hidden.rows)
            multiply(inner, upstream, layers.last, False, workspace)
            for i in range(inner.rows):
                for j in range(0, inner.columns, LANES):
                    store(inner, i, j, load(inner, i, j) * load(scratch.slopes, i, j))
            add_rows(totals.hidden_bias, inner)
            multiply(totals.hidden, transposed(inner), first_input, start > 0, workspace)
            upstream, first = inner, layers.hidden
        multiply(result, upstream, first, False, workspace)
        extra = take_rows(bypass, start, block)
        if layers.norm.rows:
            normalize_backward(result, totals.norm, result, rows, layers.norm, extra)
        elif extra.rows > 0:
            _keep_and_add(result, result, ABSENT, extra)


def _new_scratch(x: Tensor, layers: Layers, backward: bool, rounded: bool) -> Scratch:
    outputs, hidden = layers.last.shape
    forward = (new_workspace(rounded), empty_block(BLOCK, x.shape[1]), empty_block(BLOCK, hidden))
    if not backward:
        return Scratch(*forward, None, None, None)
    slopes, grad_hidden, grad_out = (empty_block(BLOCK, n) for n in (hidden, hidden, outputs))
    return Scratch(*forward, slopes, grad_hidden, grad_out)


def _new_totals(layers: Layers) -> Layers:
    """Zeros, but for the two large matrices, which the kernel's first block overwrites."""
    return Layers._make(
        None
        if weight is None
        else empty(*weight.shape)
        if name in ("hidden", "last")
        else torch.zeros_like(weight)
        for name, weight in layers._asdict().items()
    )


def dense(
    x: Tensor, residual: Tensor | None, keep: Tensor | None, layers: Layers, rounded: bool
) -> Tensor:
    out = empty(len(x), len(layers.last))
    parts = split_rows([out, x, residual, keep], least=12)
    run(_dense, [(*rows, layers, _new_scratch(x, layers, False, rounded)) for rows in parts])
    return out


def dense_backward(
    grad: Tensor, x: Tensor, keep: Tensor | None, x_is_residual: bool, layers: Layers, rounded: bool
) -> tuple[Tensor, Layers]:
    grad_x = empty(*x.shape)
    # Each thread has sums of its own, which a few rows would not repay.
    parts = split_rows([grad_x, grad, x, keep, grad if x_is_residual else None], least=64)
    totals = [_new_totals(layers) for _ in parts]
    jobs = [
        (*rows, layers, total, _new_scratch(x, layers, True, rounded))
        for rows, total in zip(parts, totals, strict=True)
    ]
    run(_dense_backward, jobs)
    for others in totals[1:]:
        for total, other in zip(totals[0], others, strict=True):
            if total is not None:
                total += other
    return grad_x, totals[0]
