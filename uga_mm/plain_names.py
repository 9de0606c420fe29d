"""Lets MMDetection3D's registries, which import this module, find ``uga_mm.PTv3`` as ``PTv3``.

The names go to mmengine's root registries. MMDetection3D looks there last, so its own names win,
and so do those that a project registers with it later.
"""

from importlib import import_module

from mmengine.registry import Registry

from uga_mm import registry


def _share(ours: Registry) -> None:
    root = ours.parent
    # A bare CrossEntropyLoss in such a config is a slip for mmdet's, and should stay an error.
    others = [root, *([root.children["mmdet"]] if "mmdet" in root.children else [])]
    for part in (ours, *others):
        part.import_from_location()
    for name, component in ours.module_dict.items():
        if not any(name in other.module_dict for other in others):
            root.register_module(name, module=component)


import_module("mmdet.registry")
for _ours in vars(registry).values():
    if isinstance(_ours, Registry) and _ours.parent is not None:
        _share(_ours)
