"""What is known and predicted about one scene, under MMDetection3D's field names."""

from mmengine.structures import BaseDataElement
from torch import Tensor


class SegDataSample(BaseDataElement):
    """``gt_pts_seg`` and ``pred_pts_seg`` each hold an (N,) ``pts_semantic_mask``.

    The prediction also has ``confidence``, the highest class probability, and the model's
    ``num_classes``. The meta information has the scene's ``name``.
    """

    def set_truth(self, label: Tensor) -> None:
        self.gt_pts_seg = BaseDataElement(pts_semantic_mask=label)

    def set_prediction(self, probabilities: Tensor) -> None:
        confidence, label = probabilities.max(1)
        self.pred_pts_seg = BaseDataElement(
            pts_semantic_mask=label, confidence=confidence, num_classes=probabilities.shape[1]
        )
