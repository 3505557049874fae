#!/bin/sh
# Makes the librace.a that users get. Cargo's archive exports all of Rust's runtime, which would clash with
# another Rust library in the same program. Linked into one object, it needs to export only race_*.
#
#     archive.sh BUILD_DIR ARCHIVE
set -eu

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

${NM:-nm} -D --defined-only "$1/librace.so" >"$scratch/exports"
# shellcheck disable=SC2046
${LD:-ld} -r --gc-sections --force-group-allocation -o "$scratch/race.o" $(sed 's/.* /-u /' "$scratch/exports") "$1/librace.a"
${OBJCOPY:-objcopy} --wildcard --keep-global-symbol='race_*' --strip-unneeded -R .llvmbc -R .llvmcmd "$scratch/race.o"
${AR:-ar} rcsD "$scratch/librace.a" "$scratch/race.o"
install -Dm644 "$scratch/librace.a" "$2"
