"""All rows at all sizes, as a table and as JSON."""

import platform
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from uga_mm.benchmark.commands import time_commands
from uga_mm.benchmark.room import make_room
from uga_mm.benchmark.rows import time_row
from uga_mm.console import progress_bar, say
from uga_mm.errors import UserError
from uga_mm.io.files import write_json

FORMAT_VERSION = 1


def run_benchmark(
    rows: Sequence[str],
    sizes: Sequence[int],
    subjects: Sequence[str],
    scenes: Sequence[Path],
    turns: int,
    out: Path | None,
    options: dict[str, Any] | None = None,
) -> list[dict[str, Any]]:
    """Each subject's time is also given as a multiple of the first's.

    ``options`` override our config in every row but ``commands``.
    """
    if sys.platform != "linux":
        raise UserError("The benchmark reads memory use as Linux reports it")
    if min(sizes) < 5000 or turns < 1:
        raise UserError("The benchmark needs at least 5,000 points and one turn")
    setting = {"machine": platform.machine(), "threads": torch.get_num_threads()}
    setting |= {"torch": torch.__version__, "scenes": [str(path) for path in scenes]}
    setting |= {"options": options}
    say(f"{'work':<23}points  {'subject':<24}seconds      ×  peak GB  added")
    records: list[dict[str, Any]] = []
    warm_up = make_room(2000, scenes)
    with progress_bar("Benchmark", len(rows) * sum(sizes)) as bar:
        for size in sizes:
            room = make_room(size, scenes)
            for row in rows:
                if row == "commands":
                    found = list(time_commands(room))
                else:
                    found = time_row(row, subjects, room, warm_up, turns, options)
                    for record in found:
                        record["relative"] = record["seconds"] / found[0]["seconds"]
                for record in found:
                    records.append({"row": row, "points": size, **record})
                    say(_line(records[-1]))
                if out:
                    write_json(out, {"format_version": FORMAT_VERSION, **setting, "rows": records})
                bar.update(size)
    return records


def _line(record: dict[str, Any]) -> str:
    widths = {"seconds": "9.3f", "relative": "7.2f", "peak_gb": "9.2f", "added_gb": "7.2f"}
    cells = [
        format(record[key], form) if key in record else " " * int(form[0])
        for key, form in widths.items()
    ]
    return f"{record['row']:<20}{record['points']:>9,}  {record['subject']:<22}{''.join(cells)}"
