"""Timing one kind of work for several subjects, each in a process of its own, in turns."""

import multiprocessing
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from uga_mm.benchmark.ours import Ours, Work
from uga_mm.benchmark.room import Room

# An outside subject is timed on the second of these where it lacks the first.
STAND_INS = {"forward_bfloat16": "forward", "phase2_step_cached": "phase2_step"}
LEAST_SECONDS = 0.5  # quicker work is repeated within a turn, and its mean counts

_work: Callable[[], object]  # of a worker process


def time_row(
    row: str,
    subjects: Sequence[str],
    room: Room,
    warm_up: Room,
    turns: int,
    options: dict[str, Any] | None = None,
) -> list[dict[str, Any]]:
    """A subject is one of our back ends, or an outside class as ``module:Class``."""
    # A server process imports torch once and never computes, so it is safe to fork.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    with ExitStack() as stack:
        cache = stack.enter_context(tempfile.TemporaryDirectory())
        workers, resting = {}, {}
        for subject in subjects:
            worker = stack.enter_context(ProcessPoolExecutor(1, context))
            used = worker.submit(_set_up, subject, row, room, warm_up, cache, options).result()
            if used is not None:
                workers[subject], resting[subject] = worker, used
        results = [{s: w.submit(_turn).result() for s, w in workers.items()} for _ in range(turns)]
    records = []
    for subject in workers:
        seconds, peaks = zip(*(turn[subject] for turn in results), strict=True)
        records.append(
            {
                "subject": subject,
                "seconds": statistics.median(seconds),
                "turns": seconds,
                "peak_gb": max(peaks),
                "added_gb": max(peaks) - resting[subject],
            }
        )
    return records


def method_for(maker: object, row: str) -> Callable[[Room], Work] | None:
    return getattr(maker, row, None) or getattr(maker, STAND_INS.get(row, row), None)


def _set_up(
    subject: str, row: str, room: Room, warm_up: Room, cache: str, options: dict[str, Any] | None
) -> float | None:
    """The memory in use afterwards; None if the subject does not do this work."""
    global _work
    os.environ["UGA_CACHE"] = cache
    maker = resolve_name(subject)() if ":" in subject else Ours(subject, options=options)
    prepare = method_for(maker, row)
    if prepare is None:
        return None
    prepare(warm_up)()  # loads or compiles kernels
    work = prepare(room)
    _work = lambda: (work(), maker)  # noqa: E731  (the maker may own files that the work reads)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    return _gigabytes("VmRSS")


def _turn() -> tuple[float, float]:
    start, runs = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < LEAST_SECONDS:
        _work()
        runs += 1
    return elapsed / runs, _gigabytes("VmHWM")


def _gigabytes(field: str) -> float:
    [kibibytes] = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e9
