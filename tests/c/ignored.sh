#!/usr/bin/env bash
# From C++17 on, an append whose outcome is ignored gets a warning.
#
#     ignored.sh INCLUDE_DIR

here=$(realpath "$(dirname "$0")")
# shellcheck source=tests/c/check.sh
source "$here/check.sh"
include=$1

each_ignored_outcome_is_a_warning() {
    local program='#include <race.hpp>
        void f(race::Logger &logger, race::Batch &batch) {
            logger.append(1, "a");
            logger.commit(batch);
            (void)logger.append(1, "a");
        }'
    same "$("$1" -std=c++17 -fsyntax-only "-I$include" -x c++ - 2>&1 <<<"$program" | grep -c 'warning: ignoring')" 2
}

run each_ignored_outcome_is_a_warning g++
run each_ignored_outcome_is_a_warning clang++
