# shellcheck shell=bash
# Each function whose name begins with test_ is a test. See run.sh.

SMALL=(-o part-soft-limit=16K -o part-hard-limit=32K)

test_a_log_on_overlayfs_has_one_writer_and_a_cursor_one_consumer() {
    enter_overlay
    seq 3 | race write other
    start race write log
    seq 10 >&3
    eventually holds log 10
    fails 1 "being written by process ${started:?}" race write log </dev/null
    fails 1 "being written" race export other log --force
    fails "$(grep -n F_OFD_SETLK "$HERE/host.c" | cut -d: -f1)" F_OFD_SETLK host lock-as-format-1 log/race.status </dev/null
    finish 0
    is_sound log 1 10

    start race cat log --follow --cursor audit
    eventually test -s out
    fails 1 "in use by process $started" race cat log --cursor audit
    kill "$started"
    finish 0
}

test_a_writer_of_format_1_keeps_others_out_on_any_file_system() {
    for enter in true enter_overlay; do
        $enter
        cp -r "$HERE/../logs/v1" log
        start host lock-as-format-1 log/race.status
        eventually test -s out
        fails 1 "being written" race write log </dev/null
        finish 0
        race write log </dev/null 2>/dev/null
    done
}

test_a_forked_child_does_not_keep_its_dead_parents_lock() {
    enter_overlay
    for sandbox in "" "host sandbox ENOSYS"; do
        rm -rf log
        # shellcheck disable=SC2086
        start $sandbox host leave-child log
        eventually test -s out
        wait "$started" 2>/dev/null || true
        race write log </dev/null 2>/dev/null 3>&-
        exec 3>&-
        is_sound log 1 100
    done
}

