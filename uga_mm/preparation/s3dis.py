"""S3DIS, from the text files of each room's objects."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from uga_mm.console import say
from uga_mm.errors import UserError
from uga_mm.ops.normals import estimate_normals
from uga_mm.preparation.driver import Arrays, Job, prepare, whole_scene
from uga_mm.preparation.text_files import parse_numbers, read_text, require_indices
from uga_mm.structures import ClassSplit, Scene

# A few lines of the download have a digit or a space whose bit 0x20 is lost, as in "103.0\x100000"
# (Area_5/office_19), "-9.1\x160" and "185\x00187". A run of zero bytes is a cut-off file instead.
_LOST_BIT = re.compile(r"[\x00\x10-\x19](?<=[\d.].)(?!\x00)")


def create_s3dis(root: Path, out_dir: Path, workers: int = 1) -> None:
    rooms = sorted(room for room in root.glob("Area_[0-9]/[!.]*") if room.is_dir())
    if not rooms:
        raise UserError(
            f"{root} holds no Area_N/<room>: --root-path is the unpacked Stanford3dDataset_v1.2"
        )
    if out_dir.resolve() == root.resolve():
        raise UserError(f"--out-dir must not be {root}: its raw rooms have the same names")
    jobs = [Job(room.parent.name, room.name, partial(_convert, room)) for room in rooms]
    prepare(out_dir, {"dataset": "s3dis"}, jobs, workers)


def scene_from_rows(rows: np.ndarray) -> Scene:
    """From (N, 6 or more) ``x y z r g b``, with estimated normals."""
    coord, color = rows[:, :3].astype(np.float32), rows[:, 3:6].astype(np.float32)
    return Scene(coord, color, estimate_normals(coord))


def read_points(path: Path, columns: int = 6) -> np.ndarray:
    """(N, columns) from lines that begin ``x y z r g b``."""
    text = _LOST_BIT.sub(lambda found: chr(ord(found[0]) | 0x20), read_text(path))
    rows = parse_numbers(text, columns, path)
    require_indices(rows[:, 3:6], 256, "colour", path)
    return rows


def _convert(room: Path) -> dict[str, Arrays]:
    stored = ClassSplit.of("s3dis").stored
    paths = sorted((room / "Annotations").glob("[!.]*.[tT][xX][tT]"))
    objects = [read_points(path) for path in paths]
    sizes = [len(rows) for rows in objects]
    if not any(sizes):
        raise UserError(f"{room / 'Annotations'} holds no <class>_<n>.txt with points")
    for path, size in zip(paths, sizes, strict=True):
        if size == 0:
            say(f"{path} is empty, so its object is missing from the room")
    names = (path.stem.split("_")[0].lower() for path in paths)
    labels = [stored.index(name if name in stored else "clutter") for name in names]
    scene = scene_from_rows(np.concatenate(objects))
    return whole_scene(scene, {"segment.npy": np.repeat(labels, sizes)})
