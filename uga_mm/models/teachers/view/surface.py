"""A scan as overlapping discs, which close the gaps between its points."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from uga_mm.structures import Scene

_NEIGHBOURS = 8
# In voxels. The upper bound keeps a stray point from covering the view.
_RADIUS_RANGE = (1.0, 5.0)


@dataclass(frozen=True)
class Surface:
    coord: np.ndarray  # (M, 3) float64 metres, from the lowest corner of the bounding box
    color: np.ndarray  # (M, 3) 0 to 255
    normal: np.ndarray  # (M, 3)
    radius: np.ndarray  # (M,)
    neighbours: np.ndarray  # (M, k) nearest discs; a disc lists itself where too few are near

    @property
    def area(self) -> np.ndarray:
        """(M,) square metres that each disc stands for, overlap aside."""
        return np.pi * self.radius**2 / _NEIGHBOURS


def fit_surface(scene: Scene, voxel_size: float) -> tuple[Surface, np.ndarray]:
    """One disc per occupied voxel, and the (N,) disc of each point."""
    coord = scene.coord.astype(np.float64)
    coord -= coord.min(0)
    voxel = (coord / voxel_size).astype(np.int64)
    order = np.lexsort(voxel.T)
    opens_voxel = np.r_[True, np.diff(voxel[order], axis=0).any(1)]
    disc_of_point = np.empty(len(scene), np.int64)
    disc_of_point[order] = opens_voxel.cumsum() - 1
    kept = order[opens_voxel]

    coord = coord[kept]
    smallest, largest = voxel_size * np.array(_RADIUS_RANGE)
    distance, neighbours = cKDTree(coord).query(
        coord, range(2, _NEIGHBOURS + 2), distance_upper_bound=2 * largest
    )
    surface = Surface(
        coord,
        group_means(scene.color, disc_of_point, np.ones(len(scene))),
        scene.normal[kept].astype(np.float64),
        distance[:, -1].clip(smallest, largest),
        np.where(np.isfinite(distance), neighbours, np.arange(len(coord))[:, None]),
    )
    return surface, disc_of_point


def group_means(values: np.ndarray, group: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(G, C) weighted means of (M, C) values; every group from 0 to G - 1 must have a member."""
    sums = np.stack([np.bincount(group, column * weight) for column in values.T], axis=1)
    return sums / np.bincount(group, weight)[:, None]
