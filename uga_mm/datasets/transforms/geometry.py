"""Transforms that move points."""

from collections.abc import Sequence

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from scipy.ndimage import uniform_filter
from scipy.spatial.transform import Rotation

from uga_mm.datasets.transforms.base import RandomTransform, Sample, gaussian_noise
from uga_mm.ops.kernels.displace import displace
from uga_mm.registry import TRANSFORMS
from uga_mm.structures.scene import bounds, shift_to_origin


@TRANSFORMS.register_module()
class ShiftToOrigin(BaseTransform):
    def transform(self, results: Sample) -> Sample:
        results["coord"] = shift_to_origin(results["coord"])
        return results


@TRANSFORMS.register_module()
class CenterXY(BaseTransform):
    def transform(self, results: Sample) -> Sample:
        low, high = bounds(results["coord"])
        results["coord"] = results["coord"] - (low + high) * np.array([0.5, 0.5, 0], np.float32)
        return results


def _apply_orthogonal(sample: Sample, matrix: np.ndarray) -> None:
    # By torch, not NumPy: its BLAS would start a thread pool to compete with the model's.
    transposed = torch.tensor(matrix.T, dtype=torch.float32)
    for field in ("coord", "normal"):
        sample[field] = (torch.from_numpy(sample[field]) @ transposed).numpy()


@TRANSFORMS.register_module()
class RandomRotate(RandomTransform):
    """About an axis through the origin, by up to ``degrees`` either way."""

    def __init__(self, axis: str, degrees: float, prob: float = 0.5) -> None:
        super().__init__(prob)
        self.axis = axis
        self.degrees = degrees

    def apply(self, sample: Sample, rng: np.random.Generator) -> None:
        angle = rng.uniform(-self.degrees, self.degrees)
        _apply_orthogonal(sample, Rotation.from_euler(self.axis, angle, degrees=True).as_matrix())


@TRANSFORMS.register_module()
class RandomFlip(RandomTransform):
    def __init__(self, axis: str, prob: float = 0.5) -> None:
        super().__init__(prob)
        self.mirror = np.eye(3)
        self.mirror["xyz".index(axis)] *= -1

    def apply(self, sample: Sample, rng: np.random.Generator) -> None:
        _apply_orthogonal(sample, self.mirror)


@TRANSFORMS.register_module()
class RandomScale(RandomTransform):
    def __init__(self, low: float = 0.9, high: float = 1.1, prob: float = 1.0) -> None:
        super().__init__(prob)
        self.low = low
        self.high = high

    def apply(self, sample: Sample, rng: np.random.Generator) -> None:
        sample["coord"] = sample["coord"] * rng.uniform(self.low, self.high)


@TRANSFORMS.register_module()
class RandomJitter(RandomTransform):
    def __init__(self, sigma: float = 0.005, clip: float = 0.02, prob: float = 1.0) -> None:
        super().__init__(prob)
        self.sigma = sigma
        self.clip = clip

    def apply(self, sample: Sample, rng: np.random.Generator) -> None:
        noise = gaussian_noise(sample["coord"].shape, self.sigma, rng)
        sample["coord"] = sample["coord"] + noise.clip(-self.clip, self.clip)


@TRANSFORMS.register_module()
class ElasticDistortion(RandomTransform):
    """Displace points by smooth noise, once for each (cell size, magnitude) in metres."""

    def __init__(
        self, scales: Sequence[Sequence[float]] = ((0.2, 0.4), (0.8, 1.6)), prob: float = 0.95
    ) -> None:
        super().__init__(prob)
        self.scales = scales

    def apply(self, sample: Sample, rng: np.random.Generator) -> None:
        for cell, magnitude in self.scales:
            coord = sample["coord"]
            low, high = bounds(coord)
            nodes = ((high - low) // cell).astype(int) + 3  # the first lies a cell below ``low``
            noise = gaussian_noise((*nodes, 3), magnitude, rng)
            for _ in range(2):
                noise = uniform_filter(noise, (3, 3, 3, 1), mode="constant")
            sample["coord"] = displace(np.ascontiguousarray(coord), noise, low - cell, float(cell))
