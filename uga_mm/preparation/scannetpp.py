"""ScanNet++: training scenes in pieces, validation scenes whole."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from uga_mm.console import say
from uga_mm.errors import UserError
from uga_mm.preparation.driver import Arrays, Job, prepare, whole_scene
from uga_mm.preparation.meshes import read_mesh, read_objects
from uga_mm.preparation.pieces import MIN_POINTS, cut_pieces
from uga_mm.preparation.split_lists import listed_scenes
from uga_mm.preparation.text_files import normalized, read_names, read_table
from uga_mm.structures import IGNORE, ClassSplit

TRAIN_SPLIT = "train_grid1mm_chunk6x6_stride3x3"  # Pointcept's name; the grid is 1 cm
_LABELS_PER_VERTEX = 3


def create_scannetpp(
    root: Path,
    out_dir: Path,
    workers: int = 1,
    pieces: Literal["full", "release"] = "full",
    labels: Literal["gfs-vl", "pointcept"] = "gfs-vl",
) -> None:
    if not (root / "data").is_dir():
        raise UserError(
            f"{root / 'data'} is missing: --root-path is the folder that holds data/, metadata/ "
            "and splits/"
        )
    benchmark = root / "metadata" / "semantic_benchmark"
    stored = ClassSplit.of("scannetpp").stored
    if differing := set(read_names(benchmark / "top100.txt")) ^ set(stored):
        say(
            f"{benchmark / 'top100.txt'} differs from GFS-VL's 100 classes in "
            f"{sorted(differing)[:5]}. Labels follow GFS-VL's list"
        )
    mapping = read_mapping(benchmark / "map_benchmark.csv") if labels == "pointcept" else None
    convert = partial(_convert, stored=stored, mapping=mapping)
    lists = {split: root / "splits" / f"nvs_sem_{split}.txt" for split in ("train", "val")}
    folders = listed_scenes(root / "data", lists)
    jobs = [
        *(Job(TRAIN_SPLIT, f.name, partial(convert, f, pieces)) for f in folders["train"]),
        *(Job("val", f.name, partial(convert, f, None)) for f in folders["val"]),
    ]
    prepare(out_dir, {"dataset": "scannetpp", "pieces": pieces, "labels": labels}, jobs, workers)


def read_mapping(path: Path) -> dict[str, str]:
    """Raw label to class name. An empty target keeps the name; ``None`` is no class's name."""
    rows = read_table(path, ("class", "semantic_map_to")).values()
    return {name: name for name, _ in rows} | {name: target for name, target in rows if target}


def stack_labels(objects: Iterable[tuple[int, np.ndarray]], vertices: int) -> np.ndarray:
    """(N, 3) labels of the first three objects on each vertex, the smallest swapped to the front.

    An object is a label and vertex indices. Its size counts the vertices that had room for it.
    """
    labels = np.full((vertices, _LABELS_PER_VERTEX), IGNORE, np.int16)
    sizes = np.full(labels.shape, vertices + 1, np.int32)
    used = np.zeros(vertices, np.int8)
    for label, members in objects:
        free = members[used[members] < _LABELS_PER_VERTEX]
        labels[free, used[free]] = label
        sizes[free, used[free]] = len(free)
        used[free] += 1
    rows, smallest = np.arange(vertices), sizes.argmin(1)
    labels[rows, 0], labels[rows, smallest] = labels[rows, smallest], labels[rows, 0]
    return labels


def _convert(
    folder: Path, pieces: str | None, stored: tuple[str, ...], mapping: dict[str, str] | None
) -> dict[str, Arrays]:
    scans = folder / "scans"
    scene = read_mesh(scans / "mesh_aligned_0.05.ply")
    objects = read_objects(scans / "segments.json", scans / "segments_anno.json", len(scene))
    if mapping is not None:
        objects = ((mapping.get(normalized(name), ""), members) for name, members in objects)
    known = ((stored.index(name), members) for name, members in objects if name in stored)
    whole = whole_scene(scene, {"segment.npy": stack_labels(known, len(scene))})
    if pieces is None:
        return whole
    cut = {
        f"_{number}": {file: array[piece] for file, array in whole[""].items()}
        for number, piece in enumerate(cut_pieces(scene.coord, as_released=pieces == "release"))
    }
    if not cut:
        say(f"{folder} gives no piece of {MIN_POINTS:,} points or more, and is left out")
    return cut
