#!/usr/bin/env bash
# librace_ace.so records a program that was built with no knowledge of it.
#
#     unaware.sh PROGRAM [TEST ROUTE]

# shellcheck source=tests/c/check.sh
source "$(dirname "$0")/../check.sh"
script=$(realpath "$0")
program=$1
ulimit -c 0

# The two routes. Each takes a scenario, and then arguments for the service.
svc_conf() {
    echo "dynamic Race Service_Object * race_ace:_make_Race_Service() \"-d log ${*:2}\"" >svc.conf
    "$program" "$1" -f svc.conf 2>stderr
}

preload() {
    LD_PRELOAD=librace_ace.so RACE_DIR=log RACE_ARGS="${*:2}" "$program" "$1" 2>stderr
}

both() {
    LD_PRELOAD=librace_ace.so RACE_DIR=log svc_conf "$@"
}

# The log has each worker's steps in order, and then the other messages named here.
holds_the_work_and() {
    local text worker
    text=$(race cat log)
    for worker in 0 1 2 3; do
        same "$(sed -n "s/.*worker $worker step //p" <<<"$text")" "$(seq 0 999)"
    done
    same "$(grep -v ' step ' <<<"$text" | grep -oE '(started|late delivery|last words|static destructor|exit hook)$')" \
        "$(printf '%s\n' started 'late delivery' "$@")"
    same "$(wc -l <<<"$text")" $((4002 + $#))
}

is_closed() {
    contains "$(race info "$1" --json)" '"clean": ?true'
}

every_message_is_recorded_up_to_the_exit() {
    "$1" "${2:-exit}" -o queue-size=1MiB
    holds_the_work_and 'static destructor' 'exit hook'
    contains "$(race cat log --type ace)" 'WARNING.*orders.*late delivery$'
    same "$(cat stderr)" ""
    same "$(echo log*)" log
    is_closed log
}

the_last_message_before_an_abort_is_recorded() {
    local status=0
    ("$1" abort) 2>/dev/null || status=$?
    same $status 134
    holds_the_work_and 'last words'
}

a_forked_worker_records_in_a_log_of_its_own() {
    local child
    child=$("$1" fork)
    same "$(race cat log | grep -oE '(started|[0-9]+ in the parent)$')" "$(echo started && seq -f '%g in the parent' 0 49)"
    contains "$(race cat "log.$child")" "$child.*in the child$"
    same "$(race cat log | grep -c 'in the child')" 0
    is_closed log
    is_closed "log.$child"
}

# Overlayfs, the root of a container, does not keep a lock that only a mapping holds.
on_overlayfs() {
    local isolate=(unshare --mount) mounts
    [[ $EUID == 0 ]] || isolate+=(--map-root-user)
    mkdir layers
    # The layers are on a tmpfs, since this directory may be on an overlayfs itself.
    mounts='mount -t tmpfs layers layers && cd layers && mkdir lower upper work merged &&
        mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work merged && cd merged'
    "${isolate[@]}" sh -c "$mounts" || fail "this test needs to mount an overlayfs in a namespace of its own, and cannot"
    "${isolate[@]}" sh -c "$mounts"' && exec "$@"' - "$script" "$program" "$@"
}

a_daemon_takes_over_the_log_of_its_parent() {
    mkdir queues
    "$1" daemon -o queue-dir=queues
    until [[ $(race cat log --tail 1) == *'exit hook' ]] && (is_closed log 2>/dev/null); do
        same "$(echo log*)" log
        sleep 0.1
    done
    holds_the_work_and 'static destructor' 'exit hook'
}

standard_error_is_kept_and_the_type_is_changed_on_request() {
    "$1" exit -s -x -t 7
    same "$(wc -l <stderr)" 4004
    same "$(race cat log --type 7 | wc -l)" 4004
}

# The program may stop or go on, but it is told why.
a_mistake_is_reported_through_ace() {
    "$1" exit -o queue-size=lots || true
    contains "$(cat stderr)" 'RACE is not recording: .*queue-size'
    "$1" exit -q || true
    contains "$(cat stderr)" 'RACE is not recording: unknown argument "-q"'
    touch log
    "$1" exit || true
    contains "$(cat stderr)" 'RACE is not recording: .*log'
}

a_preloaded_program_whose_log_cannot_be_opened_logs_as_before() {
    touch log
    preload exit
    same "$(grep -vc 'RACE is not recording' stderr)" 4004
}

if (($# > 1)); then
    "${@:2}"
    exit
fi

same "$(readelf -d "$program" | grep -c librace)" 0
for route in svc_conf preload; do
    run every_message_is_recorded_up_to_the_exit $route
    run every_message_is_recorded_up_to_the_exit $route reopen
    run the_last_message_before_an_abort_is_recorded $route
    run a_forked_worker_records_in_a_log_of_its_own $route
    run on_overlayfs a_forked_worker_records_in_a_log_of_its_own $route
    run a_daemon_takes_over_the_log_of_its_parent $route
    run standard_error_is_kept_and_the_type_is_changed_on_request $route
    run a_mistake_is_reported_through_ace $route
done
run every_message_is_recorded_up_to_the_exit both
run every_message_is_recorded_up_to_the_exit preload shell
run every_message_is_recorded_up_to_the_exit preload close-descriptors
run a_preloaded_program_whose_log_cannot_be_opened_logs_as_before
