#!/usr/bin/env bash
# The units and the alerts of docs/operating.md, and the metrics. It takes race and promtool from PATH.

# shellcheck source=tests/packages/common.sh
source "$(dirname "$0")/common.sh"
cd "$work"

# Each example whose first line is the path of a file becomes that file, here.
awk '/^```/ { file = "" } /^# \/etc\// { file = $2; sub(".*/", "", file) } file { print >file }' "$here/../../docs/operating.md"
sed -i -e "s|/usr/bin/race|$(command -v race)|" ./*.service

systemd_finds_no_fault_in_any_unit() {
    local units=("$work"/race-*@.*)
    same ${#units[@]} 7
    same "$(systemd-analyze verify --man=no "${units[@]/@./@plant.}" 2>&1)" ""
}

race_takes_the_arguments_of_each_unit() {
    local arguments
    for unit in "$work"/race-{record,pack,mirror,ship}@.service; do
        read -ra arguments < <(sed -n 's/^ExecStart=[^ ]*//p' "$unit")
        # It stops at the first argument that it does not know.
        quietly race "${arguments[@]}" --help
    done
}

promtool_accepts_the_metrics_and_the_alerts_use_no_others() {
    local log=$'a "log"\\\n' metric
    seq 10 | race write "$log"
    race cat "$log" --cursor audit >/dev/null
    race status "$log" --prometheus >race.prom
    quietly promtool check metrics <race.prom
    quietly promtool check rules "$work/race.rules.yml"
    while read -r metric; do
        contains "$(cat race.prom)" "^$metric\{"
    done < <(grep -oP '\brace_[a-z_]+' "$work/race.rules.yml")
}

run systemd_finds_no_fault_in_any_unit
run race_takes_the_arguments_of_each_unit
run promtool_accepts_the_metrics_and_the_alerts_use_no_others
