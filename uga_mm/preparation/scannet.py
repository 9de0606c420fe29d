"""ScanNet v2, with the labels of both its 20-class and its 200-class benchmark."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from uga_mm.console import say
from uga_mm.errors import UserError
from uga_mm.preparation.driver import Arrays, Job, prepare, whole_scene
from uga_mm.preparation.meshes import read_mesh, read_objects
from uga_mm.preparation.split_lists import listed_scenes
from uga_mm.preparation.text_files import normalized, read_table
from uga_mm.structures import IGNORE, ClassSplit

_LABEL_TABLE = "scannetv2-labels.combined.tsv"
_METADATA_FOLDERS = (".", "meta_data", "Tasks/Benchmark", "tasks")


def create_scannet(root: Path, out_dir: Path, workers: int = 1) -> None:
    if not (root / "scans").is_dir():
        raise UserError(f"{root / 'scans'} is missing: --root-path is the folder that holds scans/")
    origin = "Tasks/Benchmark in the ScanNet repository (github.com/ScanNet/ScanNet)"
    lists = {split: _find(root, f"scannetv2_{split}.txt", origin) for split in ("train", "val")}
    table = _find(root, _LABEL_TABLE, "ScanNet's download script, with --label_map")
    labels_by_file = {
        classes.label_file: read_label_table(table, classes)
        for classes in map(ClassSplit.of, ("scannet", "scannet200"))
    }
    jobs = [
        Job(split, folder.name, partial(_convert, folder, labels_by_file))
        for split, folders in listed_scenes(root / "scans", lists).items()
        for folder in folders
    ]
    prepare(out_dir, {"dataset": "scannet"}, jobs, workers)


def _find(root: Path, name: str, origin: str) -> Path:
    for folder in _METADATA_FOLDERS:
        if (root / folder / name).is_file():
            return root / folder / name
    raise UserError(f"{root / name} is missing. It comes from {origin}")


def read_label_table(path: Path, classes: ClassSplit) -> dict[str, int]:
    """Each raw category's index among the stored classes, or -1."""
    index_of_id = {raw_id: index for index, raw_id in enumerate(classes.raw_ids)}
    labels: dict[str, int] = {}
    rows = read_table(path, ("raw_category", classes.raw_id_column))
    for line, (category, raw_id) in rows.items():
        if not re.fullmatch(r"\d+(\.0*)?", raw_id):
            raise UserError(
                f"{path}, line {line}: {classes.raw_id_column} is {raw_id!r}, not a whole number"
            )
        label = index_of_id.get(int(float(raw_id)), IGNORE)
        if labels.setdefault(category, label) != label:
            raise UserError(f"{path}, line {line}: {category!r} is listed before with another id")
    return labels


def _convert(folder: Path, labels_by_file: dict[str, dict[str, int]]) -> dict[str, Arrays]:
    scene = read_mesh(folder / f"{folder.name}_vh_clean_2.ply")
    segments = folder / f"{folder.name}_vh_clean_2.0.010000.segs.json"
    objects = folder / f"{folder.name}.aggregation.json"
    labels = {file: np.full(len(scene), IGNORE) for file in labels_by_file}
    unknown = set()
    for category, vertices in read_objects(segments, objects, len(scene)):
        for file, label_of in labels_by_file.items():
            labels[file][vertices] = label_of.get(normalized(category), IGNORE)
            if normalized(category) not in label_of:
                unknown.add(category)
    if unknown:
        say(f"{objects}: {sorted(unknown)!a} are not in {_LABEL_TABLE}, and stay unlabelled")
    return whole_scene(scene, labels)
