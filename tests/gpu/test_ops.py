"""Each back end's operations on the device, against the torch definition in float64 on the CPU."""

import math

import pytest
import torch

from tests.devices import DEVICE
from tests.reference import vectors
from uga_mm.ops.backends import get_backend
from uga_mm.ops.curves import ORDERS
from uga_mm.ops.plan import build_plan
from uga_mm.ops.voxels import voxelize

DEFINITION = get_backend("torch")
ON_GPU = DEVICE == "cuda"
# Of the largest error, as a share of the largest value. TF32 would miss float32's.
TOLERANCE = {torch.float32: 2e-5, torch.float16: 1e-2, torch.bfloat16: 4e-2}
# Inputs, outputs and size: several blocks, none full; and a stem. On a GPU, the model's widths too.
KERNELS = [(72, 20, 3), (6, 32, 5)] + [(32, 32, 3), (64, 64, 3), (512, 512, 3)] * ON_GPU
only_fp32 = pytest.mark.parametrize("dtype", [torch.float32], ids=["fp32"])


def plans(backend, patch_size=32, large=ON_GPU):
    """Ours and the definition's, of a rough wall, a lone voxel and a small cube."""
    torch.manual_seed(0)
    side = 60 if large else 9
    wall = (torch.rand(2 * side**2, 3) * torch.tensor([side, side, 2])).long().unique(dim=0)
    grids = [wall, torch.tensor([[5, 0, 3]]), torch.randint(3, (40, 3)).unique(dim=0)]
    grid, ops = torch.cat(grids), get_backend(backend)
    rest = (tuple(map(len, grids)), [["hilbert"], ["z-trans"]], patch_size, 5)
    return build_plan(grid.to(DEVICE), *rest, ops.look_up, ops.encode), build_plan(grid, *rest)


@pytest.fixture(scope="module")
def levels():
    return [plan.levels[0] for plan in plans("torch")]


def assert_same(operation, definition, inputs, dtype):
    """The result and the gradients. All inputs are exact in ``dtype``."""
    exact = [tensor.to(dtype).double().requires_grad_() for tensor in inputs]
    # Features come in the type under test, and parameters in float32.
    types = [dtype] + [torch.float32] * (len(inputs) - 1)
    ours = [x.detach().to(DEVICE, t).requires_grad_() for x, t in zip(exact, types, strict=True)]
    out, expected = operation(*ours), definition(*exact)
    assert out.dtype == dtype
    upstream = torch.randn(expected.shape[::-1]).to(dtype).T  # not contiguous
    actual = [out, *torch.autograd.grad(out, ours, upstream.to(DEVICE))]
    wanted = [expected, *torch.autograd.grad(expected, exact, upstream.double())]
    for found, right in zip(actual, wanted, strict=True):
        limit = TOLERANCE[dtype] * float(right.detach().abs().max())
        torch.testing.assert_close(found.cpu().double(), right, atol=limit, rtol=0)


@only_fp32
def test_curve_codes_are_the_published_ones(backend, dtype):
    reference = vectors("curves")
    for depth in (1, 9, 16):
        for order in ORDERS:
            code = get_backend(backend).encode(reference[f"grid_{depth}"].to(DEVICE), depth, order)
            assert torch.equal(code.cpu(), reference[f"{order}_{depth}"])


@only_fp32
def test_points_on_the_borders_of_voxels(backend, dtype):
    places = [0.25 * i for i in range(2000)]
    for size in (0.07, 0.14):
        voxels = voxelize(torch.tensor(places, device=DEVICE)[:, None].repeat(1, 3), size)
        assert voxels.grid[voxels.index, 0].tolist() == [math.floor(x / size) for x in places]


@only_fp32
def test_plan(backend, dtype):
    def tables(plan):
        neighbours = [table for level in plan.levels for table in level.neighbours.values()]
        runs = [table for (runs,) in plan.runs for table in (runs.members, runs.slot)]
        return [plan.order, plan.levels[0].siblings, *neighbours, *runs]

    ours, expected = map(tables, plans(backend))
    assert {table.device.type for table in ours} == {DEVICE}
    torch.testing.assert_close(ours, expected, atol=0, rtol=0, check_device=False)


@pytest.mark.parametrize("inputs, outputs, size", KERNELS)
def test_conv(backend, dtype, levels, inputs, outputs, size):
    weight = torch.randn(outputs, size, size, size, inputs) / inputs**0.5
    assert_same(
        lambda *leaves: get_backend(backend).conv(*leaves, levels[0]),
        lambda *leaves: DEFINITION.conv(*leaves, levels[1]),
        [torch.randn(len(levels[0]), inputs), weight, torch.randn(outputs)],
        dtype,
    )


def test_max_pool_with_ties_and_negative_maxima(backend, dtype, levels):
    assert_same(
        lambda x: get_backend(backend).max_pool(x, levels[0]),
        lambda x: DEFINITION.max_pool(x, levels[1]),
        [torch.randint(-6, 2, (len(levels[0]), 70))],
        dtype,
    )


def test_max_pool_passes_on_an_overflow(backend, dtype, levels):
    level = levels[0]
    x = torch.zeros(len(level), 16, dtype=dtype, device=DEVICE)
    x[1, 0], x[:, 1] = torch.nan, -torch.inf
    out = get_backend(backend).max_pool(x, level)
    assert out.isnan().nonzero().tolist() == [[int(level.parent[1]), 0]]
    assert out[:, 1].isneginf().all()


@pytest.mark.parametrize("patch_size", [32, 1024])
def test_attention(backend, dtype, patch_size):
    ours, expected = (plan.runs[0][0] for plan in plans("torch", patch_size))
    assert_same(
        lambda qkv: get_backend(backend).attention(qkv, ours, 2),
        lambda qkv: DEFINITION.attention(qkv, expected, 2),
        [torch.randn(len(ours.slot), 96)],
        dtype,
    )
