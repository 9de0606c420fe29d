"""Both phases through the Runner, on the tiny rooms."""

import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from mmengine.dataset import pseudo_collate
from mmengine.hooks import Hook
from scipy.special import expit

from tests.devices import needs_gpu
from tests.tiny import GFS_VL, PRETRAIN, UGA, Tiny, assert_same_weights, logged_steps, weights
from uga_mm.apis import init_model, train
from uga_mm.datasets.sampler import SampleKey
from uga_mm.engine.hooks.basis import base_gradients
from uga_mm.errors import UserError
from uga_mm.io.checkpoint import read_checkpoint
from uga_mm.registry import DATASETS, RUNNERS

NO_VALIDATION = {"val_cfg": None, "val_dataloader": None, "val_evaluator": None}
# All the randomness that the model has.
RANDOM_MODEL = {"model.backbone.drop_path": 0.3, "model.data_preprocessor.mix_prob": 0.5}


def run(tiny, name, work_dir, options=None):
    return train(tiny.config(name, work_dir, {**NO_VALIDATION, **(options or {})}))


@pytest.fixture(scope="module")
def uga_run(tiny, tmp_path_factory):
    return run(tiny, UGA, tmp_path_factory.mktemp("uga"))


def differ(first, second):
    return not torch.equal(*(weights(path)["decode_head.base.weight"] for path in (first, second)))


@pytest.mark.usefixtures("uga_run")  # draws the support set
def test_novel_labels_of_training_scenes_change_nothing_but_through_support_masks(
    tiny, tmp_path, monkeypatch
):
    def both_phases(name, root):
        monkeypatch.setenv("UGA_CACHE", str(tmp_path / name / "cache"))
        phase1 = run(Tiny(root), PRETRAIN, tmp_path / name / "1", {"train_cfg.max_epochs": 1})
        modes = {"cached": {}, "per_batch": {"teacher_per_batch": True}}
        rooms = Tiny(root, phase1)
        return [phase1, *(run(rooms, UGA, tmp_path / name / mode, modes[mode]) for mode in modes)]

    root = shutil.copytree(tiny.data_root, tmp_path / "scrambled")
    shots = [line.split() for line in (root / "synthetic_regis_1_10.txt").read_text().splitlines()]
    rng = np.random.default_rng(0)
    for path in root.glob("train/*/segment.npy"):
        own = [int(index) for index, scene in shots if root / scene == path.parent]
        others = [label for label in (-1, 5, 6, 7, 8) if label not in own]
        labels = np.load(path)
        np.save(path, np.where(np.isin(labels, others), rng.choice(others, len(labels)), labels))
    models = both_phases("true", tiny.data_root)
    for pair in zip(models, both_phases("false", root), strict=True):
        assert_same_weights(*pair)

    # The comparison can fail: a change within a support mask does reach the model.
    labels = np.load(path := root / shots[0][1] / "segment.npy")
    labels[np.flatnonzero(labels == int(shots[0][0]))[::2]] = -1
    np.save(path, labels)
    assert differ(run(Tiny(root, models[0]), UGA, tmp_path / "mask"), models[1])


def test_a_few_shot_run_refuses_novel_labels(tiny, tmp_path):
    with pytest.raises(UserError, match="novel_labels"):
        run(tiny, UGA, tmp_path, {"train_dataloader.dataset.novel_labels": True})


def test_uga_with_an_open_gate_and_filter_is_gfs_vl(tiny, tmp_path, uga_run):
    gfs_vl = run(tiny, GFS_VL, tmp_path / "gfs_vl")
    opened = {"optim_wrapper.fixed_scale": 1, "label_pipeline.1.quantile": 1}
    assert_same_weights(run(tiny, UGA, tmp_path / "open", opened), gfs_vl)
    assert differ(run(tiny, UGA, tmp_path / "filter", {"optim_wrapper.fixed_scale": 1}), uga_run)


def test_u_and_s_are_logged_at_each_step(uga_run):
    steps = logged_steps(uga_run.parent)
    assert [step["iter"] for step in steps] == [1, 2, 3, 4] and steps[0]["s"] == 1
    assert len({step["u_raw"] for step in steps}) == 4
    for step in steps[1:]:
        assert step["s"] == pytest.approx(expit(5 * (0.5 - step["u"])), rel=1e-5)


