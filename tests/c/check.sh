# shellcheck shell=bash
# What the test scripts share.

set -euo pipefail

fail() {
    echo "${BASH_SOURCE[-1]}: ${FUNCNAME[*]:1}: $*" >&2
    exit 1
}

# same ACTUAL EXPECTED
same() {
    [[ $1 == "$2" ]] || fail "$(diff -u <(echo "$2") <(echo "$1") | head -40)"
}

# contains TEXT EXTENDED_REGEX
contains() {
    grep -qE -- "$2" <<<"$1" || fail "no line matches $2 in: $(head -20 <<<"$1")"
}

# run TEST [ARGUMENT...], in an empty directory of its own.
run() {
    (
        cd "$(mktemp -dp .)"
        "$@"
    )
    echo "ok  ${*##*/}"
}
