"""Upright cameras that look at a place as a person in the room would."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from uga_mm.structures.scene import bounds

_FOCAL = 1.0  # in image widths: a field of view of 53 degrees
_EYE_HEIGHT = 1.5  # metres
_INWARD_PULL = 0.8  # against the target's unit normal
_STEEPEST = np.radians(40)
_CLEARANCE = 0.4  # of the distance to the target; what lies further in front of it is cut away
_SMALLEST_TARGET = 0.02  # square metres


@dataclass(frozen=True)
class Camera:
    eye: np.ndarray  # (3,)
    axes: np.ndarray  # (3, 3) rows: right, down, forward
    focal: float  # in image widths
    near: float  # metres; nothing closer is drawn


def choose_targets(centre: np.ndarray, area: np.ndarray, spacing: float) -> list[int]:
    """Segments to look at: largest first, leaving out specks and those near an earlier one."""
    tree = cKDTree(centre)
    covered = area < min(_SMALLEST_TARGET, area.max())
    targets = []
    for candidate in np.argsort(-area, kind="stable"):
        if not covered[candidate]:
            targets.append(int(candidate))
            covered[tree.query_ball_point(centre[candidate], spacing)] = True
    return targets


def standpoint_among(coord: np.ndarray) -> np.ndarray:
    """(3,) the eye of a person who stands in the middle of the (M, 3) points."""
    low, high = bounds(coord)
    return np.append((low + high)[:2] / 2, low[2] + _EYE_HEIGHT)


def look_at(target: np.ndarray, normal: np.ndarray, standpoint: np.ndarray, width: float) -> Camera:
    """A camera whose image spans ``width`` metres at ``target``.

    It stands on the side that ``normal`` points to, drawn towards ``standpoint``. That keeps it
    indoors, and shows the sides of things that stand out from a wall.
    """
    distance = _FOCAL * width
    inward = standpoint - target
    heading = normal[:2] + _INWARD_PULL * inward[:2] / max(np.hypot(*inward[:2]), 1e-9)
    azimuth = np.arctan2(heading[1], heading[0])
    elevation = np.clip(np.arctan2(inward[2], distance), -_STEEPEST, _STEEPEST)
    level = np.cos(elevation)
    forward = -np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
    right = np.array([-np.sin(azimuth), np.cos(azimuth), 0.0])
    axes = np.stack([right, np.cross(forward, right), forward])
    return Camera(target - distance * forward, axes, _FOCAL, (1 - _CLEARANCE) * distance)
