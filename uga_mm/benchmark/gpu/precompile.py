"""Compiles spconv-triton's kernels for one width: ``python -m <this module> WIDTH RESULT.json``.

It tries dozens of variants for each width, which takes too long one width after another.
"""

import sys
from pathlib import Path

import torch

from uga_mm.benchmark.gpu.stand_in import LibraryConv
from uga_mm.benchmark.gpu.timing import LOADS
from uga_mm.benchmark.room import make_room
from uga_mm.io.files import write_json
from uga_mm.ops.octree import build_octree

# By inputs: the outputs, size and level of the convolution that PTv3 meets first.
SHAPES = {6: (32, 5, 0), **{32 << level: (32 << level, 3, level) for level in range(5)}}


def convolve_once(library: str, device: str, inputs: int) -> None:
    """On the timed batch, since kernels are specialized on its sizes."""
    load, (outputs, size, depth) = LOADS[device], SHAPES[inputs]
    grid = torch.from_numpy(make_room(load.voxels).grid).to(device).repeat(load.scenes, 1)
    level = build_octree(grid, (load.voxels,) * load.scenes, depth + 1)[1][depth]
    x = grid.new_ones(len(level), inputs, dtype=getattr(torch, load.dtype)).requires_grad_()
    weight = x.new_zeros(outputs, size, size, size, inputs).requires_grad_()
    out = LibraryConv(library).conv(x, weight, None, level)
    out.backward(torch.ones_like(out))


if __name__ == "__main__":
    from triton.runtime.autotuner import Autotuner

    # Other parts share the GPU now, so the choice among the variants must not be kept.
    Autotuner.check_disk_cache = lambda self, key, variants, measure: measure()
    convolve_once("spconv_triton", "cuda", int(sys.argv[1]))
    write_json(Path(sys.argv[2]), {})
