"""Several ranks, on GPUs or CPUs."""

import os
from typing import Any

import torch
from mmengine.model import MMDistributedDataParallel, is_model_wrapper
from torch import nn


def unwrap(model: nn.Module) -> Any:
    return model.module if is_model_wrapper(model) else model


def join_cpu_ranks() -> None:
    """mmengine's own start-up selects a CUDA device, even for gloo."""
    torch.distributed.init_process_group("gloo")
    os.environ.setdefault("LOCAL_RANK", "0")


def wrap_for_cpu_ranks(model: nn.Module, find_unused_parameters: bool) -> nn.Module:
    """mmengine's own wrapping passes ``device_ids``, which a CPU model must not have."""
    return MMDistributedDataParallel(
        model, broadcast_buffers=False, find_unused_parameters=find_unused_parameters
    )
