"""A teacher's per-point features, kept as a table of distinct rows."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from uga_mm.ops.backends import DEFAULT_BACKEND, get_backend


class _Linear(NamedTuple):
    weight: Tensor
    bias: Tensor


@dataclass(frozen=True)
class PointFeatures:
    """Point i has the feature ``table[index[i]]``; the (N, D) matrix is never formed.

    Points of one voxel or region share a row. A zero row says that the teacher has no opinion.
    """

    table: Tensor  # (R, D) float32
    index: Tensor  # (N,) int64

    @classmethod
    def dense(cls, features: Tensor) -> "PointFeatures":
        return cls(features, torch.arange(len(features), device=features.device))

    def row_products(self, vectors: Tensor) -> Tensor:
        """(R, K) dot products of the table's rows with (K, D) vectors."""
        # As a linear layer of a width that the kernels take: BLAS is slow on so few columns.
        weight = F.pad(vectors, (0, 0, 0, -len(vectors) % 16))
        layer = _Linear(weight, weight.new_zeros(len(weight)))
        return get_backend(DEFAULT_BACKEND).dense(self.table, [layer])[:, : len(vectors)]

    def row_cosines(self, vectors: Tensor) -> Tensor:
        lengths = self.table.norm(dim=1, keepdim=True).clamp_min(1e-12)
        return self.row_products(F.normalize(vectors, dim=1)) / lengths

    def class_sums(self, label: Tensor, num_classes: int) -> tuple[Tensor, Tensor]:
        """(K, D) feature sums and (K,) point counts by label; negative labels are left out."""
        label, order = label.sort(stable=True)
        starts = torch.searchsorted(label, torch.arange(num_classes + 1, device=label.device))
        # Short bags of one class each keep the sums exact enough, and a GPU's threads busy.
        cuts = torch.cat([starts, torch.arange(0, len(label), 256, device=label.device)]).sort()[0]
        bags = F.embedding_bag(self.index[order], self.table, cuts, mode="sum")
        sums = bags.new_zeros(num_classes + 2, bags.shape[1])  # with a row before and one after
        sums.index_add_(0, torch.searchsorted(starts, cuts, right=True), bags)
        return sums[1:-1], starts.diff().to(sums)
