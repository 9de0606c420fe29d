"""Progress bars and messages, shown by the first rank alone."""

import os
import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def _is_first_rank() -> bool:
    return os.environ.get("RANK", "0") == "0"


class _LogLines:
    """Where no terminal can redraw a bar, each state of it gets a line."""

    def write(self, text: str) -> None:
        if line := text.strip():
            print(line, file=sys.stderr, flush=True)


def progress_bar(
    title: str, total: int | None, done: int = 0, items: Iterable[T] | None = None
) -> tqdm:
    """A bar with the time left, which vanishes when done. A log gets a line every 10 seconds."""
    in_terminal = {"mininterval": 0.5, "dynamic_ncols": True}
    in_log = {"file": _LogLines(), "delay": 10, "mininterval": 10, "position": 0, "ncols": 0}
    return tqdm(
        items,
        desc=title,
        total=total,
        initial=done,
        leave=False,
        miniters=1,
        disable=not _is_first_rank(),
        **(in_terminal if sys.stderr.isatty() else in_log),
    )


def track(items: Iterable[T], title: str, total: int | None = None) -> Iterable[T]:
    return progress_bar(title, total, items=items)


def say(message: str) -> None:
    if _is_first_rank():
        tqdm.write(message)
        sys.stdout.flush()