def test_tensorboard_by_config(tiny, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    backends = [{"type": "LocalVisBackend"}, {"type": "TensorboardVisBackend"}]
    run(tiny, UGA, tmp_path, {"visualizer.vis_backends": backends})
    (path,) = tmp_path.rglob("events.out.tfevents*")
    board = events.EventAccumulator(str(path)).Reload()
    for name in ("loss", "u", "s"):
        expected = [step[name] for step in logged_steps(tmp_path)]
        assert [event.value for event in board.Scalars(name)] == pytest.approx(expected, abs=1e-6)


def test_the_basis_covers_both_heads_and_the_last_stage_and_is_zero_on_the_novel_head(uga_run):
    basis = read_checkpoint(uga_run.with_name("latest.pth"))["optimizer"]["basis"]
    model = init_model(None, uga_run)
    phi = [*model.backbone.decoder[0].parameters(), *model.decode_head.parameters()]
    assert basis.shape == (2, sum(parameter.numel() for parameter in phi))
    torch.testing.assert_close(basis @ basis.T, torch.eye(2))
    novel = model.decode_head.novel.weight.numel()
    assert not basis[:, -novel:].any() and basis[:, -novel - 5 : -novel].all()


def test_a_base_gradient_is_the_phase_1_models_on_a_whole_batch(tiny, tmp_path):
    dataset = DATASETS.build(tiny.config(PRETRAIN, tmp_path).train_dataloader.dataset)
    model = init_model(None, tiny.phase1)
    names = ["backbone.decoder.0.up.0.weight", "decode_head.base.bias"]
    (found,) = base_gradients(model.train(), names, dataset, (1, 4), seed=3)
    assert model.training and all(p.grad is None and p.requires_grad for p in model.parameters())

    data = pseudo_collate([dataset[SampleKey(3, 0, scene)] for scene in range(4)])
    batch = model.eval().data_preprocessor(data)["inputs"]
    F.cross_entropy(model(batch), batch.label, ignore_index=-1).backward()
    expected = torch.cat([model.get_parameter(name).grad.flatten() for name in names])
    assert float(F.cosine_similarity(found, expected, dim=0)) == pytest.approx(1, abs=1e-3)


def test_runs_share_a_basis_until_the_model_changes(tiny, tmp_path, cache_dir):
    other = replace(tiny, phase1=run(tiny, PRETRAIN, tmp_path / "1", {"train_cfg.max_epochs": 1}))
    for rooms, seed, entries in ((tiny, 10, 1), (tiny, 20, 1), (other, 10, 2)):
        run(rooms, UGA, tmp_path / "2", {"support.seed": seed, "train_cfg.max_epochs": 1})
        assert len(list(cache_dir.glob("basis/*.safetensors"))) == entries


class Interrupt(Hook):
    def __init__(self, step):
        self.step = step

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        if runner.iter == self.step:
            raise KeyboardInterrupt


@pytest.mark.parametrize(
    "name, options, resumed_options, step, first_step_again",
    [
        (PRETRAIN, RANDOM_MODEL, {}, 3, 3),
        (UGA, RANDOM_MODEL, {"train_dataloader.num_workers": 2}, 5, 5),
        (UGA, {"optim_wrapper.dtype": "bfloat16", "optim_wrapper.apply_to": "step"}, {}, 5, 5),
        # The fourth epoch ends within a step, so the run goes back to the end of the third.
        (UGA, {"optim_wrapper.accumulative_counts": 3, "train_cfg.max_epochs": 5}, {}, 9, 7),
    ],
    ids=["phase 1", "workers", "bfloat16", "accumulation"],
)
@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU adds in no fixed order")
def test_a_resumed_run_ends_bit_for_bit_like_an_unbroken_one(
    tiny, tmp_path, name, options, resumed_options, step, first_step_again
):
    options = {"train_cfg.max_epochs": 3, "default_hooks.logger.interval": 1, **options}
    unbroken = run(tiny, name, tmp_path / "unbroken", options)
    runner = RUNNERS.build(tiny.config(name, tmp_path / "broken", {**NO_VALIDATION, **options}))
    runner.register_hook(Interrupt(step))
    with pytest.raises(KeyboardInterrupt):
        runner.train()
    resume = {"resume": str(tmp_path / "broken/latest.pth"), **resumed_options}
    assert_same_weights(run(tiny, name, tmp_path / "resumed", {**options, **resume}), unbroken)
    assert logged_steps(tmp_path / "resumed")[0]["iter"] == first_step_again


def test_resuming_with_other_settings_is_refused(tiny, tmp_path, uga_run):
    options = {"resume": str(uga_run.with_name("latest.pth")), "support.seed": 20}
    with pytest.raises(UserError, match="another support"):
        run(tiny, UGA, tmp_path, options)


def test_phase_1_leaves_its_best_model_also_when_the_best_came_before_resuming(tiny, tmp_path):
    class Scores(Hook):
        def after_val_epoch(self, runner, metrics=None):
            metrics["mIoU_base"] = {1: 50.0, 2: 70.0, 3: 60.0}[runner.epoch]

    for epochs in (2, 3):  # the first has nothing to resume
        options = {"train_cfg.max_epochs": epochs, "train_cfg.val_interval": 1, "resume": True}
        runner = RUNNERS.build(tiny.config(PRETRAIN, tmp_path, options))
        runner.register_hook(Scores())
        runner.train()
    epochs = [read_checkpoint(tmp_path / f"{n}.pth")["meta"]["epoch"] for n in ("model", "latest")]
    assert epochs == [2, 3]


@needs_gpu
def test_uga_trains_in_float16_on_a_gpu(tiny, tmp_path):
    model = run(tiny, UGA, tmp_path, {"optim_wrapper.dtype": "auto", "train_cfg.max_epochs": 6})
    assert all(value.isfinite().all() for value in weights(model).values())
    assert any(step["s"] < 1 and math.isfinite(step["u"]) for step in logged_steps(tmp_path))
