"""UG-Update: the less certain an episode, the less it moves the model out of the base subspace."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import torch
from mmengine.dist import all_reduce
from torch import Tensor, nn

from uga_mm.engine.distributed import unwrap
from uga_mm.engine.optim.precision import PrecisionOptimWrapper
from uga_mm.errors import UserError
from uga_mm.method.gate import SPREADS, Gate, RunningMoments, class_totals, dispersion
from uga_mm.method.subspace import decompose
from uga_mm.registry import OPTIM_WRAPPERS


@OPTIM_WRAPPERS.register_module()
class UGOptimWrapper(PrecisionOptimWrapper):
    """Applies ``g∥ + s g⊥`` to the controlled parameters, and logs u and s at each step.

    An episode is one optimizer step: all its micro-batches, on all ranks.

    Args:
        controlled: Prefixes of the names of the parameters φ.
        gate: Arguments of ``uga_mm.method.gate.Gate``.
        min_points: A novel class with fewer points in the episode is not eligible.
        spread: How far a point lies from its prototype: ``cosine`` or ``squared`` distance.
        apply_to: ``gradient``, before clipping; or ``step``, the change that the optimizer made.
        fixed_scale: Use this s in every episode; 1 is the plain optimizer.
        basis_batches: How many base-task gradients ``GradientBasisHook`` makes the basis from.
    """

    def __init__(
        self,
        optimizer: torch.optim.Optimizer,
        controlled: Sequence[str] = ("decode_head.", "backbone.decoder.0."),
        gate: dict[str, Any] | None = None,
        min_points: int = 10,
        spread: str = "cosine",
        apply_to: str = "gradient",
        fixed_scale: float | None = None,
        basis_batches: int = 64,
        **options: Any,
    ) -> None:
        super().__init__(optimizer, **options)
        if apply_to not in ("gradient", "step"):
            raise UserError(f"apply_to is 'gradient' or 'step', not {apply_to!r}")
        if spread not in SPREADS:
            raise UserError(f"spread is one of {list(SPREADS)}, not {spread!r}")
        self.controlled = (controlled,) if isinstance(controlled, str) else tuple(controlled)
        self.gate = Gate(**(gate or {}))
        self.min_points = min_points
        self.spread = spread
        self.apply_to = apply_to
        self.fixed_scale = fixed_scale
        self.basis_batches = basis_batches
        self.basis: Tensor | None = None  # (rank, size of φ)
        self._phi: list[nn.Parameter] = []
        self._totals: list[Tensor] = []  # of this episode's micro-batches

    def controlled_parameters(self, model: nn.Module) -> dict[str, nn.Parameter]:
        trained = {n: p for n, p in unwrap(model).named_parameters() if p.requires_grad}
        for prefix in self.controlled:
            if not any(name.startswith(prefix) for name in trained):
                raise UserError(f"No trained parameter's name starts with {prefix!r}")
        return {name: p for name, p in trained.items() if name.startswith(self.controlled)}

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        # The one call that both the model's and DDP's ``train_step`` make with the model in hand.
        segmentor = unwrap(model)
        self._phi = self._phi or list(self.controlled_parameters(model).values())
        num_base, num_novel = len(segmentor.classes.base), len(segmentor.classes.novel)

        def observe(embedding: Tensor, label: Tensor) -> None:
            self._totals.append(class_totals(embedding, label - num_base, num_novel))

        segmentor.observers.append(observe)
        try:
            with super().optim_context(model):
                yield
        finally:
            segmentor.observers.remove(observe)

    def step(self, **options: Any) -> None:
        super().step(**options)
        self._totals.clear()  # also after an overflow, whose episode must leave no trace
        if self._skips:
            self._log(math.nan, math.nan, math.nan)  # or the last step's would be logged again

    def _log(self, u_raw: float, u: float, s: float) -> None:
        self.message_hub.update_scalars({"train/u_raw": u_raw, "train/u": u, "train/s": s})

    def update(self, **options: Any) -> None:
        totals = torch.stack(self._totals).sum(0)
        all_reduce(totals)  # every rank joins, with novel points or without
        u_raw = float(dispersion(totals, self.min_points, self.spread))
        u, s = self.gate(u_raw)
        if self.fixed_scale is not None:
            s = self.fixed_scale
        self._log(u_raw, u, s)

        if self.apply_to == "gradient":
            for parameter in self._phi:
                if parameter.grad is None:
                    parameter.grad = torch.zeros_like(parameter)
            gradients = [p.grad for p in self._phi if p.grad is not None]
            self._damp_residual(gradients, _flat(gradients), s)
            super().update(**options)
        else:
            before = _flat(self._phi)
            super().update(**options)
            self._damp_residual(self._phi, _flat(self._phi) - before, s)

    @torch.no_grad()
    def _damp_residual(self, tensors: Sequence[Tensor], vector: Tensor, s: float) -> None:
        """Take ``(1 - s)`` of the vector's residual from the tensors; exactly nothing at s = 1."""
        if self.basis is None:
            raise UserError("UGOptimWrapper has no basis: add GradientBasisHook to custom_hooks")
        parallel, residual = decompose(vector, self.basis)
        self.message_hub.update_scalars(
            {"train/g_parallel": parallel.norm(), "train/g_residual": residual.norm()}
        )
        for tensor, part in zip(tensors, residual.split([t.numel() for t in tensors]), strict=True):
            tensor.sub_(part.view_as(tensor), alpha=1 - s)

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "moments": asdict(self.gate.moments), "basis": self.basis}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        state = dict(state_dict)
        self.gate.moments = RunningMoments(**state.pop("moments"))
        basis = state.pop("basis")
        self.basis = None if basis is None else basis.to(self.device)
        super().load_state_dict(state)


@torch.no_grad()
def _flat(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors])
