"""Finding and reading configs."""

import difflib
import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.runner import Runner

from uga_mm.errors import UserError

_PACKAGE = Path(__file__).parents[1]
# An installed copy has the configs inside the package, and a checkout beside it.
SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"

_RUNNER_KEYS = {
    *inspect.signature(Runner).parameters,
    *("custom_imports", "find_unused_parameters", "model_wrapper_cfg", "sync_bn"),
}


def find_config(name: str | Path) -> Path:
    """A file, or else a shipped config, as ``uga/office_1shot`` or ``configs/uga/….py``."""
    shipped = SHIPPED / f"{Path(name).as_posix().removeprefix('configs/').removesuffix('.py')}.py"
    for path in (Path(name), shipped):
        if path.is_file():
            return path
    raise UserError(f"There is no config at {name}, and none of that name in {SHIPPED}")


def load_config(name: str | Path, options: Mapping[str, Any] | None = None) -> Config:
    """Read a config and apply dotted overrides. It runs in ``work_dirs/<folder>/<name>``."""
    path = find_config(name)
    cfg = Config.fromfile(path)
    known = _RUNNER_KEYS | set(cfg)
    for key in options or {}:
        if (top := key.split(".")[0]) not in known:
            guess = "".join(f" Is it {k}?" for k in difflib.get_close_matches(top, known, n=1))
            raise UserError(f"{path} has no setting {top!r}, so {key} would have no effect.{guess}")
    cfg.merge_from_dict(dict(options or {}))
    if not cfg.get("work_dir"):
        cfg.work_dir = str(Path("work_dirs", path.resolve().parent.name, path.stem))
    return cfg
