"""A level's neighbours from those of its cells, with no intermediate table."""

import triton
import triton.language as tl
from torch import Tensor

from uga_mm.ops.triton_kernels.launch import block, launch

_SLOTS = 64


@triton.jit(do_not_specialize=["cells", "voxels"])
def _look_up(
    around: tl.tensor,  # (P, 27)
    siblings: tl.tensor,  # (P + 1, 8)
    places: tl.tensor,  # (8, TAPS)
    out: tl.tensor,  # (V, TAPS)
    cells: tl.tensor,
    voxels: tl.tensor,
    TAPS: tl.constexpr,
    WIDTH: tl.constexpr,
    SLOTS: tl.constexpr,
) -> None:
    slot = tl.program_id(0).to(tl.int64) * SLOTS + tl.arange(0, SLOTS)[:, None]  # 8 cell + octant
    tap = tl.arange(0, WIDTH)[None, :]
    voxel = tl.load(siblings + slot, mask=slot >> 3 < cells, other=voxels).to(tl.int64)
    wanted = (voxel < voxels) & (tap < TAPS)
    place = tl.load(places + (slot & 7) * TAPS + tap, mask=wanted, other=0)
    cell = tl.load(around + (slot >> 3) * 27 + (place >> 3), mask=wanted, other=0).to(tl.int64)
    neighbour = tl.load(siblings + cell * 8 + (place & 7), mask=wanted)
    tl.store(out + voxel * TAPS + tap, neighbour, mask=wanted)


def look_up(around: Tensor, siblings: Tensor, places: Tensor, voxels: int) -> Tensor:
    """As ``uga_mm.ops.octree.look_up``."""
    taps = places.shape[1]
    out = siblings.new_empty(voxels, taps)
    launch(
        _look_up,
        (triton.cdiv(8 * len(around), _SLOTS),),
        *(around, siblings, places, out, len(around), voxels),
        TAPS=taps,
        WIDTH=block(taps, 128),
        SLOTS=_SLOTS,
    )
    return out
