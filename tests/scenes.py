"""Small scene folders with chosen labels."""

import numpy as np

from uga_mm.structures import ClassSplit

# Stored in another order than the model's, and with a class that is not used.
CLASSES = ClassSplit(
    ("floor", "wall"), ("sofa", "lamp"), ("lamp", "floor", "other", "sofa", "wall")
)


def write_scene(folder, **points_by_class):
    stored = [CLASSES.stored.index(name) for name in points_by_class]
    labels = np.repeat(stored, list(points_by_class.values()))
    rng = np.random.default_rng(list(folder.name.encode()))
    folder.mkdir(parents=True)
    np.save(folder / "coord.npy", rng.random((len(labels), 3), np.float32))
    np.save(folder / "color.npy", rng.integers(256, size=(len(labels), 3), dtype=np.uint8))
    np.save(folder / "normal.npy", np.tile(np.float32([0, 0, 1]), (len(labels), 1)))
    np.save(folder / "segment.npy", labels)
    return folder
