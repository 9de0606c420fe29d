"""Where data sets and caches live."""

import os
from pathlib import Path


def data_path(path: str) -> Path:
    """A config's path, with ``$UGA_DATA`` replaced by that variable, or else by ``data``."""
    return Path(path.replace("$UGA_DATA", os.environ.get("UGA_DATA") or "data")).expanduser()


def cache_root() -> Path:
    return Path(os.environ.get("UGA_CACHE") or "work_dirs/cache").expanduser()
