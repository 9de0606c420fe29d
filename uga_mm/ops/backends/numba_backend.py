"""The operations as fused CPU kernels. What a kernel does not cover goes to the torch back end."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from uga_mm.ops.backends import cuda_convolution, get_backend
from uga_mm.ops.backends.torch_backend import Affine, TorchBackend, matmul_dtype, require_shape
from uga_mm.ops.kernels import activation, attention, conv, dense, neighbours, norm, pooling
from uga_mm.ops.octree import Level
from uga_mm.ops.plan import Runs


class NumbaBackend(TorchBackend):
    """Kernels take float32 on a CPU, in widths that are multiples of 16.

    Under autocast, convolutions and dense layers multiply in bfloat16 if the CPU has AVX512-BF16.
    Attention, sums and activations stay in float32.
    """

    def look_up(self, around: Tensor, siblings: Tensor, places: Tensor, voxels: int) -> Tensor:
        if not around.is_cpu:
            return super().look_up(around, siblings, places, voxels)
        return neighbours.look_up(around, siblings, places, voxels)

    def prepare(self, level: Level) -> None:
        if level.grid.is_cuda:
            get_backend(cuda_convolution()).prepare(level)

    def conv(self, x: Tensor, weight: Tensor, bias: Tensor | None, level: Level) -> Tensor:
        if x.is_cuda:
            return get_backend(cuda_convolution()).conv(x, weight, bias, level)
        if not _covered(x, len(weight), x.shape[1] if x.requires_grad else 0):
            return super().conv(x, weight, bias, level)
        require_shape(x, len(level), weight.shape[4])
        require_shape(
            weight, len(weight if bias is None else bias), *[weight.shape[1]] * 3, x.shape[1]
        )
        return _Conv.apply(
            *_float32(x, weight.flatten(1, 3), bias), level.neighbours[weight.shape[1]]
        )

    def self_attention(
        self, x: Tensor, norm: Affine, to_qkv: Affine, runs: Runs, heads: int
    ) -> Tensor:
        width = heads * attention.HEAD
        if not _covered(x) or x.shape[1] != width:
            return super().self_attention(x, norm, to_qkv, runs, heads)
        require_shape(x, len(runs.slot), width)
        require_shape(to_qkv.weight, 3 * width, width)
        return _SelfAttention.apply(runs, *_float32(x, *_layers(x, [to_qkv], norm)))

    def max_pool(self, x: Tensor, level: Level) -> Tensor:
        if not _covered(x, x.shape[1]):
            return super().max_pool(x, level)
        require_shape(x, len(level), x.shape[1])
        return _MaxPool.apply(*_float32(x), level.siblings)

    def add_norm(self, residual: Tensor, x: Tensor, norm: Affine) -> Tensor:
        if not _covered(x, x.shape[1]):
            return super().add_norm(residual, x, norm)
        require_shape(x, len(residual), len(norm.weight))
        require_shape(residual, *x.shape)
        return _AddNorm.apply(*_float32(residual, x, torch.stack([norm.weight, norm.bias])))

    def batch_norm_gelu(self, x: Tensor, norm: Any) -> Tensor:
        # torch's GELU compiles and keeps code for each new shape, which riddles the heap: a
        # training run's memory would keep growing.
        if not _covered(x, x.shape[1]):
            return super().batch_norm_gelu(x, norm)
        if norm.training or torch.is_grad_enabled():
            return _Gelu.apply(*_float32(norm(x)))
        require_shape(x, len(x), len(norm.weight))
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        affine = torch.stack([scale, norm.bias - scale * norm.running_mean])
        return activation.activate(x.float().contiguous(), affine.float())

    def dense(
        self,
        x: Tensor,
        layers: Sequence[Affine],
        norm: Affine | None = None,
        residual: Tensor | None = None,
        keep: Tensor | None = None,
    ) -> Tensor:
        if len(layers) > 2 or not _covered(x, x.shape[1], *(len(f.weight) for f in layers)):
            return super().dense(x, layers, norm, residual, keep)
        weights = _layers(x, layers, norm)
        require_shape(residual, len(x), len(weights.last))
        require_shape(keep, len(x), 1)
        other_residual = None if residual is x else residual
        return _Dense.apply(residual is x, *_float32(x, other_residual, keep, *weights))


def _covered(x: Tensor, *widths: int) -> bool:
    return x.is_cpu and x.dtype != torch.float64 and not any(width % 16 for width in widths)


def _layers(x: Tensor, layers: Sequence[Affine], norm: Affine | None) -> dense.Layers:
    width = x.shape[1]
    affine = None if norm is None else torch.stack([norm.weight, norm.bias])
    require_shape(affine, 2, width)
    for layer in layers:
        require_shape(layer.weight, len(layer.bias), width)
        width = len(layer.bias)
    hidden = (layers[0].weight, layers[0].bias) if len(layers) == 2 else (None, None)
    return dense.Layers._make((affine, *hidden, layers[-1].weight, layers[-1].bias))


def _autocasting() -> bool:
    return matmul_dtype(torch.empty(0, dtype=torch.float32)) != torch.float32


def _float32(*tensors: Tensor | None) -> list[Tensor | None]:
    return [None if tensor is None else tensor.float().contiguous() for tensor in tensors]


class _Conv(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, table: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight, table)
        ctx.rounded = _autocasting()
        return conv.convolve(x, weight, bias, table, mirror=False, rounded=ctx.rounded)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, table = ctx.saved_tensors
        grad = grad.contiguous()
        grad_x = grad_weight = None
        if ctx.needs_input_grad[0]:
            grad_x = conv.convolve(grad, weight, None, table, mirror=True, rounded=ctx.rounded)
        if ctx.needs_input_grad[1]:
            padding = (0, -x.shape[1] % 16)  # a stem's few input channels
            wide_x, wide_weight = (F.pad(t, padding) if padding[1] else t for t in (x, weight))
            grad_weight = conv.weight_gradient(grad, wide_x, wide_weight, table, ctx.rounded)
            grad_weight = grad_weight[..., : x.shape[1]]
        return grad_x, grad_weight, grad.sum(0) if ctx.needs_input_grad[2] else None, None


class _SelfAttention(Function):
    """Queries, keys and values would be a third of all that is kept, so they are made again."""

    @staticmethod
    def forward(ctx: Any, runs: Runs, x: Tensor, *weights: Tensor | None) -> Tensor:
        ctx.runs, ctx.rounded = runs, _autocasting()
        qkv = dense.dense(x, None, None, dense.Layers(*weights), ctx.rounded)
        out, log_sums = attention.attend(qkv, runs, for_backward=any(ctx.needs_input_grad))
        ctx.save_for_backward(x, out, log_sums, *weights)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, out, log_sums, *weights = ctx.saved_tensors
        layers = dense.Layers(*weights)
        qkv = dense.dense(x, None, None, layers, ctx.rounded)
        grad_qkv = attention.attend_backward(grad.contiguous(), out, log_sums, qkv, ctx.runs)
        del qkv
        grad_x, grad_weights = dense.dense_backward(grad_qkv, x, None, False, layers, ctx.rounded)
        return None, grad_x, *grad_weights


class _MaxPool(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, siblings: Tensor) -> Tensor:
        out = pooling.max_pool(x, siblings)
        ctx.save_for_backward(out, x, siblings)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return pooling.max_pool_backward(grad.contiguous(), *ctx.saved_tensors), None


class _Gelu(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return activation.activate(x)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return activation.activate(ctx.saved_tensors[0], grad=grad.contiguous())


class _AddNorm(Function):
    @staticmethod
    def forward(ctx: Any, residual: Tensor, x: Tensor, affine: Tensor) -> Tensor:
        ctx.save_for_backward(x, affine)
        return norm.add_norm(residual, x, affine)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        return grad, *norm.norm_backward(grad.contiguous(), *ctx.saved_tensors)


class _Dense(Function):
    @staticmethod
    def forward(
        ctx: Any,
        x_is_residual: bool,
        x: Tensor,
        residual: Tensor | None,
        keep: Tensor | None,
        *weights: Tensor | None,
    ) -> Tensor:
        ctx.save_for_backward(x, keep, *weights)
        ctx.x_is_residual, ctx.rounded = x_is_residual, _autocasting()
        return dense.dense(
            x, x if x_is_residual else residual, keep, dense.Layers(*weights), ctx.rounded
        )

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, keep, *weights = ctx.saved_tensors
        grad_x, grad_weights = dense.dense_backward(
            grad.contiguous(), x, keep, ctx.x_is_residual, dense.Layers(*weights), ctx.rounded
        )
        return None, grad_x, grad if ctx.needs_input_grad[2] else None, None, *grad_weights
