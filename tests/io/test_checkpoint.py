import copy
import sys
from pathlib import Path

import pytest
import torch

from tests.tiny import PRETRAIN, UGA
from uga_mm.apis import init_model
from uga_mm.errors import UserError
from uga_mm.io.checkpoint import read_checkpoint, write_checkpoint
from uga_mm.models.loading import load_weights
from uga_mm.structures import ClassSplit

SPLIT = ClassSplit.of("synthetic")


class TouchesWhenLoaded:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_checkpoint_alone_gives_its_model(tiny):
    model = init_model(None, tiny.phase1)
    assert not model.training and model.class_names == SPLIT.base and model.voxel_size == 0.25
    stored = torch.load(tiny.phase1, weights_only=True)["state_dict"]
    torch.testing.assert_close(model.state_dict(), stored, rtol=0, atol=0)


@pytest.mark.parametrize(
    "options, message",
    [
        (
            {"model.classes": {"base": SPLIT.base[::-1], "novel": SPLIT.novel}},
            "another class split",
        ),
        ({"model.classes": "s3dis"}, "another class split"),
        ({"model.backbone.enc_depths": [1, 2]}, "absent in the file"),
        ({"model.backbone.mlp_ratio": 3}, "does not fit"),
        ({"model.with_novel": True}, "is a Phase-1 model"),
    ],
)
def test_a_checkpoint_of_another_model_is_refused(tiny, tmp_path, options, message):
    cfg = tiny.config(PRETRAIN, tmp_path)
    cfg.model.classes = options.pop("model.classes", cfg.model.classes)
    cfg.merge_from_dict(options)
    with pytest.raises(UserError, match=message):
        init_model(cfg, tiny.phase1)


def test_phase_2_adds_a_bias_free_novel_head_and_nothing_else(tiny, tmp_path):
    model, checkpoint = init_model(tiny.config(UGA, tmp_path)), read_checkpoint(tiny.phase1)
    load_weights(model, checkpoint, tiny.phase1, new_novel_head=True)
    state = model.state_dict()
    assert state.pop("decode_head.novel.weight").shape == (4, 16)
    torch.testing.assert_close(state, checkpoint["state_dict"], rtol=0, atol=0)


def test_another_voxel_size_is_pointed_out(tiny, tmp_path, capsys):
    init_model(tiny.config(PRETRAIN, tmp_path, {"model.voxel_size": 0.1}), tiny.phase1)
    assert "trained at voxel_size=0.25" in capsys.readouterr().out


def test_loading_runs_no_pickled_code(tmp_path):
    torch.save({"meta": TouchesWhenLoaded(tmp_path / "ran")}, tmp_path / "model.pth")
    with pytest.raises(UserError, match="more than tensors"):
        init_model(None, tmp_path / "model.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("entry", [{"type": "bystander.Net"}, {"_scope_": "bystander"}])
def test_loading_imports_no_module_that_the_file_names(tiny, tmp_path, monkeypatch, entry):
    (tmp_path / "bystander.py").write_text("Net = dict")
    monkeypatch.syspath_prepend(tmp_path)
    checkpoint = copy.deepcopy(read_checkpoint(tiny.phase1))
    checkpoint["meta"]["model"]["decode_head"]["losses"][0].update(entry)
    write_checkpoint(tmp_path / "model.pth", checkpoint)
    with pytest.raises(UserError, match="not registered"):
        init_model(None, tmp_path / "model.pth")
    assert "bystander" not in sys.modules


@pytest.mark.parametrize(
    "write, message",
    [
        (lambda path, good: None, "no checkpoint at"),
        (lambda path, good: path.touch(), "damaged"),
        (lambda path, good: path.write_bytes(good[: len(good) // 2]), "damaged"),
        (lambda path, good: path.write_text("<html>Not found</html>"), "damaged"),
        (lambda path, good: torch.save({"state_dict": {}}, path), "not written by uga_mm"),
        (lambda path, good: torch.save({"meta": {"format_version": 99}}, path), "newer uga_mm"),
    ],
)
def test_a_file_that_is_no_checkpoint_of_ours(tiny, tmp_path, write, message):
    write(tmp_path / "model.pth", tiny.phase1.read_bytes())
    with pytest.raises(UserError, match=message):
        read_checkpoint(tmp_path / "model.pth")
