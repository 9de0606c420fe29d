"""Several ranks, on GPUs or CPUs."""

import atexit
import datetime
import gc
import os
import subprocess
from collections.abc import Mapping
from typing import Any, TypeVar

import torch
from mmengine.dist import broadcast_object_list, init_dist, is_distributed
from mmengine.model import MMDistributedDataParallel, is_model_wrapper
from torch import nn

from uga_mm.errors import UserError

T = TypeVar("T")

# For each launcher, a variable that it sets, and a script that starts it.
_LAUNCHERS = {"pytorch": ("RANK", "dist_train.sh"), "slurm": ("SLURM_PROCID", "slurm_train.sh")}


def unwrap(model: nn.Module) -> Any:
    return model.module if is_model_wrapper(model) else model


def join_ranks(launcher: str, env_cfg: Mapping[str, Any]) -> None:
    """Start the process group, unless there is one or none is wanted."""
    if launcher == "none" or is_distributed():
        return
    if launcher in _LAUNCHERS and _LAUNCHERS[launcher][0] not in os.environ:
        variable, script = _LAUNCHERS[launcher]
        raise UserError(
            f"--launcher {launcher} needs a launcher that sets {variable}, as tools/{script} uses"
        )
    options = env_cfg.get("dist_cfg", {})
    if torch.cuda.is_available():
        init_dist(launcher, **options)
        return
    # mmengine's own start-up selects a CUDA device, even for gloo.
    if launcher == "slurm":
        _read_slurm_variables(options.get("port"))
    os.environ.setdefault("LOCAL_RANK", "0")
    timeout = datetime.timedelta(seconds=options.get("timeout", 1800))
    torch.distributed.init_process_group("gloo", timeout=timeout)
    atexit.register(_leave_ranks)


def _leave_ranks() -> None:
    """Stop gloo's threads. One that frees a tensor while Python shuts down aborts the process."""
    gc.collect()  # a finished runner's DDP wrapper still holds the group
    if is_distributed():
        torch.distributed.destroy_process_group()


def _read_slurm_variables(port: int | None) -> None:
    """Set the variables that torchrun would."""
    env = os.environ
    env.update(RANK=env["SLURM_PROCID"], WORLD_SIZE=env["SLURM_NTASKS"])
    env["LOCAL_RANK"] = env.get("SLURM_LOCALID", "0")
    env["MASTER_PORT"] = str(port or env.get("MASTER_PORT", 29500))
    if "MASTER_ADDR" not in env:
        # A job step may run on only some of the job's nodes.
        nodes = env.get("SLURM_STEP_NODELIST") or env["SLURM_NODELIST"]
        try:
            hosts = subprocess.check_output(["scontrol", "show", "hostname", nodes], text=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise UserError(
                f"scontrol cannot name the first of {nodes}: set MASTER_ADDR"
            ) from error
        env["MASTER_ADDR"] = hosts.split()[0]


def from_first_rank(value: T) -> T:
    values = [value]
    broadcast_object_list(values)
    return values[0]


def wrap_for_cpu_ranks(model: nn.Module, find_unused_parameters: bool) -> nn.Module:
    """mmengine's own wrapping passes ``device_ids``, which a CPU model must not have."""
    return MMDistributedDataParallel(
        model, broadcast_buffers=False, find_unused_parameters=find_unused_parameters
    )
