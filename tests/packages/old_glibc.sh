#!/usr/bin/env bash
# What `make dist` has packed runs on glibc 2.17, whose loader and libraries are among its tools.
#
#     old_glibc.sh PACKAGES_DIR TOOLS_PREFIX

packages=$(realpath "$1")
tools=$(realpath "$2")
# shellcheck source=tests/packages/common.sh
source "$(dirname "$0")/common.sh"
cd "$work"
tar -xf "$packages"/race-*-linux.tar.gz
prefix=$(realpath race-*-linux)
old=$tools/x86_64-conda-linux-gnu/sysroot/lib64

on_old_glibc() { LD_BIND_NOW=1 "$old/ld-2.17.so" --inhibit-cache --library-path "$old:$prefix/lib:$tools/lib" "$@"; }
old_race() { on_old_glibc "$prefix/bin/race" "$@"; }

nothing_needs_more_than_glibc_2_17_and_libgcc() {
    local file headers
    for file in "$prefix/bin/race" "$prefix/lib/librace.so"; do
        headers=$(objdump -p "$file")
        same "$( (grep -oP 'GLIBC_\K\S+' <<<"$headers" && echo 2.17) | sort -V | tail -1)" 2.17
        same "$(grep -E 'NEEDED|RPATH|RUNPATH' <<<"$headers" | grep -vE ' (ld-linux-x86-64|lib(c|m|dl|rt|pthread|gcc_s))\.so')" ""
    done
}

both_libraries_and_the_command_run_on_it() {
    contains "$(on_old_glibc "$old/libc.so.6" 2>&1)" 'version 2\.17'
    PATH=$tools/bin:$PATH the_app_works old_race -DCMAKE_PREFIX_PATH="$prefix"
    logs_a_statement old_race on_old_glibc build/shared
    logs_a_statement old_race on_old_glibc build/static
    old_race pack log >/dev/null 2>&1
    contains "$(old_race status log)" 'health +ok'
}

# Settings are checked in turn, and with no log no broker is asked.
the_command_has_the_shipper_with_tls_and_compression() {
    local setting said
    for setting in security.protocol=sasl_ssl compression.type={gzip,zstd}; do
        said=$(old_race ship missing --brokers unused --topic t -X "$setting" -X zzz=1 2>&1) && fail "zzz is accepted"
        contains "$said" zzz
    done
}

run nothing_needs_more_than_glibc_2_17_and_libgcc
run both_libraries_and_the_command_run_on_it
run the_command_has_the_shipper_with_tls_and_compression
