import os
import subprocess
import sys

import pytest
import torch

from uga_mm.ops.backends import get_backend
from uga_mm.ops.octree import build_octree

pytest.importorskip("spconv")


def level_of(grid, sizes=None):
    return build_octree(grid, sizes or (len(grid),), 1, finest_kernel=5)[1][0]


def assert_same_as_torch(level, size, dtype=torch.float64, **tolerance):
    shapes = [(len(level), 16), (8, size, size, size, 16), (8,)]
    leaves = [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]
    upstream = torch.randn(len(level), 8, dtype=dtype)
    results = []
    for name in ("spconv", "torch"):
        out = get_backend(name).conv(*leaves, level)
        results.append((out, *torch.autograd.grad(out, leaves, upstream)))
    torch.testing.assert_close(*results, **tolerance)


@pytest.mark.parametrize("size", [3, 5])
def test_two_scenes_forward_and_backward(size):
    torch.manual_seed(0)
    grids = [torch.randint(9, (count, 3)).unique(dim=0) for count in (500, 200)]
    assert_same_as_torch(level_of(torch.cat(grids), tuple(map(len, grids))), size)


@pytest.mark.parametrize("grid", [[(0, 0, 0)], [(0, 0, 0), (4000, 4000, 4000), (4000, 4000, 4001)]])
def test_lone_voxels_and_a_volume_beyond_32_bits(grid):
    assert_same_as_torch(level_of(torch.tensor(grid)), 3)


def test_autocast():
    level = level_of(torch.cartesian_prod(*[torch.arange(4)] * 3))
    x, weight = torch.randn(64, 16, requires_grad=True), torch.randn(8, 3, 3, 3, 16)
    with torch.autocast("cpu", torch.bfloat16):
        out = get_backend("spconv").conv(x, weight, None, level)
    out.sum().backward()
    expected = get_backend("torch").conv(x, weight, None, level).bfloat16()
    torch.testing.assert_close(out, expected, atol=1e-3, rtol=1e-2)
    assert x.grad.dtype == torch.float32


def test_several_threads_give_the_right_result_and_stay_set():
    # A process of its own: spconv's OpenMP runtime reads the variable once, as it loads.
    environment = {**os.environ, "OMP_NUM_THREADS": "4"}
    subprocess.run([sys.executable, __file__], env=environment, check=True, timeout=300)


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(2)
    crowded = level_of(torch.randint(40, (40_000, 3)).unique(dim=0))
    assert_same_as_torch(crowded, 3, torch.float32, atol=1e-2, rtol=1e-3)
    assert torch.get_num_threads() == 2
