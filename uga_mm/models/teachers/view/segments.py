"""Compact pieces of surface that are flat and of one colour."""

import numpy as np

from uga_mm.models.teachers.view.surface import Surface, group_means

# Differences that count as much as each other when two segments are compared.
_DISTANCE_SCALE = 1.0  # metres
_STEP_SCALE = 0.04  # metres along the normal: a board stands this little off its wall
_NORMAL_SCALE = 0.5
_COLOR_SCALE = 60.0


def segment(surface: Surface, coarseness: float) -> np.ndarray:
    """(M,) segment of each disc, numbered from 0.

    Ward's clustering among neighbours: two segments join while the squared error that this adds,
    integrated over their area, is below ``coarseness``. It compares means, so unlike region
    growing it does not leak through a rounded edge or a gradual change of colour.
    """
    means = np.hstack([surface.coord, surface.normal, surface.color])  # (segments, 9)
    area = surface.area
    segment_of_disc = np.arange(len(area))
    first = segment_of_disc.repeat(surface.neighbours.shape[1])
    second = surface.neighbours.ravel()
    while True:
        first, second = _distinct_pairs(first, second, len(area))
        cost = _merge_cost(means[first], means[second], area[first], area[second])
        cheap = np.flatnonzero(cost < coarseness)
        if len(cheap) == 0:
            return segment_of_disc
        # Costs within a tenth of each other tie, and ties are shuffled. On a regular grid, where
        # costs rise steadily, a round would otherwise join only the few pairs at one end.
        cheap = np.random.default_rng(0).permutation(cheap)
        cheap = cheap[np.floor(10 * np.log(cost[cheap] + 1e-12)).argsort(kind="stable")]
        merged = _join_mutual_favourites(first[cheap], second[cheap], len(area))
        means, area = group_means(means, merged, area), np.bincount(merged, area)
        segment_of_disc, first, second = merged[segment_of_disc], merged[first], merged[second]


def _distinct_pairs(a: np.ndarray, b: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    codes = np.sort((np.minimum(a, b) * count + np.maximum(a, b))[a != b])
    return np.divmod(codes[np.diff(codes, prepend=-1) != 0], count)


def _merge_cost(a: np.ndarray, b: np.ndarray, area_a: np.ndarray, area_b: np.ndarray) -> np.ndarray:
    difference = a - b
    share_a = (area_a / (area_a + area_b))[:, None]
    normal = share_a * a[:, 3:6] + (1 - share_a) * b[:, 3:6]
    step = np.einsum("ij,ij->i", difference[:, :3], normal) / _STEP_SCALE
    difference /= np.repeat([_DISTANCE_SCALE, _NORMAL_SCALE, _COLOR_SCALE], 3)
    return share_a[:, 0] * area_b * (np.einsum("ij,ij->i", difference, difference) + step**2)


def _join_mutual_favourites(first: np.ndarray, second: np.ndarray, count: int) -> np.ndarray:
    """(count,) new numbers after joining each pair that is the earliest of both its members."""
    rank = np.arange(len(first))
    favourite = np.full(count, len(first))
    np.minimum.at(favourite, first, rank)
    np.minimum.at(favourite, second, rank)
    mutual = (favourite[first] == rank) & (favourite[second] == rank)
    root = np.arange(count)
    root[second[mutual]] = first[mutual]
    return np.unique(root, return_inverse=True)[1]
