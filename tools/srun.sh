#!/usr/bin/env bash
# srun.sh PARTITION JOB_NAME TOOL [ARGUMENT...]: run a tool as a Slurm job.
# Variables: GPUS (the number of ranks), GPUS_PER_NODE, CPUS_PER_TASK, SRUN_ARGS, MASTER_PORT,
# PYTHON, and GRES, which is "none" for CPU ranks.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
ranks=${GPUS:-4} # the benchmarks' batch of 12 scenes does not divide among 8
per_node=${GPUS_PER_NODE:-$((ranks < 8 ? ranks : 8))}
set -f # SRUN_ARGS is split into words, but node[1-2] is no file pattern
exec srun -p "$1" --job-name="$2" --gres="${GRES:-gpu:$per_node}" \
    --ntasks="$ranks" --ntasks-per-node="$per_node" --cpus-per-task="${CPUS_PER_TASK:-5}" \
    --kill-on-bad-exit=1 ${SRUN_ARGS:-} \
    "$python" -u "$root/tools/$3" "${@:4}" --launcher slurm
