# shellcheck shell=bash
# Installs RACE outside the checkout, from the build directory in $1, and copies the tests beside it.

here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
# shellcheck source=tests/c/check.sh
source "$here/check.sh"
build_dir=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
prefix=$work/prefix
tests=$work/tests
strict="-O2 -Wall -Wextra -Werror"

# The build is done, so cargo has nothing to add.
make_install() {
    make --silent -C "$here/../.." CARGO=true BUILD_DIR="$build_dir" "$@"
}

# A hang is a failure. Nothing may be printed into the host, so standard error must stay empty.
check() {
    local logs status=0
    logs=$(mktemp -dp "$work")
    (cd "$logs" && timeout 300 "$@" 2>"$work/stderr") || status=$?
    [[ $status == 0 && ! -s $work/stderr ]] || fail "$* ended with $status: $(cat "$work/stderr")"
    rm -rf "$logs"
}

under_valgrind() {
    check valgrind --quiet --fair-sched=yes --error-exitcode=1 --leak-check=full --show-possibly-lost=no \
        --errors-for-leak-kinds=definite,indirect --soname-synonyms=somalloc=nouserintercepts "$@" | sed 's/$/, under Valgrind/'
}

make_install install DESTDIR="$work/stage" PREFIX="$prefix" CXXFLAGS="$strict"
[[ ! -e $prefix ]] || fail "make install wrote outside DESTDIR"
mv "$work/stage$prefix" "$prefix"
cp -r "$here" "$tests"
mkdir "$tests/bin"
export PATH=$prefix/bin:$PATH
