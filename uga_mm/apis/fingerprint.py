"""Digests of all that a run's result depends on, so that only a like run is ever reused."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.registry import DefaultScope

from uga_mm.datasets import SceneDataset
from uga_mm.datasets.support import SupportSet
from uga_mm.io.cache import digest
from uga_mm.io.checkpoint import read_checkpoint
from uga_mm.models.loading import plain
from uga_mm.registry import DATASETS

_TEST = ("test_cfg", "test_dataloader", "test_evaluator")
# Where and how a run is carried out, and what it logs.
_INCIDENTAL = (
    *("work_dir", "load_from", "pretrain_config", "resume", "launcher", "env_cfg"),
    *("experiment_name", "log_level", "log_processor", "visualizer"),
)
_INCIDENTAL_IN_LOADER = ("num_workers", "persistent_workers", "pin_memory", "prefetch_factor")
_SCENES_READ = 4


class Fingerprints:
    """Data counts by its scenes' names and the content of a few, not by path, so it may move."""

    def __init__(self) -> None:
        self._open = lru_cache(maxsize=None)(_open_dataset)

    def of_training(self, cfg: Config) -> str:
        """The settings, the data, the support set and the weights that the run starts from."""
        start = read_checkpoint(Path(cfg.load_from))["state_dict"] if cfg.get("load_from") else None
        keys = [key for key in cfg if key not in (*_INCIDENTAL, *_TEST)]
        shots = None
        if cfg.get("support"):
            dataset, _ = self._dataset(cfg.train_dataloader)
            support = SupportSet.open(dataset.source, dataset.classes, dataset.names, **cfg.support)
            shots = support.shots
        return digest(self._describe(cfg, keys), plain(shots), start)[:10]

    def of_test(self, cfg: Config) -> str:
        return digest(self._describe(cfg, list(_TEST)))[:10]

    def check_data(self, cfg: Config) -> None:
        self._describe(cfg, list(cfg))

    def _describe(self, cfg: Config, keys: list[str]) -> dict[str, Any]:
        settings = plain({key: cfg.get(key) for key in keys})
        for key, loader in settings.items():
            if key.endswith("_dataloader") and loader:
                loader["data"] = self._dataset(cfg[key])[1]
                for name in _INCIDENTAL_IN_LOADER:
                    loader.pop(name, None)
                for name in ("data_root", "create_with"):
                    loader["dataset"].pop(name, None)
        return settings

    def _dataset(self, loader: Any) -> tuple[SceneDataset, str]:
        return self._open(json.dumps(plain({**loader.dataset, "pipeline": []})))


def _open_dataset(config: str) -> tuple[SceneDataset, str]:
    with DefaultScope.overwrite_default_scope("uga_mm"):
        dataset = DATASETS.build(json.loads(config))
    some = dataset.names[:: -(-len(dataset) // _SCENES_READ)]
    return dataset, digest(dataset.names, [dataset.content_key(name) for name in some])
