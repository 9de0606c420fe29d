"""Scores and their reports."""

from uga_mm.evaluation.hm_iou import HMIoUMetric

__all__ = ["HMIoUMetric"]
