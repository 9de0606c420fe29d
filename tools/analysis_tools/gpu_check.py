#!/usr/bin/env python
import sys

from uga_mm.cli.main import main

if __name__ == "__main__":
    main(["gpu_check", *sys.argv[1:]])
