"""How kernels are compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

# Numba checks only the file that defines a cached function, not those of what it calls.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = hashlib.sha256(_SOURCES).hexdigest()[:8]

_INTERNAL: dict[str, Any] = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
subroutine: Callable[..., Any] = numba.njit(**_INTERNAL)
inline: Callable[..., Any] = numba.njit(forceinline=True, **_INTERNAL)


def kernel(function: Callable[..., Any]) -> Any:
    """An entry point: compiled on first use, kept on disk, and run without the GIL."""
    function.__qualname__ += f"_{_VERSION}"
    return numba.njit(function, nogil=True, cache=True, error_model="numpy")
