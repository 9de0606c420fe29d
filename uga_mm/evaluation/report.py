"""A run's scores, as ``metrics.json`` holds them and as the console shows them."""

from collections.abc import Mapping
from typing import Any

FORMAT_VERSION = 1
SUMMARY = {"B": "mIoU_base", "N": "mIoU_novel", "A": "mIoU_all", "HM": "HM"}


def to_report(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """The metric's flat dict, with the ``IoU/<class>`` entries gathered under ``IoU``."""
    report: dict[str, Any] = {"format_version": FORMAT_VERSION}
    for key, value in metrics.items():
        if key.startswith("IoU/"):
            report.setdefault("IoU", {})[key.removeprefix("IoU/")] = value
        else:
            report[key] = value
    return report


def summary_line(metrics: Mapping[str, Any]) -> str:
    return "  ".join(f"{short} {metrics[k]:.2f}" for short, k in SUMMARY.items() if k in metrics)


def class_table(report: Mapping[str, Any]) -> str:
    per_class = report.get("IoU", {})
    width = max(map(len, per_class), default=0)
    return "\n".join(f"  {name:<{width}}  {iou:6.2f}" for name, iou in per_class.items())
