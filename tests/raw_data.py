"""Small generated data sets in the formats that users download.

Every room holds a square patch of each base and novel class, with more than 100 points that stay
apart at 2 cm voxels. A class has its own colour, height and tilt, so a model can learn it.
"""

import json
import pickle
import zlib
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np

from uga_mm.structures import ClassSplit

SCANNET, SCANNET200, SCANNETPP, S3DIS = map(
    ClassSplit.of, ("scannet", "scannet200", "scannetpp", "s3dis")
)
_SPACING = 0.035


@dataclass(frozen=True)
class RawRoom:
    coord: np.ndarray  # (N, 3) float32, whole millimetres
    color: np.ndarray  # (N, 3) uint8
    faces: np.ndarray  # (F, 3)
    objects: list[tuple[str, np.ndarray]]  # raw label, vertex indices

    def labels(self, index_of, default=-1) -> np.ndarray:
        labels = np.full(len(self.coord), default, np.int64)
        for name, vertices in self.objects:
            labels[vertices] = index_of.get(name, default)
        return labels


def write_raw(dataset: str, root: Path, train: int = 5, val: int = 2) -> dict[str, RawRoom]:
    """Write a raw data set, and return its rooms by ``<split>/<scene>``.

    ``dataset`` is scannet, scannetpp, s3dis, office, mmdet3d_scannet or mmdet3d_s3dis. S3DIS deals
    its training rooms out to Areas 1, 2, 3, 4 and 6. The office set gets ``val`` rooms (at most
    four) in both dev and test.
    """
    root.mkdir(parents=True, exist_ok=True)
    return _WRITERS[dataset](root, train, val)


