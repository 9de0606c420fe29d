"""Attention over runs of different lengths, by torch's fused CUDA kernels.

These are the two operators behind attention on jagged nested tensors. Called directly, they take
the longest run's length from the plan, and so never wait for the device.
"""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from uga_mm.ops.plan import PackedRuns

# (T, heads, D) queries, keys and values, (R + 1,) bounds and the longest run, to (T, heads, D).
Kernel = Callable[[Tensor, Tensor, Tensor, Tensor, int], Tensor]


def flash(q: Tensor, k: Tensor, v: Tensor, bounds: Tensor, longest: int) -> Tensor:
    """FlashAttention: 16-bit types, from Ampere on."""
    lengths = (bounds, bounds, longest, longest)
    return torch.ops.aten._flash_attention_forward(q, k, v, *lengths, 0.0, False, False)[0]


def efficient(q: Tensor, k: Tensor, v: Tensor, bounds: Tensor, longest: int) -> Tensor:
    """The memory-efficient kernel, which also takes float32 and older GPUs."""
    lengths = (bounds, bounds, longest, longest)
    for_backward = q.requires_grad  # it then keeps the softmax's sums
    return torch.ops.aten._efficient_attention_forward(
        q[None], k[None], v[None], None, *lengths, 0.0, 0, for_backward
    )[0].squeeze(0)


@cache
def choose_kernel(device: torch.device, dtype: torch.dtype, head_channels: int) -> Kernel | None:
    """None where neither applies. Older releases of torch give the operators other arguments."""
    if device.type != "cuda" or torch.version.hip or torch.__version__ < "2.5":
        return None
    if dtype == torch.float64 or head_channels % 8 or head_channels > 128:
        return None
    if dtype == torch.float32:
        return efficient
    if torch.cuda.get_device_capability(device) < (8, 0):
        return efficient if dtype == torch.float16 else None
    return flash if torch.backends.cuda.is_flash_attention_available() else efficient


def attend(qkv: Tensor, runs: PackedRuns, heads: int, kernel: Kernel) -> Tensor:
    """(V, C) from (V, 3 C) rows laid out (3, heads, C / heads)."""
    q, k, v = qkv.index_select(0, runs.members).view(len(runs.members), 3, heads, -1).unbind(1)
    return kernel(q, k, v, runs.bounds, runs.longest).flatten(1).index_select(0, runs.slot)
