"""Mean IoU over base, novel and all classes, and the harmonic mean of the first two."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log

from uga_mm.registry import METRICS


@METRICS.register_module()
class HMIoUMetric(BaseMetric):
    """Percent IoU from counts summed over all points of all scenes.

    Points whose true class the model does not have are ignored, so a Phase-1 model is scored on
    base classes alone. A class that is neither present nor predicted counts 0.
    """

    def __init__(self, prefix: str = "") -> None:
        # "gpu" gathers through the process group, on CPUs too; "cpu" needs a shared folder.
        super().__init__(collect_device="gpu", prefix=prefix or " ")
        self.prefix = prefix  # mmengine warns of an empty one

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        count = len(self.dataset_meta["classes"])
        for sample in data_samples:
            predicted = sample["pred_pts_seg"]["pts_semantic_mask"].cpu()
            truth = sample["gt_pts_seg"]["pts_semantic_mask"].cpu()
            known = sample["pred_pts_seg"].get("num_classes", count)
            scored = (truth >= 0) & (truth < known)
            predicted, truth = predicted[scored], truth[scored]
            tallies = [truth[predicted == truth], truth, predicted]
            # One record a scene, so that mmengine can drop the sampler's padding.
            self.results.append(torch.stack([t.bincount(minlength=known) for t in tallies]).numpy())

    def compute_metrics(self, results: list[np.ndarray]) -> dict[str, float]:
        names, num_base = self.dataset_meta["classes"], self.dataset_meta["num_base"]
        hits, true, predicted = np.sum(results, axis=0)
        union = true + predicted - hits
        if absent := [names[i] for i in np.flatnonzero(union == 0)]:
            message = f"Neither present nor predicted, and counted as 0: {', '.join(absent)}"
            print_log(message, "current", logging.WARNING)
        iou = np.zeros(len(names))
        iou[: len(union)] = 100 * hits / np.maximum(union, 1)
        base, novel = (float(part.sum() / max(len(part), 1)) for part in np.split(iou, [num_base]))
        return {
            "mIoU_base": base,
            "mIoU_novel": novel,
            "mIoU_all": float(iou.mean()),
            "HM": 2 * base * novel / (base + novel) if base + novel else 0.0,
            **{f"IoU/{name}": float(value) for name, value in zip(names, iou, strict=True)},
        }
