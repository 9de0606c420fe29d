"""Progress bars and messages, shown by the first rank alone."""

import os
import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def _is_first_rank() -> bool:
    return os.environ.get("RANK", "0") == "0"


def progress_bar(
    title: str, total: int | None, done: int = 0, items: Iterable[T] | None = None
) -> tqdm:
    """A bar with the time left. It appears after a second, so quick work stays silent."""
    return tqdm(
        items,
        desc=title,
        total=total,
        initial=done,
        delay=1,
        mininterval=0.5 if sys.stderr.isatty() else 10,
        dynamic_ncols=True,
        disable=not _is_first_rank(),
    )


def track(items: Iterable[T], title: str, total: int | None = None) -> Iterable[T]:
    return progress_bar(title, total, items=items)


def say(message: str) -> None:
    if _is_first_rank():
        tqdm.write(message)
        sys.stdout.flush()
