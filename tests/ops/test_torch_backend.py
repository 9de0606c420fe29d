"""The torch operations, forward and backward, against dense definitions."""

import pytest
import torch
import torch.nn.functional as F

from uga_mm.ops.backends import get_backend
from uga_mm.ops.octree import build_octree
from uga_mm.ops.plan import cut_into_runs

OPS = get_backend("torch")
EXTENT = 14


@pytest.fixture
def level():
    torch.manual_seed(0)
    grid = torch.randint(EXTENT, (2500, 3)).unique(dim=0)
    return build_octree(grid, (len(grid),), 1, finest_kernel=5)[1][0]


def leaf(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def assert_same_with_gradients(actual, expected, leaves):
    torch.testing.assert_close(actual, expected)
    upstream = torch.randn_like(expected)
    torch.testing.assert_close(
        torch.autograd.grad(actual, leaves, upstream),
        torch.autograd.grad(expected, leaves, upstream),
    )


def volume(x, grid, fill):
    dense = x.new_full((EXTENT, EXTENT, EXTENT, x.shape[1]), fill)
    return dense.index_put(tuple(grid.T), x).permute(3, 0, 1, 2)[None]


@pytest.mark.parametrize("size", [3, 5])
@pytest.mark.parametrize("input_has_gradient", [True, False])
def test_conv(level, size, input_has_gradient):
    x, weight, bias = leaf(len(level), 30), leaf(28, size, size, size, 30), leaf(28)
    x.requires_grad_(input_has_gradient)
    kernel = weight.permute(0, 4, 1, 2, 3)
    dense = F.conv3d(volume(x, level.grid, 0), kernel, bias, padding=size // 2)
    expected = dense[0].permute(1, 2, 3, 0)[tuple(level.grid.T)]
    leaves = [tensor for tensor in (x, weight, bias) if tensor.requires_grad]
    assert_same_with_gradients(OPS.conv(x, weight, bias, level), expected, leaves)


def test_max_pool(level):
    x = leaf(len(level), 5)
    cells = (level.grid >> 1).unique_consecutive(dim=0)
    dense = F.max_pool3d(volume(x, level.grid, -torch.inf), 2)
    expected = dense[0].permute(1, 2, 3, 0)[tuple(cells.T)]
    assert_same_with_gradients(OPS.max_pool(x, level), expected, [x])


@pytest.mark.parametrize("sizes", [(16,), (21, 3, 8), (5, 2), (1,)])
def test_attention(sizes):
    torch.manual_seed(0)
    patch, heads, total = 8, 2, sum(sizes)
    allowed = torch.zeros(total, total, dtype=torch.bool)
    begin = 0
    for size in sizes:
        for i in range(size):
            first = max(0, min(i // patch * patch, size - patch))
            allowed[begin + i, begin + first : begin + min(first + patch, size)] = True
        begin += size
    qkv = leaf(total, 3 * heads * 4)
    q, k, v = qkv.view(total, 3, heads, 4).unbind(1)
    scores = torch.einsum("ihc,jhc->hij", q, k).masked_fill(~allowed, -torch.inf) / 2
    expected = torch.einsum("hij,jhc->ihc", scores.softmax(2), v).flatten(1)
    runs = cut_into_runs(torch.repeat_interleave(torch.tensor(sizes)), patch)
    assert_same_with_gradients(OPS.attention(qkv, runs, heads), expected, [qkv])
