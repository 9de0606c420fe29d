"""Short runs of both phases on the device, broken off and resumed."""

import math
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from mmengine.hooks import Hook

from tests.devices import DEVICE, needs_gpu
from tests.tiny import PRETRAIN, UGA, Tiny, logged_steps, weights
from uga_mm.apis import evaluate, train
from uga_mm.io.checkpoint import read_checkpoint
from uga_mm.registry import RUNNERS

ON_GPU = DEVICE == "cuda"
TRAIN = Path(__file__).parents[2] / "tools/train.py"


class PowerCut(Exception):
    pass


class BreakOff(Hook):
    """After the first epoch, whose batches it checks."""

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        assert data_batch["inputs"]["coord"][0].is_pinned() if ON_GPU else True
        assert next(runner.model.parameters()).device.type == DEVICE
        if runner.epoch == 1:
            raise PowerCut


def train_with_a_break(rooms, name, work_dir, options):
    runner = RUNNERS.build(rooms.config(name, work_dir / "first", options))
    runner.register_hook(BreakOff())
    with pytest.raises(PowerCut):
        runner.train()
    latest = work_dir / "first/latest.pth"
    assert read_checkpoint(latest)["meta"]["epoch"] == 1
    model = train(rooms.config(name, work_dir / "rest", {**options, "resume": str(latest)}))
    assert all(value.isfinite().all() for value in weights(model).values())
    heads = [weights(path)["decode_head.base.weight"] for path in (latest, model)]
    assert not torch.equal(*heads)
    return model


@pytest.mark.parametrize("precision", ["float16", "bfloat16"] if ON_GPU else ["float32"])
def test_both_phases_with_resume(backend, precision, tiny_rooms, tmp_path):
    if backend == "triton" and not ON_GPU:
        pytest.skip("too slow without a GPU")
    options = {
        "model.backbone.backend": backend,
        "model.backbone.drop_path": 0.3,
        "model.backbone.with_cp": precision != "float16",
        "optim_wrapper.dtype": precision,
        "train_cfg.max_epochs": 6 if ON_GPU else 2,  # float16 skips steps until its scale fits
        "train_dataloader.num_workers": int(ON_GPU),
    }
    mixed = {**options, "model.data_preprocessor.mix_prob": 0.5}
    rooms = Tiny(tiny_rooms, train_with_a_break(Tiny(tiny_rooms), PRETRAIN, tmp_path / "1", mixed))
    options["teacher_per_batch"] = precision == "bfloat16"
    model = train_with_a_break(rooms, UGA, tmp_path / "2", options)
    steps = logged_steps(model.parent)
    assert steps[0]["iter"] == 3 and math.isfinite(steps[-1]["loss"])
    assert any(step["s"] < 1 for step in steps)
    assert 0 < evaluate(rooms.config(UGA, tmp_path / "test", options), model)["mIoU_all"] <= 100


@needs_gpu
def test_ranks_over_nccl_with_synchronized_batch_norm(tiny, tmp_path):
    """A machine with one GPU runs one rank, which still starts NCCL and wraps the model."""
    ranks = min(2, torch.cuda.device_count())
    launch = ["-m", "torch.distributed.run", "--standalone", f"--nproc_per_node={ranks}", TRAIN]
    options = tiny.arguments(UGA, {"sync_bn": "torch", "model.backbone.with_cp": True})
    arguments = [UGA, "--launcher", "pytorch", "--work-dir", tmp_path, *options]
    subprocess.run([sys.executable, *launch, *arguments], check=True)
    assert all(value.isfinite().all() for value in weights(tmp_path / "model.pth").values())
