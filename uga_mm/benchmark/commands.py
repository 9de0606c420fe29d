"""Timing the commands as whole processes, with the full-size model, on copies of one room."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from uga_mm.apis.config import find_config
from uga_mm.benchmark.room import Room, regions
from uga_mm.errors import UserError
from uga_mm.structures import ClassSplit

# A process starts with the memory peak of its parent, so a small one stands in between.
_MEASURE = (
    "import resource, subprocess, sys;"
    "code = subprocess.call(sys.argv[1:], stdout=sys.stderr);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss);"
    "sys.exit(code)"
)

_PHASE2_CONFIG = """\
_base_ = [{base!r}]
teacher = dict(_delete_=True, type="PrototypeTeacher")
optim_wrapper = dict(basis_batches=2)
"""


def time_commands(room: Room) -> Iterator[dict[str, Any]]:
    """S3DIS's configs on one training room and one test room; each phase takes one step.

    Phase 2 starts cold: it draws the support set, runs the prototype teacher and makes a basis.
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_raw(folder / "raw", room)
        (folder / "uga.py").write_text(
            _PHASE2_CONFIG.format(base=str(find_config("uga/s3dis_1shot")))
        )
        short = [
            "--cfg-options",
            "train_cfg.max_epochs=1",
            "train_dataloader.batch_size=1",
            "train_dataloader.dataset.split=Area_1",
        ]
        phase1 = "work_dirs/pretrain/s3dis/model.pth"
        commands = {
            "create_data": ["create_data", "s3dis", "--root-path", "raw", "--workers", "2"],
            "train, Phase 1": ["train", "pretrain/s3dis", *short],
            "train, Phase 2": ["train", "uga.py", "--work-dir", "uga", *short],
            "test": ["test", "uga.py", "uga/model.pth", "--work-dir", "uga"],
            "run_protocol": [
                "run_protocol",
                "uga.py",
                "--checkpoint",
                phase1,
                "--seeds",
                "10",
                *short,
            ],
        }
        for title, arguments in commands.items():
            yield {"subject": title, **_run(arguments, folder)}


def _run(arguments: list[str], folder: Path) -> dict[str, float]:
    start = time.perf_counter()
    process = subprocess.run(
        [sys.executable, "-c", _MEASURE, sys.executable, "-m", "uga_mm", *arguments],
        cwd=folder,
        env={**os.environ, "UGA_DATA": "data", "UGA_CACHE": "cache"},
        capture_output=True,
        text=True,
    )
    if process.returncode:
        raise UserError(f"{' '.join(arguments)} failed:\n{process.stderr}")
    return {"seconds": time.perf_counter() - start, "peak_gb": int(process.stdout) * 1024 / 1e9}


def _write_raw(root: Path, room: Room) -> None:
    scene, names = room.one_per_voxel(), ClassSplit.of("s3dis").names
    label = regions(room.grid, len(names))
    objects = root / "Area_1/room_1/Annotations"
    objects.mkdir(parents=True)
    for number, name in enumerate(names):
        rows = np.hstack([scene.coord, scene.color])[label == number]
        np.savetxt(objects / f"{name}_1.txt", rows, "%.4f %.4f %.4f %d %d %d")
    (root / "Area_5").symlink_to("Area_1")
