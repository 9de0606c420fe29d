"""Attention within runs, for heads of 16 channels, in tiles that stay in the first-level cache.

Queries lie across the lanes, so the softmax over keys needs no sums within a register.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from uga_mm.ops.kernels.jit import inline, kernel
from uga_mm.ops.kernels.launch import run, split
from uga_mm.ops.kernels.matrix import (
    ABSENT,
    Matrix,
    carve,
    copy,
    copy_transposed,
    fill_rows,
    gathered,
    load,
    load_one,
    store,
    store_one,
    take_columns,
    take_rows,
    transposed,
)
from uga_mm.ops.kernels.memory import empty
from uga_mm.ops.kernels.product import PANEL_WIDTH, strip_product
from uga_mm.ops.kernels.simd import LANES, REGISTERS, exp2, if_less, splat
from uga_mm.ops.plan import Runs

HEAD = 16
QUERIES = PANEL_WIDTH  # in a tile
KEYS = 64
SCALE = HEAD**-0.5
TO_BITS = SCALE * math.log2(math.e)  # scores are kept as powers of two

_by_query = strip_product(4, QUERIES)
_by_channel = strip_product(REGISTERS // 2 * LANES // HEAD, HEAD)


@inline
def _head(m: Matrix, members: np.ndarray, run: int, count: int, column: int) -> Matrix:
    """One head's channels of a run's voxels."""
    return gathered(take_columns(m, column, HEAD), np.int64(members[run].ctypes.data), count)


@inline
def _scale(m: Matrix, factor: float) -> None:
    for i in range(m.rows):
        for j in range(0, m.columns, LANES):
            store(m, i, j, load(m, i, j) * factor)


@inline
def _across_lanes(target: Matrix, rows: Matrix) -> None:
    """Transpose up to QUERIES rows; lanes without a query hold zeros."""
    if rows.rows < QUERIES:
        fill_rows(target, ABSENT)
    copy_transposed(target, rows)


@kernel
def _attend(
    out: Matrix,
    log_sums: Matrix,
    qkv: Matrix,
    members: np.ndarray,
    spans: np.ndarray,
    units: tuple[int, int],
    scratch: int,
) -> None:
    """A unit is one head of one run. ``log_sums`` is (units, L), for the backward pass."""
    queries, scratch = carve(scratch, HEAD, QUERIES)
    result, scratch = carve(scratch, HEAD, QUERIES)
    state, scratch = carve(scratch, 2, QUERIES)  # the highest score so far; the sum below it
    tile, scratch = carve(scratch, KEYS, QUERIES)
    for unit in range(units[0], units[1]):
        head, run = divmod(unit, len(members))
        first, count = spans[run, 0], spans[run, 1]
        keys, rest = carve(scratch, count, HEAD)
        values, rest = carve(rest, count, HEAD)
        copy(keys, _head(qkv, members, run, count, out.columns + head * HEAD))
        copy(values, _head(qkv, members, run, count, 2 * out.columns + head * HEAD))
        _scale(keys, TO_BITS)
        for start in range(first, count, QUERIES):
            asking = take_rows(_head(qkv, members, run, count, head * HEAD), start, QUERIES)
            _across_lanes(queries, asking)
            fill_rows(result, ABSENT)
            for j in range(0, QUERIES, LANES):
                store(state, 0, j, splat(-np.inf))
                store(state, 1, j, splat(0))
            for key in range(0, count, KEYS):
                scores = take_rows(tile, 0, count - key)
                _by_query(scores, take_rows(keys, key, KEYS), queries, False)
                _softmax_step(scores, state, result)
                _by_query(result, transposed(take_rows(values, key, KEYS)), scores, True)
            for j in range(0, QUERIES, LANES):
                share = 1 / load(state, 1, j)
                for i in range(HEAD):
                    store(result, i, j, load(result, i, j) * share)
            answering = take_rows(_head(out, members, run, count, head * HEAD), start, QUERIES)
            copy_transposed(answering, take_columns(result, 0, asking.rows))
            for j in range(asking.rows if log_sums.rows else 0):
                log_sum = load_one(state, 0, j) + np.log2(load_one(state, 1, j))
                store_one(log_sums, unit, start + j, log_sum)


@inline
def _softmax_step(scores: Matrix, state: Matrix, result: Matrix) -> None:
    """Turn a tile's scores into weights below the running maximum; rescale what came before."""
    for j in range(0, QUERIES, LANES):
        before = load(state, 0, j)
        even = odd = before  # two chains, so that neither waits for the comparison before
        for i in range(0, scores.rows, 2):
            one, other = load(scores, i, j), load(scores, min(i + 1, scores.rows - 1), j)
            even, odd = if_less(even, one, one, even), if_less(odd, other, other, odd)
        highest = if_less(even, odd, odd, even)
        shrink = exp2(before - highest)
        total = load(state, 1, j) * shrink
        for i in range(scores.rows):
            weight = exp2(load(scores, i, j) - highest)
            store(scores, i, j, weight)
            total += weight
        for i in range(HEAD):
            store(result, i, j, load(result, i, j) * shrink)
        store(state, 0, j, highest)
        store(state, 1, j, total)


