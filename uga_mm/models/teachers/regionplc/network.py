"""RegionPLC's sparse U-Net, for inference. Modules are named as in the published checkpoint."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uga_mm.models.backbones.layers import SparseConv
from uga_mm.ops.backends import get_backend
from uga_mm.ops.backends.torch_backend import gather_matmul
from uga_mm.ops.octree import Level, build_octree
from uga_mm.ops.voxels import group_by_voxel

TEXT_CHANNELS = 512
_WIDTHS = (32, 64, 96, 128, 160, 192, 224)
_VOXELS_PER_METRE = 50
_LEAST_EXTENT = 128


class Kernel(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, size, size, size, inputs))


class Pointwise(Kernel):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)

    def forward(self, x: Tensor, level: Level) -> Tensor:
        return F.linear(x, self.weight.flatten(1))


class Down(Kernel):
    """From a level's (V, in) features to (P, out) on its cells."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 2)

    def forward(self, x: Tensor, level: Level) -> Tensor:
        return gather_matmul(x, level.siblings, self.weight.flatten(1, 3))


class Up(Kernel):
    """From (P, in) features on a level's cells to (V, out), each voxel by its octant's tap."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 2)

    def forward(self, x: Tensor, level: Level) -> Tensor:
        out = x.new_empty(len(level) + 1, len(self.weight))  # the last row takes the empty places
        for children, tap in zip(
            level.siblings.T, self.weight.flatten(1, 3).unbind(1), strict=True
        ):
            out[children.long()] = F.linear(x, tap)
        return out[:-1]


class Chain(nn.Sequential):
    """Passes the level on to the layers that need one."""

    def forward(self, x: Tensor, level: Level) -> Tensor:  # type: ignore[override]
        for layer in self:
            x = layer(x) if isinstance(layer, nn.BatchNorm1d | nn.ReLU) else layer(x, level)
        return x


def _norm_relu(channels: int) -> tuple[nn.Module, nn.Module]:
    return nn.BatchNorm1d(channels, eps=1e-4), nn.ReLU(inplace=True)


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, backend: str) -> None:
        super().__init__()
        self.i_branch = Chain() if inputs == outputs else Chain(Pointwise(inputs, outputs))
        self.conv_branch = Chain(
            *_norm_relu(inputs),
            SparseConv(inputs, outputs, 3, bias=False, backend=backend),
            *_norm_relu(outputs),
            SparseConv(outputs, outputs, 3, bias=False, backend=backend),
        )

    def forward(self, x: Tensor, level: Level) -> Tensor:
        return self.conv_branch(x, level) + self.i_branch(x, level)


def _two_blocks(inputs: int, outputs: int, backend: str) -> Chain:
    first, second = Residual(inputs, outputs, backend), Residual(outputs, outputs, backend)
    return Chain(OrderedDict(block0=first, block1=second))


class UNet(nn.Module):
    """One level, and in ``u`` all the coarser ones."""

    def __init__(self, widths: Sequence[int], backend: str) -> None:
        super().__init__()
        self.backend = backend
        own = widths[0]
        self.is_bottom = len(widths) == 1
        self.blocks = _two_blocks(own, own, backend)
        if not self.is_bottom:
            self.conv = Chain(*_norm_relu(own), Down(own, widths[1]))
            self.u = UNet(widths[1:], backend)
            self.deconv = Chain(*_norm_relu(widths[1]), Up(widths[1], own))
            self.blocks_tail = _two_blocks(2 * own, own, backend)

    def forward(self, x: Tensor, level: Level, extent: Tensor) -> Tensor:
        x = self.blocks(x, level)
        if self.is_bottom:
            return x
        # Halving an odd extent cuts off the last cells: they do not exist on the next level.
        cells = level.grid[level.siblings.amin(1)] >> 1
        inside = (cells < extent // 2).all(1)
        coarse = self.conv(x, level)
        if inside.any():
            coarse[inside] = self.u(
                coarse[inside], _level(cells[inside], self.backend), extent // 2
            )
        upsampled = self.deconv(coarse, level).where(inside[level.parent, None], 0)
        return self.blocks_tail(torch.cat([x, upsampled], dim=1), level)


def _level(grid: Tensor, backend: str) -> Level:
    """Of one scene's voxels, which are already in z-order."""
    return build_octree(grid, (len(grid),), 1, look_up=get_backend(backend).look_up)[1][0]


class Backbone(nn.Module):
    def __init__(self, backend: str) -> None:
        super().__init__()
        self.input_conv = Chain(SparseConv(6, _WIDTHS[0], 3, bias=False, backend=backend))
        self.unet = UNet(_WIDTHS, backend)
        self.output_layer = nn.Sequential(*_norm_relu(_WIDTHS[0]))

    def forward(self, coord: Tensor, color: Tensor) -> tuple[Tensor, Tensor]:
        """(V, 32) voxel features and each point's voxel, from (N, 3) metres and colour in ±1."""
        scaled = coord * _VOXELS_PER_METRE
        voxels = group_by_voxel((scaled - scaled.amin(0)).long())
        points = torch.cat([color, coord], dim=1)
        sums = points.new_zeros(len(voxels), 6).index_add_(0, voxels.index, points)
        level = _level(voxels.grid, self.unet.backend)
        extent = (voxels.grid.amax(0) + 1).clamp_min(_LEAST_EXTENT)
        x = self.input_conv(sums / voxels.count[:, None], level)
        return self.output_layer(self.unet(x, level, extent)), voxels.index


class Linear(nn.Linear):
    def __init__(self, inputs: int, outputs: int, backend: str) -> None:
        super().__init__(inputs, outputs)
        self.ops = get_backend(backend)

    def forward(self, x: Tensor) -> Tensor:
        return self.ops.dense(x, [self])


class RegionPLC(nn.Module):
    def __init__(self, backend: str) -> None:
        super().__init__()
        self.backbone_3d = Backbone(backend)
        first, last = Linear(_WIDTHS[0], 128, backend), Linear(128, TEXT_CHANNELS, backend)
        layers = first, *_norm_relu(128), last
        self.adapter = nn.Sequential(OrderedDict(adapter=nn.Sequential(*layers)))
