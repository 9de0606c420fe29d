"""Measure speed and memory on the CPU, beside other back ends or outside code."""

import argparse
from pathlib import Path

from uga_mm.cli.options import add_cfg_options

ROWS = (
    "forward",
    "forward_bfloat16",
    "backward",
    "phase2_step",
    "phase2_step_cached",
    "labels",
    "pipeline",
    "test",
    "commands",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS, help="default: all")
    parser.add_argument(
        "--points",
        nargs="+",
        type=int,
        default=[10_000, 100_000],
        help="room sizes in 2 cm voxels (default: %(default)s); a million took 14 GB to train",
    )
    parser.add_argument(
        "--subjects",
        nargs="+",
        default=["numba", "torch"],
        help="our back ends, or outside classes as module:Class, with methods like those of "
        "uga_mm.benchmark.ours.Ours (default: %(default)s)",
    )
    parser.add_argument(
        "--scenes", nargs="+", type=Path, default=[], help="scene folders; default: generated rooms"
    )
    parser.add_argument("--turns", type=int, default=3, help="the median counts (default: 3)")
    parser.add_argument("--out", type=Path, help="a JSON file for the results")
    add_cfg_options(parser)


def run(args: argparse.Namespace) -> None:
    from uga_mm.benchmark.suite import run_benchmark

    run_benchmark(
        args.rows, args.points, args.subjects, args.scenes, args.turns, args.out, args.cfg_options
    )
