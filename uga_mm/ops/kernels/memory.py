"""Memory for the kernels' results.

First touching fresh pages can cost more than a kernel's work, above all in a virtual machine. So
large tensors are cut from slabs that are kept for reuse, as torch keeps a GPU's memory. The slabs
come from NumPy, which asks for huge pages. A part that was never used takes no physical memory.
"""

import bisect
import math
import threading
import weakref
from collections import deque

import numpy as np
import torch
from torch import Tensor

_LEAST_POOLED = 1 << 19  # bytes; malloc reuses smaller blocks itself
_SLAB = 1 << 28
_LINE = 64


class _Slab:
    def __init__(self, size: int) -> None:
        memory = np.empty(size + _LINE, np.uint8)
        self.memory = memory[-memory.ctypes.data % _LINE :][:size]
        self.gaps = [(0, size)]  # ascending, and never adjacent

    @property
    def in_use(self) -> bool:
        return self.gaps != [(0, len(self.memory))]

    def take(self, size: int) -> int | None:
        """The start of the lowest gap that fits, which keeps the touched part small."""
        for place, (start, stop) in enumerate(self.gaps):
            if start + size <= stop:
                self.gaps[place : place + 1] = [(start + size, stop)] if start + size < stop else []
                return start
        return None

    def give_back(self, start: int, stop: int) -> None:
        first = last = bisect.bisect(self.gaps, (start, stop))
        if first and self.gaps[first - 1][1] == start:
            first -= 1
            start = self.gaps[first][0]
        if last < len(self.gaps) and self.gaps[last][0] == stop:
            stop = self.gaps[last][1]
            last += 1
        self.gaps[first:last] = [(start, stop)]


_slabs: list[_Slab] = []
_lock = threading.RLock()
# A finalizer can run at any moment, even in the middle of ``empty``, so it only leaves a note.
_returned: deque[tuple[_Slab, int, int]] = deque()


def empty(*shape: int) -> Tensor:
    """Uninitialized float32 memory, aligned to a cache line."""
    size = 4 * math.prod(shape)
    if size < _LEAST_POOLED:
        return torch.empty(shape, dtype=torch.float32)
    padded = size + -size % _LINE
    with _lock:
        slab, start = _take(padded)
    array = slab.memory[start : start + size].view(np.float32).reshape(shape)
    # The tensor's storage holds this very array, for as long as any view of it lives.
    weakref.finalize(array, _returned.append, (slab, start, start + padded)).atexit = False
    return torch.from_numpy(array)


def empty_block(rows: int, columns: int) -> Tensor:
    """Scratch rows of an odd number of cache lines, so that no column crowds into one cache set."""
    return empty(rows, columns | 16)


def release() -> None:
    """Give the slabs that no tensor uses back to the system."""
    with _lock:
        _collect()
        _slabs[:] = [slab for slab in _slabs if slab.in_use]


def _collect() -> None:
    while _returned:
        slab, start, stop = _returned.popleft()
        slab.give_back(start, stop)


def _take(size: int) -> tuple[_Slab, int]:
    _collect()
    for slab in _slabs:
        if (start := slab.take(size)) is not None:
            return slab, start
    release()  # those are all too small
    _slabs.append(_Slab(max(size, _SLAB)))
    return _take(size)
