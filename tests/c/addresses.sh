#!/usr/bin/env bash
# What can be seen to be an address does not compile.
#
#     addresses.sh INCLUDE_DIR

here=$(realpath "$(dirname "$0")")
# shellcheck source=tests/c/check.sh
source "$here/check.sh"
strict=(-Wall -Wextra -Wshadow -Wconversion -pedantic -Werror -fsyntax-only "-I$1")

each_address_is_one_clear_error_and_all_else_compiles() {
    local source=$here/addresses.cpp cases errors
    "$@" "${strict[@]}" "$source"
    # The preprocessor leaves the cases of this language level.
    cases=$(sed '/^#include/d; /^#define REFUSE/d' "$source" | "$@" -E -DREFUSED -x c++ - | grep -c '^ *REFUSE')
    errors=$("$@" "${strict[@]}" -DREFUSED "$source" 2>&1 | grep 'error:' || true)
    same "$(grep -c 'this type holds an address' <<<"$errors")" "$cases"
    same "$(wc -l <<<"$errors")" "$cases"
}

the_macro_for_c_never_compiles_to_nothing() {
    local program=$'#include <race.h>\nstruct s { char a; int b; };\nvoid f(struct s *s) { RACE_CLEAR_PADDING(OBJECT); }'
    contains "$(gcc "${strict[@]}" -DOBJECT=s -x c - 2>&1 <<<"$program")" 'error.*pass_the_object_and_not_its_address'
    contains "$(clang "${strict[@]}" -DOBJECT='*s' -x c - 2>&1 <<<"$program")" 'error.*use_RACE_KEEP_FIELDS'
}

for standard in c++11 c++20; do
    run each_address_is_one_clear_error_and_all_else_compiles g++ -std=$standard
    run each_address_is_one_clear_error_and_all_else_compiles clang++ -std=$standard -ferror-limit=0
done
run the_macro_for_c_never_compiles_to_nothing
