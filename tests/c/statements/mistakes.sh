#!/usr/bin/env bash
# What the compiler makes of statements, right and wrong.
#
#     mistakes.sh INCLUDE_DIR

here=$(realpath "$(dirname "$0")")
# shellcheck source=tests/c/check.sh
source "$here/../check.sh"
strict=(-Wall -Wextra -Wshadow -Wconversion -Wformat=2 -pedantic -Werror "-I$1" -DFMT_HEADER_ONLY)

# compile HEADER STATEMENTS COMPILER...
compile() {
    "${@:3}" "${strict[@]}" -O1 -c -o statements.o - 2>&1 <<<"#include <$1>
        void f(race_logger *logger, const char *text);
        void f(race_logger *logger, const char *text) { (void)text; $2; }"
}

each_wrong_format_is_one_error_that_says_what_is_wrong() {
    local errors words
    errors=$("$@" "${strict[@]}" -fsyntax-only "$here/mistakes.cpp" 2>&1 | grep 'error:' || true)
    while read -r words; do
        grep -qF -- "$words" <<<"$errors" || fail "no error says \"$words\" in: $errors"
    done < <(sed -n 's|.*; *// ||p' "$here/mistakes.cpp")
    same "$(wc -l <<<"$errors")" "$(grep -c '^ *RACE_' "$here/mistakes.cpp")"
}

printf_formats_are_checked_and_right_ones_draw_no_warning() {
    same "$(compile race.h 'RACE_INFOF(logger, "plain"); RACE_EVERY_NTHF(logger, RACE_LEVEL_INFO, 2, "%s", text)' "$@")" ""
    contains "$(compile race.h 'RACE_INFOF(logger, "%d", text)' "$@")" 'error: format .*int'
    contains "$(compile race.h 'RACE_INFOF(logger, text)' "$@")" 'error'
    contains "$(compile race.h 'RACE_LOGF(logger, *text, "", "a level that varies")' "$@")" 'error'
}

a_formatter_checks_its_own_spec() {
    local statement='RACE_INFO(logger, "{:SPEC}", 1.5L)' compiler=(g++ -std=c++14 -x c++ -include fmt/format.h)
    same "$(compile race.hpp "${statement/SPEC/.2f}" "${compiler[@]}")" ""
    contains "$(compile race.hpp "${statement/SPEC/d}" "${compiler[@]}")" 'invalid (format|type) specifier'
}

cpp11_is_told_what_to_use() {
    contains "$(compile race.hpp 'RACE_INFO(logger, "{}", text)' g++ -std=c++11 -x c++)" 'need C\+\+14; RACE_INFOF'
}

nothing_is_left_of_a_statement_below_the_floor() {
    compile race.hpp 'RACE_DEBUG(logger, "secret {}", text); RACE_DEBUGF(logger, "secret"); RACE_INFO(logger, "kept")' \
        g++ -std=c++14 -x c++ -DRACE_LEVEL_FLOOR=RACE_LEVEL_INFO
    same "$(grep -aoE 'secret|kept' statements.o | sort -u)" kept
}

run each_wrong_format_is_one_error_that_says_what_is_wrong g++ -std=c++14
run each_wrong_format_is_one_error_that_says_what_is_wrong clang++ -std=c++20 -ferror-limit=0
for compiler in gcc clang; do
    run printf_formats_are_checked_and_right_ones_draw_no_warning $compiler -std=c99 -x c
    run printf_formats_are_checked_and_right_ones_draw_no_warning $compiler -std=c++98 -x c++
done
run a_formatter_checks_its_own_spec
run cpp11_is_told_what_to_use
run nothing_is_left_of_a_statement_below_the_floor
