import argparse
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch

from uga_mm.errors import UserError
from uga_mm.io.foreign_checkpoint import read_foreign_state

both_formats = pytest.mark.parametrize("zipped", [True, False])


class Touch:
    """Makes a file when it is unpickled in the ordinary way."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@both_formats
def test_tensors_are_read_and_no_code_runs(zipped, tmp_path):
    layer = torch.nn.BatchNorm1d(3)
    optimizer = torch.optim.AdamW(layer.parameters())
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=9)
    layer(torch.randn(4, 3)).sum().backward()
    optimizer.step()
    whole = torch.randn(5, 6)
    state = layer.state_dict()
    state.update(view=whole.T[2:, ::2], half=whole.half(), brain=whole.bfloat16(), mask=whole > 0)
    state.update(empty=torch.zeros(0, 3), parameter=layer.weight)
    content = {
        "state_dict": state,
        "optimizer": optimizer.state_dict(),
        "scheduler": {**scheduler.state_dict(), "anneal_func": scheduler.get_lr},
        "best_metric_value": np.float64(0.7),
        "others": [np.eye(2), {1}, Counter("ab"), defaultdict(list, a=[1]), argparse.Namespace()],
        "payload": Touch(tmp_path / "ran"),
    }
    torch.save(content, tmp_path / "model.pth", _use_new_zipfile_serialization=zipped)
    torch.testing.assert_close(read_foreign_state(tmp_path / "model.pth"), state, atol=0, rtol=0)
    assert not (tmp_path / "ran").exists()


@both_formats
def test_a_bare_state_is_read_and_a_cut_one_refused(zipped, tmp_path):
    path = tmp_path / "model.pth"
    torch.save({"weight": torch.ones(900)}, path, _use_new_zipfile_serialization=zipped)
    assert read_foreign_state(path)["weight"].sum() == 900
    path.write_bytes(path.read_bytes()[:-400])
    with pytest.raises(UserError, match="cut short"):
        read_foreign_state(path)


def test_other_files_are_refused(tmp_path):
    path = tmp_path / "model.pth"
    with pytest.raises(UserError, match="no checkpoint at"):
        read_foreign_state(path)
    path.write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(UserError, match="damaged"):
        read_foreign_state(path)
    torch.save(torch.nn.Linear(2, 2), path)
    with pytest.raises(UserError, match="no tensors"):
        read_foreign_state(path)
