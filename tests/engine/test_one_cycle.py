import pytest
import torch
from mmengine.optim import OptimWrapper

from tests.tiny import GFS_VL, PRETRAIN
from uga_mm.apis import init_model
from uga_mm.engine import GroupedOptimWrapperConstructor, OneCycleWithBetas


@pytest.mark.parametrize(
    "kind, field", [(torch.optim.AdamW, "betas"), (torch.optim.SGD, "momentum")]
)
@pytest.mark.parametrize("steps", [40, 130])
def test_rates_and_momentum_follow_torchs_one_cycle(kind, field, steps):
    def optimizer():
        return kind([{"params": [torch.zeros(1)], "lr": rate} for rate in (6e-3, 6e-4)], lr=1)

    ours, theirs = optimizer(), optimizer()
    schedulers = [
        OneCycleWithBetas(OptimWrapper(ours), end=steps, by_epoch=False),
        torch.optim.lr_scheduler.OneCycleLR(
            theirs, [6e-3, 6e-4], steps, pct_start=0.05, div_factor=10, final_div_factor=1000
        ),
    ]
    for _ in range(steps):
        for found, expected in zip(ours.param_groups, theirs.param_groups, strict=True):
            assert found["lr"] == pytest.approx(expected["lr"])
            assert found[field] == pytest.approx(expected[field])
        for stepped in (ours, theirs, *schedulers):
            stepped.step()


@pytest.mark.parametrize("name, slower", [(PRETRAIN, "blocks"), (GFS_VL, "backbone")])
def test_every_parameter_is_in_one_of_two_groups_with_its_rate(tiny, tmp_path, name, slower):
    cfg = tiny.config(name, tmp_path)
    model = init_model(cfg)
    wrapper_cfg = {"type": "OptimWrapper", "optimizer": {"type": "Adam", "lr": 1.0}}
    paramwise = cfg.optim_wrapper.paramwise_cfg
    groups = GroupedOptimWrapperConstructor(wrapper_cfg, paramwise)(model).optimizer.param_groups
    rates = {parameter: group["lr"] for group in groups for parameter in group["params"]}
    assert len(groups) == 2
    for key, parameter in model.named_parameters():
        assert rates[parameter] == (paramwise.custom_keys[slower].lr_mult if slower in key else 1)
