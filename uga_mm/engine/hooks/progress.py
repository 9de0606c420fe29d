"""Progress bars for the runner's loops."""

from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from uga_mm.console import progress_bar
from uga_mm.registry import HOOKS


@HOOKS.register_module()
class ProgressHook(Hook):
    priority = "LOW"  # after the set-up hooks, whose time is not the loop's

    def before_train(self, runner: Runner) -> None:
        self._training = progress_bar("Training", runner.max_iters, done=runner.iter)

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        scalars = runner.message_hub.log_scalars
        shown = {"epoch": runner.epoch + 1, "loss": f"{scalars['train/loss'].mean(20):.3f}"}
        for name in ("u", "s"):
            if f"train/{name}" in scalars:
                shown[name] = f"{scalars[f'train/{name}'].current():.2f}"
        self._training.set_postfix(shown, refresh=False)
        self._training.update()

    def after_train(self, runner: Runner) -> None:
        self._training.close()

    def before_val_epoch(self, runner: Runner) -> None:
        self._scoring = progress_bar("Validating", len(runner.val_dataloader))

    def before_test_epoch(self, runner: Runner) -> None:
        self._scoring = progress_bar("Testing", len(runner.test_dataloader))

    def _after_iter(self, runner: Runner, batch_idx: int, mode: str = "val", **_: Any) -> None:
        self._scoring.update()
        if self._scoring.n == self._scoring.total:
            self._scoring.close()
