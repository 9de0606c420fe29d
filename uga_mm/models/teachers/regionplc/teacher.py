"""RegionPLC behind the teachers' interface."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.device import get_device
from torch import Tensor

from uga_mm.errors import UserError
from uga_mm.io.cache import digest
from uga_mm.method.features import PointFeatures
from uga_mm.method.teacher import Teacher
from uga_mm.models.teachers.image_text import ImageTextModel
from uga_mm.models.teachers.regionplc.network import TEXT_CHANNELS, RegionPLC
from uga_mm.models.teachers.regionplc.weights import find_clip, find_weights, load_network
from uga_mm.ops.backends import DEFAULT_BACKEND
from uga_mm.registry import TEACHERS
from uga_mm.structures import ClassSplit, Scene
from uga_mm.structures.scene import shift_to_origin

_ENCODING_VERSION = 1  # raise it when a change to this package changes what ``encode`` returns
_BARE_NAMES = ("wall", "floor", "ceiling")


@TEACHERS.register_module()
class RegionPLCTeacher(Teacher):
    """A sparse U-Net whose unnormalized features lie in CLIP's text space. It runs in float32.

    Args:
        weights: ``sparseunet32_636.pth``, or a folder or hub repository that holds it.
        text_model: CLIP ViT-B/32 in transformers' format: a folder or a hub repository.
        backend: Of the 3³ convolutions.
    """

    def __init__(
        self,
        weights: str = "ZhaochongAn/GFS_VL",
        text_model: str = "openai/clip-vit-base-patch32",
        backend: str = DEFAULT_BACKEND,
        temperature: float = 1.0,
        select_threshold: float = 0.6,
        infill_threshold: float = 0.95,
    ) -> None:
        super().__init__(temperature, select_threshold, infill_threshold)
        self.weights = str(weights)
        self.text_model = str(text_model)
        self.backend = backend
        self.device = torch.device(get_device())

    @cached_property
    def _file(self) -> Path:
        return find_weights(self.weights)

    @cached_property
    def _network(self) -> RegionPLC:
        return load_network(self._file, self.backend).to(self.device)

    def identity(self) -> Any:
        return {"RegionPLC": _ENCODING_VERSION, "weights": digest(self._file)}

    def encode(self, scene: Scene) -> dict[str, Tensor]:
        """The 32 channels before the adapter, in at most 72 bytes a point.

        They are 16-bit shares of each voxel's largest. float16 would be as small but coarser, and
        UB-Filter ranks points by small differences.
        """
        channels, index = self._backbone(shift_to_origin(scene.coord), scene.color)
        step = channels.amax(1, keepdim=True).clamp_min(1e-20) / torch.iinfo(torch.int16).max
        return {"levels": (channels / step).round().short(), "step": step, "index": index.int()}

    def decode(self, code: dict[str, Tensor]) -> PointFeatures:
        levels, step = code["levels"].to(self.device), code["step"].to(self.device)
        return self._adapt(levels * step, code["index"].to(self.device).long())

    def features_in_batch(self, scene: Scene) -> PointFeatures:
        # Coordinates are an input of the network, and the pipeline has already placed these.
        return self._adapt(*self._backbone(scene.coord, scene.color))

    def _backbone(self, coord: np.ndarray, color: np.ndarray) -> tuple[Tensor, Tensor]:
        metres, rgb = (torch.from_numpy(a).to(self.device, torch.float32) for a in (coord, color))
        with torch.autocast(self.device.type, enabled=False):
            channels, index = self._network.backbone_3d(metres, rgb / 127.5 - 1)
        if not channels.isfinite().all():
            raise UserError(f"RegionPLC's features are not finite. Is {self._file} damaged?")
        return channels, index

    def _adapt(self, channels: Tensor, index: Tensor) -> PointFeatures:
        with torch.autocast(self.device.type, enabled=False):
            return PointFeatures(self._network.adapter(channels), index)

    def class_embeddings(self, classes: ClassSplit, prototypes: Tensor) -> Tensor:
        prompts = [
            name if name in _BARE_NAMES else f"a {name} in a scene" for name in classes.names
        ]
        text = ImageTextModel(str(find_clip(self.text_model))).embed_texts(prompts)
        if text.shape[1] != TEXT_CHANNELS:
            raise UserError(
                f"RegionPLC needs CLIP ViT-B/32, whose embeddings have {TEXT_CHANNELS} channels; "
                f"those of {self.text_model} have {text.shape[1]}"
            )
        return text
