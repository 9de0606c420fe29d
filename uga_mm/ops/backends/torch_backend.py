"""The operations in plain torch, on any device. Other back ends override some of them."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from uga_mm.ops import varlen
from uga_mm.ops.curves import encode
from uga_mm.ops.octree import Level, look_up
from uga_mm.ops.plan import Runs

NORM_EPS = 1e-5


class Affine(Protocol):
    """An ``nn.Linear`` or ``nn.LayerNorm``, of which only the parameters are used."""

    @property
    def weight(self) -> Tensor: ...

    @property
    def bias(self) -> Tensor: ...


class TorchBackend:
    """Only the first three methods, which serve the plan, may wait for the device."""

    def encode(self, grid: Tensor, depth: int, order: str) -> Tensor:
        return encode(grid, depth, order)

    def look_up(self, around: Tensor, siblings: Tensor, places: Tensor, voxels: int) -> Tensor:
        return look_up(around, siblings, places, voxels)

    def prepare(self, level: Level) -> None:
        """Work out ahead of the layers whatever else the convolutions on this level need."""

    def conv(self, x: Tensor, weight: Tensor, bias: Tensor | None, level: Level) -> Tensor:
        """Submanifold cross-correlation of (V, in) features with an (out, k, k, k, in) kernel."""
        dtype = matmul_dtype(x)
        neighbours = level.neighbours[weight.shape[1]]
        out = _SubmanifoldConv.apply(x.to(dtype), weight.to(dtype).flatten(1, 3), neighbours)
        return out if bias is None else out + bias.to(dtype)

    def attention(self, qkv: Tensor, runs: Runs, heads: int) -> Tensor:
        """(V, C) attention within runs, from (V, 3 C) rows laid out (3, heads, C / heads)."""
        if runs.packed is not None:
            kernel = varlen.choose_kernel(qkv.device, qkv.dtype, qkv.shape[1] // (3 * heads))
            if kernel is not None:
                return varlen.attend(qkv, runs.packed, heads, kernel)
        count, length = runs.members.shape
        gathered = qkv.index_select(0, runs.members.flatten()).view(count, length, 3, heads, -1)
        q, k, v = (part.transpose(1, 2) for part in gathered.unbind(2))
        mask = None if runs.is_key is None else runs.is_key[:, None, None]
        out = F.scaled_dot_product_attention(q, k, v, attn_mask=mask)  # (R, heads, L, C / heads)
        return out.transpose(1, 2).reshape(count * length, -1).index_select(0, runs.slot)

    def self_attention(
        self, x: Tensor, norm: Affine, to_qkv: Affine, runs: Runs, heads: int
    ) -> Tensor:
        return self.attention(self.dense(x, [to_qkv], norm), runs, heads)

    def max_pool(self, x: Tensor, level: Level) -> Tensor:
        """(P, C) maxima of the level's (V, C) features over each of its cells."""
        # An empty place repeats the cell's first voxel.
        members = level.siblings.where(level.siblings < len(x), level.siblings.amin(1, True)).long()
        with torch.no_grad():
            winner = members.gather(1, x[members].max(1).indices)  # (P, C)
        return x.gather(0, winner)

    def add_norm(self, residual: Tensor, x: Tensor, norm: Affine) -> Tensor:
        return residual + F.layer_norm(x, x.shape[1:], norm.weight, norm.bias, NORM_EPS)

    def batch_norm_gelu(self, x: Tensor, norm: Any) -> Tensor:
        """``norm`` is a BatchNorm module of either kind."""
        return F.gelu(norm(x))

    def dense(
        self,
        x: Tensor,
        layers: Sequence[Affine],
        norm: Affine | None = None,
        residual: Tensor | None = None,
        keep: Tensor | None = None,
    ) -> Tensor:
        """``residual + keep * layers(norm(x))``, with GELU between layers; ``keep`` is (V, 1)."""
        if norm is not None:
            x = F.layer_norm(x, x.shape[1:], norm.weight, norm.bias, NORM_EPS)
        for number, layer in enumerate(layers):
            x = F.linear(F.gelu(x) if number else x, layer.weight, layer.bias)
        if keep is not None:
            x = x * keep
        return x if residual is None else residual + x


def matmul_dtype(x: Tensor) -> torch.dtype:
    """The type in which autocast, if it is on, would multiply ``x``."""
    return (x.new_empty(0, 0) @ x.new_empty(0, 0)).dtype


def require_shape(tensor: Tensor | None, *shape: int) -> None:
    """For back ends whose kernels do not check their bounds."""
    if tensor is not None and tensor.shape != shape:
        raise ValueError(f"Expected a tensor of shape {shape}, not {tuple(tensor.shape)}")


def gather_matmul(x: Tensor, table: Tensor, weight: Tensor) -> Tensor:
    """``out[i] = sum over t of weight[:, t] @ x[table[i, t]]``, with no gradient.

    ``weight`` is (out, taps, in); ``len(x)`` in the (rows, taps) ``table`` reads zeros.
    """
    out = x.new_empty(len(table), len(weight))
    matrix = weight.flatten(1).T
    for rows, patches in _patches(x, table):
        torch.mm(patches, matrix, out=out[rows])
    return out


def _patches(x: Tensor, table: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """The table's rows with their (rows, taps * C) inputs, a cache-sized piece at a time."""
    padded = F.pad(x, (0, 0, 0, 1))
    width = table.shape[1] * x.shape[1]
    step = max(512, (2**20 if x.is_cpu else 2**27) // width)
    buffer = x.new_empty(min(step, len(table)) * table.shape[1], x.shape[1])
    for start in range(0, len(table), step):
        sources = table[start : start + step].flatten()
        patches = torch.index_select(padded, 0, sources, out=buffer[: len(sources)])
        yield slice(start, start + step), patches.view(-1, width)


class _SubmanifoldConv(torch.autograd.Function):
    """Keeps only its input for the backward pass, which gathers and never scatters."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, neighbours: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight, neighbours)
        return gather_matmul(x, neighbours, weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, None]:
        x, weight, neighbours = ctx.saved_tensors
        outputs, taps, inputs = weight.shape
        total = torch.promote_types(weight.dtype, torch.float32)
        if not ctx.needs_input_grad[0]:  # a stem, whose input is narrower than its gradient
            grad_weight = weight.new_zeros(outputs, taps * inputs, dtype=total)
            for rows, patches in _patches(x, neighbours):
                grad_weight += grad[rows].T @ patches
            return None, grad_weight.view_as(weight), None

        # j is i's neighbour at tap t just when i is j's at the mirrored tap, so one gather of the
        # gradient serves both results.
        mirrored = weight.flip(1).transpose(0, 1).reshape(taps * outputs, inputs)
        grad_x = x.new_empty(x.shape)
        grad_mirrored = torch.zeros_like(mirrored, dtype=total)
        for rows, patches in _patches(grad, neighbours):
            torch.mm(patches, mirrored, out=grad_x[rows])
            grad_mirrored += patches.T @ x[rows]
        return grad_x, grad_mirrored.view(taps, outputs, inputs).transpose(0, 1).flip(1), None
