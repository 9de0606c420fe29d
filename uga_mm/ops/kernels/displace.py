"""Moving points by a field given on a grid."""

import numpy as np

from uga_mm.ops.kernels.jit import kernel


@kernel
def displace(coord: np.ndarray, field: np.ndarray, origin: np.ndarray, cell: float) -> np.ndarray:
    """(N, 3) points plus the (X, Y, Z, 3) field, sampled trilinearly; node 0 is ``origin``."""
    moved = np.empty_like(coord)
    last_x, last_y, last_z = field.shape[0] - 2, field.shape[1] - 2, field.shape[2] - 2
    for i in range(len(coord)):
        x, y, z = coord[i, 0] - origin[0], coord[i, 1] - origin[1], coord[i, 2] - origin[2]
        x, y, z = x / cell, y / cell, z / cell
        a, b, c = (
            max(0, min(int(x), last_x)),
            max(0, min(int(y), last_y)),
            max(0, min(int(z), last_z)),
        )
        x, y, z = x - a, y - b, z - c
        for axis in range(3):
            shift = 0.0
            for da in range(2):
                for db in range(2):
                    weight_x, weight_y = x if da else 1 - x, y if db else 1 - y
                    below, above = (
                        field[a + da, b + db, c, axis],
                        field[a + da, b + db, c + 1, axis],
                    )
                    shift += weight_x * weight_y * (below + z * (above - below))
            moved[i, axis] = coord[i, axis] + shift
    return moved
