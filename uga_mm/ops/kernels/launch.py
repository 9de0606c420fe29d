"""Compiling kernels, and running them on torch's threads."""

import ctypes
import hashlib
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

# Numba checks only the file that defines a cached function, not those of what it calls.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = hashlib.sha256(_SOURCES).hexdigest()[:8]

_INTERNAL: dict[str, Any] = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
subroutine: Callable[..., Any] = numba.njit(**_INTERNAL)
inline: Callable[..., Any] = numba.njit(forceinline=True, **_INTERNAL)


def kernel(function: Callable[..., Any]) -> Any:
    """An entry point: compiled on first use, kept on disk, and run without the GIL."""
    function.__qualname__ += f"_{_VERSION}"
    return numba.njit(function, nogil=True, cache=True, error_model="numpy")


_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
# After each torch operation, its OpenMP threads spin for some milliseconds. A second pool would
# fight them for the cores, so the kernels borrow them where the runtime can be reached.
_openmp_parallel = getattr(ctypes.CDLL(None), "GOMP_parallel", None) if os.name == "posix" else None


def run(function: Any, jobs: Sequence[tuple[Any, ...]]) -> None:
    """Call a kernel with each job's arguments, on ``torch.get_num_threads()`` threads.

    Jobs write to separate memory, so the result does not depend on which thread takes which.
    """
    pending = iter(jobs)
    errors: list[BaseException] = []

    def work(_: object) -> None:
        try:
            for job in pending:
                function(*job)
        except BaseException as error:  # it cannot pass through OpenMP
            errors.append(error)

    threads = torch.get_num_threads()  # 1 in a loader's worker, where OpenMP is unsafe
    # A first call compiles, which Ctrl-C can interrupt only in the main thread.
    if min(threads, len(jobs)) <= 1 or not function.signatures:
        work(None)
    elif _openmp_parallel:
        _openmp_parallel(_Task(work), None, threads, 0)
    else:
        with ThreadPoolExecutor(threads) as pool:
            pool.map(work, range(threads))
    if errors:
        raise errors[0]


def split(size: int, parts: int, multiple: int = 1) -> list[tuple[int, int]]:
    """Up to ``parts`` even, non-empty ranges that cover ``size``, cut at multiples."""
    units = -(-size // multiple)
    cuts = [min(size, units * part // parts * multiple) for part in range(parts + 1)]
    return [(start, stop) for start, stop in pairwise(cuts) if stop > start]


def empty(*shape: int) -> Tensor:
    """Uninitialized float32 memory, aligned to a cache line.

    NumPy asks for huge pages and torch does not; first touching small ones costs more than many a
    kernel's work.
    """
    size = 4 * math.prod(shape)
    if size < 1 << 22:
        return torch.empty(shape, dtype=torch.float32)
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return torch.from_numpy(memory[start : start + size].view(np.float32).reshape(shape))
