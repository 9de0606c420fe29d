"""Furniture of random proportions. Each piece stands at the origin with its back towards -y."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.random import Generator

from uga_mm.preparation.synthetic.solids import Shape, Solid

# Classes share these finishes, so that colour alone does not tell them apart.
WOOD = [(150, 105, 65), (190, 150, 105), (110, 78, 55), (205, 180, 140)]
PAINT = [(228, 224, 214), (205, 210, 214), (222, 208, 182), (188, 200, 186)]
GREEN = [(70, 120, 70), (95, 135, 75), (60, 105, 80)]
FABRIC = [(85, 105, 145), (155, 80, 70), (125, 125, 130), (185, 155, 95), GREEN[0]]


def pick_color(rng: Generator, finishes: Sequence[tuple[int, int, int]]) -> np.ndarray:
    return rng.choice(finishes) * rng.uniform(0.88, 1.08) + rng.normal(0, 5, 3)


def block(
    color: np.ndarray,
    size: Sequence[float],
    at: Sequence[float] = (0, 0, 0),
    shape: Shape = Shape.BOX,
) -> Solid:
    """A solid of full extent ``size`` whose underside has its middle ``at`` a point."""
    half = np.array(size, float) / 2
    return Solid(shape, np.add(at, [0, 0, half[2]]), half, color)


def _legs(color: np.ndarray, width: float, depth: float, height: float) -> list[Solid]:
    return [
        block(color, (0.06, 0.06, height), (x * (width / 2 - 0.04), y * (depth / 2 - 0.04), 0))
        for x, y in product((-1, 1), repeat=2)
    ]


def table(rng: Generator) -> list[Solid]:
    color = pick_color(rng, WOOD + PAINT[:2])
    width, depth, height = rng.uniform((0.9, 0.65, 0.68), (1.4, 0.9, 0.76))
    if rng.random() < 0.7:
        top = block(color, (width, depth, 0.04), (0, 0, height))
        return [top, *_legs(color, width, depth, height)]
    return [
        block(color, (depth + 0.2, depth + 0.2, 0.04), (0, 0, height), Shape.CYLINDER),
        block(color, (0.12, 0.12, height), shape=Shape.CYLINDER),
    ]


def chair(rng: Generator) -> list[Solid]:
    frame, cover = pick_color(rng, WOOD), pick_color(rng, FABRIC + WOOD)
    width, seat, back = rng.uniform((0.42, 0.4, 0.4), (0.52, 0.46, 0.55))
    return [
        block(cover, (width, width, 0.06), (0, 0, seat)),
        block(cover, (width, 0.05, back), (0, 0.025 - width / 2, seat + 0.06)),
        *_legs(frame, width, width, seat),
    ]


def cabinet(rng: Generator) -> list[Solid]:
    color = pick_color(rng, WOOD + PAINT[:2])
    width, depth, height = rng.uniform((0.6, 0.4, 1.0), (1.2, 0.6, 1.9))
    doors = [
        block(color * 0.92, (width * 0.46, 0.03, height - 0.15), (x * width / 4, depth / 2, 0.1))
        for x in (-1, 1)
    ]
    return [block(color, (width, depth, height)), *doors]


def sofa(rng: Generator) -> list[Solid]:
    color = pick_color(rng, FABRIC)
    width, depth, seat, back, arm = rng.uniform(
        (1.4, 0.8, 0.36, 0.8, 0.58), (2.0, 0.95, 0.44, 0.95, 0.68)
    )
    return [
        block(color * 1.06, (width - 0.1, depth - 0.04, seat)),
        block(color, (width, 0.24, back), (0, 0.12 - depth / 2, 0)),
        *[block(color, (0.2, depth, arm), (x * (width / 2 - 0.09), 0.01, 0)) for x in (-1, 1)],
    ]


def bed(rng: Generator) -> list[Solid]:
    frame, sheet = pick_color(rng, WOOD), pick_color(rng, PAINT)
    blanket = pick_color(rng, PAINT + FABRIC[:2])
    width, length, top, head = rng.uniform((1.1, 1.9, 0.5, 0.85), (1.6, 2.1, 0.6, 1.1))
    pillows = [
        block(sheet, (0.55, 0.4, 0.2), (x * width, 0.3 - length / 2, top - 0.05), Shape.ELLIPSOID)
        for x in ((-0.24, 0.24) if width > 1.3 else (0,))
    ]
    return [
        block(frame, (width + 0.06, 0.06, head), (0, -length / 2, 0)),
        block(sheet, (width, length, top)),
        block(blanket, (width + 0.04, length - 0.55, top - 0.17), (0, 0.3, 0.2)),
        *pillows,
    ]


def lamp(rng: Generator) -> list[Solid]:
    stand, shade = pick_color(rng, WOOD + FABRIC[2:3]), pick_color(rng, PAINT + WOOD[3:])
    pole, width, height = rng.uniform((1.25, 0.42, 0.32), (1.5, 0.58, 0.45))
    return [
        block(stand, (0.3, 0.3, 0.05), shape=Shape.CYLINDER),
        block(stand, (0.05, 0.05, pole), shape=Shape.CYLINDER),
        block(shade, (width, width, height), (0, 0, pole), Shape.CYLINDER),
    ]


def plant(rng: Generator) -> list[Solid]:
    pot, leaf = pick_color(rng, WOOD + FABRIC[1:3]), pick_color(rng, GREEN)
    width, rim, top = rng.uniform((0.28, 0.25, 0.9), (0.38, 0.38, 1.25))
    foliage = [
        block(
            leaf * rng.uniform(0.85, 1.15),
            rng.uniform((0.2, 0.2, 0.12), (0.4, 0.4, 0.3)).tolist(),
            (*rng.uniform(-0.2, 0.2, 2), height),
            Shape.ELLIPSOID,
        )
        for height in np.linspace(rim + 0.1, top, 9)
    ]
    return [
        block(pot, (width, width, rim), shape=Shape.CYLINDER),
        block(leaf * 0.7, (0.04, 0.04, top), shape=Shape.CYLINDER),
        *foliage,
    ]


def clutter(rng: Generator) -> list[Solid]:
    color = pick_color(rng, WOOD + PAINT + FABRIC)
    return [block(color, rng.uniform(0.18, 0.38, 3).tolist(), shape=Shape(rng.choice(list(Shape))))]
