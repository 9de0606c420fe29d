"""``[residual +] [keep *] Linear([GELU(Linear(] [LayerNorm](x) [))])``, a block of rows at a time.

What lies between input and output never leaves the cache; the backward pass computes it again.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from uga_mm.ops.kernels.launch import empty, kernel, run, split, subroutine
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
    view,
)
from uga_mm.ops.kernels.norm import normalize, normalize_backward
from uga_mm.ops.kernels.product import multiply, new_workspace
from uga_mm.ops.kernels.simd import LANES, gelu

BLOCK = 192  # rows

Weights = tuple[Tensor | None, ...]  # in the order of ``Layers``


class Layers(NamedTuple):
    """Weights, or their gradients. The norm and the hidden layer may be absent."""

    norm: Matrix  # (2, in)
    hidden: Matrix  # (hidden, in)
    hidden_bias: Matrix
    last: Matrix  # (out, hidden or in)
    last_bias: Matrix


class Scratch(NamedTuple):
    """A block's rows at each stage."""

    workspace: Matrix
    normalized: Matrix
    hidden: Matrix
    slopes: Matrix  # of the GELU
    grad_hidden: Matrix
    grad_out: Matrix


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


def _new_scratch(x: Tensor, weights: Weights, backward: bool, rounded: bool) -> list[Tensor | None]:
    assert weights[3] is not None
    outputs, hidden = weights[3].shape
    widths = [x.shape[1], hidden, *([hidden, hidden, outputs] if backward else [])]
    # An odd number of cache lines to a row keeps a column from crowding into one cache set.
    blocks: list[Tensor | None] = [empty(BLOCK, width | 16) for width in widths]
    return [new_workspace(rounded), *blocks, *[None] * (5 - len(widths))]


def _rows(tensors: list[Tensor | None], part: tuple[int, int]) -> list[Matrix]:
    return [view(None if tensor is None else tensor[part[0] : part[1]]) for tensor in tensors]


def dense(
    x: Tensor, residual: Tensor | None, keep: Tensor | None, weights: Weights, rounded: bool
) -> Tensor:
    assert weights[3] is not None
    out = empty(len(x), len(weights[3]))
    parts = split(len(x), torch.get_num_threads(), 6)
    scratch = [_new_scratch(x, weights, backward=False, rounded=rounded) for _ in parts]
    jobs = [
        (
            *_rows([out, x, residual, keep], part),
            Layers(*map(view, weights)),
            Scratch(*map(view, own)),
        )
        for part, own in zip(parts, scratch, strict=True)
    ]
    run(_dense, jobs)
    return out


def dense_backward(
    grad: Tensor,
    x: Tensor,
    keep: Tensor | None,
    x_is_residual: bool,
    weights: Weights,
    rounded: bool,
) -> tuple[Tensor, Weights]:
    grad_x = empty(*x.shape)
    parts = split(len(x), min(torch.get_num_threads(), -(-len(x) // 64)), 6)
    scratch = [_new_scratch(x, weights, backward=True, rounded=rounded) for _ in parts]
    # The kernel sets the two matrices' sums itself.
    totals = [
        [
            None if w is None else empty(*w.shape) if i % 2 else torch.zeros_like(w)
            for i, w in enumerate(weights)
        ]
        for _ in parts
    ]
    rows = [grad_x, grad, x, keep, grad if x_is_residual else None]
    layers = Layers(*map(view, weights))
    jobs = [
        (*_rows(rows, part), layers, Layers(*map(view, total)), Scratch(*map(view, own)))
        for part, total, own in zip(parts, totals, scratch, strict=True)
    ]
    run(_dense_backward, jobs)
    for others in totals[1:]:
        for total, other in zip(totals[0], others, strict=True):
            if total is not None and other is not None:
                total += other
    return grad_x, tuple(totals[0])
