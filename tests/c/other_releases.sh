#!/usr/bin/env bash
# Tests an installed copy of RACE with releases that Debian lacks: an older ACE and a newer {fmt}.
#
#     other_releases.sh BUILD_DIR OLD_ACE_PREFIX FMT_PREFIX

# shellcheck source=tests/c/installation.sh
source "$(dirname "$0")/installation.sh"

old_ace=$(realpath "$2")
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig LD_LIBRARY_PATH=$prefix/lib

echo "--- {fmt}"
CPLUS_INCLUDE_PATH=$(realpath "$3")/include make --silent -C "$tests" -j "$(nproc)" fmt
check "$tests/bin/fmt20"
check "$tests/bin/fmt_property"

echo "--- C++98, with ACE 6"
export PKG_CONFIG_PATH=$old_ace/lib/pkgconfig:$PKG_CONFIG_PATH LD_LIBRARY_PATH=$old_ace/lib:$LD_LIBRARY_PATH
# That ACE was built with an older glibc, whose names for two structs are part of its symbols.
cxx98="c++ -std=c++98 -Dsiginfo_t=siginfo -Ducontext_t=ucontext"
make_install install-ace PREFIX="$prefix" CXX="$cxx98" CXXFLAGS="$strict -pedantic -isystem $old_ace/include"
clang++ -std=c++98 -Wall -Wextra -Werror -fsyntax-only -isystem "$old_ace/include" -x c++ "$prefix/include/race_ace.hpp"
make --silent -C "$tests" -j "$(nproc)" ace ACE_CXX="$cxx98"
check "$tests/bin/backend"
check "$tests/bin/blocks"
check "$tests/ace/unaware.sh" "$tests/bin/unaware"
