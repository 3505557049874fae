#!/usr/bin/env bash
# Builds and runs the C, C++ and ACE tests against an installed copy of RACE.
#
#     run.sh BUILD_DIR

# shellcheck source=tests/c/installation.sh
source "$(dirname "$0")/installation.sh"

check "$tests/installed.sh" "$prefix"
check "$tests/addresses.sh" "$prefix/include"
check "$tests/statements/mistakes.sh" "$prefix/include"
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
for test in append-static order packed processes threads loading destructors backend padding{,98}-{gcc,clang} typed-clang; do
    check "$tests/bin/$test"
done
for test in append arguments batches batches-cpp strategies state follow order threads loading destructors wrapper typed-gcc backend blocks; do
    under_valgrind "$tests/bin/$test"
done
for test in printf98 printf_property survival sink; do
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
