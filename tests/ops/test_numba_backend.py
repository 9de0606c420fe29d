"""Each kernel, forward and backward, against the torch back end in float64."""

import copy

import pytest
import torch
from torch import nn

from uga_mm.ops.backends.numba_backend import NumbaBackend
from uga_mm.ops.backends.torch_backend import TorchBackend
from uga_mm.ops.kernels.attention import attend, attend_backward
from uga_mm.ops.octree import build_octree
from uga_mm.ops.plan import build_plan


@pytest.fixture(autouse=True, params=[1, 3])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    torch.manual_seed(request.param)
    yield
    torch.set_num_threads(before)


def scenes(sizes, extent=16):
    cells = torch.cat([torch.randperm(extent**3)[:size] for size in sizes])
    return torch.stack([cells // extent**2, cells // extent % extent, cells % extent], 1), sizes


def finest_level(*sizes):
    return build_octree(*scenes(sizes), 1, finest_kernel=5)[1][0]


def compare(call, tensors, modules=(), tolerance=2e-5, rounded=False):
    """``call(ops, *tensors, *modules)``; errors are relative to each result's largest entry."""
    tolerance = 2e-2 if rounded else tolerance
    results = []
    upstream = None
    for ops, dtype in (NumbaBackend(), torch.float32), (TorchBackend(), torch.float64):
        inputs = [t.detach().to(dtype).requires_grad_(t.requires_grad) for t in tensors]
        layers = [copy.deepcopy(module).to(dtype) for module in modules]
        with torch.autocast("cpu", enabled=rounded and dtype == torch.float32):
            out = call(ops, *inputs, *layers)
        if upstream is None:
            assert type(out.grad_fn).__name__.startswith("_"), "the kernel was not used"
            upstream = torch.randn_like(out)
        leaves = [t for t in inputs if t.requires_grad] + list(nn.ModuleList(layers).parameters())
        results.append([out, *torch.autograd.grad(out, leaves, upstream.to(dtype))])
    for actual, expected in zip(*results, strict=True):
        assert_near(actual, expected, tolerance)


def assert_near(actual, expected, tolerance):
    limit = tolerance * max(float(expected.detach().abs().max()), 1)
    torch.testing.assert_close(actual.double(), expected, atol=limit, rtol=0)


def leaf(*shape):
    return torch.randn(shape, requires_grad=True)


def layer_norm(width):
    norm = nn.LayerNorm(width)
    for parameter in norm.parameters():
        nn.init.normal_(parameter)
    return norm


@pytest.mark.parametrize(
    ("sizes", "inputs", "outputs", "kernel"),
    [((1,), 16, 16, 3), ((1300, 7), 32, 48, 3), ((90,), 272, 144, 3), ((700,), 6, 32, 5)],
)
@pytest.mark.parametrize("rounded", [False, True])
def test_conv(sizes, inputs, outputs, kernel, rounded):
    level = finest_level(*sizes)
    x = leaf(len(level), inputs).requires_grad_(inputs != 6)
    weight = leaf(outputs, kernel, kernel, kernel, inputs)
    compare(
        lambda ops, *given: ops.conv(*given, level), [x, weight, leaf(outputs)], rounded=rounded
    )


@pytest.mark.parametrize("curve", ["z", "hilbert"])
@pytest.mark.parametrize(
    ("sizes", "patch"), [((1,), 8), ((2, 67, 301), 130), ((1100, 5), 1024), ((256,), 64)]
)
def test_attention(sizes, patch, curve):
    runs = build_plan(*scenes(sizes), [[curve]], patch, 3).runs[0][0]
    to_qkv = nn.Linear(48, 144)
    to_qkv.weight.data *= 2
    compare(
        lambda ops, *given: ops.self_attention(*given, runs, 3),
        [leaf(sum(sizes), 48)],
        [layer_norm(48), to_qkv],
    )


@pytest.mark.parametrize("offset", [-40, 40])
def test_attention_with_huge_scores(offset):
    runs = build_plan(*scenes((200,)), [["z"]], 150, 3).runs[0][0]
    qkv, grad = 6 * torch.randn(200, 48), torch.randn(200, 16)
    qkv[:, 0], qkv[:, 16] = 40, offset  # scores of about ±400 ± 100
    out, log_sums = attend(qkv, runs, for_backward=True)
    exact = qkv.double().requires_grad_()
    expected = TorchBackend().attention(exact, runs, 1)
    expected.backward(grad.double())
    assert_near(out, expected, 5e-4)
    assert_near(attend_backward(grad, out, log_sums, qkv, runs), exact.grad, 5e-4)


def test_attention_passes_on_nan():
    runs = build_plan(*scenes((20,)), [["z"]], 32, 3).runs[0][0]
    qkv = torch.randn(20, 48)
    qkv[3, 16] = torch.nan
    assert attend(qkv, runs, for_backward=False)[0].isnan().all()


def test_neighbour_tables():
    batch = scenes((700, 1, 30))
    expected, actual = (
        build_octree(*batch, 4, 5, ops.look_up)[1] for ops in (TorchBackend(), NumbaBackend())
    )
    torch.testing.assert_close(
        [level.neighbours for level in actual], [level.neighbours for level in expected]
    )


def test_max_pool_with_ties():
    level = finest_level(900, 1)
    x = torch.randint(3, (len(level), 48)).float().requires_grad_()
    compare(lambda ops, x: ops.max_pool(x, level), [x])


@pytest.mark.parametrize("rows", [1, 500])
def test_add_norm(rows):
    x = (torch.randn(rows, 48) + 30).requires_grad_()
    compare(lambda ops, *given: ops.add_norm(*given), [leaf(rows, 48), x], [layer_norm(48)])


@pytest.mark.parametrize(("rows", "width"), [(1, 16), (700, 48), (130, 272)])
@pytest.mark.parametrize("form", ["linear", "norm", "residual", "own residual", "mlp"])
@pytest.mark.parametrize("rounded", [False, True])
def test_dense(rows, width, form, rounded):
    def call(ops, x, other, keep, norm, first, second, square):
        used = 0 * sum(p.sum() for m in (norm, first, second, square) for p in m.parameters())
        x = x + used + 0 * other
        return {
            "linear": lambda: ops.dense(x, [first]),
            "norm": lambda: ops.dense(x, [first], norm),
            "residual": lambda: ops.dense(x, [square], residual=other, keep=keep),
            "own residual": lambda: ops.dense(x, [square], residual=x),
            "mlp": lambda: ops.dense(x, [first, second], norm, residual=x, keep=keep),
        }[form]()

    keep = 2.0 * torch.randint(2, (rows, 1))
    linear = [nn.Linear(width, 3 * width), nn.Linear(3 * width, width), nn.Linear(width, width)]
    linear[0].weight.data *= 5  # into both tails of the GELU
    compare(
        call,
        [leaf(rows, width), leaf(rows, width), keep],
        [layer_norm(width), *linear],
        rounded=rounded,
    )


@pytest.mark.parametrize("training", [True, False])
def test_batch_norm_gelu(training):
    norm = nn.BatchNorm1d(48, eps=1e-3).train(training)
    for tensor in (*norm.parameters(), norm.running_mean, norm.running_var):
        nn.init.uniform_(tensor, 0.01, 3)
    x = leaf(300, 48)
    compare(lambda ops, *given: ops.batch_norm_gelu(*given), [x], [norm])
    with torch.no_grad():
        expected = nn.functional.gelu(norm(x))
        actual = NumbaBackend().batch_norm_gelu(x, norm)
    torch.testing.assert_close(actual, expected, atol=1e-5, rtol=1e-5)


def test_wrong_shapes_are_refused_before_a_kernel_reads_them():
    level = finest_level(10)
    with pytest.raises(ValueError, match="shape"):
        NumbaBackend().conv(torch.ones(9, 16), torch.ones(16, 3, 3, 3, 16), None, level)
    with pytest.raises(ValueError, match="shape"):
        NumbaBackend().dense(torch.ones(9, 16), [nn.Linear(32, 16)])
