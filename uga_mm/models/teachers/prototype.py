"""A teacher that needs no download: the Phase-1 model, with the support set in place of text."""

from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.device import get_device
from torch import Tensor

from uga_mm.errors import UserError
from uga_mm.io.cache import digest
from uga_mm.io.checkpoint import read_checkpoint
from uga_mm.method.teacher import Teacher
from uga_mm.models.loading import load_model
from uga_mm.ops.voxels import voxelize
from uga_mm.registry import TEACHERS
from uga_mm.structures import ClassSplit, Scene
from uga_mm.structures.scene import shift_to_origin


@TEACHERS.register_module()
class PrototypeTeacher(Teacher):
    """Features are a segmentor's unit embeddings, and a class's score is the cosine to its mean.

    ``checkpoint`` defaults to the one that Phase 2 starts from.
    """

    def __init__(
        self,
        checkpoint: str | None = None,
        temperature: float = 0.1,
        select_threshold: float = 0.9,
        infill_threshold: float = 0.9,
    ) -> None:
        super().__init__(temperature, select_threshold, infill_threshold)
        self._checkpoint = Path(checkpoint) if checkpoint else None

    def start_from(self, phase1_checkpoint: Path) -> None:
        self._checkpoint = self._checkpoint or phase1_checkpoint

    @property
    def checkpoint(self) -> Path:
        if self._checkpoint is None:
            raise UserError("PrototypeTeacher needs a checkpoint")
        return self._checkpoint

    @cached_property
    def _model(self) -> Any:
        return load_model(self.checkpoint).to(get_device())

    def identity(self) -> Any:
        checkpoint = read_checkpoint(self.checkpoint)
        return "PrototypeTeacher", checkpoint["meta"]["model"], digest(checkpoint["state_dict"])

    @torch.no_grad()
    def encode(self, scene: Scene) -> dict[str, Tensor]:
        fields = {**scene.arrays(), "coord": shift_to_origin(scene.coord)}
        inputs = {name: [torch.from_numpy(values)] for name, values in fields.items()}
        batch = self._model.data_preprocessor({"inputs": inputs})["inputs"]
        voxels = voxelize(batch.coord, self._model.voxel_size)
        backbone = self._model.backbone
        embedding = backbone(batch.feat[voxels.pick(0)], backbone.plan(voxels.grid, (len(voxels),)))
        return {"table": F.normalize(embedding, dim=1).half(), "index": voxels.index.int()}

    def class_embeddings(self, classes: ClassSplit, prototypes: Tensor) -> Tensor:
        return F.normalize(prototypes, dim=1)
