"""The registries of scope ``uga_mm``, children of mmengine's."""

from typing import Any

from mmengine import registry as root
from mmengine.registry import Registry


class _OwnNamesFirst(Registry):
    """mmengine looks a name up in the default scope, whichever registry is asked.

    Under MMDetection3D's scope, our segmentor would get its ``LovaszLoss``, and our pipeline
    mmcv's ``RandomFlip``.
    """

    def build(self, cfg: Any, *args: Any, **kwargs: Any) -> Any:
        self.import_from_location()
        if isinstance(cfg, dict) and "_scope_" not in cfg and cfg.get("type") in self.module_dict:
            cfg = cfg.copy()
            cfg["type"] = self.module_dict[cfg["type"]]
        return super().build(cfg, *args, **kwargs)


def _offer_plain_names(parent: Registry) -> None:
    """Have MMDetection3D's child of ``parent`` import ``uga_mm.plain_names`` when next asked.

    That child may not exist yet, and importing it here would load torch for every ``--help``.
    """

    def offer(child: Registry) -> None:
        if child.scope == "mmdet3d":
            child._locations = [*child._locations, "uga_mm.plain_names"]
            child._imported = False

    def add_child(child: Registry) -> None:
        add(child)
        offer(child)

    add, parent._add_child = parent._add_child, add_child
    for child in parent.children.values():
        offer(child)


def _child(parent: Registry, location: str) -> Registry:
    _offer_plain_names(parent)
    locations = [f"uga_mm.{location}"]
    return _OwnNamesFirst(parent.name, parent=parent, scope="uga_mm", locations=locations)


DATASETS = _child(root.DATASETS, "datasets")
DATA_SAMPLERS = _child(root.DATA_SAMPLERS, "datasets")
TRANSFORMS = _child(root.TRANSFORMS, "datasets")
MODELS = _child(root.MODELS, "models")
METRICS = _child(root.METRICS, "evaluation")
HOOKS = _child(root.HOOKS, "engine")
OPTIM_WRAPPERS = _child(root.OPTIM_WRAPPERS, "engine")
OPTIM_WRAPPER_CONSTRUCTORS = _child(root.OPTIM_WRAPPER_CONSTRUCTORS, "engine")
PARAM_SCHEDULERS = _child(root.PARAM_SCHEDULERS, "engine")
RUNNERS = _child(root.RUNNERS, "engine")

# Empty, but mmengine warns of each registry that the default scope lacks.
LOOPS = _child(root.LOOPS, "engine")
MODEL_WRAPPERS = _child(root.MODEL_WRAPPERS, "engine")
OPTIMIZERS = _child(root.OPTIMIZERS, "engine")
VISBACKENDS = _child(root.VISBACKENDS, "visualization")
VISUALIZERS = _child(root.VISUALIZERS, "visualization")

TEACHERS = Registry("teacher", scope="uga_mm", locations=["uga_mm.models.teachers"])
