#!/usr/bin/env bash
# One rank per GPU (NCCL), or that many CPU ranks (gloo). torchrun.sh lists the variables.
usage="usage: dist_test.sh CONFIG CHECKPOINT RANKS [test.py's options]"
exec bash "$(dirname "$0")/torchrun.sh" "${3:?$usage}" test.py "$1" "$2" "${@:4}"
