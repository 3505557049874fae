#!/usr/bin/env bash
# Installs RACE outside the checkout, and builds and runs the C, C++ and ACE tests against that copy.
#
#     run.sh BUILD_DIR OLD_ACE_PREFIX FMT_PREFIX

here=$(realpath "$(dirname "$0")")
# shellcheck source=tests/c/check.sh
source "$here/check.sh"
build_dir=$(realpath "$1")
old_ace=$(realpath "$2")
FMT_PREFIX=$(realpath "$3")
export FMT_PREFIX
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
mkdir "$tests/bin" "$tests/bin98"
export PATH=$prefix/bin:$PATH
check "$tests/installed.sh" "$prefix"
check "$tests/addresses.sh" "$prefix/include"
check "$tests/statements/mistakes.sh" "$prefix/include" "$FMT_PREFIX/include"
check "$tests/ignored.sh" "$prefix/include"

echo "--- CMake"
cmake -S "$tests" -B "$work/cmake" -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build "$work/cmake" --parallel "$(nproc)" >/dev/null
(cd "$work/cmake" && ctest --timeout 300 --output-on-failure)

echo "--- Cargo's output directory"
cc -pthread -D_GNU_SOURCE "$tests/append.c" -o "$work/uninstalled" -I"$here/../../include" -L"$build_dir" -lrace
LD_LIBRARY_PATH=$build_dir check "$work/uninstalled"

echo "--- pkg-config"
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig LD_LIBRARY_PATH=$prefix/lib
make --silent -C "$tests" -j "$(nproc)"
for test in append-static order processes threads loading destructors backend padding{,98}-{gcc,clang} typed-clang; do
    check "$tests/bin/$test"
done
for test in append arguments batches batches-cpp strategies state follow order threads loading destructors wrapper typed-gcc backend blocks; do
    under_valgrind "$tests/bin/$test"
done
for test in printf98 printf_property fmt20 fmt_property survival sink; do
    check "$tests/bin/$test"
done
check "$tests/bin/described11"
under_valgrind "$tests/bin/described17"
under_valgrind "$tests/bin/records"
under_valgrind "$tests/bin/printf"
under_valgrind "$tests/bin/fmt14"
# A forked child has lost what its parent's other threads held.
under_valgrind --leak-check=no "$tests/bin/processes"
check "$tests/declared.sh" "$tests/bin/declared"
check "$tests/declared.sh" "$tests/bin/declared-cpp"
check "$tests/ace/unaware.sh" "$tests/bin/unaware"

echo "--- C++98, with ACE 6"
export PKG_CONFIG_PATH=$old_ace/lib/pkgconfig:$PKG_CONFIG_PATH LD_LIBRARY_PATH=$old_ace/lib:$LD_LIBRARY_PATH
# That ACE was built with an older glibc, whose names for two structs are part of its symbols.
cxx98="c++ -std=c++98 -Dsiginfo_t=siginfo -Ducontext_t=ucontext"
make_install install-ace PREFIX="$prefix" CXX="$cxx98" CXXFLAGS="$strict -pedantic -isystem $old_ace/include"
clang++ -std=c++98 -Wall -Wextra -Werror -fsyntax-only -isystem "$old_ace/include" -x c++ "$prefix/include/race_ace.hpp"
make --silent -C "$tests" -j "$(nproc)" ace ACE_CXX="$cxx98" ACE_OUT=bin98
check "$tests/bin98/backend"
check "$tests/bin98/blocks"
check "$tests/ace/unaware.sh" "$tests/bin98/unaware"
