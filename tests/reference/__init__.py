"""Outputs of the published GFS-VL, PTv3 and RegionPLC on generated inputs and seeded weights.

They were made on a CPU in float32, with the orders not shuffled.
"""

import json
from pathlib import Path

import numpy as np
import torch

from tests.reference.seeded_weights import seeded_tensor

HERE = Path(__file__).parent


def vectors(name):
    with np.load(HERE / f"{name}.npz") as arrays:
        return {k: v if v.dtype.kind == "U" else torch.from_numpy(v) for k, v in arrays.items()}


def published_state(name):
    shapes = json.loads((HERE / f"{name}_keys.json").read_text())
    return {key: torch.from_numpy(seeded_tensor(key, shape)) for key, shape in shapes.items()}
