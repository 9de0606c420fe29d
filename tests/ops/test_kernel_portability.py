"""The kernels again, compiled for the registers of other CPUs, and in forked workers."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.utils.data import DataLoader

from uga_mm.ops.backends import get_backend
from uga_mm.ops.kernels import launch
from uga_mm.ops.kernels.simd import FEATURES

CHECK = """
import sys, pytest
from uga_mm.ops.kernels.simd import LANES, REGISTERS
assert (LANES, REGISTERS) == {shape}
sys.exit(pytest.main([{tests!r}, "-q", "-x", "-k", "not True", "-p", "no:cacheprovider"]))
"""


@pytest.mark.skipif("+avx2" not in FEATURES, reason="needs a CPU that can run AVX2")
@pytest.mark.parametrize(
    ("features", "shape"),
    # LLVM ignores "+neon" here, so the second is Arm's tiling in this CPU's instructions.
    [("+avx,+avx2,+fma", (8, 16)), ("+neon", (4, 32))],
    ids=["avx2", "arm-tiling"],
)
def test_other_registers(features, shape):
    tests = str(Path(__file__).with_name("test_numba_backend.py"))
    result = subprocess.run(
        [sys.executable, "-c", CHECK.format(shape=shape, tests=tests)],
        env={**os.environ, "NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": features},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr[-2000:]


def linear_error(_=None):
    torch.manual_seed(0)
    x, layer = torch.randn(500, 32), torch.nn.Linear(32, 16)
    with torch.no_grad():
        return float((get_backend("numba").dense(x, [layer]) - layer(x)).abs().max())


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    linear_error()  # compiled, so that the next call is parallel
    yield
    torch.set_num_threads(before)


def test_a_worker_forked_after_parallel_work_can_use_kernels(two_threads):
    assert linear_error() < 1e-5
    [error] = DataLoader([0], num_workers=1, collate_fn=linear_error, timeout=60)
    assert error < 1e-5


def test_without_openmp(two_threads, monkeypatch):
    monkeypatch.setattr(launch, "_openmp_parallel", None)
    assert linear_error() < 1e-5
