"""The weights in a ``torch.save`` file that another project wrote.

Training state in such a file names classes and functions, so ``torch.load`` either refuses it
(``weights_only``) or runs them. Here nothing that a file names is imported or called.
"""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple

import torch
from torch import Tensor

from uga_mm.errors import UserError

_STATE_KEYS = ("model_state", "state_dict")
_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_DTYPES = {
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


class _View(NamedTuple):
    """A tensor whose bytes have not been read."""

    key: str
    offset: int
    shape: tuple[int, ...]
    stride: tuple[int, ...]


class _Inert:
    """Stands for any class, function or object, and takes whatever a pickle does to one."""

    def _ignore(self, *args: Any, **kwargs: Any) -> None: ...

    __init__ = __setstate__ = __setitem__ = __call__ = append = extend = add = _ignore


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="latin1")
        self.dtypes: dict[str, torch.dtype] = {}  # of each storage

    def find_class(self, module: str, name: str) -> Any:
        # A pickle can alter what it is given, so each function and class is a fresh one.
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module == "torch" and name in _DTYPES:
            return _DTYPES[name]
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *fields: _View(*fields[:4])
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda view, *_: view
        return type("Inert", (_Inert,), {})

    def persistent_load(self, record: Any) -> str:
        _, dtype, key = record[:3]
        self.dtypes[key] = dtype
        return key


def read_foreign_state(path: Path) -> dict[str, Tensor]:
    """The tensors under ``model_state`` or ``state_dict``, or else those at the top level."""
    if not path.is_file():
        raise UserError(f"There is no checkpoint at {path}")
    try:
        with path.open("rb") as file:
            zipped = file.read(4) == b"PK\x03\x04"
            file.seek(0)
            state = _read_zip(file) if zipped else _read_legacy(file)
    except Exception as error:  # a damaged pickle can raise anything
        raise UserError(f"{path} is cut short, damaged, or no checkpoint ({error!r})") from error
    if not state:
        raise UserError(f"{path} has no tensors under {' or '.join(_STATE_KEYS)}")
    return state


def _read_zip(file: IO[bytes]) -> dict[str, Tensor]:
    with zipfile.ZipFile(file) as archive:
        folder = archive.namelist()[0].split("/")[0]
        with archive.open(f"{folder}/data.pkl") as member:
            unpickler = _Unpickler(member)
            content = unpickler.load()
        return _state(content, unpickler.dtypes, lambda key: archive.read(f"{folder}/data/{key}"))


def _read_legacy(file: IO[bytes]) -> dict[str, Tensor]:
    """Three header pickles, the content, its storages' keys, then each one's length and bytes."""
    if _Unpickler(file).load() != _LEGACY_MAGIC:
        raise ValueError("not written by torch.save")
    for _ in range(2):
        _Unpickler(file).load()
    unpickler = _Unpickler(file)
    content = unpickler.load()
    data = {}
    for key in _Unpickler(file).load():
        length = int.from_bytes(file.read(8), "little")
        data[key] = file.read(length * unpickler.dtypes[key].itemsize)
    return _state(content, unpickler.dtypes, data.__getitem__)


def _state(
    content: Any, dtypes: Mapping[str, torch.dtype], read: Callable[[str], bytes]
) -> dict[str, Tensor]:
    @cache
    def storage(key: str) -> Tensor:
        if not (data := bytearray(read(key))):
            return torch.empty(0, dtype=dtypes[key])
        return torch.frombuffer(data, dtype=dtypes[key])

    if not isinstance(content, dict):
        return {}
    state = next((content[k] for k in _STATE_KEYS if isinstance(content.get(k), dict)), content)
    return {
        str(name): storage(view.key).as_strided(view.shape, view.stride, view.offset)
        for name, view in state.items()
        if isinstance(view, _View)
    }
