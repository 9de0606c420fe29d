"""Finds out how a data folder is laid out, and opens it."""

from pathlib import Path
from typing import Protocol

import numpy as np

from uga_mm.io.mmdet3d_layout import MMDet3DScenes, exported_datasets
from uga_mm.io.scene_folders import SceneFolders
from uga_mm.structures import ClassSplit, Scene


class SceneSource(Protocol):
    """The scenes under one root, each named ``<split>/<scene>``."""

    root: Path

    def names(self, split: str) -> list[str]:
        """Sorted; empty for a split that is not there."""

    def __contains__(self, name: str) -> bool: ...

    def read(self, name: str) -> Scene: ...

    def read_labels(self, name: str) -> np.ndarray:
        """(N,) int64 indices into the class split's stored classes, or -1."""


def open_scenes(root: Path, classes: ClassSplit) -> SceneSource:
    """Scene folders, unless ``root`` has none and is an export of MMDetection3D."""
    if exported_datasets(root) and not any(root.glob("[!.]*/*/coord.npy")):
        return MMDet3DScenes(root, classes)
    return SceneFolders(root, classes)
