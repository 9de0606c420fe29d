"""Transforms that keep some of the points."""

import numpy as np
import torch
from mmcv.transforms import BaseTransform

from uga_mm.datasets.transforms.base import RandomTransform, Sample, keep_points
from uga_mm.ops.voxels import voxelize
from uga_mm.registry import TRANSFORMS


@TRANSFORMS.register_module()
class RandomDropout(RandomTransform):
    def __init__(self, ratio: float = 0.2, prob: float = 0.2) -> None:
        super().__init__(prob)
        self.ratio = ratio

    def apply(self, sample: Sample, rng: np.random.Generator) -> None:
        points = len(sample["coord"])
        keep_points(sample, rng.permutation(points)[: max(1, int(points * (1 - self.ratio)))])


@TRANSFORMS.register_module()
class GridSample(BaseTransform):
    """Keep one random point of each voxel, and add its ``grid`` coordinates."""

    def transform(self, results: Sample) -> Sample:
        voxels = voxelize(torch.from_numpy(results["coord"]), results["voxel_size"])
        rank = torch.from_numpy(results["rng"].integers(2**31, size=len(voxels)))
        keep_points(results, voxels.pick(rank).numpy())
        results["grid"] = voxels.grid.numpy()
        return results


@TRANSFORMS.register_module()
class SphereCrop(BaseTransform):
    """Keep the ``max_points`` points nearest to a random one."""

    def __init__(self, max_points: int = 102_400) -> None:
        self.max_points = max_points

    def transform(self, results: Sample) -> Sample:
        coord = results["coord"]
        if len(coord) > self.max_points:
            offset = coord - coord[results["rng"].integers(len(coord))]
            nearest = np.einsum("ij,ij->i", offset, offset).argpartition(self.max_points)
            keep_points(results, np.sort(nearest[: self.max_points]))
        return results
