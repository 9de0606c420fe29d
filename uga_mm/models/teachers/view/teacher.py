"""An open-vocabulary teacher with no 3D weights."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy.spatial import cKDTree
from torch import Tensor

from uga_mm.errors import UserError
from uga_mm.method.features import PointFeatures
from uga_mm.method.teacher import Teacher
from uga_mm.models.teachers.image_text import ImageTextModel
from uga_mm.models.teachers.view.cameras import choose_targets, look_at, standpoint_among
from uga_mm.models.teachers.view.image_encoder import ImageEncoder, patch_coverage
from uga_mm.models.teachers.view.rendering import EMPTY, render
from uga_mm.models.teachers.view.segments import segment
from uga_mm.models.teachers.view.surface import Surface, fit_surface, group_means
from uga_mm.registry import TEACHERS
from uga_mm.structures import ClassSplit, Scene

_ENCODING_VERSION = 1  # raise it when a change to this package changes what ``encode`` returns
_PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}
_BACKDROP = 2.0  # metres drawn around a target beyond the widest view; it bounds a view's cost
_TEMPLATES = ("{}", "a photo of a {}.", "a blurry photo of a {} in a room.", "a 3d render of a {}.")


@TEACHERS.register_module()
class ViewTeacher(Teacher):
    """Describes each segment of a scan by the image patches that show it in rendered views.

    Args:
        model: A SigLIP model: a folder, or a repository on the Hugging Face hub.
        precision: Of the image tower: "float32", or "bfloat16" where the hardware has it.
        voxel_size: Metres; the points of a voxel are drawn as one.
        coarseness: Larger values give fewer, larger segments.
        view_widths: Metres that the images of a target span, one image for each.
        view_spacing: Least distance in metres between two targets.
        prompts: Words to use in place of a class's name, such as ``{"board": ["whiteboard"]}``.
        templates: Sentences with ``{}`` for the word. A class's sentences are averaged.
    """

    def __init__(
        self,
        model: str = "google/siglip-base-patch16-224",
        precision: str = "float32",
        voxel_size: float = 0.02,
        coarseness: float = 0.1,
        view_widths: Sequence[float] = (1.8, 3.0, 4.5),
        view_spacing: float = 0.85,
        prompts: Mapping[str, str | Sequence[str]] | None = None,
        templates: str | Sequence[str] = _TEMPLATES,
        temperature: float = 0.05,
        select_threshold: float = 0.15,
        infill_threshold: float = 0.35,
    ) -> None:
        super().__init__(temperature, select_threshold, infill_threshold)
        self.model = ImageTextModel(str(model))
        self.precision = precision
        self.voxel_size = float(voxel_size)
        self.coarseness = float(coarseness)
        self.view_widths = [float(width) for width in view_widths]
        self.view_spacing = float(view_spacing)
        self.prompts = {name: _as_list(words) for name, words in (prompts or {}).items()}
        self.templates = _as_list(templates)
        self._check_settings()

    def _check_settings(self) -> None:
        if self.precision not in _PRECISIONS:
            raise UserError(f"precision must be one of {list(_PRECISIONS)}, not {self.precision!r}")
        for name in ("voxel_size", "coarseness", "view_widths", "view_spacing", "temperature"):
            values = np.atleast_1d(getattr(self, name))
            if len(values) == 0 or not (values > 0).all():
                raise UserError(f"{name} must be positive, not {getattr(self, name)}")
        if not self.templates or not all("{}" in template for template in self.templates):
            raise UserError(f"Each template needs {{}} for the class's name: {self.templates}")
        if empty := [name for name, words in self.prompts.items() if not words]:
            raise UserError(f"prompts gives no words for {empty}")

    def identity(self) -> Any:
        return {
            "view teacher": _ENCODING_VERSION,
            "model": self.model.fingerprint,
            "precision": self.precision,
            "voxel_size": self.voxel_size,
            "coarseness": self.coarseness,
            "view_widths": self.view_widths,
            "view_spacing": self.view_spacing,
        }

    @cached_property
    def _encoder(self) -> ImageEncoder:
        return ImageEncoder(self.model, _PRECISIONS[self.precision])

    def encode(self, scene: Scene) -> dict[str, Tensor]:
        """``table`` (R, D) and ``area`` (R,) by segment, and each point's ``index`` into them."""
        surface, disc_of_point = fit_surface(scene, self.voxel_size)
        segment_of_disc = segment(surface, self.coarseness)
        area = np.bincount(segment_of_disc, surface.area)
        token_sums, pixels = self._sum_tokens(surface, segment_of_disc, area)
        table = torch.zeros_like(token_sums[0])
        for sums, counts in zip(token_sums, pixels, strict=True):  # each width has an equal say
            table += self._encoder.to_text_space(sums / counts.clamp_min(1)) * (counts > 0)
        return {
            "table": F.normalize(table, dim=1).half(),
            "area": torch.from_numpy(area).float(),
            "index": torch.from_numpy(segment_of_disc[disc_of_point]).int(),
        }

    def _sum_tokens(
        self, surface: Surface, segment_of_disc: np.ndarray, area: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        """(widths, R, D) sums of the token at each pixel of a segment; (widths, R, 1) counts."""
        encoder = self._encoder
        centre = group_means(surface.coord, segment_of_disc, surface.area)
        normal = group_means(surface.normal, segment_of_disc, surface.area)
        tree = cKDTree(surface.coord)
        reach = max(self.view_widths) + _BACKDROP
        token_sums = torch.zeros(len(self.view_widths), len(area), encoder.channels)
        pixels = torch.zeros(len(self.view_widths), len(area), 1)
        for target in choose_targets(centre, area, self.view_spacing):
            discs = np.array(tree.query_ball_point(centre[target], reach), np.int64)
            if len(discs) == 0:  # the centre of a segment that is coarser than any view
                continue
            standpoint = standpoint_among(surface.coord[discs])
            cameras = [
                look_at(centre[target], normal[target], standpoint, width)
                for width in self.view_widths
            ]
            views = [render(surface, discs, camera, encoder.image_size) for camera in cameras]
            tokens = encoder.patch_tokens(np.stack([image for image, _ in views]))
            for scale, (_, shown) in enumerate(views):
                pixel_segment = np.where(shown == EMPTY, EMPTY, segment_of_disc[shown])
                visible, coverage = patch_coverage(pixel_segment, encoder.patch_size)
                token_sums[scale, visible] += coverage @ tokens[scale]
                pixels[scale, visible] += coverage.sum(1, keepdim=True)
        return token_sums, pixels

    def decode(self, code: dict[str, Tensor]) -> PointFeatures:
        """Unit features less the scene's mean, which says little but "a rendering of a room"."""
        table = code["table"].float()
        seen = table.any(1)
        weight = F.normalize(code["area"] * seen, p=1, dim=0)
        centred = (table - weight @ table) * seen[:, None]
        return PointFeatures(F.normalize(centred, dim=1), code["index"].long())

    def class_embeddings(self, classes: ClassSplit, prototypes: Tensor) -> Tensor:
        """Unit text embeddings less their mean, which holds what all the sentences share."""
        if unknown := sorted(set(self.prompts) - set(classes.stored)):
            raise UserError(f"prompts names {unknown}, which are not among {classes.stored}")
        sentences = [
            [
                template.replace("{}", word)
                for word in self.prompts.get(name, [name])
                for template in self.templates
            ]
            for name in classes.names
        ]
        embeddings = self.model.embed_texts([text for group in sentences for text in group])
        groups = embeddings.split([len(group) for group in sentences])
        text = F.normalize(torch.stack([group.mean(0) for group in groups]), dim=1)
        return F.normalize(text - text.mean(0), dim=1)


def _as_list(texts: str | Sequence[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)
