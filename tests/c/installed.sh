#!/usr/bin/env bash
# What `make install` left.
#
#     installed.sh PREFIX

here=$(realpath "$(dirname "$0")")
# shellcheck source=tests/c/check.sh
source "$here/check.sh"
prefix=$1
strict=(-Wall -Wextra -Wshadow -Wconversion -pedantic -Werror -fsyntax-only "-I$prefix/include")

declared_functions() {
    cc -E -P "$prefix/include/race.h" | grep -oE '\brace_[a-z_]*[a-z]\(' | tr -d '(' | sort -u
}

exports() {
    nm --extern-only --defined-only --format=just-symbols "$@" | sort
}

dynamic_entries() {
    readelf -d "$prefix/lib/librace.so" | sed -n "s/.*($1).*\[\(.*\)\]/\1/p"
}

the_libraries_export_the_functions_of_the_header_and_nothing_else() {
    same "$(exports -D "$prefix/lib/librace.so")" "$(declared_functions)"
    same "$(exports "$prefix/lib/librace.a")" "$(declared_functions)"
    same "$(exports -D "$prefix/lib/librace_ace.so")" _make_Race_Service
}

librace_has_its_soname_and_needs_only_libc_and_libgcc() {
    same "$(dynamic_entries SONAME)" librace.so.0
    same "$(dynamic_entries NEEDED | grep -v ^ld-linux | sort)" $'libc.so.6\nlibgcc_s.so.1'
}

each_header_compiles_alone_without_a_warning() {
    cc -std=c99 "${strict[@]}" -Wstrict-prototypes -x c - <<<'#include <race.h>'
    c++ -std=c++98 "${strict[@]}" -x c++ - <<<'#include <race.h>'
    c++ -std=c++11 "${strict[@]}" -Wold-style-cast -x c++ - <<<'#include <race.hpp>'
    clang -std=c99 "${strict[@]}" -x c - <<<'#include <race.h>'
    clang++ -std=c++98 "${strict[@]}" -x c++ - <<<'#include <race.h>'
    c++ -std=c++17 "${strict[@]}" -x c++ - <<<$'#include <race.hpp>\n#include <race_ace.hpp>'
}

a_payload_that_is_not_plain_does_not_compile() {
    local payload
    for payload in 'std::vector<std::string>()' '&logger'; do
        contains "$(c++ -std=c++11 "${strict[@]}" -x c++ - 2>&1 <<<"#include <race.hpp>
            void f(race::Logger &logger) { logger.append(1, $payload); }")" 'RACE records bytes'
    done
}

the_command_has_its_manual_and_completions() {
    contains "$(cat "$prefix/share/man/man1/race.1")" '^\.TH'
    contains "$(bash -c 'source "$1" && complete -p race' - "$prefix/share/bash-completion/completions/race")" race
    [[ -s $prefix/share/zsh/site-functions/_race && -s $prefix/share/fish/vendor_completions.d/race.fish ]]
}

the_test_of_bad_arguments_leaves_no_function_out() {
    local function
    for function in $(declared_functions); do
        grep -qw "$function" "$here/arguments.c" || fail "arguments.c does not call $function"
    done
}

run the_libraries_export_the_functions_of_the_header_and_nothing_else
run librace_has_its_soname_and_needs_only_libc_and_libgcc
run each_header_compiles_alone_without_a_warning
run a_payload_that_is_not_plain_does_not_compile
run the_command_has_its_manual_and_completions
run the_test_of_bad_arguments_leaves_no_function_out
