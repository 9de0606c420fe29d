"""Which checkpoints a run leaves."""

from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from uga_mm.console import say
from uga_mm.engine.work_dir import BEST, FINAL, LATEST
from uga_mm.io.checkpoint import read_checkpoint, write_checkpoint
from uga_mm.registry import HOOKS


@HOOKS.register_module()
class RunCheckpointHook(Hook):
    """Keeps ``latest.pth`` to resume from, and ends by writing ``model.pth``.

    Args:
        interval: Epochs between writes of ``latest.pth``.
        save_best: A validation score. ``model.pth`` is then the model that had the highest, and
            otherwise the last.
    """

    priority = "VERY_LOW"

    def __init__(self, interval: int = 1, save_best: str | None = None) -> None:
        self.interval = interval
        self.save_best = save_best

    def before_train(self, runner: Runner) -> None:
        self._first_epoch = runner.epoch
        best = Path(runner.work_dir, BEST)
        resumed = runner.epoch > 0 and runner.rank == 0 and best.exists()
        self._best_score = read_checkpoint(best)["meta"]["score"] if resumed else None

    def before_train_epoch(self, runner: Runner) -> None:
        # Here, the epoch before has been validated too, so resuming skips nothing.
        due = runner.epoch > self._first_epoch and runner.epoch % self.interval == 0
        # A checkpoint has no gradients, so it waits for an epoch that ends with a step.
        if due and runner.optim_wrapper.should_update():
            runner.save_checkpoint(runner.work_dir, LATEST)

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        if self.save_best and (
            self._best_score is None or metrics[self.save_best] > self._best_score
        ):
            self._best_score = metrics[self.save_best]
            meta = {"score": self._best_score}
            runner.save_checkpoint(runner.work_dir, BEST, save_optimizer=False, meta=meta)

    def after_train(self, runner: Runner) -> None:
        if runner.rank != 0:
            return
        runner.save_checkpoint(runner.work_dir, LATEST)
        final = Path(runner.work_dir, FINAL)
        if self.save_best and self._best_score is not None:
            write_checkpoint(final, read_checkpoint(final.with_name(BEST)))
        else:
            runner.save_checkpoint(runner.work_dir, FINAL, save_optimizer=False)
        say(f"Model: {final}")
