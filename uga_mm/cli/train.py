"""Train Phase 1 or Phase 2, as the config says."""

import argparse

from uga_mm.cli.options import add_run_arguments, overrides


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument(
        "--resume",
        nargs="?",
        const=True,
        metavar="PATH",
        help="go on from this checkpoint, or from the work dir's latest if it has one",
    )
    parser.add_argument("--amp", action="store_true", help="float16 on CUDA, bfloat16 on a CPU")
    parser.add_argument(
        "--auto-scale-lr", action="store_true", help="scale the rate with the batch size"
    )


def run(args: argparse.Namespace) -> None:
    from uga_mm.apis import load_config, train

    options = overrides(args)
    if args.resume:
        options["resume"] = args.resume
    if args.amp:
        options.setdefault("optim_wrapper.dtype", "auto")
    if args.auto_scale_lr:
        options["auto_scale_lr.enable"] = True
    train(load_config(args.config, options))