def patch_room(scene: str, names, side: int) -> RawRoom:
    rng = np.random.default_rng(zlib.crc32(scene.encode()))
    u, v = np.indices((side, side)).reshape(2, -1) * _SPACING
    corner = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    triangles = (corner + np.array([0, side, 1, 1, side, side + 1])).reshape(-1, 3)
    per_row, pitch = int(np.ceil(len(names) ** 0.5)), side * _SPACING + 0.05
    coord, color, faces, objects = [], [], [], []
    for number, (name, place) in enumerate(zip(names, rng.permutation(len(names)), strict=True)):
        look = np.random.default_rng(zlib.crc32(name.encode()))
        tilt, height = look.uniform((0, 0), (np.pi / 2, 2))
        origin = (place % per_row * pitch, place // per_row * pitch, height)
        coord.append(np.column_stack([u, v * np.cos(tilt), v * np.sin(tilt)]) + origin)
        color.append(look.integers(10, 246, 3) + rng.integers(-10, 10, (len(u), 3)))
        faces.append(triangles + number * len(u))
        objects.append((name, np.arange(len(u)) + number * len(u)))
    return RawRoom(
        np.concatenate(coord).round(3).astype(np.float32),
        np.concatenate(color).astype(np.uint8),
        np.concatenate(faces),
        objects,
    )


def write_lines(path: Path, lines) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def write_annotated_mesh(room: RawRoom, mesh: Path, segments: Path, objects: Path) -> None:
    vertices = np.empty(len(room.coord), [("coord", "<f4", 3), ("color", "u1", 3)])
    vertices["coord"], vertices["color"] = room.coord, room.color
    faces = np.empty(len(room.faces), [("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, room.faces
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(vertices)}",
        *(f"property float {axis}" for axis in "xyz"),
        *(f"property uchar {channel}" for channel in ("red", "green", "blue")),
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    # Segment ids are arbitrary; these are not the vertices' own numbers.
    ids = 3 * np.arange(len(vertices))[::-1] + 7
    groups = [
        {"id": number, "objectId": number, "label": name, "segments": ids[members].tolist()}
        for number, (name, members) in enumerate(room.objects)
    ]
    write_lines(segments, [json.dumps({"segIndices": ids.tolist()})])
    write_lines(objects, [json.dumps({"segGroups": groups})])
    mesh.write_bytes("\n".join(header).encode() + vertices.tobytes() + faces.tobytes())


def scannet_ids(classes: ClassSplit) -> dict[str, int]:
    return dict(zip(classes.stored, classes.raw_ids, strict=True))


# ScanNet200 calls the sofa a couch.
NYU40_IDS = scannet_ids(SCANNET) | {"couch": 6}
_SCANNET_CATEGORIES = sorted({*SCANNET.names, *SCANNET200.names} - {"sofa"})


def _scannet_rooms(train, val):
    splits = ["train"] * train + ["val"] * val
    names = [f"{split}/scene{number:04d}_00" for number, split in enumerate(splits)]
    return {name: patch_room(name, _SCANNET_CATEGORIES, 11) for name in names}


def _s3dis_rooms(train, val):
    areas = [*zip(cycle((1, 2, 3, 4, 6)), range(train)), *((5, n) for n in range(val))]
    names = [f"Area_{area}/office_{number + 1}" for area, number in areas]
    return {name: patch_room(name, [*S3DIS.stored, "stairs"], 16) for name in names}


def _scenes(rooms, split):
    return [name.split("/")[1] for name in rooms if name.startswith(f"{split}/")]


def _write_scannet(root, train, val):
    rooms, ids = _scannet_rooms(train, val), scannet_ids(SCANNET200)
    rows = [f"{ids[n]}\t{n}\t{n}\t{NYU40_IDS.get(n, 40)}" for n in _SCANNET_CATEGORIES]
    header = "id\traw_category\tcategory\tnyu40id"
    write_lines(root / "scannetv2-labels.combined.tsv", [header, *rows])
    for split in ("train", "val"):
        write_lines(root / f"scannetv2_{split}.txt", _scenes(rooms, split))
        for scene in _scenes(rooms, split):
            ends = ("_vh_clean_2.ply", "_vh_clean_2.0.010000.segs.json", ".aggregation.json")
            files = (root / "scans" / scene / f"{scene}{end}" for end in ends)
            write_annotated_mesh(rooms[f"{split}/{scene}"], *files)
    return rooms


def write_scannetpp_scene(root: Path, scene: str, room: RawRoom) -> None:
    names = ("mesh_aligned_0.05.ply", "segments.json", "segments_anno.json")
    write_annotated_mesh(room, *(root / "data" / scene / "scans" / name for name in names))


def _write_scannetpp(root, train, val):
    """Each training room is one piece by either cut. Only the mapping makes "books" a class."""
    benchmark = root / "metadata" / "semantic_benchmark"
    write_lines(benchmark / "top100.txt", SCANNETPP.stored)
    rows = ["books,book,book", *(f"{name},," for name in SCANNETPP.stored)]
    write_lines(benchmark / "map_benchmark.csv", ["class,semantic_map_to,instance_map_to", *rows])
    splits = ["train"] * train + ["val"] * val
    names = [f"{split}/{0xA0B1C2D300 + number:x}" for number, split in enumerate(splits)]
    rooms = {name: patch_room(name, [*SCANNETPP.names, "books"], 19) for name in names}
    for split in ("train", "val"):
        write_lines(root / "splits" / f"nvs_sem_{split}.txt", _scenes(rooms, split))
        for scene in _scenes(rooms, split):
            write_scannetpp_scene(root, scene, rooms[f"{split}/{scene}"])
    return rooms


def _point_lines(room, points):
    rows = zip(room.coord[points].tolist(), room.color[points].tolist(), strict=True)
    return [f"{x:.3f} {y:.3f} {z:.3f} {r} {g} {b}" for (x, y, z), (r, g, b) in rows]


def _write_s3dis(root, train, val):
    rooms = _s3dis_rooms(train, val)
    for name, room in rooms.items():
        for label, points in room.objects:
            write_lines(root / name / "Annotations" / f"{label}_1.txt", _point_lines(room, points))
    return rooms


S3DIS_IDS = {name: index for index, name in enumerate(S3DIS.stored)}


def _write_office(root, train, val):
    numbers = {
        "train": range(100, 100 + train),
        "dev": (2, 12, 19, 28)[:val],
        "test": (4, 6, 7, 15)[:val],
    }
    names = [f"{split}/Area_6_office_{n}" for split in numbers for n in numbers[split]]
    rooms = {name: patch_room(name, S3DIS.stored, 16) for name in names}
    for name, room in rooms.items():
        points = np.r_[: len(room.coord), :50]  # the dump repeats points
        scene = name.split("/")[1]
        lines = _point_lines(room, points)
        write_lines(root / f"{scene}_pred.txt", (f"{line} 0.9 3" for line in lines))
        write_lines(root / f"{scene}_gt.txt", room.labels(S3DIS_IDS)[points])
    return rooms


def _write_mmdet3d(root, dataset, rooms, raw_ids, other_id):
    for folder in ("points", "semantic_mask"):
        (root / folder).mkdir(exist_ok=True)
    for split in {name.split("/")[0] for name in rooms}:
        infos = []
        for scene in _scenes(rooms, split):
            room = rooms[f"{split}/{scene}"]
            file = f"{split}_{scene}.bin" if dataset == "s3dis" else f"{scene}.bin"
            np.hstack([room.coord, room.color]).astype("<f4").tofile(root / "points" / file)
            room.labels(raw_ids, other_id).astype("<i8").tofile(root / "semantic_mask" / file)
            infos.append(
                {
                    "lidar_points": {"num_pts_feats": 6, "lidar_path": file},
                    "pts_semantic_mask_path": file,
                    "instances": [{"bbox_3d": [0.0] * 6, "bbox_label_3d": np.int64(1)}],
                }
            )
        content = {"metainfo": {"dataset": dataset, "info_version": "1.1"}, "data_list": infos}
        (root / f"{dataset}_infos_{split}.pkl").write_bytes(pickle.dumps(content, protocol=2))
    return rooms


_WRITERS = {
    "scannet": _write_scannet,
    "scannetpp": _write_scannetpp,
    "s3dis": _write_s3dis,
    "office": _write_office,
    "mmdet3d_scannet": lambda root, train, val: _write_mmdet3d(
        root, "scannet", _scannet_rooms(train, val), NYU40_IDS, 40
    ),
    "mmdet3d_s3dis": lambda root, train, val: _write_mmdet3d(
        root, "s3dis", _s3dis_rooms(train, val), S3DIS_IDS, 12
    ),
}
