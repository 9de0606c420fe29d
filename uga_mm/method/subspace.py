"""The subspace of the base task's gradients."""

import torch
import torch.nn.functional as F
from torch import Tensor


def orthonormal_basis(gradients: Tensor, tolerance: float = 1e-4) -> Tensor:
    """(rank, P) orthonormal rows that span the (n, P) gradients, without dependent directions.

    Rows are combinations of the gradients, so a coordinate that is zero in all stays exactly zero.
    """
    unit = F.normalize(gradients.double(), dim=1)
    strength, mixture = torch.linalg.eigh(unit @ unit.T)
    independent = strength > tolerance**2
    return ((mixture[:, independent] / strength[independent].sqrt()).T @ unit).float()


def decompose(vector: Tensor, basis: Tensor) -> tuple[Tensor, Tensor]:
    """A (P,) vector's part within the subspace, and the rest."""
    parallel = (basis @ vector) @ basis
    return parallel, vector - parallel
