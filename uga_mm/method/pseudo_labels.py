"""From a teacher's view of one scene to novel pseudo-labels.

Labels here number the novel classes from 0, with -1 for none, until ``merge``.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from uga_mm.method.features import PointFeatures
from uga_mm.structures import IGNORE

# NumPy's names for a quantile between two values, and which of the two then makes the cut. A
# linear quantile lies below the larger value, so it drops what the smaller one would.
INTERPOLATIONS = {"linear": torch.floor, "nearest": torch.round, "higher": torch.ceil}


def predict(features: PointFeatures, row_scores: Tensor, num_base: int) -> Tensor:
    """Each point's best class by the (R, base + novel) scores, if that class is novel."""
    return (row_scores.argmax(1) - num_base).clamp_min(IGNORE)[features.index]


def select(features: PointFeatures, pseudo: Tensor, prototypes: Tensor, threshold: float) -> Tensor:
    """Drop each class whose predicted points, on average, do not resemble its support."""
    sums, _ = features.class_sums(pseudo, len(prototypes))
    resembles = F.cosine_similarity(sums, prototypes, dim=1) >= threshold
    return pseudo.where(resembles[pseudo], IGNORE)


def filter_uncertain(
    pseudo: Tensor, uncertainty: Tensor, quantile: float, interpolation: str = "linear"
) -> Tensor:
    """UB-Filter: in each class, drop the points above its ``quantile`` of uncertainty."""
    order = uncertainty.argsort()
    order = order[pseudo[order].argsort(stable=True)]  # by class, then by uncertainty
    by_class = pseudo[order]
    first = torch.searchsorted(by_class, pseudo)
    count = torch.searchsorted(by_class, pseudo, right=True) - first
    place = (quantile * (count - 1).double()).round(decimals=6)  # 0.29 * 100 is not below 29
    rank = INTERPOLATIONS[interpolation](place).long()
    return pseudo.where(uncertainty <= uncertainty[order[first + rank]], IGNORE)


def infill(
    features: PointFeatures,
    pseudo: Tensor,
    labelled: Tensor,
    pasted: Tensor,
    support_prototypes: Tensor,
    threshold: float,
) -> Tensor:
    """Give points with no label of any kind the class of a prototype that is close enough."""
    sums, counts = features.class_sums(pseudo.where(~labelled, IGNORE), len(support_prototypes))
    prototypes = sums.where(counts[:, None] > 0, support_prototypes)
    cosine, nearest = features.row_cosines(prototypes).max(1)
    proposal = nearest.where(cosine >= threshold, IGNORE)[features.index]
    return proposal.where((pseudo == IGNORE) & ~labelled & ~pasted, pseudo)


def merge(label: Tensor, pseudo: Tensor, num_base: int) -> Tensor:
    """Training targets, numbered base then novel. True labels win."""
    return (pseudo + num_base).where((label == IGNORE) & (pseudo != IGNORE), label)
