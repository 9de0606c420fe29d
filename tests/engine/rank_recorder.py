"""A hook that the ranks of ``test_ranks.py`` import."""

from pathlib import Path

import torch
from mmengine.hooks import Hook

from uga_mm.registry import HOOKS


@HOOKS.register_module()
class RankRecorder(Hook):
    """Takes labels away in some steps, and saves each rank's state after every step."""

    def __init__(self):
        self.steps = []

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        (label,) = data_batch["inputs"]["label"]
        step_and_rank = (runner.iter, runner.rank)
        if step_and_rank in ((2, 1), (4, 0), (4, 1)):
            label[label >= 5] = -1  # no novel point
        if step_and_rank == (3, 0):
            label[:] = -1

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        scalars = runner.message_hub.log_scalars
        logged = {name: float(scalars[f"train/{name}"].current()) for name in ("u_raw", "s")}
        parameters = torch.cat([p.detach().flatten() for p in runner.model.parameters()])
        self.steps.append({**logged, "parameters": parameters})

    def after_train(self, runner):
        record = {"steps": self.steps, "state": runner.model.state_dict()}
        torch.save(record, Path(runner.work_dir, f"rank_{runner.rank}.pth"))
