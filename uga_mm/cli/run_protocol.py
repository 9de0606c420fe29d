"""Run configs on five support sets each, from one Phase 1, and print mean ± deviation."""

import argparse
from pathlib import Path

from mmengine.config import DictAction

from uga_mm.cli.options import add_cfg_options, add_launcher


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("configs", nargs="+", metavar="CONFIG", help="files, or shipped configs")
    parser.add_argument(
        "--work-dir",
        type=Path,
        default=Path("work_dirs/protocol"),
        help="holds the runs and results.json (default: %(default)s)",
    )
    parser.add_argument("--checkpoint", type=Path, help="a Phase-1 model, in place of training one")
    parser.add_argument(
        "--seeds", nargs="+", type=int, help="of the support sets (default: 10 20 30 40 50)"
    )
    add_cfg_options(parser)
    parser.add_argument(
        "--pretrain-options",
        nargs="+",
        action=DictAction,
        metavar="KEY=VALUE",
        help="override settings of Phase 1 alone. Of --cfg-options, it gets those about the "
        "network, the data and the machine, but not the schedule, batch size, losses or test",
    )
    add_launcher(parser)


def run(args: argparse.Namespace) -> None:
    from uga_mm.apis import run_protocol

    run_protocol(
        args.configs,
        args.work_dir,
        checkpoint=args.checkpoint,
        seeds=args.seeds,
        options={**(args.cfg_options or {}), "launcher": args.launcher},
        pretrain_options=args.pretrain_options,
    )
