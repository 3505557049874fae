#!/usr/bin/env bash
# Makes each target in turn, goes on after a failure, and ends with one line of totals.
# The targets in $BUILDS are made meanwhile, with the processor time that is left over.
#
#     suites.sh TARGET...
set -uo pipefail

make=("${MAKE:-make}" --no-print-directory)
read -ra builds <<<"${BUILDS:-}"
unset BUILDS
output=$(mktemp)
trap 'rm -f "$output"; jobs -pr | xargs -r kill' EXIT

if ((${#builds[@]})); then
    # A suite that needs a build makes it again, and then shows its errors.
    nice -n 19 "${make[@]}" "${builds[@]}" &>/dev/null &
fi

failed=()
for target in "$@"; do
    began=$SECONDS
    if "${make[@]}" "$target" 2>&1 | tee -a "$output"; then
        echo "=== $target passed in $((SECONDS - began)) s"
    else
        echo "=== $target FAILED in $((SECONDS - began)) s"
        failed+=("$target")
    fi
done

# Cargo and pytest print totals, and the scripts print a line for each test.
count() {
    awk -v word="$1" -v line="^$2(:|  )" '
        $0 ~ line { sum++ }
        /^test result: | in [0-9.]+s/ { for (i = 2; i <= NF; i++) if ($i ~ "^" word) sum += $(i - 1) }
        END { print sum + 0 }' "$output"
}

echo "$(count passed ok) tests passed and $(count failed FAILED) failed;" \
    "$(($# - ${#failed[@]})) of $# suites passed${failed[*]:+, but not ${failed[*]}};" \
    "$((SECONDS / 60)) min $((SECONDS % 60)) s"
((${#failed[@]} == 0))
