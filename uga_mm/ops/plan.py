"""All that PTv3 needs to know of a batch's geometry, worked out once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from uga_mm.ops.curves import encode
from uga_mm.ops.octree import Level, LookUp, build_octree, look_up
from uga_mm.ops.voxels import invert


@dataclass(frozen=True)
class Runs:
    """R runs of L consecutive voxels along one curve; attention stays within a run.

    A scene's last run is its last L voxels, so it can overlap the one before. A scene of fewer
    than L voxels is one run, filled up with repeats that ``is_key`` masks out.
    """

    members: Tensor  # (R, L) voxel numbers
    slot: Tensor  # (V,) the place in flattened ``members`` whose output each voxel takes
    is_key: Tensor | None  # (R, L) bool; None where all are
    spans: Tensor  # (R, 2) where the members that take its output begin, and where its keys end


@dataclass(frozen=True)
class Plan:
    order: Tensor  # (V,) the input row of each voxel of the finest level
    inverse: Tensor  # (V,) the voxel of each input row
    levels: Sequence[Level]  # finest first
    runs: Sequence[Sequence[Runs]]  # by level, then by curve


def build_plan(
    grid: Tensor,
    sizes: tuple[int, ...],
    curves: Sequence[Sequence[str]],
    patch_size: int,
    stem_kernel: int,
    look_up: LookUp = look_up,
) -> Plan:
    """``curves`` names, for each level, the orders that its attention will use."""
    order, levels = build_octree(grid, sizes, len(curves), stem_kernel, look_up)
    runs = [_runs(level, names, patch_size) for level, names in zip(levels, curves, strict=True)]
    return Plan(order, invert(order), levels, runs)


def _runs(level: Level, curves: Sequence[str], patch_size: int) -> list[Runs]:
    along_any_curve = cut_into_runs(level.scene, patch_size)
    runs = []
    for curve in curves:
        code = encode(level.grid, level.depth, curve)
        order = (level.scene << 3 * level.depth | code).argsort()
        members, slot = order[along_any_curve.members], along_any_curve.slot[invert(order)]
        runs.append(replace(along_any_curve, members=members, slot=slot))
    return runs


def cut_into_runs(scene: Tensor, patch_size: int) -> Runs:
    """Runs over voxels in the order given; ``scene`` is their ascending (V,) scene numbers."""
    size = scene.bincount()
    smallest, largest = torch.stack(size.aminmax()).tolist()
    length = min(patch_size, largest)
    end = size.cumsum(0)
    begin = end - size
    place = torch.arange(len(scene), device=scene.device)

    opens_run = (place - begin[scene]) % length == 0
    run = opens_run.cumsum(0) - 1  # (V,)
    run_scene = scene[opens_run]  # (R,)
    first = place[opens_run].minimum(end[run_scene] - length).maximum(begin[run_scene])
    members = first[:, None] + torch.arange(length, device=scene.device)
    last = end[run_scene, None] - 1
    is_key = members <= last if smallest < length else None
    spans = torch.stack([place[opens_run] - first, size[run_scene].clamp_max(length)], dim=1)
    return Runs(members.minimum(last), run * length + place - first[run], is_key, spans)
