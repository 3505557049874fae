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

# publish CHECKOUT REPOSITORY: one commit of the files as they are now. The same files give the same commit, which Cargo caches.
publish() (
    export GIT_DIR=$2 GIT_AUTHOR_DATE=2000-01-01T00:00:00Z GIT_COMMITTER_DATE=2000-01-01T00:00:00Z
    git init --quiet --bare --initial-branch=main
    export GIT_WORK_TREE=$1
    cd "$1"
    git add --all
    git -c user.name=test -c user.email=test@localhost commit --quiet --no-verify --no-gpg-sign --message=test
)
