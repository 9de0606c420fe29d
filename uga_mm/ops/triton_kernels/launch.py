"""Starting a kernel."""

from typing import Any

import torch
import triton
from torch import Tensor

from uga_mm.errors import UserError


def launch(kernel: Any, grid: tuple[int, ...], *arguments: Tensor | int, **constants: int) -> None:
    """On the device of the first argument. The grid's first axis alone may exceed 65,535."""
    tensors = [argument for argument in arguments if isinstance(argument, Tensor)]
    if not tensors[0].is_cuda and not triton.knobs.runtime.interpret:
        raise UserError("The back end 'triton' needs a GPU. On a CPU, use 'numba' or 'torch'.")
    if not all(t.is_contiguous() and t.device == tensors[0].device for t in tensors):
        raise ValueError("A kernel takes contiguous tensors on one device")
    with torch.cuda.device_of(tensors[0]):  # Triton launches on the current device
        kernel[grid](*arguments, **constants)


def block(width: int, most: int) -> int:
    """A tile's side: a power of two, and at least the 16 that ``tl.dot`` needs."""
    return max(16, min(most, triton.next_power_of_2(width)))