@kernel
def _attend_backward(
    grad_qkv: Matrix,
    grad: Matrix,
    out: Matrix,
    log_sums: Matrix,
    qkv: Matrix,
    members: np.ndarray,
    spans: np.ndarray,
    units: tuple[int, int],
    scratch: int,
) -> None:
    queries, scratch = carve(scratch, HEAD, QUERIES)
    upstream, scratch = carve(scratch, HEAD, QUERIES)
    grad_queries, scratch = carve(scratch, HEAD, QUERIES)
    query_rows, scratch = carve(scratch, QUERIES, HEAD)
    upstream_rows, scratch = carve(scratch, QUERIES, HEAD)
    state, scratch = carve(scratch, 2, QUERIES)  # the log of the sum; upstream · out
    weight_tile, scratch = carve(scratch, KEYS, QUERIES)
    slope_tile, scratch = carve(scratch, KEYS, QUERIES)
    for unit in range(units[0], units[1]):
        head, run = divmod(unit, len(members))
        first, count = spans[run, 0], spans[run, 1]
        q, k, v = head * HEAD, out.columns + head * HEAD, 2 * out.columns + head * HEAD
        keys, rest = carve(scratch, count, HEAD)
        values, rest = carve(rest, count, HEAD)
        grad_keys, rest = carve(rest, count, HEAD)
        grad_values, rest = carve(rest, count, HEAD)
        copy(keys, _head(qkv, members, run, count, k))
        copy(values, _head(qkv, members, run, count, v))
        _scale(keys, TO_BITS)
        # Voxels before ``first`` are keys of the run before too, whose sums go on here.
        for sums, column in (grad_keys, k), (grad_values, v):
            fill_rows(sums, ABSENT)
            copy(sums, _head(grad_qkv, members, run, first, column))
        for start in range(first, count, QUERIES):
            asking = take_rows(_head(qkv, members, run, count, q), start, QUERIES)
            arriving = take_rows(_head(grad, members, run, count, q), start, QUERIES)
            own_queries = take_rows(query_rows, 0, asking.rows)
            own_upstream = take_rows(upstream_rows, 0, asking.rows)
            copy(own_queries, asking)
            copy(own_upstream, arriving)
            _across_lanes(queries, own_queries)
            _across_lanes(upstream, own_upstream)
            _scale(own_queries, SCALE)
            answers = grad_queries  # borrowed until the sums below are made
            _across_lanes(answers, take_rows(_head(out, members, run, count, q), start, QUERIES))
            fill_rows(state, ABSENT)
            for j in range(asking.rows):
                store_one(state, 0, j, load_one(log_sums, unit, start + j))
            for j in range(0, QUERIES, LANES):
                for i in range(HEAD):
                    store(
                        state, 1, j, load(state, 1, j) + load(answers, i, j) * load(upstream, i, j)
                    )
            fill_rows(grad_queries, ABSENT)
            for key in range(0, count, KEYS):
                weights = take_rows(weight_tile, 0, count - key)
                slopes = take_rows(slope_tile, 0, count - key)
                _by_query(weights, take_rows(keys, key, KEYS), queries, False)
                _by_query(slopes, take_rows(values, key, KEYS), upstream, False)
                for j in range(0, QUERIES, LANES):
                    log_sum, expected = load(state, 0, j), load(state, 1, j)
                    for i in range(weights.rows):
                        weight = exp2(load(weights, i, j) - log_sum)
                        store(weights, i, j, weight)
                        store(slopes, i, j, weight * (load(slopes, i, j) - expected))
                _by_query(grad_queries, transposed(take_rows(keys, key, KEYS)), slopes, True)
                _by_channel(take_rows(grad_values, key, KEYS), weights, own_upstream, True)
                _by_channel(take_rows(grad_keys, key, KEYS), slopes, own_queries, True)
            _scale(grad_queries, SCALE / TO_BITS)
            target = take_rows(_head(grad_qkv, members, run, count, q), start, QUERIES)
            copy_transposed(target, take_columns(grad_queries, 0, asking.rows))
        copy(_head(grad_qkv, members, run, count, k), grad_keys)
        copy(_head(grad_qkv, members, run, count, v), grad_values)


def _launch(function: Any, matrices: list[Tensor | None], runs: Runs, heads: int) -> None:
    count, length = runs.members.shape
    spans = runs.spans.numpy()
    # A run that overlaps the one before adds to its sums, so the two stay on one thread.
    cuts = np.append(np.flatnonzero(np.tile(spans[:, 0] == 0, heads)), heads * count).tolist()
    parts = split(len(cuts) - 1, 4 * torch.get_num_threads())
    scratch = empty(len(parts), (5 * HEAD + 2 + 2 * KEYS) * QUERIES + 4 * length * HEAD)
    shared = (*matrices, runs.members.numpy(), spans)
    jobs = [
        (*shared, (cuts[start], cuts[stop]), memory.data_ptr())
        for (start, stop), memory in zip(parts, scratch, strict=True)
    ]
    run(function, jobs)


def attend(qkv: Tensor, runs: Runs, for_backward: bool) -> tuple[Tensor, Tensor | None]:
    out = empty(len(qkv), qkv.shape[1] // 3)
    heads = out.shape[1] // HEAD
    log_sums = empty(heads, *runs.members.shape) if for_backward else None
    _launch(_attend, [out, log_sums, qkv], runs, heads)
    return out, log_sums


def attend_backward(grad: Tensor, out: Tensor, log_sums: Tensor, qkv: Tensor, runs: Runs) -> Tensor:
    grad_qkv = empty(*qkv.shape)
    _launch(_attend_backward, [grad_qkv, grad, out, log_sums, qkv], runs, out.shape[1] // HEAD)
    return grad_qkv
