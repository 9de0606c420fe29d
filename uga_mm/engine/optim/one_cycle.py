"""The one-cycle schedule, with the cycle of Adam's β₁ that mmengine's leaves out."""

import math
from typing import Any

from mmengine.optim import _ParamScheduler

from uga_mm.registry import PARAM_SCHEDULERS


@PARAM_SCHEDULERS.register_module()
class OneCycleWithBetas(_ParamScheduler):
    """torch's cosine ``OneCycleLR``. Each group peaks at its own configured rate."""

    def __init__(
        self,
        optimizer: Any,
        warmup: float = 0.05,
        div_factor: float = 10.0,
        final_div_factor: float = 1000.0,
        beta_range: tuple[float, float] = (0.85, 0.95),
        **interval: Any,
    ) -> None:
        self.warmup = warmup
        self.first_factor = 1 / div_factor
        self.last_factor = self.first_factor / final_div_factor
        self.beta_range = beta_range
        super().__init__(optimizer, "lr", **interval)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # A run resumed with more epochs stretches the cycle over them.
        super().load_state_dict({**state_dict, "end": self.end})

    def _get_value(self) -> list[float]:
        steps = self.end - self.begin
        peak = max(self.warmup * steps - 1, 0)
        if self.last_step < peak:
            floor, distance = self.first_factor, 1 - self.last_step / peak
        else:
            floor, distance = self.last_factor, (self.last_step - peak) / max(steps - 1 - peak, 1)
        height = (1 + math.cos(math.pi * distance)) / 2  # 1 at the peak, 0 at either end
        low, high = self.beta_range
        beta = high - (high - low) * height
        for group in self.optimizer.param_groups:
            if "betas" in group:
                group["betas"] = (beta, group["betas"][1])
            elif "momentum" in group:
                group["momentum"] = beta
        return [rate * (floor + (1 - floor) * height) for rate in self.base_values]
