"""Cuts a large scene into the overlapping squares that ScanNet++ is trained on."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from uga_mm.structures.scene import bounds

VOXEL = 0.01
SIDE = 6
STRIDE = 3
MIN_POINTS = 10_000


def cut_pieces(coord: np.ndarray, *, as_released: bool = False) -> Iterator[np.ndarray]:
    """The point indices of each piece, x-major, with the first point of each voxel.

    GFS-VL's released pieces take the x extent for both axes. That loses the far end of a scene
    that is longer in y, and all of one that spans ``STRIDE`` or less in x.
    """
    local = coord - bounds(coord)[0]
    voxels = np.floor(local / VOXEL).astype(np.int64)
    codes = np.ravel_multi_index(tuple(voxels.T), tuple(bounds(voxels)[1] + 1))
    kept = np.unique(codes, return_index=True)[1]
    x, y = local[kept, 0], local[kept, 1]
    if as_released:
        strips = [_strips(values, x.max()) for values in (x, y)]
    else:
        strips = [_covering_strips(values) for values in (x, y)]
    for in_x, in_y in product(*strips):
        if len(piece := kept[in_x & in_y]) >= MIN_POINTS:
            yield piece


def _strips(values: np.ndarray, extent: float) -> list[np.ndarray]:
    origins = np.arange(0, float(extent) + STRIDE - SIDE, STRIDE)
    return [(values >= origin) & (values < origin + SIDE) for origin in origins]


def _covering_strips(values: np.ndarray) -> list[np.ndarray]:
    strips = _strips(values, max(values.max(), SIDE))  # at least one
    strips[-1] |= values == values.max()  # which may lie exactly on the far edge
    return strips
