"""Convert a raw data set to scene folders, or generate the synthetic one."""

import argparse
import importlib
from pathlib import Path

from uga_mm.errors import UserError
from uga_mm.io.locations import data_path

# Each data set's own options, which are keywords of uga_mm.preparation.<name>.create_<name>.
_OPTIONS = {
    "synthetic": ("train", "val", "points", "seed"),
    "office": (),
    "scannet": (),
    "scannetpp": ("pieces", "labels"),
    "s3dis": (),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", choices=list(_OPTIONS))
    parser.add_argument("--root-path", type=Path, help="the raw download (not for synthetic)")
    parser.add_argument(
        "--out-dir", type=Path, help="default: $UGA_DATA/<dataset>, or data/<dataset>"
    )
    parser.add_argument(
        "--workers", type=int, default=1, help="scenes converted at once (default: 1)"
    )

    synthetic = parser.add_argument_group("synthetic")
    synthetic.add_argument("--train", type=int, help="training rooms (default: 24)")
    synthetic.add_argument("--val", type=int, help="validation rooms (default: 6)")
    synthetic.add_argument("--points", type=int, help="points in each room (default: 20000)")
    synthetic.add_argument("--seed", type=int, help="default: 0")

    scannetpp = parser.add_argument_group("scannetpp")
    scannetpp.add_argument(
        "--pieces",
        choices=["full", "release"],
        help="cover each training scene in full (default), or cut it as GFS-VL's release does, "
        "which its support lists need",
    )
    scannetpp.add_argument(
        "--labels",
        choices=["gfs-vl", "pointcept"],
        help="match raw labels directly as GFS-VL does (default), or through map_benchmark.csv",
    )


def run(args: argparse.Namespace) -> None:
    options = {}
    for dataset, names in _OPTIONS.items():
        for name in names:
            if (value := getattr(args, name, None)) is not None:
                if dataset != args.dataset:
                    raise UserError(f"--{name} is an option of {dataset}, not of {args.dataset}")
                options[name] = value
    if args.dataset != "synthetic":
        if args.root_path is None:
            raise UserError(f"Give --root-path, the folder of the raw {args.dataset} download")
        options["root"] = args.root_path.expanduser()
        if not options["root"].is_dir():
            raise UserError(f"--root-path {args.root_path} is not a folder")
    out_dir = args.out_dir or data_path(f"$UGA_DATA/{args.dataset}")

    module = importlib.import_module(f"uga_mm.preparation.{args.dataset}")
    create = getattr(module, f"create_{args.dataset}")
    create(out_dir=out_dir.expanduser(), workers=args.workers, **options)
