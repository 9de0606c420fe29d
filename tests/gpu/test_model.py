"""The full-size model on the device, against the outputs of the published one."""

from contextlib import contextmanager, nullcontext

import pytest
import torch

from tests.devices import DEVICE, needs_gpu
from tests.reference import published_state, vectors
from uga_mm.io.published import import_state, our_name
from uga_mm.registry import MODELS
from uga_mm.structures import PointBatch

# Of the length of the error, as a share of the reference's: logits, then gradient norms.
TOLERANCE = {torch.float32: (1e-4, 1e-3), torch.float16: (2e-2, 5e-2), torch.bfloat16: (1e-1, 2e-1)}
LOSS_SCALE = 256


@pytest.fixture
def published(backend, dtype):
    """The model, its batch and the reference's outputs."""
    if DEVICE == "cpu" and (backend, dtype) != ("torch", torch.float32):
        pytest.skip("too slow without a GPU")
    backbone = dict(type="PTv3", drop_path=0, shuffle_orders=False, backend=backend)
    parts = dict(backbone=backbone, decode_head=dict(type="GFSVLHead"))
    model = MODELS.build(dict(type="GFSSegmentor", classes="scannetpp", with_novel=True, **parts))
    model.load_state_dict(import_state(published_state("gfsvl")))
    reference = vectors("ptv3")
    grid, feat, label = (reference[name].to(DEVICE) for name in ("grid", "feat", "label"))
    sizes = tuple(reference["sizes"].tolist())
    batch = PointBatch(sizes, grid.float(), feat.float(), grid.long(), label.long())
    return model.to(DEVICE), batch, reference


def precision(dtype):
    return nullcontext() if dtype == torch.float32 else torch.autocast(DEVICE, dtype)


def error(actual, expected):
    return float((actual.cpu().double() - expected).norm() / expected.norm())


def test_reference_vectors(published, dtype):
    model, batch, reference = published
    with torch.no_grad(), precision(dtype):
        logits = model.eval()(batch)
    assert error(logits[::4], reference["logits_every_4th"]) < TOLERANCE[dtype][0]

    with precision(dtype):
        loss = model.train()(batch, mode="loss")["loss_ce"]
    assert loss.dtype == torch.float32
    (LOSS_SCALE * loss).backward()
    gradients = [model.get_parameter(our_name(name)).grad for name in reference["grad_names"]]
    norms = torch.stack([gradient.double().norm() for gradient in gradients]) / LOSS_SCALE
    assert error(loss.detach(), reference["train_loss"]) < TOLERANCE[dtype][0]
    assert error(norms, reference["grad_norms"]) < TOLERANCE[dtype][1]


@contextmanager
def no_waiting():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


@needs_gpu
def test_the_layers_never_wait_for_the_gpu(published, dtype):
    model, batch, _ = published
    plan = model.backbone.plan(batch.grid, batch.sizes)
    for context in (nullcontext, no_waiting):  # the first pass compiles and tunes
        with context():
            with precision(dtype):
                losses = model.decode_head.loss(model.backbone(batch.feat, plan), batch.label)
            losses["loss_ce"].backward()
