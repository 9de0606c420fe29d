"""Parameter groups by name."""

from typing import Any

from mmengine.optim import DefaultOptimWrapperConstructor
from torch import nn

from uga_mm.registry import OPTIM_WRAPPER_CONSTRUCTORS


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class GroupedOptimWrapperConstructor(DefaultOptimWrapperConstructor):
    """mmengine's ``paramwise_cfg``, with one group per set of options rather than per tensor.

    The optimizer then updates hundreds of tensors in a few calls.
    """

    def add_params(
        self, params: list[dict[str, Any]], module: nn.Module, prefix: str = "", **options: Any
    ) -> None:
        super().add_params(params, module, prefix, **options)
        if prefix:  # a recursive call
            return
        groups: dict[str, dict[str, Any]] = {}
        for single in params:
            tensors = single.pop("params")
            groups.setdefault(repr(single), {**single, "params": []})["params"] += tensors
        params[:] = groups.values()
