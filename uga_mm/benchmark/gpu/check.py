"""Which parts there are, how long each may take, and the report."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from uga_mm.benchmark.gpu.parts import CHECKOUT, FAILURES, HeadStart, Part, Tests
from uga_mm.benchmark.gpu.precompile import SHAPES
from uga_mm.benchmark.gpu.stand_in import find_library
from uga_mm.console import say
from uga_mm.errors import UserError
from uga_mm.io.files import write_json
from uga_mm.ops.backends import DEFAULT_BACKEND, cuda_convolution

FORMAT_VERSION = 1
_TESTS_SHARE = 0.4  # of the time; the timings get the rest, and whatever the tests leave
_LIBRARIES = ("torch", "triton", "spconv")


def run_check(
    device: str, peers: Sequence[str], only: Sequence[str], minutes: float, out: Path
) -> None:
    """The report is written after each part. A failure is raised once all have run."""
    deadline = time.monotonic() + 60 * minutes
    tests, timings = (
        [part for part in parts if not only or any(word in part.name for word in only)]
        for parts in _parts(device, peers)
    )
    if not tests + timings:
        raise UserError(f"No part's name contains {' or '.join(only)}")
    search = filter(None, (str(CHECKOUT), os.environ.get("PYTHONPATH")))
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(search)}
    env["TRITON_INTERPRET"] = str(int(device == "cpu"))
    if device == "cpu":
        env["CUDA_VISIBLE_DEVICES"] = ""
    records: list[dict[str, Any]] = []
    report = {**_setting(device), "finished": False, "parts": records}

    def add(record: dict[str, Any]) -> None:
        records.append(record)
        say(_lines(record))
        write_json(out, report)

    def share(end: float, parts: int) -> float:
        return (end - time.monotonic()) / parts

    tests_end = deadline - (1 - _TESTS_SHARE) * 60 * minutes if timings else deadline
    if device == "cuda" and tests:
        # Tests spend their time starting and compiling, not on the GPU, so they run side by side.
        threads = {"OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 1) // len(tests)))}
        limit = share(tests_end, 1)
        with ThreadPoolExecutor(len(tests)) as pool:
            for record in pool.map(lambda part: part.run(limit, threads | env), tests):
                add(record)
        tests = []
    in_turn = tests + timings
    for number, part in enumerate(in_turn):
        add(part.run(share(deadline, len(in_turn) - number), env))

    speedups = compare(records)
    for each in speedups:
        say("{row}: {ours} has {speed:.2f}× the speed of {peer}".format(**each))
    write_json(out, {**report, "finished": True, "comparisons": speedups})
    if failed := [record["name"] for record in records if record["status"] in FAILURES]:
        raise UserError(f"These parts failed: {'; '.join(failed)}. Their logs are in {out}")
    say(f"No part failed. The report is in {out}")


def _parts(device: str, peers: Sequence[str]) -> tuple[list[Part], list[Part]]:
    """The tests, and the timings."""
    if device == "cuda" and not torch.cuda.is_available():
        raise UserError("torch finds no GPU. With --device cpu the check runs small, without one.")
    if not (CHECKOUT / "tests/gpu").is_dir() or not find_spec("pytest"):
        raise UserError("The check runs the project's tests: it needs a checkout, and pytest")
    if wrong := [peer for peer in peers if ":" not in peer]:
        raise UserError(f"A peer is named as module:Class, not as {wrong[0]!r}")
    ops, runs = ["test_ops.py", "test_model.py"], ["test_runs.py"]
    tests: list[Part]
    if device == "cpu":  # in one process, since starting it takes as long as the tests
        backends = ["torch"]
        cases = "(torch and (fp32 or float32)) or (triton and fp16)"
        tests = [Tests.of("ops and runs", ops + runs, cases)]
    else:
        backends = ["torch", *["triton"] * bool(find_spec("triton"))]
        backends += ["spconv"] * (cuda_convolution() == "spconv")
        tests = [
            Tests.of(f"ops {name} {dtype}", ops, f"{name} and {dtype}")
            for name in backends
            for dtype in ("fp32", "fp16", "bf16")
        ]
        tests += [Tests.of(f"runs {n}", runs, n) for n in (*backends, DEFAULT_BACKEND, "nccl")]
    if find_library(device) == "spconv_triton":
        precompile = ["-m", "uga_mm.benchmark.gpu.precompile"]
        tests += [HeadStart(f"speed set-up {n}", [*precompile, str(n)]) for n in SHAPES]
    timing = ["-m", "uga_mm.benchmark.gpu.timing", device]
    return tests, [Part(f"speed {s}", [*timing, s]) for s in (*backends, "stand-in", *peers)]


def _setting(device: str) -> dict[str, Any]:
    installed = {each.name: each.version for each in distributions() if each.name}
    return {
        "format_version": FORMAT_VERSION,
        "device": torch.cuda.get_device_name() if device == "cuda" else "cpu",
        "versions": {k: v for k, v in installed.items() if k.startswith(_LIBRARIES)},
    }


def compare(records: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each of our back ends' speed and peak memory, as multiples of each peer's."""
    timed = [record for record in records if "rows" in record]
    return [
        {
            "row": row,
            "ours": ours["subject"],
            "peer": peer["subject"],
            "speed": theirs["seconds"] / own["seconds"],
            "memory": own["peak_gb"] / theirs["peak_gb"] if own["peak_gb"] else None,
        }
        for ours in timed
        for peer in timed
        if peer["is_peer"] and not ours["is_peer"]
        for row, own in ours["rows"].items()
        if (theirs := peer["rows"].get(row))
    ]


def _lines(record: dict[str, Any]) -> str:
    counts = [f"{len(names)} {kind}" for kind, names in record.get("tests", {}).items() if names]
    detail = ", ".join(counts) or record.get("subject") or record.get("reason", "")
    lines = [f"{record['name']:<20} {record['status']:<10}{record['seconds']:4.0f} s  {detail}"]
    for row, figures in record.get("rows", {}).items():
        memory = f", {figures['peak_gb']:.2f} GB" if figures["peak_gb"] else ""
        lines.append(f"    {row}: {1000 * figures['seconds']:.1f} ms{memory}")
    return "\n".join(lines)
