"""Generate rooms, train both phases and test, in a few minutes on a CPU."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/demo"))


def run(args: argparse.Namespace) -> None:
    from uga_mm.apis.demo import run_demo

    run_demo(args.work_dir)
