"""The synthetic configs, shrunk so that a run takes about a second.

Use the ``tiny`` fixture: ``train(tiny.config("uga/synthetic_1shot", tmp_path))``.
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from mmengine.config import Config

from uga_mm.apis import load_config, train
from uga_mm.io.checkpoint import read_checkpoint
from uga_mm.preparation.synthetic import create_synthetic

PRETRAIN, GFS_VL, UGA = "pretrain/synthetic", "gfs_vl/synthetic_1shot", "uga/synthetic_1shot"
VOXEL_SIZE = 0.25

MODEL = {
    "model.voxel_size": VOXEL_SIZE,
    "model.backbone.enc_channels": [16, 16],
    "model.backbone.enc_depths": [1, 1],
    "model.backbone.dec_channels": [16],
    "model.backbone.dec_depths": [1],
    "model.backbone.patch_size": 32,
    "model.backbone.norm_momentum": 0.3,
}


def create_rooms(root):
    """Four training rooms, and an odd number to score."""
    create_synthetic(root, train=4, val=3, points=10_000)
    return root


@dataclass(frozen=True)
class Tiny:
    data_root: Path
    phase1: Path | None = None

    @classmethod
    def pretrained(cls, data_root, work_dir):
        bare = cls(data_root)
        cfg = bare.config(PRETRAIN, work_dir, {"train_cfg.max_epochs": 6})
        return replace(bare, phase1=train(cfg))

    def options(self, name):
        """The overrides for the config ``name``: two epochs of two steps."""
        options = {**MODEL, "train_cfg.max_epochs": 2, "train_dataloader.batch_size": 2}
        for loop in ("train", "val", "test"):
            options[f"{loop}_dataloader.dataset.data_root"] = str(self.data_root)
            options[f"{loop}_dataloader.dataset.voxel_size"] = VOXEL_SIZE
        if "pretrain" not in str(name):
            options["load_from"] = str(self.phase1)
        if "uga/" in str(name):
            options["optim_wrapper.basis_batches"] = 2
            options["optim_wrapper.gate.warmup"] = 1
        return options

    def config(self, name, work_dir, options=None):
        cfg = load_config(
            name, {**self.options(name), "work_dir": str(work_dir), **(options or {})}
        )
        # The runner logs its config three times, and formatting takes 0.3 s each time.
        return Config(cfg.to_dict(), filename=cfg.filename, format_python_code=False)

    def arguments(self, name, options=None):
        """The same overrides, for the end of a command line."""
        merged = {**self.options(name), **(options or {})}
        return ["--cfg-options", *(f"{key}={value}" for key, value in merged.items())]


def weights(path):
    return read_checkpoint(path)["state_dict"]


def assert_same_weights(first, second):
    torch.testing.assert_close(weights(first), weights(second), rtol=0, atol=0)


def logged_steps(work_dir):
    """What the run's ``scalars.json`` holds for each logged training step."""
    (path,) = Path(work_dir).rglob("scalars.json")
    return [record for record in map(json.loads, path.read_text().splitlines()) if "lr" in record]
