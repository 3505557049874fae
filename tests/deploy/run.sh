#!/usr/bin/env bash
# Tests RACE in containers, under other users, and beside operators' tools.
# It needs root. All that it mounts is its own, in a namespace that ends with it.
#
#   run.sh BUILD_DIR [PATTERN]

HERE=$(realpath "$(dirname "$0")")
# shellcheck source=tests/c/check.sh
source "$HERE/../c/check.sh"
# shellcheck source=tests/deploy/common.sh
source "$HERE/common.sh"
# shellcheck source=tests/deploy/cases.sh
source "$HERE/cases.sh"
# shellcheck source=tests/deploy/health.sh
source "$HERE/health.sh"

if [[ -z ${RACE_SCRATCH:-} ]]; then
    unshare --mount true || fail "THESE TESTS CANNOT RUN: they need root, to make a mount namespace"
    RACE_SCRATCH=$(mktemp -d)
    trap 'rm -rf "$RACE_SCRATCH"' EXIT
    RACE_SCRATCH=$RACE_SCRATCH unshare --mount --pid --fork --mount-proc "$0" "$@"
    exit
fi

# Copies, which another user can reach wherever the checkout is.
mount -t tmpfs -o mode=755 scratch "$RACE_SCRATCH"
install -m 755 "$1/race" "$RACE_SCRATCH"
install -m 755 "$1/librace.so" "$RACE_SCRATCH/librace.so.0"
cd "$RACE_SCRATCH"
cc -std=c99 -Wall -Wextra -Werror -pthread -I"$HERE/../../include" "$HERE/host.c" -o host librace.so.0 -Wl,-rpath,"$PWD"
PATH=$PWD:$PATH:/usr/sbin:/sbin

set -o errtrace
passed=0 failed=0
for name in $(compgen -A function test_ | grep -e "${2:-}"); do
    install -d -m 755 "$name"
    # In the background, since `set -e` does not hold within a condition.
    (cd "$name" && trap '((BASH_SUBSHELL > 1)) || echo "line $LINENO: $BASH_COMMAND" >&2' ERR && "$name") </dev/null &
    if wait $!; then
        echo "ok  $name" && ((++passed))
    else
        echo "FAILED  $name" && ((++failed))
    fi
done
echo "deployments: $passed passed, $failed failed"
((passed > 0 && failed == 0))
