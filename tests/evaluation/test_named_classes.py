"""HMIoUMetric on data sets that do not tell base from novel."""

import numpy as np
import pytest
import torch

from uga_mm.errors import UserError
from uga_mm.evaluation import HMIoUMetric

TRUTH = [0, 0, 1, 1, 1, 2, 2, 3, 4]  # 4 is the ignore index
PREDICTED = [0, 1, 1, 1, 3, 2, 0, 2, 1]


def score(predicted=PREDICTED, ignore_index=4, **lists):
    metric = HMIoUMetric(**lists)
    metric.dataset_meta = {"classes": list("abcd"), "ignore_index": ignore_index}
    sample = {
        "pred_pts_seg": {"pts_semantic_mask": torch.tensor(predicted)},
        "eval_ann_info": {"pts_semantic_mask": np.array(TRUTH, np.uint8)},
        "gt_pts_seg": {},
    }
    metric.process(None, [sample])
    return metric.evaluate(1)


def test_all_other_classes_are_base():
    scores = score(novel_classes=["b"])  # a 1/3, b 2/4, c 1/3, d 0
    assert (scores["mIoU_base"], scores["mIoU_novel"]) == pytest.approx((200 / 9, 50))
    assert (scores["mIoU_all"], scores["HM"]) == pytest.approx((700 / 24, 400 / 13))


@pytest.mark.parametrize("without_d", [{"base_classes": ["a", "c"]}, {"ignore_index": 3}])
def test_an_ignored_class_is_no_false_positive_but_predicting_it_is_a_miss(without_d):
    scores = score(novel_classes=["b"], **without_d)
    ious = {key: value for key, value in scores.items() if key.startswith("IoU/")}
    assert ious == pytest.approx({"IoU/a": 100 / 3, "IoU/b": 50, "IoU/c": 50})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give HMIoUMetric novel_classes"),
        ({"novel_classes": ["e"]}, r"\['e'\]"),
        ({"novel_classes": ["b"], "base_classes": ["a", "b"]}, r"\['b'\] twice"),
        ({"novel_classes": ["b"], "predicted": [0]}, "9 labels and 1 predictions"),
    ],
)
def test_faults(options, message):
    with pytest.raises(UserError, match=message):
        score(**options)
