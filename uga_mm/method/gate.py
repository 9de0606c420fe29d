"""How far an episode may move the model outside the base task's subspace."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

# Of unit vectors whose mean has the length r, the mean ``1 - cos`` to that mean is 1 - r, and the
# mean squared distance from it is 1 - r². These are the exponents.
SPREADS = {"cosine": 1, "squared": 2}


def class_totals(embedding: Tensor, label: Tensor, num_classes: int) -> Tensor:
    """(K, C + 1) each class's sum of unit embeddings, then its count; negative labels left out.

    Totals add up over micro-batches and ranks.
    """
    rows = F.pad(F.normalize(embedding.float(), dim=1), (0, 1), value=1).double()
    totals = rows.new_zeros(num_classes + 1, rows.shape[1])
    return totals.index_add_(0, label.clamp_min(-1) + 1, rows)[1:]


def dispersion(totals: Tensor, min_points: int, spread: str = "cosine") -> Tensor:
    """Mean over eligible classes of their points' mean distance to the prototype; else NaN."""
    sums, counts = totals[:, :-1], totals[:, -1]
    by_class = 1 - (sums.norm(dim=1) / counts) ** SPREADS[spread]
    return by_class.where(counts >= min_points, torch.nan).nanmean()


@dataclass
class RunningMoments:
    momentum: float
    count: int = 0
    first: float = 0.0
    second: float = 0.0

    def add(self, value: float) -> None:
        self.count += 1
        self.first += (1 - self.momentum) * (value - self.first)
        self.second += (1 - self.momentum) * (value**2 - self.second)

    def standardize(self, value: float) -> float:
        if self.count == 0:
            return 0.0
        correction = 1 - self.momentum**self.count
        mean = self.first / correction
        variance = max(self.second / correction - mean**2, 0.0)
        return (value - mean) / (math.sqrt(variance) + 1e-6)


class Gate:
    """``s = sigmoid(slope * (threshold - u))``, where u ranks an episode among those before it."""

    def __init__(
        self,
        slope: float = 5.0,
        threshold: float = 0.5,
        normalize: bool = True,
        momentum: float = 0.98,
        warmup: int = 10,
    ) -> None:
        self.slope = slope
        self.threshold = threshold
        self.normalize = normalize
        self.warmup = warmup
        self.moments = RunningMoments(momentum)

    def __call__(self, u_raw: float) -> tuple[float, float]:
        """u and s for one episode, which then joins the statistics. NaN is no eligible class."""
        if math.isnan(u_raw):
            return math.nan, 1.0
        u = _sigmoid(self.moments.standardize(u_raw)) if self.normalize else u_raw
        warming_up = self.normalize and self.moments.count < self.warmup
        self.moments.add(u_raw)
        return u, 1.0 if warming_up else _sigmoid(self.slope * (self.threshold - u))


def _sigmoid(x: float) -> float:
    return (1 + math.tanh(x / 2)) / 2  # this form cannot overflow
