"""A Numba type for one register of float32s, with ``+ - * /``; numbers mix in as constants."""

import operator
import platform
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from uga_mm.ops.kernels.jit import inline

FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(
    ","
)
_ARM = "+neon" in FEATURES or platform.machine().lower() in ("arm64", "aarch64")
# Floats in a register, and registers: AVX-512, AVX, Arm, and SSE.
LANES = 16 if "+avx512f" in FEATURES else 8 if "+avx" in FEATURES else 4
REGISTERS = 32 if "+avx512f" in FEATURES or _ARM else 16

FLOAT = ir.FloatType()
INT32 = ir.IntType(32)
REGISTER = ir.VectorType(FLOAT, LANES)


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


vector = VectorType()
Vector = Any  # for annotations


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: VectorType) -> None:
        super().__init__(manager, numba_type, REGISTER)


def shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(lanes))(lanes))


def broadcast(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(REGISTER(None), scalar, INT32(0))
    return shuffle(builder, first, first, [0] * LANES)


def _lower(emit: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            value
            if kind == vector
            else broadcast(builder, context.cast(builder, value, kind, types.float32))
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, *operands)

    return generate


def _define_operator(instruction: str, *operators: Any) -> None:
    def result_type(left: Any, right: Any) -> VectorType | None:
        return vector if vector in (left, right) else None

    # "contract" lets a product and a sum fuse, and allows no other reordering.
    generate = _lower(lambda b, x, y: getattr(b, instruction)(x, y, flags=["contract"]))
    for function in operators:
        type_callable(function)(lambda _: result_type)
        for kinds in (
            (VectorType, VectorType),
            (VectorType, types.Number),
            (types.Number, VectorType),
        ):
            lower_builtin(function, *kinds)(generate)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    return vector(value), _lower(lambda builder, x: x)


@intrinsic
def if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, ``then if left < right else otherwise``."""
    emit = _lower(lambda b, x, y, yes, no: b.select(b.fcmp_ordered("<", x, y), yes, no))
    return vector(left, right, then, otherwise), emit


@intrinsic
def lane_sum(_: Any, value: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        while (half := x.type.count // 2) >= 1:
            low, high = (shuffle(builder, x, x, [*range(i, i + half)]) for i in (0, half))
            x = builder.fadd(low, high)
        return builder.extract_element(x, INT32(0))

    return types.float32(value), _lower(emit)


@intrinsic
def _low_bits_as_exponent(_: Any, value: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        integers = ir.VectorType(INT32, LANES)
        return builder.bitcast(builder.shl(builder.bitcast(x, integers), integers(23)), REGISTER)

    return vector(value), _lower(emit)


def multiply_add(builder: Any, x: Any, y: Any, total: Any) -> Any:
    """IR for ``x * y + total``."""
    kind = ir.FunctionType(REGISTER, [REGISTER] * 3)
    name = f"llvm.fmuladd.v{LANES}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [x, y, total])


@inline
def exp2(x: Vector) -> Vector:
    """``2 ** x`` for x below 127, to 2e-7 of its value, but no less than ``2 ** -64``.

    The floor keeps later products clear of denormal numbers, which are slow. NaN stays NaN.
    """
    x = if_less(x, -64, -64, x)
    rounder = 1.5 * 2**23 + 127  # adding it leaves round(x) + 127 in the low bits
    rounded = x + rounder
    f = x - (rounded - rounder)
    tail = 0.0555073375 + f * (0.00967151305 + f * 0.00132647273)
    return (1 + f * (0.693146978 + f * (0.240222421 + f * tail))) * _low_bits_as_exponent(rounded)


@inline
def gelu(x: Vector) -> tuple[Vector, Vector]:
    """Exact GELU and its slope, by Abramowitz and Stegun's 26.2.17 (error under 1e-7)."""
    density = 0.39894228 * exp2(x * x * -0.72134752)
    t = 1 / (1 + 0.2316419 * if_less(x, 0, 0 - x, x))
    series = 0.31938153 + t * (
        -0.356563782 + t * (1.781477937 + t * (t * 1.330274429 - 1.821255978))
    )
    tail = density * t * series
    below = if_less(x, 0, tail, 1 - tail)
    return x * below, below + x * density
