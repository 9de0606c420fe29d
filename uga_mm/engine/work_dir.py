"""The files of a run's folder."""

import itertools
from pathlib import Path

from uga_mm.console import say

LATEST = "latest.pth"
BEST = "best.pth"
FINAL = "model.pth"
METRICS = "metrics.json"


def set_aside_earlier_run(work_dir: Path) -> None:
    """Move what a new run would overwrite to ``earlier_<n>``."""
    files = [work_dir / name for name in (LATEST, BEST, FINAL, METRICS)]
    if found := [path for path in files if path.exists()]:
        folders = (work_dir / f"earlier_{number}" for number in itertools.count(1))
        folder = next(path for path in folders if not path.exists())
        folder.mkdir()
        for path in found:
            path.rename(folder / path.name)
        say(f"Starting afresh. The earlier run's files are now in {folder}")
