"""Pictures of a surface, with the disc that each pixel shows."""

import numba
import numpy as np

from uga_mm.models.teachers.view.cameras import Camera
from uga_mm.models.teachers.view.surface import Surface

EMPTY = -1

_BACKGROUND = 128.0
_THICKNESS = 0.05  # metres; discs this close behind the nearest are the same surface
_SHARPNESS = 6.0  # of the Gaussian that weighs a disc from its centre to its rim
# A light above the camera's right shoulder tells a column from a wall in the same paint.
_TO_LIGHT = np.array([0.45, -0.45, -0.77])
_AMBIENT, _DIFFUSE = 0.7, 0.39


def render(
    surface: Surface, discs: np.ndarray, camera: Camera, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """A (size, size, 3) image of ``discs``, 0 to 255, and each pixel's disc or ``EMPTY``."""
    centre = (surface.coord[discs] - camera.eye) @ camera.axes.T
    in_front = centre[:, 2] > camera.near
    discs, centre = discs[in_front], centre[in_front]
    normal = surface.normal[discs] @ camera.axes.T
    brightness = _AMBIENT + _DIFFUSE * np.abs(normal @ _TO_LIGHT)
    color = (surface.color[discs] * brightness[:, None]).clip(0, 255)
    image, shown = _splat(centre, normal, surface.radius[discs], color, camera.focal * size, size)
    return image, np.append(discs, EMPTY)[shown]


@numba.njit(cache=True)
def _splat(
    centre: np.ndarray,
    normal: np.ndarray,
    radius: np.ndarray,
    color: np.ndarray,
    focal: float,
    size: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Find each pixel's nearest depth in one pass; blend the discs at that depth in a second."""
    nearest = np.full((size, size), np.inf)
    image = np.full((size, size, 3), _BACKGROUND, np.float32)
    total = np.zeros((size, size))
    heaviest = np.zeros((size, size))
    shown = np.full((size, size), EMPTY)
    middle = (size - 1) / 2
    for blending in (False, True):
        for disc in range(len(centre)):
            x, y, z = centre[disc, 0], centre[disc, 1], centre[disc, 2]
            nx, ny, nz = normal[disc, 0], normal[disc, 1], normal[disc, 2]
            u, v = middle + focal * x / z, middle + focal * y / z
            reach = focal * radius[disc] / z
            plane = nx * x + ny * y + nz * z
            for row in range(max(int(v - reach), 0), min(int(v + reach) + 2, size)):
                for column in range(max(int(u - reach), 0), min(int(u + reach) + 2, size)):
                    ray_x, ray_y = (column - middle) / focal, (row - middle) / focal
                    slope = nx * ray_x + ny * ray_y + nz
                    # A disc with no normal faces the camera.
                    depth = plane / slope if slope != 0 else z
                    spread = (depth * ray_x - x) ** 2 + (depth * ray_y - y) ** 2 + (depth - z) ** 2
                    spread /= radius[disc] ** 2
                    if spread > 1:
                        continue
                    if not blending:
                        nearest[row, column] = min(nearest[row, column], depth)
                    elif depth < nearest[row, column] + _THICKNESS:
                        weight = np.exp(-_SHARPNESS * spread)
                        total[row, column] += weight
                        share = weight / total[row, column]
                        for channel in range(3):
                            change = color[disc, channel] - image[row, column, channel]
                            image[row, column, channel] += share * change
                        if weight > heaviest[row, column]:
                            heaviest[row, column] = weight
                            shown[row, column] = disc
    return image, shown
