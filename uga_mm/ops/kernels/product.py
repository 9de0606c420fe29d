"""The matrix product on which convolution, attention and the dense layers all run."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from uga_mm.ops.kernels import bfloat16
from uga_mm.ops.kernels.bfloat16 import pair_columns, pair_rows
from uga_mm.ops.kernels.jit import subroutine
from uga_mm.ops.kernels.matrix import (
    INT64,
    Matrix,
    carve,
    copy,
    copy_transposed,
    element,
    take_columns,
    take_rows,
    transposed,
    unpack,
)
from uga_mm.ops.kernels.memory import empty
from uga_mm.ops.kernels.simd import LANES, REGISTER, REGISTERS, broadcast, multiply_add

PANEL_WIDTH = LANES * REGISTERS // 8  # six rows of it fill three quarters of the registers
PANEL_DEPTH = 256
PANEL_ROWS = 768  # of the left operand, where that is packed too


def strip_product(height: int, width: int, add_product: Callable[..., Any] = multiply_add) -> Any:
    """Makes ``f(out, a, b, accumulate)``: ``out (+)= a @ b`` for a ``b`` of ``width`` columns.

    ``height`` rows of the result at a time stay in registers. ``out`` and ``a`` may be gathered,
    and ``a`` transposed.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        out, a, b = (unpack(builder, m) for m in values[:3])
        b, zero = b._replace(gather=INT64(0)), INT64(0)

        def line(m: Any, row: Any) -> list[Any]:
            start = element(builder, m, row, zero, REGISTER)
            return [builder.gep(start, [INT64(n)]) for n in range(width // LANES)]

        totals = [
            [cgutils.alloca_once(builder, REGISTER) for _ in range(width // LANES)]
            for _ in range(height)
        ]
        last = builder.sub(out.rows, INT64(1))
        with cgutils.for_range_slice(builder, zero, out.rows, INT64(height)) as (top, _):
            # Past the end, the last row stands in: it is computed, and stored, more than once.
            rows = [builder.add(top, INT64(n)) for n in range(height)]
            rows = [builder.select(builder.icmp_signed("<", i, last), i, last) for i in rows]
            sources = [element(builder, a, i, zero) for i in rows]
            tile = [
                pair
                for sums, i in zip(totals, rows, strict=True)
                for pair in zip(sums, line(out, i), strict=True)
            ]
            for total, _ in tile:
                builder.store(REGISTER(None), total)
            with builder.if_then(values[3]):
                for total, target in tile:
                    builder.store(builder.load(target, align=4), total)
            with cgutils.for_range(builder, b.rows) as step:
                rights = [builder.load(place, align=4) for place in line(b, step.index)]
                offset = builder.mul(step.index, a.column_step)
                for sums, source in zip(totals, sources, strict=True):
                    left = broadcast(builder, builder.load(builder.gep(source, [offset])))
                    for total, right in zip(sums, rights, strict=True):
                        builder.store(add_product(builder, left, right, builder.load(total)), total)
            for total, target in tile:
                builder.store(builder.load(total), target, align=4)

    return intrinsic(lambda _, out, a, b, onto: (types.void(out, a, b, types.boolean), generate))


def _any_width(add_product: Callable[..., Any]) -> Any:
    whole = strip_product(6, PANEL_WIDTH, add_product)
    half = strip_product(6, PANEL_WIDTH // 2, add_product)
    single = strip_product(8, LANES, add_product)

    def product(out: Matrix, a: Matrix, b: Matrix, accumulate: bool) -> None:
        if b.columns == PANEL_WIDTH:
            whole(out, a, b, accumulate)
        elif b.columns == LANES:
            single(out, a, b, accumulate)
        else:
            half(out, a, b, accumulate)

    return subroutine(product)


_float_product = _any_width(multiply_add)
_pair_product = _any_width(bfloat16.dot_pairs)


def new_workspace(rounded: bool) -> Tensor:
    """One thread's scratch memory for ``multiply``, whose shape also says how that multiplies.

    If ``rounded``, the operands are rounded to bfloat16 where that is faster. Sums stay float32.
    """
    if rounded and bfloat16.SUPPORTED:
        return empty(2 * PANEL_WIDTH + 2 * PANEL_ROWS, PANEL_DEPTH // 2)
    return empty(PANEL_WIDTH, PANEL_DEPTH)


@subroutine
def _panel_width(columns: int) -> int:
    width = PANEL_WIDTH if columns >= PANEL_WIDTH else PANEL_WIDTH // 2
    return width if columns >= width else LANES


@subroutine
def multiply(out: Matrix, a: Matrix, b: Matrix, accumulate: bool, workspace: Matrix) -> None:
    """``out (+)= a @ b``, whose width is a multiple of LANES. Any of them may be gathered.

    ``b`` goes piece by piece into a cache-sized panel, and so may also be transposed.
    """
    whole_vectors = (a.columns if a.column_step == 1 else a.rows) % LANES == 0
    rounded = workspace.columns < PANEL_DEPTH and whole_vectors
    for start in range(0, b.rows, PANEL_DEPTH):
        left, right = take_columns(a, start, PANEL_DEPTH), take_rows(b, start, PANEL_DEPTH)
        onto = accumulate or start > 0
        if rounded:
            for top in range(0, out.rows, PANEL_ROWS):
                target, rows = take_rows(out, top, PANEL_ROWS), take_rows(left, top, PANEL_ROWS)
                _multiply_rounded(target, rows, right, onto, workspace.address)
        else:
            _multiply_exact(out, left, right, onto, workspace.address)


@subroutine
def _multiply_exact(out: Matrix, a: Matrix, b: Matrix, accumulate: bool, scratch: int) -> None:
    column = 0
    while column < out.columns:
        piece = take_columns(b, column, _panel_width(out.columns - column))
        panel, _ = carve(scratch, piece.rows, piece.columns)
        if piece.column_step == 1:
            copy(panel, piece)
        else:
            copy_transposed(panel, transposed(piece))
        _float_product(take_columns(out, column, piece.columns), a, panel, accumulate)
        column += piece.columns


@subroutine
def _multiply_rounded(out: Matrix, a: Matrix, b: Matrix, accumulate: bool, scratch: int) -> None:
    depth = (b.rows + 1) // 2
    padded_depth = -(-depth // LANES) * LANES
    spare, scratch = carve(scratch, PANEL_WIDTH, padded_depth)
    if a.column_step == 1:
        left, scratch = carve(scratch, a.rows, padded_depth)
        pair_columns(left, a)
    else:
        left, scratch = carve(scratch, depth, a.rows | LANES)
        pair_rows(left, transposed(a))
        left = transposed(left)
    column = 0
    while column < out.columns:
        piece = take_columns(b, column, _panel_width(out.columns - column))
        panel, _ = carve(scratch, depth, piece.columns)
        if piece.column_step == 1:
            pair_rows(panel, piece)
        else:
            pair_columns(spare, transposed(piece))
            copy_transposed(panel, take_columns(take_rows(spare, 0, piece.columns), 0, depth))
        _pair_product(take_columns(out, column, piece.columns), left, panel, accumulate)
        column += piece.columns
