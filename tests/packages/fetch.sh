#!/usr/bin/env bash
# A CMake project fetches RACE from a git URL. To be quick, it builds RACE's own crates without optimization, and
# finds the dependencies in CARGO_TARGET_DIR.
#
#     fetch.sh BUILD_DIR

race=$(realpath "$1")/race
# shellcheck source=tests/packages/common.sh
source "$(dirname "$0")/common.sh"

a_project_fetches_race_and_builds_it_once() {
    mkdir .cargo
    printf '[profile.dev.package.%s]\nopt-level = 0\ndebug = false\n' race{log,-core,-ffi,-index,-logfile,-pack,-schema,-snapshot} >.cargo/config.toml
    the_app_works "$race" -DRACE_URL="file://$work/race.git" -DRACE_CARGO_PROFILE=dev -DRACE_CARGO_TARGET_DIR="${CARGO_TARGET_DIR:?}"
    [[ $(cmake --build build 2>&1) != *@(Compiling|Linking)* ]] || fail "a second build has work to do"
}

publish "$here/../.." "$work/race.git"
cd "$work"
run a_project_fetches_race_and_builds_it_once
