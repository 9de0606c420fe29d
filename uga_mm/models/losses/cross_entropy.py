"""Cross-entropy over labelled points."""

import torch.nn.functional as F
from torch import Tensor, nn

from uga_mm.registry import MODELS
from uga_mm.structures import IGNORE


@MODELS.register_module()
class CrossEntropyLoss(nn.Module):
    """The mean over labelled points; zero, not NaN, when there are none."""

    name = "loss_ce"

    def __init__(self, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight

    def forward(self, logits: Tensor, label: Tensor) -> Tensor:
        total = F.cross_entropy(logits.float(), label, ignore_index=IGNORE, reduction="sum")
        return self.loss_weight * total / (label != IGNORE).sum().clamp_min(1)
