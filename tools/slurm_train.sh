#!/usr/bin/env bash
# srun.sh lists the variables.
usage="usage: slurm_train.sh PARTITION JOB_NAME CONFIG WORK_DIR [train.py's options]"
exec bash "$(dirname "$0")/srun.sh" "$1" "$2" train.py "$3" --work-dir "${4:?$usage}" "${@:5}"
