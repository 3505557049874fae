#!/usr/bin/env bash
# Builds a user's project against the tarball and the .deb that are in a directory.
#
#     run.sh PACKAGES_DIR

packages=$(realpath "$1")
# shellcheck source=tests/packages/common.sh
source "$(dirname "$0")/common.sh"

the_tarball_works_wherever_it_is_moved() {
    tar -xf "$packages"/race-*-linux.tar.gz
    mv race-*-linux elsewhere
    local prefix=$PWD/elsewhere
    the_app_works "$prefix/bin/race" -DCMAKE_PREFIX_PATH="$prefix"

    # shellcheck disable=SC2046
    cc "$work/app/app.c" -o plain $(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs race) -Wl,-rpath,"$prefix/lib"
    logs_a_statement "$prefix/bin/race" ./plain

    # As docs/ace.md has it.
    # shellcheck disable=SC2046,SC2016
    c++ -shared -fPIC -pthread "$prefix/share/race/ace/service.cpp" -o librace_ace.so \
        $(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs race ACE) \
        -Wl,-z,nodelete,--version-script="$prefix/share/race/ace/exports.map"
    same "$(nm -D --defined-only --format=just-symbols librace_ace.so)" _make_Race_Service
}

# In a root of its own, whose database knows no libc.
the_deb_is_installed_used_and_removed() {
    mkdir -p root/var/lib/dpkg
    local dpkg=(env PATH="$PATH:/usr/sbin:/sbin" dpkg --root="$PWD/root" --log=/dev/null --force-not-root --force-depends)
    quietly "${dpkg[@]}" --install "$packages"/race_*.deb
    the_app_works "$PWD/root/usr/bin/race" -DCMAKE_PREFIX_PATH="$PWD/root/usr"
    contains "$(cat root/usr/lib/*/pkgconfig/race.pc)" '^prefix=/usr$'
    quietly "${dpkg[@]}" --remove race
    [[ ! -e root/usr ]] || fail "this is left: $(find root/usr)"
}

cd "$work"
run the_tarball_works_wherever_it_is_moved
run the_deb_is_installed_used_and_removed
