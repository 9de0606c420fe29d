"""Floor plans: the walls of a room, where its furniture stands, and where it is scanned from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from uga_mm.preparation.synthetic import furniture
from uga_mm.preparation.synthetic.furniture import FABRIC, PAINT, WOOD, block, pick_color
from uga_mm.preparation.synthetic.solids import Solid, turn_about_z

_TYPICAL_AREA = 20.0  # square metres; a larger room is furnished as several of these
_GAP = 0.05
_ATTEMPTS = 60


@dataclass(frozen=True)
class Piece:
    class_name: str
    solids: list[Solid]


@dataclass(frozen=True)
class _Kind:
    build: Callable[[Generator], list[Solid]]
    tries: int
    chance: float  # of each try
    by_wall: bool


# Large pieces come first, while there is space for them.
_KINDS = {
    "bed": _Kind(furniture.bed, 1, 0.8, by_wall=True),
    "sofa": _Kind(furniture.sofa, 1, 0.8, by_wall=True),
    "table": _Kind(furniture.table, 1, 1.0, by_wall=False),
    "cabinet": _Kind(furniture.cabinet, 2, 0.7, by_wall=True),
    "lamp": _Kind(furniture.lamp, 2, 0.6, by_wall=False),
    "plant": _Kind(furniture.plant, 2, 0.6, by_wall=False),
    "chair": _Kind(furniture.chair, 3, 0.75, by_wall=False),
    "clutter": _Kind(furniture.clutter, 3, 0.6, by_wall=False),
}


class FloorPlan:
    """A furnished room of ``size`` (2,) metres around the origin."""

    def __init__(self, rng: Generator, size: np.ndarray) -> None:
        self._rng = rng
        self._half = size / 2
        self._taken: list[tuple[np.ndarray, np.ndarray]] = []  # centre and half extent, each (2,)
        self.pieces: list[Piece] = []
        self._build_shell()
        sections = max(1, round(size.prod() / _TYPICAL_AREA))
        for name, kind in _KINDS.items():
            for _ in range(rng.binomial(kind.tries * sections, kind.chance)):
                self._place(name, kind)
        self.scanners = [self._scanner_position() for _ in range(4 * sections)]

    def _build_shell(self) -> None:
        rng, (width, depth) = self._rng, 2 * self._half
        carpet, paint = pick_color(rng, WOOD + FABRIC[2:4] + PAINT[:1]), pick_color(rng, PAINT)
        height = rng.uniform(2.2, 2.6)
        self.pieces.append(Piece("floor", [block(carpet, (width, depth, 0.02), (0, 0, -0.02))]))
        walls = []
        for side in (-1, 1):
            accent = pick_color(rng, FABRIC) if rng.random() < 0.15 else paint
            walls.append(block(accent, (width, 0.02, height), (0, side * (depth / 2 + 0.01), 0)))
            walls.append(block(paint, (0.02, depth, height), (side * (width / 2 + 0.01), 0, 0)))
        if rng.random() < 0.4:  # an L-shaped room
            half = rng.uniform(0.15, 0.33, 2) * self._half
            centre = (self._half - half) * rng.choice([-1, 1], 2)
            walls.append(block(paint, (*2 * half, height), (*centre, 0)))
            self._taken.append((centre, half))
        self.pieces.append(Piece("wall", walls))

    def _place(self, name: str, kind: _Kind) -> None:
        """Add a piece, unless no free spot turns up."""
        rng, solids = self._rng, kind.build(self._rng)
        footprint = np.max([np.abs(solid.centre) + solid.half for solid in solids], 0)[:2]
        for _ in range(_ATTEMPTS):
            quarter = rng.integers(4)
            yaw = quarter * np.pi / 2 + rng.normal(0, 0.04 if kind.by_wall else 1.0)
            turn = turn_about_z(yaw)[:2, :2]
            half = footprint @ np.abs(turn)
            play = self._half - half - _GAP
            centre = rng.uniform(-1, 1, 2) * play
            if kind.by_wall:
                axis = 1 - quarter % 2
                centre[axis] = -np.sign(turn[1, axis]) * play[axis]
            if (play > 0).all() and self._is_free(centre, half):
                self._taken.append((centre, half))
                offset = np.append(centre, 0)
                self.pieces.append(Piece(name, [solid.moved(yaw, offset) for solid in solids]))
                return

    def _is_free(self, centre: np.ndarray, half: np.ndarray) -> bool:
        return all((abs(centre - at) > half + extent + _GAP).any() for at, extent in self._taken)

    def _scanner_position(self) -> np.ndarray:
        while True:  # pieces keep a gap between them, so some floor is always free
            spot = self._rng.uniform(-1, 1, 2) * self._half
            if self._is_free(spot, np.full(2, -_GAP / 2)):
                return np.append(spot, self._rng.uniform(1.4, 2.0))
