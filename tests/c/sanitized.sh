#!/usr/bin/env bash
# Builds and runs the C and C++ tests under a sanitizer, against a librace.so that was built with it.
#
#     sanitized.sh address|thread BUILD_DIR RUST_LIBDIR

here=$(realpath "$(dirname "$0")")
# shellcheck source=tests/c/check.sh
source "$here/check.sh"
sanitizer=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tests=(append arguments strategies state follow order processes threads destructors wrapper)

# The runtime is Rust's, since Clang's may be too old for the library's instrumentation. -Xclang
# keeps Clang from linking its own.
runtime=$(echo "$3"/librustc-*_rt."${sanitizer:0:1}"san.a)
flags="-DSANITIZED -Xclang -fsanitize=$sanitizer -rdynamic"
flags+=" -Wl,--whole-archive,$runtime,--no-whole-archive -lm"

make --silent -C "$here/../.." install-library install-packages BUILD_DIR="$2" PREFIX="$work"
export PKG_CONFIG_PATH=$work/lib/pkgconfig LD_LIBRARY_PATH=$work/lib
# A forked child opens a log of its own, and so starts threads. Each exit would sleep for a second.
export TSAN_OPTIONS=die_after_fork=0:atexit_sleep_ms=0
cd "$work"
mkdir bin
make --silent -f "$here/Makefile" -j "$(nproc)" VPATH="$here" CC="clang $flags" CXX="clang++ $flags" "${tests[@]/#/bin/}"
for test in "${tests[@]}"; do
    # A forked child has lost what its parent's other threads held.
    finds_leaks=$([[ $test == processes ]] && echo 0 || echo 1)
    ASAN_OPTIONS=detect_leaks=$finds_leaks run timeout 300 "$work/bin/$test"
done
