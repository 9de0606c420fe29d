"""A teacher's per-point features, kept as a table of distinct rows."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor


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

    def row_cosines(self, vectors: Tensor) -> Tensor:
        """(R, K) cosines of the table's rows with (K, D) vectors."""
        lengths = self.table.norm(dim=1, keepdim=True).clamp_min(1e-12)
        return self.table @ F.normalize(vectors, dim=1).T / lengths

    def class_sums(self, label: Tensor, num_classes: int) -> tuple[Tensor, Tensor]:
        """(K, D) feature sums and (K,) point counts by label; negative labels are left out."""
        rows = len(self.table)
        members = self.table.new_zeros(num_classes * rows)
        members.index_add_(0, label.clamp_min(0) * rows + self.index, (label >= 0).to(members))
        members = members.view(num_classes, rows)
        return members @ self.table, members.sum(1)
