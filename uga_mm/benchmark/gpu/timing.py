"""Time and peak memory of one subject: ``python -m <this module> DEVICE SUBJECT RESULT.json``."""

import gc
import statistics
import sys
import time
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch

from uga_mm.benchmark.gpu.stand_in import StandIn, find_library
from uga_mm.benchmark.ours import Ours, Work
from uga_mm.benchmark.room import make_room
from uga_mm.benchmark.rows import method_for
from uga_mm.io.files import write_json


@dataclass(frozen=True)
class Load:
    scenes: int
    voxels: int
    dtype: str
    warm_ups: int  # kernels compile, and the loss scale settles
    turns: int
    backbone: dict[str, Any]  # changes to the full-size model


_SMALL = {"enc_channels": [16, 32], "enc_depths": [1, 1], "dec_channels": [16], "dec_depths": [1]}
LOADS = {
    "cuda": Load(12, 100_000, "float16", warm_ups=5, turns=7, backbone={}),
    "cpu": Load(2, 500, "float32", warm_ups=1, turns=2, backbone=_SMALL),
}
ROWS = ("forward", "phase2_step_cached")


def time_subject(device: str, subject: str, result: Path) -> None:
    """The result is written after each row, so that a failure in the next does not lose it."""
    load, guard = LOADS[device], nullcontext()
    options = {f"model.backbone.{key}": value for key, value in load.backbone.items()}
    # The teacher only makes the targets, once and untimed.
    options |= {"optim_wrapper.dtype": load.dtype, "teacher.backend": "torch"}
    if ":" in subject:
        maker = resolve_name(subject)(device=device, scenes=load.scenes, dtype=load.dtype)
    elif subject != "stand-in":
        maker = Ours(subject, device, load.scenes, options)
    elif library := find_library(device):
        maker = StandIn(library, device, load.scenes, options)
        guard = maker.guard()
    else:
        write_json(result, {"status": "skipped", "reason": f"no spconv for {device} is installed"})
        return
    rows: dict[str, Any] = {}
    record = {"subject": getattr(maker, "name", subject), "is_peer": type(maker) is not Ours}
    room = make_room(load.voxels)
    with guard:
        for row in ROWS:
            if (prepare := method_for(maker, row)) is None:
                continue
            # A training step sets its own precision, for the forward pass alone.
            mixed = row == "forward" and load.dtype != "float32"
            with torch.autocast(device, getattr(torch, load.dtype)) if mixed else nullcontext():
                rows[row] = {"method": prepare.__name__, **_measure(prepare(room), load, device)}
            write_json(result, {**record, "load": asdict(load), "rows": rows})


def _measure(work: Work, load: Load, device: str) -> dict[str, Any]:
    on_gpu = device == "cuda"

    def turn() -> float:
        start = time.perf_counter()
        work()
        if on_gpu:
            torch.cuda.synchronize()
        return time.perf_counter() - start

    for _ in range(load.warm_ups):
        turn()
    gc.collect()  # the model of the row before
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    turns = [turn() for _ in range(load.turns)]
    peak = torch.cuda.max_memory_allocated() / 1e9 if on_gpu else None
    return {"seconds": statistics.median(turns), "turns": turns, "peak_gb": peak}


if __name__ == "__main__":
    time_subject(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
