"""A sampler that also fixes each sample's randomness."""

from collections.abc import Iterator
from typing import NamedTuple

from mmengine.dataset import DefaultSampler

from uga_mm.registry import DATA_SAMPLERS


class SampleKey(NamedTuple):
    """Seeds a sample's augmentation, whatever the worker, the rank or the point of resuming."""

    seed: int
    epoch: int
    scene: int


@DATA_SAMPLERS.register_module()
class SeededSampler(DefaultSampler):
    def __iter__(self) -> Iterator[SampleKey]:
        return (SampleKey(self.seed, self.epoch, index) for index in super().__iter__())
