"""The Lovász-softmax loss (Berman et al., CVPR 2018)."""

import torch
from torch import Tensor, nn

from uga_mm.registry import MODELS
from uga_mm.structures import IGNORE


@MODELS.register_module()
class LovaszLoss(nn.Module):
    """A convex extension of 1 - IoU, averaged over the classes present in the batch."""

    name = "loss_lovasz"

    def __init__(self, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight

    def forward(self, logits: Tensor, label: Tensor) -> Tensor:
        classes = torch.arange(logits.shape[1], device=label.device)
        member = label == classes[:, None]  # (K, N)
        # An ignored point has no error, so it sorts last and adds nothing.
        error = (member.float() - logits.float().softmax(1).T).abs() * (label != IGNORE)
        with torch.no_grad():
            order = error.argsort(dim=1, descending=True)
            found = member.gather(1, order).cumsum(1)
            size = found[:, -1:]
            seen = torch.arange(1, len(label) + 1, device=label.device)
            jaccard = seen / (size + seen - found)  # 1 - IoU, were the first points all wrong
            steps = jaccard.diff(dim=1, prepend=jaccard.new_zeros(len(classes), 1))
            present = size > 0
            weight = torch.empty_like(steps).scatter_(1, order, steps * present)
        return self.loss_weight * (error * weight).sum() / present.sum().clamp_min(1)
