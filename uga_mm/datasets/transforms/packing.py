"""The last step of a pipeline: from a sample to the model's input."""

from typing import Any

import torch
from mmcv.transforms import BaseTransform

from uga_mm.datasets.transforms.base import Sample, point_fields
from uga_mm.registry import TRANSFORMS
from uga_mm.structures.data_sample import SegDataSample


@TRANSFORMS.register_module()
class PackTrainingScene(BaseTransform):
    def transform(self, results: Sample) -> dict[str, Any]:
        inputs = {name: torch.from_numpy(values) for name, values in point_fields(results).items()}
        meta = {"name": results["name"], "voxel_size": results["voxel_size"]}
        return {"inputs": inputs, "data_samples": SegDataSample(metainfo=meta)}


@TRANSFORMS.register_module()
class PackTestScene(PackTrainingScene):
    """The labels go to the data sample, for the metric alone."""

    def transform(self, results: Sample) -> dict[str, Any]:
        packed = super().transform(results)
        packed["data_samples"].set_truth(packed["inputs"].pop("label"))
        return packed
