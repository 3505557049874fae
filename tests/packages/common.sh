# shellcheck shell=bash
# What the tests of packages share. They work in a directory outside the checkout.

here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
# shellcheck source=tests/c/check.sh
source "$here/../c/check.sh"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$here/app" "$work"
unset LD_LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH

# quietly COMMAND...: its output shows only if it fails.
quietly() {
    "$@" >"$work/output" 2>&1 || fail "$* failed: $(tail -40 "$work/output")"
}

# logs_a_statement RACE PROGRAM...
logs_a_statement() {
    rm -rf log
    "${@:2}"
    contains "$("$1" cat log)" 'valve 3 is at 2\.5 bar'
}

# the_app_works RACE CMAKE_OPTION...
the_app_works() {
    quietly cmake -S "$work/app" -B build "${@:2}"
    quietly cmake --build build --parallel 2
    logs_a_statement "$1" build/shared
    logs_a_statement "$1" build/static
    contains "$(readelf -d build/shared)" 'NEEDED.*\[librace\.so\.0\]'
    [[ $(readelf -d build/static) != *librace* ]] || fail "race::static needs librace.so"
}
