"""What scanners at a few positions see of a floor plan."""

import numpy as np
from numpy.random import Generator

from uga_mm.preparation.synthetic.layout import FloorPlan, Piece

# Whoever scans a room lingers on its furniture.
_RELATIVE_DENSITY = {"floor": 0.6, "wall": 0.4}


def scan(plan: FloorPlan, rng: Generator, density: float) -> tuple[np.ndarray, np.ndarray]:
    """The visible points as (N, 9) coord, colour and normal, and (N,) the piece of each."""
    parts, owners = [], []
    for index, piece in enumerate(plan.pieces):
        for solid in piece.solids:
            coord, normal = solid.sample(rng, density * _RELATIVE_DENSITY.get(piece.class_name, 1))
            parts.append(np.hstack([coord, np.broadcast_to(solid.color, coord.shape), normal]))
            owners.append(np.full(len(coord), index))
    points = np.concatenate(parts)
    seen = np.zeros(len(points), bool)
    for eye in plan.scanners:
        rays = points[:, :3] - eye
        facing = np.flatnonzero(~seen & (np.einsum("ij,ij->i", rays, points[:, 6:]) < 0))
        seen[facing] = ~_hidden(plan.pieces, eye, rays[facing])
    return points[seen], np.concatenate(owners)[seen]


def _hidden(pieces: list[Piece], eye: np.ndarray, rays: np.ndarray) -> np.ndarray:
    hidden = np.zeros(len(rays), bool)
    lengths = np.linalg.norm(rays, axis=1)
    for piece in pieces:
        # Only rays within the cone around a piece's bounding sphere need testing against it.
        centres = np.array([solid.centre for solid in piece.solids])
        reach = np.linalg.norm([solid.half for solid in piece.solids], axis=1)
        radius = (np.linalg.norm(centres - centres.mean(0), axis=1) + reach).max()
        towards = centres.mean(0) - eye
        tangent_squared = towards @ towards - radius**2
        within = rays @ towards >= lengths * tangent_squared**0.5 if tangent_squared > 0 else True
        tested = np.flatnonzero(within & ~hidden)
        near_rays = rays[tested]
        hidden[tested] = np.any([solid.blocks(eye, near_rays) for solid in piece.solids], axis=0)
    return hidden
