"""Checkpoint files: tensors and plain data, so that loading one runs no code.

Every file has ``state_dict`` and ``meta``, with the ``format_version`` and the ``model``'s config.
One that training can resume from also has ``optimizer`` and ``param_schedulers``.
"""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from uga_mm.errors import UserError
from uga_mm.io.files import atomic_write

FORMAT_VERSION = 1

Checkpoint = dict[str, Any]


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    meta = {**checkpoint["meta"], "format_version": FORMAT_VERSION}
    with atomic_write(path) as file:
        torch.save({**checkpoint, "meta": meta}, file)


def read_checkpoint(path: Path) -> Checkpoint:
    if not path.is_file():
        raise UserError(f"There is no checkpoint at {path}")
    foreign = (
        "A published GFS-VL or Pointcept checkpoint must first go through "
        "tools/convert_checkpoint.py."
    )
    damaged = f"{path} is cut short, damaged, or no checkpoint"
    if not zipfile.is_zipfile(path):  # torch would take it for a pickle of something forbidden
        raise UserError(damaged)
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise UserError(f"{path} holds more than tensors and plain data. {foreign}") from error
    except (RuntimeError, EOFError, OSError, KeyError, IndexError) as error:
        raise UserError(damaged) from error
    meta = checkpoint.get("meta") if isinstance(checkpoint, dict) else None
    if not isinstance(meta, dict) or "format_version" not in meta:
        raise UserError(f"{path} was not written by uga_mm. {foreign}")
    if meta["format_version"] != FORMAT_VERSION:
        raise UserError(f"{path} has format {meta['format_version']}, and needs a newer uga_mm")
    return checkpoint
