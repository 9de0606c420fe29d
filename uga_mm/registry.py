"""The registries of scope ``uga_mm``, children of mmengine's."""

from mmengine import registry as root
from mmengine.registry import Registry


def _child(parent: Registry, location: str) -> Registry:
    return Registry(parent.name, parent=parent, scope="uga_mm", locations=[f"uga_mm.{location}"])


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
