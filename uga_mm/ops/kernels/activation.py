"""GELU, after an optional scale and shift of each channel."""

from torch import Tensor

from uga_mm.ops.kernels.jit import kernel
from uga_mm.ops.kernels.launch import run, split_rows
from uga_mm.ops.kernels.matrix import Matrix, load, store
from uga_mm.ops.kernels.memory import empty
from uga_mm.ops.kernels.simd import LANES, gelu


@kernel
def _activate(affine: Matrix, out: Matrix, x: Matrix, grad: Matrix) -> None:
    for i in range(x.rows):
        for j in range(0, x.columns, LANES):
            given = load(x, i, j)
            if affine.rows > 0:
                given = given * load(affine, 0, j) + load(affine, 1, j)
            value, slope = gelu(given)
            store(out, i, j, slope * load(grad, i, j) if grad.rows > 0 else value)


def activate(x: Tensor, affine: Tensor | None = None, grad: Tensor | None = None) -> Tensor:
    """``gelu(affine[0] * x + affine[1])``; or, given ``grad``, that times the GELU's slope."""
    out = empty(*x.shape)
    run(_activate, [(affine, *rows) for rows in split_rows([out, x, grad])])
    return out
