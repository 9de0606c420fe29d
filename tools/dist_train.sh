#!/usr/bin/env bash
# One rank per GPU (NCCL), or that many CPU ranks (gloo). torchrun.sh lists the variables.
usage="usage: dist_train.sh CONFIG RANKS [train.py's options]"
exec bash "$(dirname "$0")/torchrun.sh" "${2:?$usage}" train.py "$1" "${@:3}"
