"""An optimizer wrapper for any precision on any device."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.optim import OptimWrapper
from torch import Tensor, nn

from uga_mm.errors import UserError
from uga_mm.registry import OPTIM_WRAPPERS

MAX_SKIPS = 30  # in a row; enough for a loss scale to fall from 2**16 to far below 1


@OPTIM_WRAPPERS.register_module()
class PrecisionOptimWrapper(OptimWrapper):
    """A step is: unscale once, skip if a gradient is not finite, and otherwise ``update``.

    ``dtype`` is ``float32``, ``bfloat16``, ``float16`` (with a dynamic loss scale), or ``auto``:
    float16 on CUDA and bfloat16 elsewhere.
    """

    def __init__(
        self, optimizer: torch.optim.Optimizer, dtype: str = "float32", **options: Any
    ) -> None:
        super().__init__(optimizer, **options)
        self.device = optimizer.param_groups[0]["params"][0].device
        if dtype == "auto":
            dtype = "float16" if self.device.type == "cuda" else "bfloat16"
        if dtype not in ("float32", "bfloat16", "float16"):
            raise UserError(f"dtype is float32, bfloat16, float16 or auto, not {dtype!r}")
        self.dtype: torch.dtype = getattr(torch, dtype)
        scaled = self.dtype == torch.float16
        self.scaler = (
            torch.amp.GradScaler(self.device.type, enabled=scaled)
            if hasattr(torch.amp, "GradScaler")  # from torch 2.3
            else torch.cuda.amp.GradScaler(enabled=scaled)
        )
        self._skips = 0

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with super().optim_context(model):
            if self.dtype == torch.float32:
                yield
            else:
                with torch.autocast(self.device.type, self.dtype):
                    yield

    def backward(self, loss: Tensor, **options: Any) -> None:
        super().backward(self.scaler.scale(loss), **options)

    def step(self, **options: Any) -> None:
        self.scaler.unscale_(self.optimizer)
        groups = self.optimizer.param_groups
        gradients = [p.grad for group in groups for p in group["params"] if p.grad is not None]
        # Gradients are already averaged over ranks, so all ranks decide alike.
        if torch.stack(torch._foreach_norm(gradients)).isfinite().all():
            self._skips = 0
            self.update(**options)
        else:
            self._skips += 1
            if self._skips >= MAX_SKIPS:
                raise UserError(f"The gradient was not finite in {MAX_SKIPS} steps in a row")
        self.scaler.update()

    def update(self, **options: Any) -> None:
        """Clip and step, with finite gradients at their true scale."""
        super().step(**options)

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "scaler": self.scaler.state_dict()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        state = dict(state_dict)
        if scaler := state.pop("scaler"):
            self.scaler.load_state_dict(scaler)
        super().load_state_dict(state)
