"""Implementations of the operations on features, chosen by name."""

from functools import cache
from pkgutil import resolve_name

from uga_mm.errors import UserError
from uga_mm.ops.backends.torch_backend import TorchBackend

# Imported on demand: a back end may need a package that is not installed.
_BACKENDS = {
    "torch": "torch_backend:TorchBackend",
    "numba": "numba_backend:NumbaBackend",
    "spconv": "spconv_backend:SpconvBackend",
    "triton": "triton_backend:TritonBackend",
}
DEFAULT_BACKEND = "numba"  # which leaves a GPU's tensors to torch and ``cuda_convolution``


@cache
def get_backend(name: str) -> TorchBackend:
    if name not in _BACKENDS:
        raise UserError(f"Unknown back end {name!r}; known ones: {', '.join(_BACKENDS)}")
    return resolve_name(f"{__name__}.{_BACKENDS[name]}")()


@cache
def cuda_convolution() -> str:
    """The back end that convolves on CUDA by default: spconv, if a CUDA build of it imports."""
    try:
        from spconv.cppconstants import CPU_ONLY_BUILD

        get_backend("spconv")
    except (ImportError, OSError, UserError):
        return "torch"
    return "torch" if CPU_ONLY_BUILD else "spconv"
