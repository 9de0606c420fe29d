"""Convolution by spconv's gather-GEMM-scatter kernels, on the octree's neighbours."""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.utils.weak import WeakIdKeyDictionary

from uga_mm.errors import UserError
from uga_mm.ops.backends.torch_backend import TorchBackend, matmul_dtype
from uga_mm.ops.octree import Level

try:
    from spconv import core_cc
    from spconv.cppconstants import CPU_ONLY_BUILD
    from spconv.pytorch import ops as spconv_ops
except ImportError as error:
    raise UserError(
        f"The back end 'spconv' cannot import spconv ({error}). Install the extra spconv-cu126 or "
        "spconv-cu120, as in: pip install -e '.[spconv-cu126]'"
    ) from error

_LIBRARY = ctypes.CDLL(core_cc.__file__)  # its symbols include those of its own OpenMP runtime
_PAIRS = WeakIdKeyDictionary()  # by neighbour table, for as long as that lives


class SpconvBackend(TorchBackend):
    def prepare(self, level: Level) -> None:
        for neighbours in level.neighbours.values():
            if neighbours not in _PAIRS:
                _PAIRS[neighbours] = _pairs(neighbours)

    def conv(self, x: Tensor, weight: Tensor, bias: Tensor | None, level: Level) -> Tensor:
        if x.is_cuda and CPU_ONLY_BUILD:
            raise UserError("The installed spconv has no CUDA kernels: replace it by spconv-cu126")
        dtype = matmul_dtype(x)
        # spconv has no bfloat16 kernels, and float16 ones only for CUDA.
        is_native = x.is_cuda and dtype == torch.float16
        inner = dtype if is_native else torch.promote_types(dtype, torch.float32)
        self.prepare(level)
        pairs = _PAIRS[level.neighbours[weight.shape[1]]]
        out = _Conv.apply(x.to(inner), weight.to(inner).contiguous(), *pairs)
        # The bias is added here because spconv's CPU build refuses one.
        return (out if bias is None else out + bias.to(inner)).to(dtype)


def _pairs(neighbours: Tensor) -> tuple[Tensor, Tensor]:
    """spconv's form of a (V, taps) table: (2, taps, V) sources and targets, and (taps,) counts."""
    sources = neighbours.T
    present = sources < len(neighbours)
    present[len(present) // 2] = False  # the centre is a plain matrix product
    tap, target = present.nonzero().unbind(1)
    place = present.cumsum(1)[tap, target] - 1
    pairs = neighbours.new_full((2, *sources.shape), -1)
    pairs[:, tap, place] = torch.stack([sources[tap, target], target.int()])
    # spconv reads the counts on the host, and would otherwise fetch them in every call.
    return pairs, present.sum(1).int().cpu()


class _Conv(torch.autograd.Function):
    """In place of spconv's own function, so that the backward pass is guarded too."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, pairs: Tensor, counts: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight, pairs, counts)
        with guarded(x.device):
            return spconv_ops.indice_conv(x, weight, pairs, counts, len(x), subm=True)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        x, weight, pairs, counts = ctx.saved_tensors
        with guarded(x.device):
            grad_x, grad_weight = spconv_ops.indice_conv_backward(
                x, weight, grad, pairs, counts, subm=True
            )
        return grad_x, grad_weight, None, None


@contextmanager
def guarded(device: torch.device) -> Iterator[None]:
    """Makes it safe to call spconv."""
    with torch.autocast(device.type, enabled=False), ExitStack() as undo:
        if device.type == "cpu":
            # spconv's gather and scatter race between threads. It bundles an OpenMP runtime, but
            # the loader can bind it to torch's, so both are held to one thread.
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            if hasattr(_LIBRARY, "omp_set_num_threads"):
                undo.callback(_LIBRARY.omp_set_num_threads, _LIBRARY.omp_get_max_threads())
                _LIBRARY.omp_set_num_threads(1)
            torch.set_num_threads(1)
            # Its backward pass asks for a CUDA stream, which it does not use on a CPU.
            undo.callback(setattr, spconv_ops, "get_current_stream", spconv_ops.get_current_stream)
            spconv_ops.get_current_stream = lambda: 0
        yield
