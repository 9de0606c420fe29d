"""PTv3 with the inputs and outputs that MMDetection3D's segmentors expect of a backbone.

The parameters keep PTv3's names, so its checkpoints fit.
"""

from typing import Any

import torch
from torch import Tensor

from uga_mm.errors import UserError
from uga_mm.models.backbones.ptv3 import PTv3
from uga_mm.ops.voxels import voxelize
from uga_mm.registry import MODELS


@MODELS.register_module()
class PTv3PointBackbone(PTv3):
    """For ``EncoderDecoder3D`` with a ``DGCNNHead``. The other options are PTv3's.

    A voxel is represented by its first point, and all its points get its features.

    Args:
        voxel_size: In metres.
        use_xyz: Whether the coordinates count among the ``in_channels`` input features.
    """

    def __init__(self, voxel_size: float = 0.02, use_xyz: bool = True, **options: Any) -> None:
        super().__init__(**options)
        self.voxel_size = voxel_size
        self.use_xyz = use_xyz

    def forward(self, points: Tensor) -> dict[str, Tensor]:  # type: ignore[override]
        """(B, N, 3 + C) points, xyz first, to (B, N, out_channels) ``fa_points``."""
        scenes = [voxelize(scene[:, :3], self.voxel_size) for scene in points]
        feat = torch.cat([p[voxels.pick(0)] for p, voxels in zip(points, scenes, strict=True)])
        sizes = tuple(len(voxels) for voxels in scenes)
        plan = self.plan(torch.cat([voxels.grid for voxels in scenes]), sizes)
        outputs = super().forward(feat if self.use_xyz else feat[:, 3:], plan).split(sizes)
        per_point = [output[voxels.index] for output, voxels in zip(outputs, scenes, strict=True)]
        return {"fa_points": torch.stack(per_point)}


@MODELS.register_module()
class PTv3VoxelBackbone(PTv3):
    """For ``MinkUNet``, whose preprocessor voxelizes. The options are PTv3's."""

    def forward(self, feat: Tensor, coors: Tensor) -> Tensor:  # type: ignore[override]
        """(V, in_channels) and (V, 4) rows of scene, x, y, z, to (V, out_channels)."""
        scene, grid = coors[:, 0], coors[:, 1:].long()
        if (scene.diff() < 0).any():
            raise UserError("PTv3VoxelBackbone needs data_preprocessor.batch_first=True")
        sizes = tuple(scene.unique_consecutive(return_counts=True)[1].tolist())
        return super().forward(feat, self.plan(grid, sizes))
