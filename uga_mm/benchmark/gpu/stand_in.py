"""A stand-in for the published code: our model, with spconv's layer in place of our convolution.

That layer finds its own neighbours and picks its own algorithm, as in the published PTv3. All else,
the plan included, is our torch back end's.
"""

from contextlib import nullcontext
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor
from torch.func import functional_call
from torch.utils.weak import WeakIdKeyDictionary

from uga_mm.benchmark.ours import Ours
from uga_mm.ops.backends import cuda_convolution
from uga_mm.ops.backends.torch_backend import TorchBackend, matmul_dtype
from uga_mm.ops.octree import Level


def find_library(device: str) -> str | None:
    """The package of which ``SubMConv3d`` runs on this device: spconv, or its port to Triton."""
    if device == "cpu":
        return "spconv" if find_spec("spconv") else None
    if cuda_convolution() == "spconv":
        return "spconv"
    return "spconv_triton" if find_spec("spconv_triton") else None


class LibraryConv(TorchBackend):
    def __init__(self, library: str) -> None:
        self.spconv = import_module(f"{library}.pytorch")
        self._layers: dict[torch.Size, torch.nn.Module] = {}  # by the kernel's shape
        self._sparse = WeakIdKeyDictionary()  # by a level's grid: its indices and neighbours

    def conv(self, x: Tensor, weight: Tensor, bias: Tensor | None, level: Level) -> Tensor:
        x = x.to(matmul_dtype(x))
        outputs, size, _, _, inputs = weight.shape
        if weight.shape not in self._layers:
            self._layers[weight.shape] = self.spconv.SubMConv3d(
                inputs, outputs, size, bias=False, indice_key=f"size {size}"
            )
        if level.grid not in self._sparse:
            indices = torch.cat([level.scene[:, None], level.grid], dim=1).int()
            scenes, *extent = (indices.amax(0) + 1).tolist()
            self._sparse[level.grid] = (indices, extent, scenes), {}
        geometry, neighbours = self._sparse[level.grid]
        sparse = self.spconv.SparseConvTensor(x, *geometry, indice_dict=neighbours)
        layer = self._layers[weight.shape].train(torch.is_grad_enabled())
        out = functional_call(layer, {"weight": weight.to(x.dtype)}, (sparse,))
        neighbours.update(out.indice_dict)
        return out.features if bias is None else out.features + bias.to(x.dtype)


class StandIn(Ours):
    def __init__(self, library: str, device: str, scenes: int, options: dict[str, Any]) -> None:
        super().__init__("torch", device, scenes, options)
        self.library = library
        self.name = f"our PTv3 with the SubMConv3d of {library.replace('_', '-')}"

    def guard(self) -> Any:
        """A context for all work: spconv's CPU build needs one."""
        if self.device != "cpu":
            return nullcontext()
        from uga_mm.ops.backends.spconv_backend import guarded

        return guarded(torch.device("cpu"))

    def _model(self) -> Any:
        model, ops = super()._model(), LibraryConv(self.library)
        for module in model.modules():
            if hasattr(module, "ops"):
                module.ops = ops
        return model
