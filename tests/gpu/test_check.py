"""The command ``gpu_check``."""

import json
import os
from importlib.util import find_spec

import pytest
import torch

from uga_mm.benchmark.gpu import parts, precompile
from uga_mm.benchmark.gpu.check import _parts, compare
from uga_mm.benchmark.gpu.stand_in import LibraryConv
from uga_mm.cli.main import main
from uga_mm.ops.backends import get_backend
from uga_mm.ops.octree import build_octree

PEER = """
class Peer:
    def __init__(self, device, scenes, dtype):
        pass

    def forward(self, room):
        return lambda: room.grid.sum()

    def phase2_step(self, room):
        raise MemoryError("too many rooms")
"""


def check(out, *arguments):
    main(["gpu_check", "--device", "cpu", "--out", str(out), *arguments])


@pytest.mark.usefixtures("interpreter_or_gpu")
def test_it_passes_on_a_cpu(tmp_path):
    check(out := tmp_path / "report.json")
    report = json.loads(out.read_text())
    has_peer = bool(find_spec("spconv"))
    assert {part["name"]: part["status"] for part in report["parts"]} == {
        "ops and runs": "passed",
        "speed torch": "passed",
        "speed stand-in": "passed" if has_peer else "skipped",
    }
    assert set(report["parts"][0]["tests"]["passed"]) > {
        "test_reference_vectors[torch-fp32]",
        "test_conv[triton-fp16-6-32-5]",
        "test_both_phases_with_resume[torch-float32]",
    }
    assert report["finished"] and len(report["comparisons"]) == 2 * has_peer


def test_a_failure_ends_in_an_error_and_keeps_what_was_measured(tmp_path, monkeypatch):
    (tmp_path / "outside.py").write_text(PEER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(SystemExit, match="speed outside:Peer"):
        check(out := tmp_path / "report.json", "--peers", "outside:Peer", "--only", "outside")
    (part,) = json.loads(out.read_text())["parts"]
    assert part["status"] == "failed" and "too many rooms" in part["log"]
    assert part["is_peer"] and list(part["rows"]) == ["forward"]


@pytest.mark.parametrize("kind, status", [(parts.Part, "timed out"), (parts.HeadStart, "skipped")])
def test_a_part_that_hangs_is_stopped(kind, status):
    record = kind("nap", ["-c", "import time; time.sleep(60)"]).run(0.2, os.environ)
    assert record["status"] == status and record["seconds"] < 30


@pytest.mark.usefixtures("interpreter_or_gpu")
def test_a_gpu_gets_each_back_end_in_each_precision(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr("uga_mm.benchmark.gpu.check.cuda_convolution", lambda: "torch")
    monkeypatch.setattr("uga_mm.benchmark.gpu.check.find_library", lambda _: "spconv_triton")
    tests, timings = ([part.name for part in group] for group in _parts("cuda", ["a:B"]))
    assert {"ops torch fp32", "ops triton bf16", "runs numba", "runs nccl"} < set(tests)
    assert "speed set-up 512" in tests
    assert timings == ["speed torch", "speed triton", "speed stand-in", "speed a:B"]


def test_comparison_by_hand():
    def timed(subject, seconds, peak_gb):
        rows = {"forward": {"seconds": seconds, "peak_gb": peak_gb}}
        return {"subject": subject, "is_peer": subject == "theirs", "rows": rows}

    assert compare([{}, timed("torch", 2, 3), timed("theirs", 5, 4)]) == [
        {"row": "forward", "ours": "torch", "peer": "theirs", "speed": 2.5, "memory": 0.75}
    ]


def test_the_stand_in_computes_our_convolution():
    pytest.importorskip("spconv")
    from uga_mm.ops.backends.spconv_backend import guarded

    grids = [torch.randint(6, (100, 3)).unique(dim=0) for _ in range(2)]
    level = build_octree(torch.cat(grids), tuple(map(len, grids)), 1, 5)[1][0]
    ops = LibraryConv("spconv")
    for size in (5, 3, 3):  # the last reuses the neighbours
        inputs = (torch.randn(len(level), 4), torch.randn(8, size, size, size, 4), torch.randn(8))
        with guarded(torch.device("cpu")):
            out = ops.conv(*inputs, level)
        expected = get_backend("torch").conv(*inputs, level)
        torch.testing.assert_close(out, expected, atol=1e-4, rtol=1e-4)
    with guarded(torch.device("cpu")):
        precompile.convolve_once("spconv", "cpu", 64)
