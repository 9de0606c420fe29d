"""These tests run on the GPU if there is one; else on the CPU, with Triton's interpreter.

``uga-mm gpu_check`` picks them by the names of a back end and a precision.
"""

import platform
import sys

import pytest
import torch

from tests.devices import DEVICE
from uga_mm.errors import UserError
from uga_mm.ops.backends import cuda_convolution, get_backend

PRECISIONS = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
# Where the extra "dev" installs Triton, its absence is a failure.
HAS_WHEELS = sys.platform == "linux" and platform.machine() in ("x86_64", "aarch64")


@pytest.fixture(scope="session")
def interpreter_or_gpu():
    try:
        get_backend("triton")
    except UserError as error:
        if HAS_WHEELS and DEVICE == "cpu" and torch.__version__ >= "2.10":
            raise
        pytest.skip(str(error))


@pytest.fixture(params=["torch", "triton", "spconv", "numba"])
def backend(request):
    if request.param == "triton":
        request.getfixturevalue("interpreter_or_gpu")
    if request.param == "spconv" and (DEVICE == "cpu" or cuda_convolution() != "spconv"):
        pytest.skip("needs a GPU, and a CUDA build of the library")
    if request.param == "numba" and DEVICE == "cpu":
        pytest.skip("its CPU kernels have tests of their own")
    return request.param


@pytest.fixture(params=list(PRECISIONS))
def dtype(request, backend):
    if DEVICE == "cpu" and (backend, request.param) in [("triton", "bf16"), ("torch", "fp16")]:
        pytest.skip("needs a GPU in this precision")
    return PRECISIONS[request.param]
