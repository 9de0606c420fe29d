"""Randomness that depends on the step alone."""

from typing import Any

import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner

from uga_mm.registry import HOOKS


@HOOKS.register_module()
class StepSeedHook(Hook):
    """Seeds torch by (seed, step, rank), so a resumed run needs no saved random state."""

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        entropy = np.random.SeedSequence((runner.seed, runner.iter, runner.rank))
        torch.manual_seed(int(entropy.generate_state(1)[0]))
