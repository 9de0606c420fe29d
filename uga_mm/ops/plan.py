"""All that PTv3 needs to know of a batch's geometry, worked out once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from uga_mm.ops.curves import Encode, encode
from uga_mm.ops.octree import Level, LookUp, build_octree, look_up
from uga_mm.ops.voxels import invert


@dataclass(frozen=True)
class PackedRuns:
    """The same runs end to end, without their filling: T members in all."""

    members: Tensor  # (T,) voxel numbers
    slot: Tensor  # (V,) the place in ``members`` whose output each voxel takes
    bounds: Tensor  # (R + 1,) int32, where each run begins, and then T
    longest: int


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
    packed: PackedRuns | None = None  # on a GPU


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
    encode: Encode = encode,
) -> Plan:
    """``curves`` names, for each level, the orders that its attention will use."""
    order, levels = build_octree(grid, sizes, len(curves), stem_kernel, look_up, encode)
    runs = [
        _runs(level, names, patch_size, encode) for level, names in zip(levels, curves, strict=True)
    ]
    return Plan(order, invert(order), levels, runs)


def _runs(level: Level, curves: Sequence[str], patch_size: int, encode: Encode) -> list[Runs]:
    along_any_curve = cut_into_runs(level.scene, patch_size)
    runs = []
    for curve in curves:
        code = encode(level.grid, level.depth, curve)
        order = (level.scene << 3 * level.depth | code).argsort()
        members, slot = order[along_any_curve.members], along_any_curve.slot[invert(order)]
        runs.append(replace(along_any_curve, members=members, slot=slot))
    return runs if level.grid.is_cpu else [replace(each, packed=pack(each)) for each in runs]


def pack(runs: Runs) -> PackedRuns:
    length = runs.members.shape[1]
    bounds = F.pad(runs.spans[:, 1].cumsum(0), (1, 0))
    if runs.is_key is None:
        return PackedRuns(runs.members.flatten(), runs.slot, bounds.int(), length)
    slot = bounds[runs.slot // length] + runs.slot % length
    return PackedRuns(runs.members[runs.is_key], slot, bounds.int(), length)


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
