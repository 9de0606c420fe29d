"""Plain containers that the other layers exchange."""

from uga_mm.structures.class_split import IGNORE, ClassSplit, ClassSplitLike
from uga_mm.structures.point_batch import PointBatch
from uga_mm.structures.scene import Scene

__all__ = ["IGNORE", "ClassSplit", "ClassSplitLike", "PointBatch", "Scene"]
