"""How unsure a softmax is."""

from collections.abc import Callable

import torch
from torch import Tensor


def entropy(scores: Tensor) -> Tensor:
    return torch.special.entr(scores.float().softmax(1)).sum(1)


def margin(scores: Tensor) -> Tensor:
    first, second = scores.float().softmax(1).topk(2, dim=1).values.unbind(1)
    return 1 - (first - second)


def least_confidence(scores: Tensor) -> Tensor:
    return 1 - scores.float().softmax(1).amax(1)


# Each maps (N, K) scores to (N,) uncertainties, in float32: a flat softmax needs the digits.
MEASURES: dict[str, Callable[[Tensor], Tensor]] = {
    "entropy": entropy,
    "margin": margin,
    "max": least_confidence,
}
