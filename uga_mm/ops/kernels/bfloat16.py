"""Operands rounded to bfloat16 and packed in pairs, for CPUs that multiply those twice as fast.

A pair takes the room of one float32, so packed operands are ``Matrix`` views like any other, of
half the depth.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from uga_mm.ops.kernels.jit import subroutine
from uga_mm.ops.kernels.matrix import Matrix, load, store
from uga_mm.ops.kernels.simd import (
    FEATURES,
    LANES,
    REGISTER,
    multiply_add,
    shuffle,
    splat,
    vector,
)

SUPPORTED = "+avx512bf16" in FEATURES

# The instructions' signatures in the form that LLVM upgrades to its own version's.
_HALVES = ir.VectorType(ir.IntType(16), 2 * LANES)
_PAIRS = ir.VectorType(ir.IntType(32), LANES)


def _call(builder: Any, instruction: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    name = f"llvm.x86.avx512bf16.{instruction}.512"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


def dot_pairs(builder: Any, x: Any, y: Any, total: Any) -> Any:
    """IR for ``total`` plus the dot product of each lane's pairs."""
    if not SUPPORTED:  # never run, but it must compile
        return multiply_add(builder, x, y, total)
    pairs = (builder.bitcast(operand, _PAIRS) for operand in (x, y))
    return _call(builder, "dpbf16ps", REGISTER, total, *pairs)


def _packer(order: list[int]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if not SUPPORTED:
            return values[0]
        halves = _call(builder, "cvtne2ps2bf16", _HALVES, values[1], values[0])
        return builder.bitcast(shuffle(builder, halves, halves, order), REGISTER)

    return intrinsic(lambda _, first, second: (vector(first, second), generate))


_one_after_the_other = _packer(list(range(2 * LANES)))
_interleaved = _packer([lane + side for lane in range(LANES) for side in (0, LANES)])


@subroutine
def pair_columns(target: Matrix, source: Matrix) -> None:
    for i in range(source.rows):
        for j in range(0, source.columns, 2 * LANES):
            second = load(source, i, j + LANES) if j + LANES < source.columns else splat(0)
            store(target, i, j // 2, _one_after_the_other(load(source, i, j), second))


@subroutine
def pair_rows(target: Matrix, source: Matrix) -> None:
    for i in range(0, source.rows, 2):
        for j in range(0, source.columns, LANES):
            second = load(source, i + 1, j) if i + 1 < source.rows else splat(0)
            store(target, i // 2, j, _interleaved(load(source, i, j), second))
