"""The benchmarks' configs, once built, against the published protocol."""

import numpy as np
import pytest
import torch
import yaml
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DefaultScope

from tests.tiny import MODEL
from uga_mm.apis import init_model, load_config
from uga_mm.apis.config import SHIPPED
from uga_mm.datasets.transforms.base import build_pipeline
from uga_mm.registry import TEACHERS
from uga_mm.structures import ClassSplit

BENCHMARKS = ["scannet", "scannet200", "scannetpp", "s3dis"]
SMALL = {key: value for key, value in MODEL.items() if "backbone" in key}


def built(name):
    """The config, its model, and the optimizer's group for each parameter's name."""
    cfg = load_config(name, SMALL)
    model = init_model(cfg)
    with DefaultScope.overwrite_default_scope("uga_mm"):
        optimizer = build_optim_wrapper(model, cfg.optim_wrapper).optimizer
    group_of = {p: group for group in optimizer.param_groups for p in group["params"]}
    return cfg, model, {name: group_of[p] for name, p in model.named_parameters()}


def crop_size(cfg):
    (crop,) = [s for s in cfg.train_dataloader.dataset.pipeline if s["type"] == "SphereCrop"]
    return crop["max_points"]


@pytest.mark.parametrize("kind", ["pretrain", "supervised"])
@pytest.mark.parametrize("name", BENCHMARKS)
def test_phase_1(name, kind):
    cfg, model, groups = built(f"{kind}/{name}")
    for parameter, group in groups.items():
        assert group["lr"] == pytest.approx(6e-4 if ".blocks." in parameter else 6e-3)
        assert group["weight_decay"] == 0.05
    assert cfg.optim_wrapper.optimizer.type == "AdamW"
    assert (cfg.train_cfg.max_epochs, cfg.train_cfg.val_interval) == (800, 8)
    assert (cfg.train_dataloader.batch_size, model.data_preprocessor.mix_prob) == (12, 0.8)
    assert crop_size(cfg) == (204_800 if name == "scannetpp" else 102_400)
    assert len(model.decode_head.losses) == 2
    classes, supervised = ClassSplit.of(name), kind == "supervised"
    assert model.class_names == (classes.names if supervised else classes.base)
    assert cfg.train_dataloader.dataset.get("novel_labels", False) == supervised


@pytest.mark.parametrize("shots", [1, 5])
@pytest.mark.parametrize(
    ("method", "name", "variant"),
    [(method, name, "") for method in ("gfs_vl", "uga") for name in BENCHMARKS]
    + [("uga", name, "_as_published") for name in BENCHMARKS[:3]],
)
def test_phase_2(method, name, variant, shots):
    cfg, model, groups = built(f"{method}/{name}_{shots}shot{variant}")
    rate = 7e-3 if name == "scannetpp" and not variant else 1e-3
    for parameter, group in groups.items():
        assert group["lr"] == pytest.approx(rate if "head" in parameter else rate / 10)
        assert group["weight_decay"] == 0
    assert cfg.optim_wrapper.optimizer.type == "Adam" and "param_scheduler" not in cfg
    budget = (64, 40) if variant and shots == 5 else (12, 20)
    assert (cfg.train_dataloader.batch_size, cfg.train_cfg.max_epochs) == budget
    assert (cfg.support.shots, cfg.teacher_per_batch) == (shots, bool(variant))
    assert (crop_size(cfg), model.data_preprocessor.mix_prob) == (102_400, 0)
    assert len(model.decode_head.losses) == 1 and model.decode_head.novel.bias is None
    assert not cfg.default_hooks.checkpoint.get("save_best")
    assert (model.voxel_size, model.voting) == (0.02, True)
    assert model.thinning == (0.01 if name == "scannetpp" else None)

    steps = [step["type"].removesuffix("Transform") for step in cfg.label_pipeline]
    assert steps == ["Selection", *["UBFilter"] * (method == "uga"), "Infill"]
    assert (cfg.optim_wrapper.type == "UGOptimWrapper") == (method == "uga")
    if name != "s3dis":
        teacher = TEACHERS.build(cfg.teacher)
        assert (teacher.temperature, teacher.select_threshold) == (1, 0.6)
        assert teacher.infill_threshold == (0.9 if name == "scannet200" else 0.95)


def test_a_large_scene_is_cut_to_one_point_in_each_of_102400_voxels():
    pipeline = build_pipeline(load_config("uga/scannet_1shot").train_dataloader.dataset.pipeline)
    rng = np.random.default_rng(0)
    coord = rng.random((200_000, 3), np.float32) * 1.5
    fields = dict(coord=coord, color=coord, normal=coord, label=np.zeros(len(coord), int))
    scene = pipeline({**fields, "name": "cube", "voxel_size": 0.02, "rng": rng})["inputs"]
    assert len(scene["grid"]) == len(scene["grid"].unique(dim=0)) == 102_400
    within_voxel = scene["coord"] - 0.02 * scene["grid"]
    assert torch.all(within_voxel.amax(0) - within_voxel.amin(0) < 0.0201)


def test_the_model_index_lists_only_files_that_exist():
    root = SHIPPED.parent
    for metafile in yaml.safe_load((root / "model-index.yml").read_text())["Import"]:
        content = yaml.safe_load((root / metafile).read_text())
        assert all((root / entry["README"]).is_file() for entry in content["Collections"])
        assert all((root / entry["Config"]).is_file() for entry in content["Models"])