test_a_log_that_is_moved_keeps_its_writer_its_retention_and_its_follower() {
    start race write log "${SMALL[@]}" -o retain-size=200K
    echo 1 >&3
    eventually holds log 1
    race cat log --follow --format raw >followed 2>/dev/null 3>&- &
    local follower=$!
    eventually test -s followed
    mv log old
    seq 5 | race write log 3>&-
    seq 2 30000 >&3
    finish 0
    eventually grep -qx 30000 followed
    kill $follower
    is_sound log 1 5
    same "$(race cat old --tail 1000 --format raw)" "$(seq 29001 30000)"
    (($(cat old/*.log | wc -c) < 300000)) || fail "retention has stopped"
}

test_a_log_that_is_deleted_ends_its_writer_and_its_follower_without_more_input() {
    for enter in true enter_overlay; do
        $enter
        start race write log
        echo 1 >&3
        eventually holds log 1
        race cat log --follow >followed 2>complaint 3>&- &
        eventually test -s followed
        rm -r log
        eventually grep -q "was deleted" err
        eventually grep -q "no RACE log" complaint
        eventually test ! -e "/proc/$started/fd/0"
        finish 1
        ! grep recover err || fail "a recovery is promised"
    done
}

test_a_deleted_status_lets_no_second_writer_in() {
    start race write log
    seq 10 >&3
    eventually holds log 10
    kill -STOP "$started"
    rm log/race.status
    fails 1 "being written by process $started" race write log </dev/null
    kill -CONT "$started"
    finish 1
    contains "$(cat err)" "race.status was deleted"
}

test_logrotate_is_reported_and_the_writer_goes_on_in_a_new_part() {
    for rule in copytruncate create nocreate; do
        start race write $rule
        seq 10 >&3
        eventually holds $rule 10
        printf '%s/*.log {\n%s\nrotate 1\n}\n' "$PWD/$rule" $rule >rule
        logrotate --force --state state rule 3>&-
        eventually grep -q "race_000001.log was" err
        seq 11 20 >&3
        finish 1
        same "$(race cat $rule --format raw 2>/dev/null)" "$(seq 11 20)"
        fails 3 race_000001.log race cat $rule
    done
}

test_a_part_that_is_rotated_just_before_it_ends_is_reported() {
    for harm in "truncate -s 0" "mv -t ."; do
        rm -rf log
        start race write log "${SMALL[@]}"
        seq 10 >&3
        eventually holds log 10
        $harm log/race_000001.log
        seq 11 3000 >&3
        finish 1
        contains "$(cat err)" "race_000001.log was"
    done
}

test_a_reader_in_the_middle_of_a_part_that_is_truncated_reports_damage() {
    seq 200000 | race write log
    mkfifo pipe
    race cat log --format raw >pipe 2>err &
    started=$!
    { read -r _ && : >log/race_000001.log && cat >/dev/null; } <pipe
    finish 3
    contains "$(cat err)" "damage in race_000001.log"
}

test_a_writer_that_opens_as_root_and_becomes_the_service_keeps_its_retention() {
    install -d -o 65534 -g 65534 -m 750 home home/log
    install -d -g 65534 -m 770 shared
    for log in home/log home/new/log shared; do
        host become-service $log retain-size 400K part-soft-limit 50K part-hard-limit 100K
        (($(cat $log/*.log | wc -c) < 600000)) || fail "retention has stopped in $log"
    done
    same "$(find home ! -user 65534)" ""
}

test_what_root_does_to_a_services_log_leaves_it_the_services() {
    install -d -o 65534 -g 65534 home
    seq 10 | as_nobody race write home/log
    seq 11 3000 | race write home/log "${SMALL[@]}"
    race cat home/log --cursor audit >/dev/null
    killed host die-behind-claim home/log
    same "$(find home ! -user 65534 -o ! -group 65534)" ""
    echo last | as_nobody race write home/log 2>/dev/null
    same "$(as_nobody race cat home/log --cursor audit | wc -l)" 101
}

test_root_is_not_led_by_a_link_to_write_outside_the_log() {
    seq 10 | race write log
    echo precious >elsewhere
    ln -sf ../elsewhere log/race.status
    fails 1 "race.status" race write log </dev/null
    same "$(cat elsewhere)" precious

    install -d -o 65534 -g 65534 home
    seq 10 | as_nobody race write home/log
    mkdir roots && ln -s ../../roots home/log/cursors
    fails 1 "is a link" race cat home/log --cursor audit
    same "$(ls roots)" ""
}

test_a_log_remembers_who_may_read_it() {
    seq 3000 | sed 's/.*/{"id":&}/' | race write log --key-field id -o file-mode=0600 "${SMALL[@]}"
    seq 3000 | race write log -o retain-size=32K "${SMALL[@]}" 2>/dev/null
    race cat log --cursor audit >/dev/null 2>&1
    same "$(find log -perm /077)" ""

    echo open | race write shared
    echo secret | race write shared -o file-mode=0600
    echo secret again | race write shared
    same "$(grep -rl secret shared | xargs stat -c %a)" 600

    (umask 077 && echo 1 | race write group -o file-mode=0660 && chgrp -R 65534 group && seq 3000 |
        race write group "${SMALL[@]}" && race cat group --cursor audit >/dev/null)
    same "$(find group -type f -printf '%m %G\n' | sort -u)" "660 65534"
}

test_a_host_that_prints_to_closed_descriptors_harms_no_file() {
    host print-while-closed log part-hard-limit 2K || fail "host.c failed in line $?"
    is_sound log 1 600
}

test_a_volume_mounted_on_squashfs_takes_a_log() {
    mkdir -p image/volume root
    mksquashfs image root.img -quiet -no-progress
    mount -o loop root.img root
    mount -t tmpfs volume root/volume
    seq 10 | race write root/volume
    is_sound root/volume 1 10
}

test_a_sandbox_that_forbids_what_is_not_needed_stops_nothing() {
    for error in EPERM ENOSYS; do
        host sandbox $error race write $error </dev/null
        start host sandbox $error race cat $error --follow --format raw
        echo 1 | host sandbox $error race write $error
        eventually test -s out
        seq 2 3000 | host sandbox $error race write $error "${SMALL[@]}"
        eventually grep -qx 3000 out
        kill "$started"
        finish 0
        same "$(cat out)" "$(seq 3000)"
        is_sound $error 1 3000
    done
}

test_the_queue_on_btrfs_is_not_copied_on_write() {
    mount_new mkfs.btrfs 128M volume
    start race write volume/log -o queue-size=1M
    echo 1 >&3
    eventually holds volume/log 1
    contains "$(lsattr -l volume/log/race.queue)" No_COW
    finish 0
}

# in_container hidden|BOOT_ID COMMAND...
in_container() {
    echo "$1" >boot_id
    # shellcheck disable=SC2016
    unshare -m sh -c 'if [ "$0" = hidden ]; then mount -t tmpfs none /proc/sys
        else mount --bind boot_id /proc/sys/kernel/random/boot_id; fi && exec "$@"' "$@"
}

test_the_clocks_prove_the_boot_where_its_id_is_hidden_or_made_up() {
    killed in_container hidden host die-behind-claim hidden
    in_container hidden race write hidden </dev/null 2>/dev/null
    is_sound hidden 1 100
    killed in_container "$(cat /proc/sys/kernel/random/uuid)" host die-behind-claim made-up
    in_container "$(cat /proc/sys/kernel/random/uuid)" race write made-up </dev/null 2>/dev/null
    is_sound made-up 1 100
}

test_without_any_proof_of_the_boot_every_entry_comes_back_with_a_gap() {
    killed in_container hidden host die-behind-claim log
    in_container hidden unshare --time --fork --boottime 1000 race write log </dev/null 2>/dev/null
    same "$(race cat log --format raw 2>said)" "$(seq 100)"
    contains "$(cat said)" "may have been lost"
}

test_a_snapshot_of_the_disk_does_not_pass_for_the_whole_queue() {
    mount_new mkfs.ext4 32M volume
    start host wait-and-die-behind-claim volume/log queue-size 1M
    eventually test -s out
    sync -f volume
    cp volume.img snapshot.img
    finish 137 2>/dev/null
    mkdir snapshot && mount -o loop snapshot.img snapshot
    is_sound volume/log 1 100
    contains "$(race cat snapshot/log 2>&1)" "may have been lost"
}

test_a_snapshot_of_a_subvolume_does_not_pass_for_the_whole_queue() {
    mount_new mkfs.btrfs 128M volume
    btrfs -q subvolume create volume/log
    start host wait-and-die-behind-claim volume/log queue-size 1M
    eventually test -s out
    btrfs -q subvolume snapshot volume/log volume/snapshot 3>&-
    finish 137 2>/dev/null
    is_sound volume/log 1 100
    contains "$(race cat volume/snapshot 2>&1)" "may have been lost"
}

# stamped FIRST LAST SECONDS: lines whose stamps count up from SECONDS.
stamped() { seq "$1" "$2" | awk -v start="$3" '{ printf "{\"time\":%d,\"data\":\"%d\"}\n", start + $1, $1 }'; }

test_the_index_of_a_copy_that_has_gone_its_own_way_is_not_believed() {
    stamped 1 100 1600000000 | race write log --format jsonl
    cp -r log fork
    stamped 1 40000 1700000000 | race write log --format jsonl
    stamped 1 40000 1650000000 | race write fork --format jsonl
    for stray in race.idx race.status; do
        cp fork/race.idx fork/$stray log 2>/dev/null
        same "$(race cat log --since @1700000000 | wc -l)" 40000
        race write log </dev/null
        same "$(race cat log --since @1700000000 | wc -l)" 40000
        race verify log >/dev/null
    done
}

test_a_cursor_from_beyond_a_restored_backup_skips_nothing_in_silence() {
    seq 100 | race write log
    race cat log --cursor early >/dev/null
    cp -r log backup
    seq 101 200 | race write log
    race cat log --cursor late >/dev/null
    cp -r log/cursors backup
    seq 1001 1200 | race write backup
    fails 1 "gone its own way" race cat backup --cursor late
    same "$(race cat backup --cursor early --format raw)" "$(seq 1001 1200)"
}

test_a_packer_leaves_the_last_room_to_a_live_writer() {
    mkdir volume && mount -t tmpfs -o size=16M small volume
    start race write volume/log -o queue-size=64K -o part-soft-limit=64K -o sync-interval=1ms
    seq 10000 >&3
    eventually holds volume/log 10000
    fallocate -l "$(($(df -B1 --output=avail volume | tail -1) - 500000))" volume/filler
    eventually sh -c 'race pack volume/log 2>&1 | grep -q "the room that is left"'
    finish 0
    contains "$(race pack volume/log)" "which saves"
    is_sound volume/log 1 10000
}

test_a_packed_part_keeps_its_owner_or_stays_plain() {
    mkdir -m 777 shared
    seq 1000 | as_nobody race write shared/theirs
    race pack shared/theirs >/dev/null
    same "$(stat -c %u:%g shared/theirs/race* | sort -u)" 65534:65534
    seq 1000 | race write shared/ours -o file-mode=0666
    chmod 777 shared/ours
    fails 1 "keeps its owner" as_nobody race pack shared/ours
    is_sound shared/ours 1 1000
}
