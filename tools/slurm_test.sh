#!/usr/bin/env bash
# srun.sh lists the variables.
usage="usage: slurm_test.sh PARTITION JOB_NAME CONFIG CHECKPOINT [test.py's options]"
exec bash "$(dirname "$0")/srun.sh" "$1" "$2" test.py "$3" "${4:?$usage}" "${@:5}"
