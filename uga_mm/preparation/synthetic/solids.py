"""Boxes, cylinders and ellipsoids: points on their surfaces, and the rays that they stop."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np


class Shape(IntEnum):
    """The value counts the leading axes that a unit ball bounds; planes at ±1 bound the rest."""

    BOX = 0
    CYLINDER = 2
    ELLIPSOID = 3


_UNIT_AREA = {Shape.BOX: 24.0, Shape.CYLINDER: 6 * np.pi, Shape.ELLIPSOID: 4 * np.pi}


def turn_about_z(yaw: float) -> np.ndarray:
    """(3, 3); row vectors are multiplied by it from the right."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


@dataclass(frozen=True)
class Solid:
    """A unit shape, stretched by ``half``, turned by ``yaw`` and moved to ``centre``."""

    shape: Shape
    centre: np.ndarray  # (3,)
    half: np.ndarray  # (3,)
    color: np.ndarray  # (3,)
    yaw: float = 0.0

    def moved(self, yaw: float, offset: np.ndarray) -> "Solid":
        return replace(self, centre=self.centre @ turn_about_z(yaw) + offset, yaw=self.yaw + yaw)

    def sample(self, rng: np.random.Generator, density: float) -> tuple[np.ndarray, np.ndarray]:
        """(n, 3) points spread evenly at ``density`` per square metre, and their normals."""
        # Stretching scales the area at a normal n by prod(half) * |n / half|. Draw enough for the
        # most stretched place, and thin out the others.
        most = 1 / self.half.min()
        count = rng.poisson(density * _UNIT_AREA[self.shape] * self.half.prod() * most)
        point, normal = _sample_unit(self.shape, rng, count)
        normal /= self.half
        stretch = np.linalg.norm(normal, axis=1)
        kept = rng.random(count) * most < stretch
        turn = turn_about_z(self.yaw)
        return (
            (point[kept] * self.half) @ turn + self.centre,
            (normal[kept] / stretch[kept, None]) @ turn,
        )

    def blocks(self, eye: np.ndarray, rays: np.ndarray) -> np.ndarray:
        """(n,) whether each segment from ``eye`` to ``eye + ray`` enters the solid."""
        to_unit = turn_about_z(-self.yaw) / self.half
        start, step = (eye - self.centre) @ to_unit, to_unit.T @ rays.T  # (3,), (3, n)
        enter, leave = np.zeros(len(rays)), np.full(len(rays), 1 - 1e-6)
        round_axes = int(self.shape)
        with np.errstate(divide="ignore", invalid="ignore"):  # a miss gives NaN, which is not less
            if round_axes:
                origin, direction = start[:round_axes], step[:round_axes]
                square = (direction**2).sum(0)
                middle = -(origin @ direction) / square
                reach = np.sqrt(middle**2 - (origin @ origin - 1) / square)
                enter, leave = np.maximum(enter, middle - reach), np.minimum(leave, middle + reach)
            for axis in range(round_axes, 3):
                planes = (np.array([[-1], [1]]) - start[axis]) / step[axis]  # (2, n)
                enter, leave = np.maximum(enter, planes.min(0)), np.minimum(leave, planes.max(0))
            return enter < leave


def _sample_unit(
    shape: Shape, rng: np.random.Generator, count: int
) -> tuple[np.ndarray, np.ndarray]:
    if shape is Shape.ELLIPSOID:
        point = rng.normal(size=(count, 3))
        point /= np.linalg.norm(point, axis=1, keepdims=True)
        return point, point.copy()
    side = rng.choice([-1.0, 1.0], count)
    if shape is Shape.BOX:
        normal = np.eye(3)[rng.integers(3, size=count)] * side[:, None]
        return np.where(normal != 0, normal, rng.uniform(-1, 1, (count, 3))), normal
    angle = rng.uniform(0, 2 * np.pi, count)
    ring = np.column_stack([np.cos(angle), np.sin(angle)])
    on_cap = rng.random((count, 1)) < 1 / 3
    cap = np.column_stack([ring * np.sqrt(rng.random((count, 1))), side])
    mantle = np.column_stack([ring, rng.uniform(-1, 1, count)])
    return np.where(on_cap, cap, mantle), np.where(on_cap, cap * [0, 0, 1], mantle * [1, 1, 0])
