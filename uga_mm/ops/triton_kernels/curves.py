"""Curve codes, in one pass over the coordinates."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from uga_mm.ops.curves import hilbert_table, parse_order
from uga_mm.ops.triton_kernels.launch import launch

_POINTS = 512


@triton.jit(do_not_specialize=["points", "depth"])
def _encode(
    grid: tl.tensor,  # (N, 3) int64
    automaton: tl.tensor,
    out: tl.tensor,  # (N,) int64
    points: tl.tensor,
    depth: tl.tensor,
    SWAPPED: tl.constexpr,
    HILBERT: tl.constexpr,
    POINTS: tl.constexpr,
) -> None:
    point = tl.program_id(0).to(tl.int64) * POINTS + tl.arange(0, POINTS)
    exists = point < points
    x = tl.load(grid + 3 * point + SWAPPED, mask=exists, other=0)
    y = tl.load(grid + 3 * point + (1 - SWAPPED), mask=exists, other=0)
    z = tl.load(grid + 3 * point + 2, mask=exists, other=0)
    code = tl.zeros((POINTS,), tl.int64)
    state = tl.zeros((POINTS,), tl.int64)
    bit = depth - 1
    while bit >= 0:
        digit = (x >> bit & 1) << 2 | (y >> bit & 1) << 1 | z >> bit & 1
        if HILBERT:
            entry = tl.load(automaton + state + digit)
            digit = entry & 7
            state = entry - digit
        code = code << 3 | digit
        bit -= 1
    tl.store(out + point, code, mask=exists)


def encode(grid: Tensor, depth: int, order: str) -> Tensor:
    """As ``uga_mm.ops.curves.encode``."""
    swapped, hilbert = parse_order(order)
    out = grid.new_empty(len(grid), dtype=torch.long)
    launch(
        _encode,
        (triton.cdiv(len(grid), _POINTS),),
        *(grid.long().contiguous(), hilbert_table(grid.device), out, len(grid), depth),
        SWAPPED=int(swapped),
        HILBERT=hilbert,
        POINTS=_POINTS,
    )
    return out
