#!/usr/bin/env bash
# Installs the package in a new virtual environment outside the checkout, and runs pytest there.
#
#     run.sh TOOLS BUILT PACKAGE [PYTEST_ARGUMENT...]
#
# TOOLS holds the packages that the tests import, BUILT holds race, and PACKAGE is a wheel or a URL.
set -euo pipefail

here=$(realpath "$(dirname "$0")")
tools=$(realpath "$1")
built=$(realpath "$2")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

python3 -m venv --without-pip "$scratch/venv"
python3 -m pip --python "$scratch/venv/bin/python" install --quiet "$3"
export PATH=$scratch/venv/bin:$built:$PATH PYTHONPATH=$tools PYTHONDONTWRITEBYTECODE=1
cd "$scratch"
python -m mypy.stubtest --concise racelog._native
python -m pytest --quiet -p no:cacheprovider --basetemp "$scratch/tests" "$here" "${@:4}"
