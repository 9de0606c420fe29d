"""Several scenes as flat tensors."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class PointBatch:
    """The points of scene 0, then those of scene 1, and so on.

    A training batch is voxelized: it has ``grid`` and ``label``, and no two points of a scene share
    a voxel. A test batch holds whole scenes and has neither.
    """

    sizes: tuple[int, ...]
    coord: Tensor  # (N, 3)
    feat: Tensor  # (N, C)
    grid: Tensor | None = None  # (N, 3) int64, not negative
    label: Tensor | None = None  # (N,) int64

    def __post_init__(self) -> None:
        for field in (self.coord, self.feat, self.grid, self.label):
            if field is not None and len(field) != sum(self.sizes):
                raise ValueError(f"A field has {len(field)} rows for {sum(self.sizes)} points")
