# shellcheck shell=bash
# race status on disks that are full or fail, and locks seen from other containers. See run.sh.

# reports STATUS EXTENDED_REGEX COMMAND...
reports() {
    local status=0 said
    said=$("${@:3}" 3>&-) || status=$?
    [[ $status == "$1" ]] && grep -qE -- "$2" <<<"$said"
}

test_status_shows_a_full_disk_to_a_user_who_may_only_read_and_then_its_recovery() {
    mkdir volume && mount -t tmpfs -o size=4M,mode=755 small volume
    start race write volume/log -o queue-size=1M -o file-mode=0644
    echo 1 >&3
    eventually holds volume/log 1
    reports 0 "health +ok" as_nobody race status volume/log

    cat /dev/zero >volume/filler 2>/dev/null || true
    seq 2 5000 >&3
    eventually reports 3 "PROBLEM +writes fail: No space left" as_nobody race status volume/log
    reports 3 "PROBLEM +the disk is full" as_nobody race status volume/log
    reports 3 '^race_write_failures_total.* [1-9]' as_nobody race status volume/log --prometheus

    rm volume/filler
    eventually reports 0 "health +ok" as_nobody race status volume/log
    finish 0
    is_sound volume/log 1 5000
}

# The file system has room, but the device beneath it has none for blocks that were never written.
test_status_shows_a_sync_that_has_failed_while_the_writer_lives_and_after() {
    mkdir backing volume && mount -t tmpfs -o size=8M small backing
    truncate -s 64M backing/image
    mkfs.ext4 -q -O ^has_journal backing/image
    mount -o loop,errors=continue backing/image volume
    start race write volume/log -o queue-dir="$PWD/queue" -o sync-interval=10ms
    echo 1 >&3
    eventually holds volume/log 1
    eventually reports 0 "unsynced +0 B" race status volume/log

    cat /dev/zero >backing/filler 2>/dev/null || true
    seq 2 20000 >&3 || true
    eventually reports 3 "PROBLEM +a sync has failed" race status volume/log
    finish 1
    reports 3 "PROBLEM +a sync has failed" race status volume/log
    reports 3 "writer +dead" race status volume/log
}

test_status_shows_that_logrotate_has_cut_a_part() {
    start race write log
    seq 10 >&3
    eventually holds log 10
    : >log/race_000001.log
    eventually reports 3 "PROBLEM +a part was deleted or cut" race status log
    finish 1
}

test_no_message_names_the_pid_of_a_writer_in_another_container() {
    local contained=(unshare --pid --fork --mount-proc)
    start "${contained[@]}" race write inner
    echo 1 >&3
    eventually holds inner 1
    fails 1 "being written by another process" race write inner </dev/null
    fails 1 "being written by another process" "${contained[@]}" race write inner </dev/null
    reports 0 "alive, perhaps in another container" race status inner
    reports 0 "alive, perhaps in another container" race info inner
    finish 0

    start race write outer
    echo 1 >&3
    eventually holds outer 1
    fails 1 "being written by another process" "${contained[@]}" race write outer </dev/null
    finish 0
}
