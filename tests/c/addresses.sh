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

a_description_that_would_not_be_found_or_lacks_an_enums_names_does_not_compile() {
    local program='#include <race.hpp>
        namespace app { enum class Side { buy }; struct Quote { int bid; }; }
        RACE_RECORD(app::Quote, bid)
        struct Order { std::vector<app::Side> sides; };
        RACE_RECORD(Order, sides)
        Order read(const race::Entry &entry) { return entry.as<Order>(); }' errors
    errors=$(g++ -std=c++11 "${strict[@]}" -x c++ - 2>&1 <<<"$program" || true)
    contains "$errors" 'error.*in its own namespace'
    contains "$errors" 'error.*needs a RACE_ENUM'
}

for standard in c++11 c++20; do
    run each_address_is_one_clear_error_and_all_else_compiles g++ -std=$standard
    run each_address_is_one_clear_error_and_all_else_compiles clang++ -std=$standard -ferror-limit=0
done
run the_macro_for_c_never_compiles_to_nothing
run a_description_that_would_not_be_found_or_lacks_an_enums_names_does_not_compile
