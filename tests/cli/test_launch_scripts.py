"""The Slurm scripts against mocks of srun and scontrol, and the protocol on two ranks."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.tiny import GFS_VL, assert_same_weights
from uga_mm.apis import evaluate, run_protocol
from uga_mm.cli.main import main

TOOLS = Path(__file__).parents[2] / "tools"

SRUN = """#!/usr/bin/env bash
printf '%s\\n' "$@" > srun.arguments
shift 2 # -p PARTITION
while [[ $1 == --* ]]; do
    [[ $1 == --ntasks=* ]] && export SLURM_NTASKS=${1#*=}
    shift
done
for ((task = 0; task < SLURM_NTASKS; task++)); do
    SLURM_PROCID=$task SLURM_LOCALID=$task SLURM_NODELIST='node[1-2]' "$@" &
    tasks+=($!)
done
for task in "${tasks[@]}"; do wait "$task" || exit; done
"""
SCONTROL = """#!/usr/bin/env bash
[[ "$*" == 'show hostname node[1-2]' ]] && printf '127.0.0.1\\n127.0.0.2\\n'
"""


@pytest.fixture
def launch(tmp_path):
    for name, text in {"srun": SRUN, "scontrol": SCONTROL}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    def run(script, *arguments, **variables):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = str(probe.getsockname()[1])
        env = {k: v for k, v in os.environ.items() if not k.startswith(("SLURM_", "MASTER_"))}
        env.update(PATH=f"{tmp_path}:{env['PATH']}", PORT=port, MASTER_PORT=port)
        env.update(CUDA_VISIBLE_DEVICES="", GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")
        env.update({"PYTHON": sys.executable, **variables})
        command = [TOOLS / script, *map(str, arguments)]
        subprocess.run(command, env=env, cwd=tmp_path, check=True, timeout=300)

    return run


@pytest.mark.parametrize(
    ("tool", "rest"), [("train", ["c.py", "--work-dir", "a b"]), ("test", ["c.py", "a b"])]
)
def test_what_srun_is_asked(launch, tmp_path, tool, rest):
    variables = {"GPUS": "6", "GPUS_PER_NODE": "3", "SRUN_ARGS": "--time=5 --qos=x"}
    launch(f"slurm_{tool}.sh", "big", "job", "c.py", "a b", "k=[1, 2]", PYTHON="true", **variables)
    assert (tmp_path / "srun.arguments").read_text().splitlines() == [
        *("-p", "big", "--job-name=job", "--gres=gpu:3", "--ntasks=6", "--ntasks-per-node=3"),
        *("--cpus-per-task=5", "--kill-on-bad-exit=1", "--time=5", "--qos=x"),
        *("true", "-u", str(TOOLS / f"{tool}.py"), *rest, "k=[1, 2]", "--launcher", "slurm"),
    ]


def test_slurm_and_torchrun_train_alike_on_two_cpu_ranks(launch, tiny, tmp_path, capsys):
    options = tiny.arguments(GFS_VL)
    launch("slurm_train.sh", "cpu", "job", GFS_VL, "slurm", *options, GPUS="2", GRES="none")
    (log,) = tmp_path.glob("slurm/*/*[0-9].log")
    assert "GPU number: 2" in log.read_text()

    protocol = ["run_protocol.py", GFS_VL, "--work-dir", "out", "--seeds", "20", "10"]
    launch("torchrun.sh", 2, *protocol, *options)
    entry = json.loads((tmp_path / "out/results.json").read_text())[GFS_VL]
    models = [tmp_path / "slurm/model.pth", tmp_path / "out" / entry["models"][1]]
    assert_same_weights(*models)
    alone = evaluate(tiny.config(GFS_VL, tmp_path / "alone"), models[0])
    assert entry["runs"][1]["IoU"] == pytest.approx(alone["IoU"], abs=0.05)

    # The number of ranks is no setting: one rank finds the runs finished.
    run_protocol([GFS_VL], tmp_path / "out", seeds=[10], options=tiny.options(GFS_VL))
    assert capsys.readouterr().out.count("Already made") == 2


def test_a_launcher_that_is_not_there(tmp_path, monkeypatch):
    monkeypatch.delenv("SLURM_PROCID", raising=False)
    with pytest.raises(SystemExit, match="sets SLURM_PROCID"):
        main(["train", GFS_VL, "--launcher", "slurm", "--work-dir", str(tmp_path)])


def test_help_needs_no_torch():
    code = "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules)); "
    code += "from uga_mm.cli.main import main; main(['train', '--help'])"
    assert subprocess.check_output([sys.executable, "-c", code]).split()[-1] == b"False"
