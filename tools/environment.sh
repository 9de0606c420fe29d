# Sourced by the launch scripts. Sets root, and python: $PYTHON, or else that of the active
# environment, or else that of the checkout's .venv.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
python=python
if [[ -z ${VIRTUAL_ENV:-}${CONDA_PREFIX:-} && -x $root/.venv/bin/python ]]; then
    python=$root/.venv/bin/python
fi
python=${PYTHON:-$python}
export PYTHONPATH="$root${PYTHONPATH:+:$PYTHONPATH}"
