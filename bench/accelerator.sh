#!/usr/bin/env bash
# Everything to measure on a GPU or TPU, in one call, with the JAX that is installed there:
# the batch sweep, the stage profile and the parity check, all on `mjx`.
#
#     bash bench/accelerator.sh OUT_DIR [WHEEL_DIR]
#
# On a machine with no network, WHEEL_DIR holds the wheels that it lacks, such as those of
# `pip download --no-deps mujoco-core mujoco-mjx gymnax typer metaworld==3.1.2` and their needs.
set -uo pipefail
out=$(realpath -m "${1:?usage: accelerator.sh OUT_DIR [WHEEL_DIR]}")
mkdir -p "$out"
export PYTHONPATH
PYTHONPATH=$(realpath "$(dirname "$0")/..")

if [ -n "${2:-}" ]; then
  # The parity check looks for the original's scripted policies in this folder.
  extras="${TMPDIR:-/tmp}/metaworld-3.1.2-policies"
  python -m pip install -q --no-index --no-deps --target "$extras" "$2"/*.whl || exit
  PYTHONPATH+=":$extras"
fi
cd "$(dirname "$0")/.." || exit
python -c 'import jax; print(jax.__version__, jax.devices())' | tee "$out/device.txt"

status=0
python -m jaxenvs._cli bench MetaWorld/pick-place-v3 --backend mjx --json \
  --num-envs 256 --num-envs 4096 --num-envs 16384 --num-envs 65536 | tee "$out/sweep.json" || status=1
python bench/profile_stages.py | tee "$out/profile.txt" || status=1
check=../shared/metaworld/check.py
[ -f "$check" ] || check=shared/metaworld/check.py
if [ -f "$check" ]; then
  python "$check" --backend mjx --tasks "${TASKS:-MT10}" --variations 10 --no-v1 |
    tee "$out/parity.txt" || status=1
else
  echo "Parity was not checked: the recordings of the original are absent." | tee "$out/parity.txt"
fi
exit $status
