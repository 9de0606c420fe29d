"""The toolbox from Python."""

from uga_mm.apis.config import load_config
from uga_mm.apis.model import init_model
from uga_mm.apis.protocol import run_protocol
from uga_mm.apis.runs import evaluate, train

__all__ = ["evaluate", "init_model", "load_config", "run_protocol", "train"]
