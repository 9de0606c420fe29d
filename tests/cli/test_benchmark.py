import json
import sys

import numpy as np
import pytest
import torch

from tests import tiny
from uga_mm.benchmark.commands import time_commands
from uga_mm.benchmark.room import make_room
from uga_mm.cli.benchmark import ROWS
from uga_mm.cli.main import main

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's /proc")

OUTSIDE = """
import numpy as np

class Hungry:
    def forward(self, room):
        return lambda: np.ones(300_000_000, np.uint8)
"""


def test_a_room_has_the_asked_voxels_also_from_several_scenes(tmp_path):
    folder = tmp_path / "scene"
    folder.mkdir()
    cells = np.indices((10, 10, 2)).reshape(3, -1).T
    coord = np.repeat(cells * 0.1, 5, axis=0).astype(np.float32)
    for name, values in dict(coord=coord, color=100 + coord, normal=coord).items():
        np.save(folder / f"{name}.npy", values)
    room = make_room(450, [folder])
    assert len(np.unique(room.grid, axis=0)) == len(room.feat) == len(room.label) == 450
    assert len(room.coord) == 3 * 450


def test_every_row_runs_beside_an_outside_class(tmp_path, monkeypatch):
    (tmp_path / "outside_peer.py").write_text(OUTSIDE)
    monkeypatch.syspath_prepend(tmp_path)
    rows = [row for row in ROWS if row != "commands"]
    small = [f"{key}={json.dumps(value)}" for key, value in tiny.MODEL.items() if "backbone" in key]
    main(
        [
            *("benchmark", "--points", "5000", "--turns", "1", "--out", str(tmp_path / "out.json")),
            *("--subjects", "numba", "outside_peer:Hungry", "--rows", *rows),
            *("--cfg-options", "optim_wrapper.basis_batches=2", *small),
        ]
    )
    report = json.loads((tmp_path / "out.json").read_text())
    assert report["threads"] == torch.get_num_threads()
    ours = {r["row"]: r for r in report["rows"] if r["subject"] == "numba"}
    outside = {r["row"]: r for r in report["rows"] if r["subject"] != "numba"}
    assert list(ours) == rows
    assert list(outside) == ["forward", "forward_bfloat16"]  # its float32 pass stands in
    peer = outside["forward"]
    assert peer["added_gb"] == pytest.approx(0.3, abs=0.03)
    assert peer["relative"] == pytest.approx(peer["seconds"] / ours["forward"]["seconds"])


def test_the_commands_run_and_each_has_its_own_peak_of_memory():
    peaks = {record["subject"]: record["peak_gb"] for record in time_commands(make_room(5000))}
    assert len(peaks) == 5
    # 46 million weights, their gradients and Adam's two moments are 0.74 GB; a test has the first.
    assert peaks["train, Phase 1"] - 0.5 > peaks["test"] > peaks["create_data"]
