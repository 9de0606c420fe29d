"""Layers of sparse networks: functions of (V, C) features and a level of the octree."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uga_mm.ops.backends import get_backend
from uga_mm.ops.octree import Level


class SparseConv(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: int, bias: bool, backend: str) -> None:
        super().__init__()
        self.ops = get_backend(backend)
        bound = 1 / math.sqrt(inputs * size**3)  # as torch's dense convolutions start
        self.weight = nn.Parameter(torch.empty(outputs, size, size, size, inputs))
        nn.init.uniform_(self.weight, -bound, bound)
        self.bias = nn.Parameter(torch.empty(outputs).uniform_(-bound, bound)) if bias else None

    def forward(self, x: Tensor, level: Level) -> Tensor:
        return self.ops.conv(x, self.weight, self.bias, level)


class PointBatchNorm(nn.BatchNorm1d):
    """A small scene can shrink to one voxel, which has no variance: use the running one then."""

    def forward(self, x: Tensor) -> Tensor:
        if len(x) > 1:
            return super().forward(x)
        return F.batch_norm(
            x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
        )


def keep_factors(x: Tensor, rate: float, training: bool) -> Tensor | None:
    """Stochastic depth, decided for each point: (V, 1) factors for a branch, if any are not 1."""
    return F.dropout(x.new_ones(len(x), 1), rate) if training and rate else None
