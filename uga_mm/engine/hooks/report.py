"""Scores on the console and in ``metrics.json``."""

from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from uga_mm.console import say
from uga_mm.engine.distributed import unwrap
from uga_mm.engine.work_dir import METRICS
from uga_mm.evaluation.report import class_table, summary_line, to_report
from uga_mm.io.files import write_json
from uga_mm.registry import HOOKS


@HOOKS.register_module()
class ReportHook(Hook):
    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        model = unwrap(runner.model)
        if model.class_names == model.classes.base:  # Phase 1 has no other score to speak of
            metrics = {key: value for key, value in metrics.items() if key == "mIoU_base"}
        say(f"Validation after epoch {runner.epoch}: {summary_line(metrics)}")

    def after_test_epoch(self, runner: Runner, metrics: Any = None) -> None:
        if runner.rank == 0:
            report, path = to_report(metrics), Path(runner.work_dir, METRICS)
            write_json(path, report)
            say(f"IoU by class:\n{class_table(report)}\n{summary_line(report)}\nScores: {path}")
