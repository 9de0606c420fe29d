import pytest
import torch

from tests.reference import published_state, vectors
from uga_mm.io.published import import_state, our_name
from uga_mm.models import PTv3
from uga_mm.registry import MODELS
from uga_mm.structures import PointBatch


@pytest.fixture(scope="module")
def reference():
    return vectors("ptv3")


@pytest.fixture(scope="module")
def batch(reference):
    grid = reference["grid"].long()
    sizes = tuple(reference["sizes"].tolist())
    return PointBatch(
        sizes, grid.float(), reference["feat"].float(), grid, reference["label"].long()
    )


@pytest.fixture(scope="module")
def state():
    return import_state(published_state("gfsvl"))


@pytest.fixture
def model(state):
    model = MODELS.build(
        dict(
            type="GFSSegmentor",
            backbone=dict(type="PTv3", drop_path=0, shuffle_orders=False),
            decode_head=dict(type="GFSVLHead"),
            classes="scannetpp",
            with_novel=True,
        )
    )
    model.load_state_dict(state)
    return model


def test_logits_match_the_published_model(model, batch, reference):
    with torch.no_grad():
        logits = model.eval()(batch)
    torch.testing.assert_close(logits[::4], reference["logits_every_4th"], atol=2e-4, rtol=0)


def test_gradients_match_the_published_model(model, batch, reference):
    loss = model.train()(batch, mode="loss")["loss_ce"]
    loss.backward()
    gradients = {name: parameter.grad for name, parameter in model.named_parameters()}
    names = [our_name(name) for name in reference["grad_names"]]
    assert sorted(names) == sorted(gradients)
    norms = torch.stack([gradients[name].double().norm() for name in names])
    stem = gradients["backbone.encoder.0.entry.conv.weight"]
    torch.testing.assert_close(loss.double(), reference["train_loss"], rtol=1e-3, atol=1e-6)
    torch.testing.assert_close(norms, reference["grad_norms"], rtol=1e-3, atol=1e-6)
    torch.testing.assert_close(stem, reference["stem_grad"], rtol=1e-3, atol=1e-6)


def small(**options):
    sizes = dict(enc_channels=(16, 16, 32), enc_depths=(1, 2, 1), dec_channels=(16, 16))
    return PTv3(**sizes, dec_depths=(2, 2), patch_size=32, **options)


def test_stochastic_depth_rises_through_the_encoder_and_falls_through_the_decoder():
    net = small(drop_path=0.3)
    in_running_order = [*net.encoder, *reversed(net.decoder)]
    rates = [block.drop_rate for stage in in_running_order for block in stage.blocks]
    assert rates == pytest.approx([0, 0.1, 0.2, 0.3, 0.3, 0.2, 0.1, 0])


def test_orders_are_shuffled_in_training_only(batch):
    net = small()

    def distinct_plans():
        plans = [net.plan(batch.grid, batch.sizes) for _ in range(6)]
        return len({tuple(plan.runs[0][0].slot.tolist()) for plan in plans})

    torch.manual_seed(0)
    assert distinct_plans() > 1
    net.eval()
    assert distinct_plans() == 1


def test_a_single_voxel_trains():
    net = small()
    out = net(torch.ones(1, 6), net.plan(torch.zeros(1, 3, dtype=torch.long), (1,)))
    assert out.shape == (1, 16) and out.isfinite().all()
