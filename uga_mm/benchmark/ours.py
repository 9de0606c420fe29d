"""Our side of each row: the full-size model, as the ScanNet200 configs build it."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.logging import MMLogger
from mmengine.optim import build_optim_wrapper
from mmengine.registry import init_default_scope

from uga_mm.apis import load_config
from uga_mm.benchmark.room import CLASSES, VOXEL_SIZE, Room, teacher_output
from uga_mm.datasets.labeller import label_points
from uga_mm.datasets.transforms.base import build_pipeline
from uga_mm.io.cache import cached
from uga_mm.method.features import PointFeatures
from uga_mm.method.subspace import orthonormal_basis
from uga_mm.models.teachers.regionplc.network import TEXT_CHANNELS, RegionPLC
from uga_mm.registry import MODELS, TEACHERS
from uga_mm.structures import PointBatch

Work = Callable[[], object]


class Ours:
    """Each method does its set-up for a room, and returns the work to time. Weights are random.

    An outside class with any of these methods can be timed beside this one.
    """

    def __init__(
        self,
        backend: str,
        device: str = "cpu",
        scenes: int = 1,
        options: dict[str, Any] | None = None,
    ) -> None:
        """A batch holds ``scenes`` copies of the room. ``options`` override the config."""
        self.device, self.scenes = device, scenes
        backends = {"model.backbone.backend": backend, "teacher.backend": backend}
        self.cfg = load_config("uga/scannet200_1shot", {**backends, **(options or {})})
        init_default_scope("uga_mm")
        MMLogger.get_current_instance().setLevel("WARNING")
        torch.manual_seed(0)

    def forward(self, room: Room) -> Work:
        return torch.no_grad()(partial(self._model().eval(), self._batch(room)))

    def forward_bfloat16(self, room: Room) -> Work:
        return torch.autocast("cpu", torch.bfloat16)(self.forward(room))

    def backward(self, room: Room) -> Work:
        model, batch = self._model(), self._batch(room)

        def work() -> None:
            model(batch, mode="loss")["loss_ce"].backward()
            model.zero_grad()

        return work

    def phase2_step(self, room: Room) -> Work:
        """With the teacher and the labels in every step, as published."""
        step, label = self._step(room), self._teacher_labels(room)
        return lambda: step(label())

    def phase2_step_cached(self, room: Room) -> Work:
        """With the labels read from the cache, as by default."""
        step, label = self._step(room), self._teacher_labels(room)
        read = partial(cached, "benchmark", room.grid, lambda: {"target": label().short()})
        read()
        return lambda: step(read()["target"].long())

    def labels(self, room: Room) -> Work:
        """Prediction, selection and infilling."""
        features, text, prototypes = teacher_output(room)
        steps = [step for step in self.cfg.label_pipeline if step.type != "UBFilterTransform"]
        teacher, label = TEACHERS.build(self.cfg.teacher), torch.from_numpy(room.label)
        given = (text, prototypes, PointFeatures.dense(features), label, label < -1)
        return partial(label_points, teacher, build_pipeline(steps), *given)

    def pipeline(self, room: Room) -> Work:
        pipeline = build_pipeline(self.cfg.train_dataloader.dataset.pipeline)
        arrays = {**room.one_per_voxel().arrays(), "label": room.label}
        rest = {"name": "room", "voxel_size": VOXEL_SIZE, "rng": np.random.default_rng(0)}
        return lambda: pipeline({**{k: v.copy() for k, v in arrays.items()}, **rest})

    def test(self, room: Room) -> Work:
        model = self._model().eval()
        fields = {"coord": room.coord, "color": room.color, "normal": room.normal}
        inputs = {name: [torch.from_numpy(values)] for name, values in fields.items()}
        return torch.no_grad()(partial(model.test_step, {"inputs": inputs}))

    def _model(self) -> Any:
        return MODELS.build(self.cfg.model).to(self.device)

    def _batch(self, room: Room) -> PointBatch:
        arrays = (room.coord[room.first], room.feat, room.grid, room.label)
        fields = (torch.cat([torch.from_numpy(a)] * self.scenes).to(self.device) for a in arrays)
        return PointBatch((len(room.grid),) * self.scenes, *fields)

    def _step(self, room: Room) -> Callable[[torch.Tensor], object]:
        """A UGA step on given targets, gate included."""
        model = self._model()
        wrapper = build_optim_wrapper(model, self.cfg.optim_wrapper)
        size = sum(p.numel() for p in wrapper.controlled_parameters(model).values())
        wrapper.basis = orthonormal_basis(torch.randn(wrapper.basis_batches, size)).to(self.device)
        fields = {**room.one_per_voxel().arrays(), "grid": room.grid}
        as_loaded = torch.Tensor.pin_memory if self.device == "cuda" else lambda tensor: tensor
        inputs = {k: [as_loaded(torch.from_numpy(v))] * self.scenes for k, v in fields.items()}
        return lambda target: model.train_step(
            {"inputs": {**inputs, "label": [target] * self.scenes}}, wrapper
        )

    def _teacher_labels(self, room: Room) -> Callable[[], torch.Tensor]:
        self._folder = tempfile.TemporaryDirectory()
        state: dict[str, Any] = RegionPLC("torch").state_dict()
        for tensor in state.values():
            if tensor.dim() == 5:
                tensor.normal_(0, tensor[0].numel() ** -0.5)
        torch.save({"state_dict": state}, weights := Path(self._folder.name, "random.pth"))
        teacher = TEACHERS.build({**self.cfg.teacher, "weights": str(weights)})
        pipeline, scene = build_pipeline(self.cfg.label_pipeline), room.one_per_voxel()
        text = torch.randn(len(CLASSES.names), TEXT_CHANNELS)
        prototypes, label = text[len(CLASSES.base) :], torch.from_numpy(room.label)

        def targets() -> torch.Tensor:
            given = (text, prototypes, teacher.features_in_batch(scene), label, label < -1)
            return label_points(teacher, pipeline, *given)["target"]

        return targets
