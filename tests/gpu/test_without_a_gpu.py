"""What can be known of the CUDA path without a GPU.

A tensor on the meta device has no values, so whatever would wait for a GPU's fails on it.
"""

import dataclasses
import itertools
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from mmengine.logging import MMLogger
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten

from uga_mm.datasets.labeller import label_points
from uga_mm.datasets.transforms.base import build_pipeline
from uga_mm.engine.runner import UGARunner
from uga_mm.errors import UserError
from uga_mm.method.features import PointFeatures
from uga_mm.method.gate import class_totals, dispersion
from uga_mm.method.subspace import decompose
from uga_mm.models import PTv3
from uga_mm.models.loading import describe_model
from uga_mm.ops import varlen
from uga_mm.ops.backends import get_backend
from uga_mm.ops.plan import build_plan, pack
from uga_mm.registry import MODELS

recent = pytest.mark.skipif(torch.__version__ < "2.5", reason="needs torch 2.5")
WIDTHS = dict(enc_channels=(16, 32), enc_depths=(2, 1), dec_channels=(16,), dec_depths=(2,))


class StaysOnDevice(TorchDispatchMode):
    """Also refuses what the meta device lets pass: host tensors, but for a non-blocking copy."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        self.seen.add(op.__name__.split(".")[0])
        out = op(*args, **kwargs)
        tensors = [t for t in tree_flatten((args, kwargs, out))[0] if isinstance(t, torch.Tensor)]
        if any(t.is_cpu and t.dim() for t in tensors) and not kwargs.get("non_blocking"):
            raise RuntimeError(f"{op} uses a tensor on the host")
        return out


def meta(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="meta")


def to_meta(value):
    if dataclasses.is_dataclass(value):
        return type(value)(**to_meta(vars(value)))
    if isinstance(value, dict):
        return {key: to_meta(item) for key, item in value.items()}
    if isinstance(value, list):
        return [to_meta(item) for item in value]
    return value.to("meta") if isinstance(value, torch.Tensor) else value


def scenes(*sides):
    grids = [torch.cartesian_prod(*[torch.arange(side)] * 3) for side in sides]
    return torch.cat(grids), tuple(map(len, grids))


@recent
@pytest.mark.parametrize(
    "waits",
    [
        lambda x: bool(x.any()),
        lambda x: x[x > 0],
        lambda x: x.tolist(),
        lambda x: x.unique(),
        lambda x: x + torch.ones(4).to(x.device),
        lambda x: x[torch.arange(2)],
    ],
)
def test_waiting_is_noticed(waits):
    with pytest.raises((RuntimeError, NotImplementedError)), StaysOnDevice():
        waits(meta(4))


@recent
@pytest.mark.parametrize("kernel", [None, "flash", "efficient"])
def test_layers_and_losses_never_wait(kernel, monkeypatch):
    """This also holds the fused kernels' arguments to torch's schemas, forward and backward."""
    monkeypatch.setattr(varlen, "choose_kernel", lambda *_: kernel and getattr(varlen, kernel))
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # meta has none
    net = PTv3(**WIDTHS, patch_size=64)
    plan = net.plan(*scenes(13, 2))  # large enough to fold a linear layer into its kernel
    runs = [[dataclasses.replace(r, packed=pack(r)) for r in level] for level in plan.runs]
    plan = to_meta(dataclasses.replace(plan, runs=runs))
    losses = [dict(type="CrossEntropyLoss"), dict(type="LovaszLoss")]
    head = MODELS.build(dict(type="GFSVLHead", channels=16, num_base=3, num_novel=2, losses=losses))
    net.to("meta"), head.to("meta")
    feat, label = meta(len(plan.order), 6), meta(len(plan.order), dtype=torch.long)
    with StaysOnDevice() as mode:
        sum(head.loss(net(feat, plan), label).values()).backward()
    assert all(parameter.grad is not None for parameter in net.parameters())
    assert kernel is None or f"_{kernel}_attention_backward" in mode.seen


@recent
def test_pseudo_labels_and_the_gate_never_wait():
    names = ("SelectionTransform", "UBFilterTransform", "InfillTransform")
    pipeline = build_pipeline([dict(type=name) for name in names])
    teacher = SimpleNamespace(temperature=1.0, select_threshold=0.6, infill_threshold=0.9)
    features = PointFeatures(meta(20, 8), meta(50, dtype=torch.long))
    from_host = (torch.ones(5, 8), torch.ones(2, 8), features, torch.ones(50).long())
    pasted = torch.ones(50).bool()
    with StaysOnDevice():
        target = label_points(teacher, pipeline, *from_host, pasted)["target"]
        u_raw = dispersion(class_totals(meta(50, 16), target - 3, 2), 10)
        decompose(meta(30), meta(4, 30))
    assert u_raw.is_meta


@pytest.mark.parametrize("sides", [(4,), (3, 1, 4, 2), (2, 1)])
def test_packed_runs_give_the_attention_of_masked_ones(sides):
    def run_by_run(q, k, v, bounds, longest):
        assert bounds.dtype == torch.int32 and bounds.diff().max() == longest
        assert bounds[0] == 0 and bounds[-1] == len(q)
        spans = [slice(*pair) for pair in itertools.pairwise(bounds.tolist())]
        runs = [[part[span].transpose(0, 1) for part in (q, k, v)] for span in spans]
        return torch.cat([F.scaled_dot_product_attention(*run) for run in runs], 1).transpose(0, 1)

    runs = build_plan(*scenes(*sides), [["hilbert"]], 20, 3).runs[0][0]
    qkv = torch.randn(len(runs.slot), 48)
    expected = get_backend("torch").attention(qkv, runs, 2)
    torch.testing.assert_close(varlen.attend(qkv, pack(runs), 2, run_by_run), expected)


@recent
@pytest.mark.parametrize(
    "capability, dtype, head, expected",
    [
        ((9, 0), torch.bfloat16, 16, varlen.flash),
        ((8, 0), torch.float32, 16, varlen.efficient),
        ((7, 0), torch.float16, 16, varlen.efficient),
        ((7, 5), torch.bfloat16, 16, None),
        ((9, 0), torch.float16, 12, None),
    ],
    ids=range(5),
)
def test_choice_of_attention_kernel(capability, dtype, head, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(torch.backends.cuda, "is_flash_attention_available", lambda: True)
    assert varlen.choose_kernel.__wrapped__(torch.device("cuda"), dtype, head) is expected


@pytest.mark.parametrize("cpu_only, expected", [(True, "torch"), (False, "spconv")])
def test_the_default_convolution_needs_a_cuda_build(cpu_only, expected, monkeypatch):
    from uga_mm.ops.backends import cuda_convolution

    constants = pytest.importorskip("spconv.cppconstants")
    get_backend("spconv")  # imported with the true value
    monkeypatch.setattr(constants, "CPU_ONLY_BUILD", cpu_only)
    assert cuda_convolution.__wrapped__() == expected


@pytest.mark.parametrize("backend", ["torch", "numba"])
def test_checkpointing_saves_memory_and_changes_nothing(backend):
    def step(with_cp):
        torch.manual_seed(0)
        net = PTv3(**WIDTHS, patch_size=32, drop_path=0.5, backend=backend, with_cp=with_cp)
        plan, saved = net.plan(*scenes(5, 2)), []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
            out = net(torch.randn(len(plan.order), 6), plan)
        out.square().sum().backward()
        gradients = [parameter.grad for parameter in net.parameters()]
        results = (out, gradients, list(net.buffers()), torch.rand(3))
        return results, sum(tensor.numel() for tensor in saved)

    (plain, kept), (recomputed, kept_with_cp) = step(False), step(True)
    torch.testing.assert_close(recomputed, plain, atol=0, rtol=0)
    assert kept_with_cp < kept / 2
    configs = [dict(classes="s3dis", backbone=options) for options in ({}, {"with_cp": True})]
    assert describe_model(configs[0]) == describe_model(configs[1])  # a run may resume either way


@pytest.mark.parametrize(
    "gpu, options, expected", [(True, {}, True), (False, {}, False), (True, {"pin_memory": 0}, 0)]
)
def test_batches_are_pinned_for_a_gpu(gpu, options, expected, monkeypatch):
    MMLogger.get_current_instance()  # a new one would look for the GPU
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu)
    loader = UGARunner.build_dataloader(dict(dataset=[0], sampler=[0], collate_fn=list, **options))
    assert loader.pin_memory == expected


def test_cpu_ranks_refuse_to_synchronize_batch_norm(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    runner = SimpleNamespace(distributed=True, cfg={"sync_bn": "torch"})
    with pytest.raises(UserError, match="needs GPUs"):
        UGARunner.wrap_model(runner, None, torch.nn.Identity())
