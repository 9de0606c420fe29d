"""The benchmark's input: a room of a given number of 2 cm voxels."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from uga_mm.io.scene_folders import SceneFolders
from uga_mm.ops.voxels import voxelize
from uga_mm.preparation.synthetic import generate_room
from uga_mm.structures import IGNORE, ClassSplit, Scene
from uga_mm.structures.scene import bounds

VOXEL_SIZE = 0.02
FRAGMENTS = 3  # the most points kept in a voxel
CLASSES = ClassSplit.of("scannet200")


@dataclass(frozen=True)
class Room:
    coord: np.ndarray  # (P, 3) float32 metres
    color: np.ndarray  # (P, 3) float32, 0 to 255
    normal: np.ndarray  # (P, 3) float32
    first: np.ndarray  # (V,) one point of each voxel
    grid: np.ndarray  # (V, 3) int64
    feat: np.ndarray  # (V, 6) float32, the network's input
    label: np.ndarray  # (V,) int64 base classes, or -1; arbitrary, by region

    def one_per_voxel(self) -> Scene:
        return Scene(self.coord[self.first], self.color[self.first], self.normal[self.first])


def make_room(voxels: int, folders: Sequence[Path] = ()) -> Room:
    """From generated rooms, or from scene folders. They stand side by side until they are enough.

    The last is cut down to a ball, so that the density stays that of a scan.
    """
    parts: list[Scene] = []
    scenes, missing, corner = _scenes(folders), voxels, np.zeros(3, np.float32)
    while missing:
        scene = next(scenes)
        low, high = bounds(scene.coord)
        coord = scene.coord - low + corner
        corner[0] += high[0] - low[0] + 0.5
        cells = voxelize(torch.from_numpy(coord), VOXEL_SIZE)
        distance = (cells.grid - cells.grid[len(cells) // 2]).square().sum(1)
        kept = distance.argsort(stable=True)[:missing]
        ranks = range(FRAGMENTS)
        rows = torch.cat([cells.pick(rank)[kept] for rank in ranks]).unique().numpy()  # file order
        parts.append(Scene(coord[rows], scene.color[rows], scene.normal[rows]))
        missing -= len(kept)
    coord, color, normal = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("coord", "color", "normal")
    )
    cells = voxelize(torch.from_numpy(coord), VOXEL_SIZE)
    first, order = (values.numpy() for values in cells.pick(0).sort())
    grid = cells.grid.numpy()[order]
    feat = np.hstack([color[first] / 127.5 - 1, normal[first]])
    label = regions(grid, len(CLASSES.base) + 4) - 4
    return Room(coord, color, normal, first, grid, feat, label.clip(IGNORE))


def _scenes(folders: Sequence[Path]) -> Iterator[Scene]:
    for folder in itertools.cycle(folders):
        yield SceneFolders(folder.parent, CLASSES).read(folder.name)
    for seed in itertools.count():
        yield generate_room(seed, points=400_000, size=(4.0, 4.0))[0]


def regions(grid: np.ndarray, count: int) -> np.ndarray:
    """(V,) numbers below ``count``, constant over cubes of 16 voxels."""
    x, y, z = (grid // 16).T
    return (x + 7 * y + 29 * z) % count


def teacher_output(room: Room) -> tuple[Tensor, Tensor, Tensor]:
    """Made-up (V, 512) features, class embeddings and novel support prototypes.

    Features lie near their region's class. Selection keeps a fifth of the novel classes, which
    leaves most unlabelled points to infilling.
    """
    generator = torch.Generator().manual_seed(0)
    text = F.normalize(torch.randn(len(CLASSES.names), 512, generator=generator), dim=1)
    features = torch.randn(len(room.grid), 512, generator=generator).mul_(0.02)
    classes = torch.from_numpy(regions(room.grid, len(text)))
    for rows, members in zip(features.split(8192), classes.split(8192), strict=True):
        rows += text[members]  # in pieces, so that set-up does not raise the peak of memory
    prototypes = torch.randn(len(CLASSES.novel), 512, generator=generator)
    prototypes[::5] = text[len(CLASSES.base) :: 5]
    return features, text, prototypes
