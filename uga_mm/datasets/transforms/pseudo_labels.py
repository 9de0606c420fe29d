"""The steps of a ``label_pipeline``, which refine a teacher's predictions for one scene.

They pass on a dict of tensors: ``pseudo`` (N,), novel classes numbered from 0; ``features`` and
their ``row_scores``; ``support_prototypes``; the masks ``labelled`` and ``pasted``; and the
``teacher``, whose temperature and thresholds they use.
"""

from mmcv.transforms import BaseTransform

from uga_mm.datasets.transforms.base import Sample
from uga_mm.errors import UserError
from uga_mm.method.pseudo_labels import INTERPOLATIONS, filter_uncertain, infill, select
from uga_mm.method.uncertainty import MEASURES
from uga_mm.registry import TRANSFORMS


@TRANSFORMS.register_module()
class SelectionTransform(BaseTransform):
    def transform(self, results: Sample) -> Sample:
        results["pseudo"] = select(
            results["features"],
            results["pseudo"],
            results["support_prototypes"],
            results["teacher"].select_threshold,
        )
        return results


@TRANSFORMS.register_module()
class UBFilterTransform(BaseTransform):
    """Keep, of each novel class, the share ``quantile`` that the teacher is surest of."""

    def __init__(
        self, measure: str = "entropy", quantile: float = 0.1, interpolation: str = "linear"
    ) -> None:
        if measure not in MEASURES:
            raise UserError(f"UB-Filter's measure is one of {list(MEASURES)}, not {measure!r}")
        if not 0 <= quantile <= 1:
            raise UserError(f"UB-Filter's quantile lies between 0 and 1, not at {quantile}")
        if interpolation not in INTERPOLATIONS:
            raise UserError(
                f"UB-Filter's interpolation is one of {list(INTERPOLATIONS)}, not {interpolation!r}"
            )
        self.interpolation = interpolation
        self.measure = MEASURES[measure]
        self.quantile = quantile

    def transform(self, results: Sample) -> Sample:
        by_row = self.measure(results["row_scores"] / results["teacher"].temperature)
        uncertainty = by_row[results["features"].index]
        results["pseudo"] = filter_uncertain(
            results["pseudo"], uncertainty, self.quantile, self.interpolation
        )
        return results


@TRANSFORMS.register_module()
class InfillTransform(BaseTransform):
    """The last step. It writes ``infilled`` and leaves ``pseudo``, which pasted points take."""

    def transform(self, results: Sample) -> Sample:
        results["infilled"] = infill(
            results["features"],
            results["pseudo"],
            results["labelled"],
            results["pasted"],
            results["support_prototypes"],
            results["teacher"].infill_threshold,
        )
        return results
