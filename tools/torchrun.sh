#!/usr/bin/env bash
# torchrun.sh RANKS TOOL [ARGUMENT...]: run a tool on RANKS processes of this node.
# Variables: NNODES, NODE_RANK, MASTER_ADDR, PORT and PYTHON.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
exec "$python" -m torch.distributed.run \
    --nnodes="${NNODES:-1}" --node_rank="${NODE_RANK:-0}" --nproc_per_node="$1" \
    --master_addr="${MASTER_ADDR:-127.0.0.1}" --master_port="${PORT:-29500}" \
    "$root/tools/$2" "${@:3}" --launcher pytorch
