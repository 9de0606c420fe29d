"""What the pseudo-label steps need from a frozen model."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from torch import Tensor

from uga_mm.method.features import PointFeatures
from uga_mm.structures import ClassSplit, Scene


class Teacher(ABC):
    """Gives points and classes vectors in one space; a class's score is their dot product.

    A teacher is no ``nn.Module`` and never part of the student, so nothing re-initializes, trains
    or saves it. It should load its weights on first use: a warm cache does not need them.

    Args:
        temperature: Scores are divided by it before the softmax whose uncertainty is measured.
        select_threshold: Least cosine between a predicted class's mean and its support prototype.
        infill_threshold: Least cosine between a point and the prototype whose class it takes.
    """

    def __init__(
        self, temperature: float, select_threshold: float, infill_threshold: float
    ) -> None:
        self.temperature = temperature
        self.select_threshold = select_threshold
        self.infill_threshold = infill_threshold

    def start_from(self, phase1_checkpoint: Path) -> None:  # noqa: B027
        """Told before any other call which model the student starts from."""

    @abstractmethod
    def identity(self) -> Any:
        """All that ``encode`` depends on but the scene, as ``uga_mm.io.cache.digest`` takes it."""

    @abstractmethod
    def encode(self, scene: Scene) -> dict[str, Tensor]:
        """The costly part of the work, in the compact form that is cached."""

    def decode(self, code: dict[str, Tensor]) -> PointFeatures:
        return PointFeatures(code["table"].float(), code["index"].long())

    def features_in_batch(self, scene: Scene) -> PointFeatures:
        """Of a scene that the training pipeline has placed and augmented; they are not cached."""
        return self.decode(self.encode(scene))

    @abstractmethod
    def class_embeddings(self, classes: ClassSplit, prototypes: Tensor) -> Tensor:
        """(base + novel, D) class vectors.

        ``prototypes`` has the same shape: each class's mean feature in the support scenes, or zero
        for a base class that they lack. A teacher that reads class names ignores it.
        """
