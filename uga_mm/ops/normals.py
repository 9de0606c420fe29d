"""Surface normals for scans that come without them."""

import numpy as np
from scipy.spatial import cKDTree

_CHUNK = 50_000


def estimate_normals(coord: np.ndarray, neighbours: int = 24) -> np.ndarray:
    """(N, 3) unit normals of planes fitted to each point's nearest neighbours.

    They face the centre of the bounding box. In a room that is the side from which a scanner saw
    the surface: floors and table tops face up, ceilings down, walls inward.
    """
    points = coord.astype(np.float64)
    points -= (points.min(0) + points.max(0)) / 2
    tree = cKDTree(points)
    ranks = list(range(1, min(neighbours, len(points)) + 1))
    normal = np.empty((len(points), 3), np.float32)
    for start in range(0, len(points), _CHUNK):
        chunk = points[start : start + _CHUNK]
        patch = points[tree.query(chunk, ranks)[1]]  # (n, neighbours, 3)
        patch -= patch.mean(1, keepdims=True)
        flattest = np.linalg.eigh(patch.transpose(0, 2, 1) @ patch)[1][:, :, 0]
        outward = (flattest * chunk).sum(1, keepdims=True) > 0
        normal[start : start + _CHUNK] = np.where(outward, -flattest, flattest)
    return normal
