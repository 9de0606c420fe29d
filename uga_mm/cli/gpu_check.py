"""Check each back end on a GPU, and time it beside a peer."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", choices=("cuda", "cpu"), default="cuda", help="on a CPU it runs small"
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("work_dirs/gpu_check.json"),
        help="the report (default: %(default)s)",
    )
    parser.add_argument(
        "--peers",
        nargs="+",
        default=[],
        help="outside classes to time as well, as module:Class; see docs/gpu.md",
    )
    parser.add_argument(
        "--only", nargs="+", default=[], help="run the parts whose names contain any of these words"
    )
    parser.add_argument(
        "--minutes", type=float, default=7.5, help="shared among all parts (default: %(default)s)"
    )


def run(args: argparse.Namespace) -> None:
    from uga_mm.benchmark.gpu.check import run_check

    run_check(args.device, args.peers, args.only, args.minutes, args.out)
