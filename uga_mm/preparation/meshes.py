"""Annotated meshes as ScanNet and ScanNet++ store them: a PLY file, segments and objects."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from trimesh.exchange.ply import load_ply

from uga_mm.errors import UserError
from uga_mm.preparation.text_files import read_json_field
from uga_mm.structures import Scene


def read_mesh(path: Path) -> Scene:
    """The vertices in file order, none merged, since annotations refer to them by position."""
    try:
        with path.open("rb") as file:
            mesh = load_ply(file, fix_texture=False, skip_materials=True)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}") from error
    except Exception as error:  # the parser has no error type of its own
        raise UserError(f"{path} is not a complete PLY file: {error}") from error
    for part in ("vertices", "faces", "vertex_colors"):
        if mesh.get(part) is None:
            raise UserError(f"{path} has no {part.replace('_', ' ')}")
    coord, faces = mesh["vertices"].astype(np.float32), np.asarray(mesh["faces"])
    if not np.isfinite(coord).all():
        raise UserError(f"{path} has vertices that are not finite")
    if faces.shape[1:] != (3,) or faces.min() < 0 or faces.max() >= len(coord):
        raise UserError(f"{path} has faces that are not triangles of its {len(coord)} vertices")
    color = mesh["vertex_colors"][:, :3].astype(np.float32)
    return Scene(coord, color, vertex_normals(coord, faces))


def vertex_normals(coord: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(N, 3) area-weighted means of face normals; zero for a vertex in no face, as in Pointcept."""
    first, second, third = (coord[corner] for corner in faces.T)
    weighted = np.cross(second - first, third - first)  # (F, 3), as long as twice the area
    total = np.column_stack(
        [np.bincount(faces.ravel(), axis.repeat(3), len(coord)) for axis in weighted.T]
    )
    length = np.linalg.norm(total, axis=1, keepdims=True)
    return (total / np.where(length > 0, length, 1)).astype(np.float32)


def read_objects(
    segments_path: Path, objects_path: Path, vertices: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Each annotated object's raw label and vertex indices, in file order."""
    segment_of_vertex = _integers(read_json_field(segments_path, "segIndices"))
    if segment_of_vertex is None or len(segment_of_vertex) != vertices:
        raise UserError(
            f"{segments_path}: 'segIndices' must hold a whole number for each of the mesh's "
            f"{vertices} vertices"
        )
    groups = read_json_field(objects_path, "segGroups")
    if not isinstance(groups, list):
        raise UserError(f"{objects_path}: 'segGroups' is not a list")
    for number, group in enumerate(groups, 1):
        match group:
            case {"label": str(label), "segments": ids} if (segments := _integers(ids)) is not None:
                yield label, np.flatnonzero(np.isin(segment_of_vertex, segments))
            case _:
                raise UserError(
                    f"{objects_path}: object {number} needs a 'label' and whole-number 'segments'"
                )


def _integers(values: object) -> np.ndarray | None:
    if isinstance(values, list) and set(map(type, values)) <= {int}:
        return np.array(values, np.int64)
    return None
