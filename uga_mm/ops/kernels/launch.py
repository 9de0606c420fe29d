"""Running kernels on torch's threads."""

import ctypes
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from uga_mm.ops.kernels.matrix import view

_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
# After each torch operation, its OpenMP threads spin for some milliseconds. A second pool would
# fight them for the cores, so the kernels borrow them where the runtime can be reached.
_openmp_parallel = getattr(ctypes.CDLL(None), "GOMP_parallel", None) if os.name == "posix" else None


def run(function: Any, jobs: Sequence[tuple[Any, ...]]) -> None:
    """Call a kernel with each job's arguments, on ``torch.get_num_threads()`` threads.

    A tensor among them arrives as a ``Matrix``, and None as an absent one, also in a named tuple.
    Jobs write to separate memory, so the result does not depend on which thread takes which.
    """
    pending = iter([[_argument(value) for value in job] for job in jobs])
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


def _argument(value: Any) -> Any:
    if value is None or isinstance(value, Tensor):
        return view(value)
    return value._make(map(_argument, value)) if hasattr(value, "_make") else value


def split_rows(tensors: Sequence[Tensor | None], least: int = 1024) -> list[list[Tensor | None]]:
    """For each thread, its share of every tensor's rows; ``least`` rows repay waking a thread."""
    assert tensors[0] is not None
    rows = len(tensors[0])
    parts = split(rows, min(torch.get_num_threads(), -(-rows // least)))
    return [[None if t is None else t[start:stop] for t in tensors] for start, stop in parts]


def split(size: int, parts: int, multiple: int = 1) -> list[tuple[int, int]]:
    """Up to ``parts`` even, non-empty ranges that cover ``size``, cut at multiples."""
    units = -(-size // multiple)
    cuts = [min(size, units * part // parts * multiple) for part in range(parts + 1)]
    return [(start, stop) for start, stop in pairwise(cuts) if stop > start]
