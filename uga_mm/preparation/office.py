"""The office benchmark: thinned rooms of S3DIS Area 6, from a PointNet evaluation's dump."""

from functools import partial
from pathlib import Path

import numpy as np

from uga_mm.console import say
from uga_mm.errors import UserError
from uga_mm.preparation.driver import Arrays, Job, prepare, whole_scene
from uga_mm.preparation.s3dis import read_points, scene_from_rows
from uga_mm.preparation.text_files import parse_numbers, read_text, require_indices
from uga_mm.structures import ClassSplit

_ROOMS = 37
# The whole dump has these eleven rooms as well.
_NOT_IN_BENCHMARK = {
    *(f"Area_6_{kind}_1" for kind in ("conferenceRoom", "lounge", "openspace")),
    *(f"Area_6_hallway_{number}" for number in (1, 2, 5, 6)),
    *(f"Area_6_office_{number}" for number in (8, 9, 10, 32)),
}
_HELD_OUT = {"dev": (2, 12, 19, 28), "test": (4, 6, 7, 15, 21, 24, 33, 36)}
_SPLIT_OF = {f"area_6_office_{n}": split for split, numbers in _HELD_OUT.items() for n in numbers}


def create_office(root: Path, out_dir: Path, workers: int = 1) -> None:
    names = sorted(path.name.removesuffix("_pred.txt") for path in root.glob("[!.]*_pred.txt"))
    rooms = [name for name in names if (root / f"{name}_gt.txt").is_file()]
    if not rooms:
        raise UserError(
            f"{root} holds no pair of <room>_pred.txt and <room>_gt.txt: --root-path is "
            "sem_seg/log6/dump of github.com/T0M0F/pointnet"
        )
    if len(rooms) > _ROOMS:
        rooms = [room for room in rooms if room not in _NOT_IN_BENCHMARK]
    if len(rooms) != _ROOMS:
        say(f"{root} has both files of {len(rooms)} rooms; the office benchmark has {_ROOMS}")
    jobs = [
        Job(_SPLIT_OF.get(room.lower(), "train"), room, partial(_convert, root, room))
        for room in rooms
    ]
    prepare(out_dir, {"dataset": "office"}, jobs, workers)


def _convert(root: Path, room: str) -> dict[str, Arrays]:
    points_path, labels_path = root / f"{room}_pred.txt", root / f"{room}_gt.txt"
    rows = read_points(points_path, 8)  # the last two columns are PointNet's output, not labels
    labels = parse_numbers(read_text(labels_path), 1, labels_path)[:, 0]
    require_indices(labels, len(ClassSplit.of("s3dis").stored), "label", labels_path)
    if len(rows) != len(labels) or len(rows) == 0:
        raise UserError(
            f"{points_path} has {len(rows)} points and {labels_path} has {len(labels)} labels; "
            "a room needs points, and a label for each"
        )
    # PointNet fills its blocks by repeating points.
    first = np.sort(np.unique(rows[:, :3], axis=0, return_index=True)[1])
    return whole_scene(scene_from_rows(rows[first]), {"segment.npy": labels[first]})
