#!/usr/bin/env bash
# Runs the crash tests with their temporary files on a new overlayfs. Call it in a mount namespace.
#
#   on_overlay.sh KILLS PROGRAM [ARGUMENT...]

set -euo pipefail
scratch=$(mktemp -d)
trap 'umount "$scratch/merged"; rm -rf "$scratch"' EXIT
mkdir "$scratch"/{lower,upper,work,merged}
mount -t overlay overlay -o "lowerdir=$scratch/lower,upperdir=$scratch/upper,workdir=$scratch/work" "$scratch/merged"
TMPDIR=$scratch/merged RACE_KILLS=$1 "${@:2}"
