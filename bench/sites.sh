#!/usr/bin/env bash
# What a call site costs to compile, and in the program: a file with many, less one with a single one.
#
#     sites.sh RACE_INCLUDE_DIR QUILL_INCLUDE_DIR

set -euo pipefail
sites=500
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
flags=(-std=c++17 -O2 -DNDEBUG -fPIC -shared -s "-I$1" "-I$2")

# program HEAD LOGGER_TYPE STATEMENT COUNT: each site has a function and a text of its own.
program() {
    printf '#include <string>\n%b\n' "$1"
    for ((site = 0; site < $4; ++site)); do
        echo "static void f$site($2 *logger, unsigned long id, int lots, double price, const std::string &venue) { ${3/order/order$site}; }"
        echo "__attribute__((used)) static auto *const keep$site = f$site;"
    done
}

# Prints the least processor time of three builds, in milliseconds, and the bytes of code and data.
measure() {
    local TIMEFORMAT='%3U %3S'
    program "$@" >"$work/sites.cpp"
    for _ in 1 2 3; do
        { time "${CXX:-g++}" "${flags[@]}" "$work/sites.cpp" -o "$work/sites.so"; } 2>&1 | awk '{ print 1000 * ($1 + $2) }'
    done | sort -n | head -1
    size "$work/sites.so" | awk 'NR == 2 { print $1 + $2 }'
}

row() {
    { measure "${@:2}" 1 && measure "${@:2}" $((sites + 1)); } | xargs | awk -v name="$1" -v sites=$sites \
        '{ printf "| %s | %d ms | %d B | %.1f ms | %d B |\n", name, $1, $2, ($3 - $1) / sites, ($4 - $2) / sites }'
}

arguments='logger, "order {} filled {} @ {} on {}", id, lots, price, venue'
echo '| | Compiling a file with one | Its code and data | Compiling each further one | Its code and data |'
echo '|---|---|---|---|---|'
row RACE_INFO '#include <race.hpp>' race_logger "RACE_INFO($arguments)"
row RACE_INFOF '#include <race.h>' race_logger 'RACE_INFOF(logger, "order %lu filled %d @ %g on %s", id, lots, price, venue.c_str())'
row "Quill's LOG_INFO" '#include <quill/LogMacros.h>\n#include <quill/Logger.h>' quill::Logger "LOG_INFO($arguments)"
