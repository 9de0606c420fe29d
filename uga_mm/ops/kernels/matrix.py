"""Views of float32 memory that cost nothing to make, with vector loads, stores and copies."""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from uga_mm.ops.kernels.jit import inline, subroutine
from uga_mm.ops.kernels.simd import FLOAT, LANES, REGISTER, shuffle, splat, vector

INT64 = ir.IntType(64)


class Matrix(NamedTuple):
    """It does not own its memory, and nothing checks its bounds. Steps are in floats."""

    address: int
    rows: int
    columns: int
    row_step: int
    column_step: int
    gather: int  # 0, or the address of int64s that say which stored row each row is


ABSENT = Matrix(0, 0, 0, 0, 0, 0)


def view(tensor: Tensor | None) -> Matrix:
    """A contiguous float32 tensor, which must outlive the view, as rows of its last axis."""
    if tensor is None:
        return ABSENT
    assert tensor.is_contiguous() and tensor.element_size() == 4 and tensor.is_cpu
    columns = tensor.shape[-1]
    return Matrix(tensor.data_ptr(), tensor.numel() // columns, columns, columns, 1, 0)


@inline
def take_rows(m: Matrix, start: int, count: int) -> Matrix:
    """At most ``count`` rows from ``start`` on. An absent matrix stays absent."""
    count = min(count, m.rows - start)
    if m.gather:
        return Matrix(m.address, count, m.columns, m.row_step, m.column_step, m.gather + 8 * start)
    return Matrix(
        m.address + 4 * start * m.row_step, count, m.columns, m.row_step, m.column_step, 0
    )


@inline
def take_columns(m: Matrix, start: int, count: int) -> Matrix:
    address, count = m.address + 4 * start * m.column_step, min(count, m.columns - start)
    return Matrix(address, m.rows, count, m.row_step, m.column_step, m.gather)


@inline
def gathered(m: Matrix, numbers: int, count: int) -> Matrix:
    """The rows named by the ``count`` int64s at the address ``numbers``."""
    return Matrix(m.address, count, m.columns, m.row_step, m.column_step, numbers)


@inline
def transposed(m: Matrix) -> Matrix:
    """Of a matrix that is not gathered."""
    return Matrix(m.address, m.columns, m.rows, m.column_step, m.row_step, 0)


@inline
def reshaped(scratch: Matrix, rows: int, columns: int) -> Matrix:
    """The top left corner of scratch memory."""
    return Matrix(scratch.address, rows, columns, scratch.row_step, 1, 0)


@inline
def carve(address: int, rows: int, columns: int) -> tuple[Matrix, int]:
    """A matrix at the start of scratch memory, and the address of the rest."""
    return Matrix(address, rows, columns, columns, 1, 0), address + 4 * rows * columns


def unpack(builder: Any, matrix: Any) -> Any:
    return Matrix(*cgutils.unpack_tuple(builder, matrix))


def element(builder: Any, m: Any, row: Any, column: Any, kind: Any = FLOAT) -> Any:
    """IR for a pointer to a ``kind`` at a place in an unpacked matrix."""
    stored = cgutils.alloca_once(builder, INT64)
    builder.store(row, stored)
    with builder.if_then(builder.icmp_signed("!=", m.gather, INT64(0))):
        numbers = builder.inttoptr(m.gather, INT64.as_pointer())
        builder.store(builder.load(builder.gep(numbers, [row])), stored)
    offset = builder.add(
        builder.mul(builder.load(stored), m.row_step), builder.mul(column, m.column_step)
    )
    start = builder.inttoptr(m.address, FLOAT.as_pointer())
    return builder.bitcast(builder.gep(start, [offset]), kind.as_pointer())


def _accessors(numba_type: Any, kind: Any) -> tuple[Any, Any]:
    def place(builder: Any, values: Any) -> Any:
        m = unpack(builder, values[0])._replace(column_step=INT64(1))
        return element(builder, m, values[1], values[2], kind)

    def read(_: Any, m: Any, row: Any, column: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(place(builder, values), align=4)

        return numba_type(m, types.int64, types.int64), generate

    def write(_: Any, m: Any, row: Any, column: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            builder.store(values[3], place(builder, values), align=4)

        return types.void(m, types.int64, types.int64, numba_type), generate

    return intrinsic(read), intrinsic(write)


# (matrix, row, column[, value]), for matrices whose columns are adjacent in memory.
load, store = _accessors(vector, REGISTER)
load_one, store_one = _accessors(types.float32, FLOAT)


@intrinsic
def _transpose_square(_: Any, target: Any, source: Any, row: Any, column: Any) -> Any:
    """The LANES² floats from ``source[row, column]`` on, to ``target[column, row]``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target, source = (unpack(builder, m)._replace(column_step=INT64(1)) for m in values[:2])
        row, column = values[2:]
        half = LANES // 2

        def lines(m: Any, i: Any, j: Any) -> list[Any]:
            return [
                element(builder, m, builder.add(i, INT64(n)), j, REGISTER) for n in range(LANES)
            ]

        rows = [builder.load(line, align=4) for line in lines(source, row, column)]
        zips = [
            [lane + side for lane in range(i, i + half) for side in (0, LANES)] for i in (0, half)
        ]
        for _ in range(half.bit_length()):  # that many perfect shuffles are a transposition
            rows = [shuffle(builder, rows[i], rows[i + half], z) for i in range(half) for z in zips]
        for value, line in zip(rows, lines(target, column, row), strict=True):
            builder.store(value, line, align=4)

    return types.void(target, source, types.int64, types.int64), generate


@subroutine
def copy(target: Matrix, source: Matrix) -> None:
    """The width is a multiple of LANES, as wherever whole vectors are loaded."""
    for i in range(source.rows):
        for j in range(0, source.columns, LANES):
            store(target, i, j, load(source, i, j))


@subroutine
def copy_transposed(target: Matrix, source: Matrix) -> None:
    rows, columns = source.rows // LANES * LANES, source.columns // LANES * LANES
    for i in range(0, rows, LANES):
        for j in range(0, columns, LANES):
            _transpose_square(target, source, i, j)
    for i in range(0 if columns < source.columns else rows, source.rows):
        for j in range(columns if i < rows else 0, source.columns):
            store_one(target, j, i, load_one(source, i, j))


@subroutine
def fill_rows(target: Matrix, row: Matrix) -> None:
    """Set every row to ``row``, or to zero if that is absent."""
    for i in range(target.rows):
        for j in range(0, target.columns, LANES):
            store(target, i, j, load(row, 0, j) if row.rows > 0 else splat(0))


@subroutine
def add_rows(total: Matrix, source: Matrix) -> None:
    """Add all of the source's rows to the one row of ``total``."""
    for j in range(0, source.columns, LANES):
        column = splat(0)
        for i in range(source.rows):
            column += load(source, i, j)
        store(total, 0, j, load(total, 0, j) + column)
