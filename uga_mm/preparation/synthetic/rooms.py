"""Labelled scans of generated rooms, singly or as a data set."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from uga_mm.errors import UserError
from uga_mm.preparation.driver import Arrays, Job, prepare, whole_scene
from uga_mm.preparation.synthetic.layout import FloorPlan
from uga_mm.preparation.synthetic.scanner import scan
from uga_mm.preparation.synthetic.solids import turn_about_z
from uga_mm.structures import IGNORE, ClassSplit, Scene

DEFAULT_POINTS = 20_000
_LIGHT = np.array([0.36, 0.48, 0.8])


def generate_room(
    seed: int | Sequence[int],
    points: int = DEFAULT_POINTS,
    size: tuple[float, float] | None = None,
) -> tuple[Scene, np.ndarray]:
    """A scan of exactly ``points`` points, and (N,) labels of the ``synthetic`` split's classes.

    ``size`` is the floor's width and depth in metres, by default 3.5 to 5.5 each; a larger floor
    gets more furniture. The same seed and size give the same room at any number of points.
    """
    if points < 1 or (size is not None and min(size) < 1):
        raise UserError(f"A room needs a point and sides of 1 m or more, not {points} and {size}")
    rng = np.random.default_rng(seed)
    sides = rng.uniform(3.5, 5.5, 2) if size is None else np.array(size, float)
    plan = FloorPlan(rng, sides)
    turn = turn_about_z(rng.uniform(0, 2 * np.pi))

    # How much is visible is known only after scanning, so add passes until there is enough.
    passes: list[tuple[np.ndarray, np.ndarray]] = []
    while sum(len(owner) for _, owner in passes) < points:
        passes.append(scan(plan, rng, min(points, 200_000) / (3 * sides.prod())))
    rows, owner = (np.concatenate(arrays) for arrays in zip(*passes, strict=True))
    kept = rng.permutation(len(rows))[:points]
    coord, color, normal = np.hsplit(rows[kept], 3)

    coord = coord @ turn + rng.normal(0, 0.004, coord.shape)
    normal = normal @ turn + rng.normal(0, 0.06, normal.shape)
    normal /= np.linalg.norm(normal, axis=1, keepdims=True)
    color = color * (0.88 + 0.12 * normal @ _LIGHT)[:, None] + rng.normal(0, 5, color.shape)
    scene = Scene(*(a.astype(np.float32) for a in (coord, color.clip(0, 255).round(), normal)))

    class_index = {name: index for index, name in enumerate(ClassSplit.of("synthetic").stored)}
    labels = np.array([class_index.get(piece.class_name, IGNORE) for piece in plan.pieces])
    return scene, labels[owner[kept]]


def create_synthetic(
    out_dir: Path,
    train: int = 24,
    val: int = 6,
    workers: int = 1,
    points: int = DEFAULT_POINTS,
    seed: int = 0,
) -> None:
    """Write ``<out_dir>/{train,val}/room_NNN``. No room depends on the counts."""
    if min(train, val, seed) < 0 or points < 1:
        raise UserError("--train, --val and --seed must be 0 or more, and --points 1 or more")
    jobs = [
        Job(split, f"room_{index:03d}", partial(_room, (seed, split_index, index), points))
        for split_index, (split, count) in enumerate({"train": train, "val": val}.items())
        for index in range(count)
    ]
    prepare(out_dir, {"dataset": "synthetic", "points": points, "seed": seed}, jobs, workers)


def _room(seed: Sequence[int], points: int) -> dict[str, Arrays]:
    scene, labels = generate_room(seed, points)
    return whole_scene(scene, {"segment.npy": labels})
