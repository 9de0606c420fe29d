"""A picture of one scene, with its colours and labellings side by side."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from uga_mm.io.files import atomic_write
from uga_mm.structures import IGNORE
from uga_mm.visualization.cutaway import cut_away, face_viewer
from uga_mm.visualization.palette import IGNORED_COLOR, palette
from uga_mm.visualization.raster import Raster

_DPI = 140
_PANEL_INCHES = 5
_TITLE_INCHES = 0.42
_LEGEND_ROW_INCHES = 0.26
_PLAIN = {"parse_math": False, "usetex": False}


def save_picture(
    path: Path,
    coord: np.ndarray,
    panels: dict[str, np.ndarray],
    class_names: Sequence[str],
    color: np.ndarray | None = None,
) -> None:
    """Write a PNG with a cut-away view for ``color`` and for each of ``panels``, by its title.

    ``coord`` is (N, 3) metres with z up, and ``color`` (N, 3) from 0 to 255. A panel holds (N,)
    indices into ``class_names``, or -1, which is drawn grey.
    """
    _check(coord, panels, len(class_names), color)
    finite = np.flatnonzero(np.isfinite(coord).all(1))
    turned = face_viewer(coord[finite])
    kept = cut_away(turned)
    raster, shown = Raster(turned[kept], _PANEL_INCHES * _DPI), finite[kept]

    class_colors = np.vstack([palette(len(class_names)), IGNORED_COLOR])  # the last serves -1
    images = [] if color is None else [("Colour", raster.paint(color[shown]))]
    images += [(title, raster.paint(class_colors[each[shown]])) for title, each in panels.items()]
    present = {int(label) for labels in panels.values() for label in np.unique(labels[shown])}
    legend = [
        (name, class_colors[label])
        for label, name in [*enumerate(class_names), (IGNORE, "unlabelled")]
        if label in present
    ]
    with atomic_write(path) as file:
        _compose(images, legend).savefig(file, format="png", dpi=_DPI, facecolor="white")


def _check(
    coord: np.ndarray, panels: dict[str, np.ndarray], classes: int, color: np.ndarray | None
) -> None:
    if not np.isfinite(coord).all(1).any() or (color is None and not panels):
        raise ValueError("A picture needs a point, and colours or labels")
    if color is not None and color.shape != coord.shape:
        raise ValueError(f"Colours have shape {color.shape} for {len(coord)} points")
    for title, labels in panels.items():
        if labels.shape != (len(coord),) or labels.min() < IGNORE or labels.max() >= classes:
            raise ValueError(f"{title!r} needs {len(coord)} labels from -1 to {classes - 1}")


def _compose(images: list[tuple[str, np.ndarray]], legend: list[tuple[str, np.ndarray]]) -> Figure:
    rows = math.ceil(len(images) / 4)
    columns = math.ceil(len(images) / rows)
    width, image_height = columns * _PANEL_INCHES, len(images[0][1]) / _DPI
    entry_width = 0.6 + 0.09 * max((len(name) for name, _ in legend), default=0)
    legend_rows = math.ceil(len(legend) / max(1, width // entry_width))
    row_height = image_height + _TITLE_INCHES
    height = rows * row_height + legend_rows * _LEGEND_ROW_INCHES + 0.25

    figure = Figure(figsize=(width, height))
    for place, (title, image) in enumerate(images):
        row, column = divmod(place, columns)
        bottom = 1 - (row + 1) * row_height / height
        axes = figure.add_axes((column / columns, bottom, 1 / columns, image_height / height))
        axes.imshow(image)
        axes.set_axis_off()
        axes.set_title(title, fontsize=14).set(**_PLAIN)
    if legend:
        box = figure.legend(
            [Patch(color=tuple(rgb / 255)) for _, rgb in legend],
            ["class"] * len(legend),  # named below: a legend may skip names that begin with "_"
            loc="lower center",
            ncols=math.ceil(len(legend) / legend_rows),
            frameon=False,
            fontsize=11,
            handlelength=1,
            columnspacing=1.4,
        )
        for text, (name, _) in zip(box.get_texts(), legend, strict=True):
            text.set(text=name, **_PLAIN)
    return figure
