"""Convolution, pooling, curves and neighbours as Triton kernels. The rest is torch's."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import Function, once_differentiable
from torch.utils.weak import WeakIdKeyDictionary

from uga_mm.errors import UserError
from uga_mm.ops.backends.torch_backend import TorchBackend, matmul_dtype, require_shape
from uga_mm.ops.octree import Level

try:
    from triton import knobs  # noqa: F401  (older releases lack it)
except ImportError as error:
    raise UserError(
        f"The back end 'triton' needs Triton 3.6 or later ({error}): pip install -e '.[triton]'"
    ) from error

from uga_mm.ops.triton_kernels import conv, curves, neighbours, pooling
from uga_mm.ops.triton_kernels.tiles import Tiles, group_into_tiles

_TILES = WeakIdKeyDictionary()  # by neighbour table, for as long as that lives


class TritonBackend(TorchBackend):
    """Kernels take float32, float16 and bfloat16 of any width."""

    def encode(self, grid: Tensor, depth: int, order: str) -> Tensor:
        return curves.encode(grid, depth, order)

    def look_up(self, around: Tensor, siblings: Tensor, places: Tensor, voxels: int) -> Tensor:
        return neighbours.look_up(around, siblings, places, voxels)

    def conv(self, x: Tensor, weight: Tensor, bias: Tensor | None, level: Level) -> Tensor:
        if x.dtype == torch.float64:
            return super().conv(x, weight, bias, level)
        require_shape(x, len(level), weight.shape[4])
        require_shape(bias, len(weight))
        table = level.neighbours[weight.shape[1]]
        if table not in _TILES:
            _TILES[table] = group_into_tiles(table)
        x = x.to(matmul_dtype(x)).contiguous()
        return _Conv.apply(x, weight.flatten(1, 3), bias, table, _TILES[table])

    def max_pool(self, x: Tensor, level: Level) -> Tensor:
        if x.dtype == torch.float64:
            return super().max_pool(x, level)
        require_shape(x, len(level), x.shape[1])
        return _MaxPool.apply(x.contiguous(), level.siblings)


class _Conv(Function):
    """The weight is rounded in here, so that its gradient stays in float32."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, table: Tensor, tiles: Tiles
    ) -> Tensor:
        weight = weight.to(x.dtype).contiguous()
        ctx.save_for_backward(x, weight, table)
        ctx.tiles = tiles
        return conv.convolve(x, weight, bias, table, tiles)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, table = ctx.saved_tensors
        grad = grad.contiguous()
        grad_x = grad_weight = grad_bias = None
        if ctx.needs_input_grad[0]:
            # j is i's neighbour at tap t just when i is j's at the mirrored tap.
            mirrored = weight.flip(1).transpose(0, 2).contiguous()
            grad_x = conv.convolve(grad, mirrored, None, table, ctx.tiles)
        if ctx.needs_input_grad[1]:
            grad_weight = conv.weight_gradient(grad, x, table, ctx.tiles)
        if ctx.needs_input_grad[2]:
            grad_bias = grad.sum(0, dtype=torch.float32)
        return grad_x, grad_weight, grad_bias, None, None


class _MaxPool(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, siblings: Tensor) -> Tensor:
        out, winners = pooling.max_pool(x, siblings)
        ctx.save_for_backward(winners, siblings)
        ctx.voxels = len(x)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        winners, siblings = ctx.saved_tensors
        return pooling.max_pool_backward(grad.contiguous(), winners, siblings, ctx.voxels), None
