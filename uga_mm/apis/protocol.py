"""The benchmark protocol: Phase 1 once, then an independent Phase 2 and test per support set."""

import copy
import gc
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from mmengine.config import Config
from mmengine.dist import barrier, is_main_process

from uga_mm.apis.experiment import Experiment, for_phase1
from uga_mm.apis.fingerprint import Fingerprints
from uga_mm.apis.runs import evaluate, train
from uga_mm.console import say
from uga_mm.engine.distributed import from_first_rank, join_ranks
from uga_mm.engine.work_dir import FINAL, METRICS
from uga_mm.errors import UserError
from uga_mm.evaluation.results import RESULTS, Results, read_results, results_table, update_results
from uga_mm.models.loading import plain

SEEDS = (10, 20, 30, 40, 50)


def run_protocol(
    configs: Sequence[str | Path],
    work_dir: str | Path,
    checkpoint: str | Path | None = None,
    seeds: Sequence[int] | None = None,
    options: Mapping[str, Any] | None = None,
    pretrain_options: Mapping[str, Any] | None = None,
) -> Results:
    """Run what is not yet finished, and return these configs' entries of ``results.json``.

    A run's folder is named by its fingerprint, so runs with other settings lie side by side.
    ``options`` override each config, and those that ``for_phase1`` picks override its Phase 1 too.
    """
    root, options, seeds = Path(work_dir), dict(options or {}), seeds or SEEDS
    if min(seeds) < 0 or len(set(seeds)) < len(seeds):
        raise UserError(f"The seeds must differ and not be negative, unlike {list(seeds)}")
    # Faults in any config should show now, not after hours of the ones before it.
    experiments = {
        str(name): Experiment.load(name, checkpoint, seeds, options, pretrain_options or {})
        for name in configs
    }
    if pretrain_options and all(item.phase1 is None for item in experiments.values()):
        raise UserError("No Phase 1 is trained here, so --pretrain-options would have no effect")
    read_results(root / RESULTS)
    first = experiments[str(configs[0])].config
    join_ranks(first.get("launcher", "none"), first.get("env_cfg", {}))
    options.pop("launcher", None)

    runs, results = _Runs(root), Results()
    for experiment in experiments.values():
        runs.fingerprints.check_data(experiment.config)
        experiment.check_start()
    for name, experiment in experiments.items():
        start = None
        if experiment.phase1 is not None:
            given = {**for_phase1(options), **(pretrain_options or {})}
            shown = "".join(f" {key}={value}" for key, value in given.items())
            say(f"== {name}: Phase 1{' with' if given else ''}{shown}")
            start = runs.model(experiment.phase1, "run")
        entry: dict[str, Any] = {"runs": [], "seeds": [], "models": [], "options": plain(options)}
        results[name] = entry
        for seed, cfg in experiment.runs.items():
            say(f"== {name}" if seed is None else f"== {name}: support set {seed}")
            if start:
                cfg.load_from = str(start)
            model = runs.model(cfg, "run" if seed is None else f"seed_{seed}")
            entry["runs"].append(runs.scores(cfg, model))
            entry["seeds"].append(seed)
            entry["models"].append(model.relative_to(root).as_posix())
            if is_main_process():
                update_results(root / RESULTS, {name: entry})
    say(f"\n{results_table(results)}\nResults: {root / RESULTS}")
    return results


class _Runs:
    """The trainings and tests under one folder, each carried out once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.fingerprints = Fingerprints()

    def model(self, cfg: Config, label: str) -> Path:
        source = Path(cfg.filename).resolve()
        name = f"{label}-{self.fingerprints.of_training(cfg)}"
        model = self.root / source.parent.name / source.stem / name / FINAL
        _make(model, cfg, train)
        return model

    def scores(self, cfg: Config, model: Path) -> dict[str, Any]:
        path = model.parent / f"test-{self.fingerprints.of_test(cfg)}" / METRICS
        _make(path, cfg, lambda placed: evaluate(placed, model))
        return from_first_rank(json.loads(path.read_bytes()) if is_main_process() else {})


def _make(result: Path, cfg: Config, work: Callable[[Config], object]) -> None:
    """Have ``work`` run in the folder of ``result``, its last file, unless that is there."""
    with ExitStack() as stack:
        if is_main_process():
            result.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(result.parent / ".lock")
            try:
                stack.enter_context(lock.acquire(timeout=0))
            except Timeout:
                say(f"Waiting for another command, which is making {result}")
                stack.enter_context(lock)
        if from_first_rank(result.exists()):
            say(f"Already made: {result}")
            return
        cfg = copy.deepcopy(cfg)
        cfg.work_dir, cfg.resume = str(result.parent), True
        work(cfg)
        barrier()  # the first rank writes the result
    gc.collect()  # a runner is full of cycles, and holds the model and optimizer on the device
