#!/usr/bin/env bash
# Runs each example as a user would, and checks what it did.
# `make test-examples` builds them, puts them and `race` on the PATH, and calls this.
set -euo pipefail

work=$(mktemp -d)
trap 'jobs -p | xargs -r kill -KILL; rm -rf "$work"' EXIT
cd "$work"

expect() {
    [ "$1" = "$2" ] && return
    printf '%s: expected\n%s\nbut got\n%s\n' "${FUNCNAME[1]}" "$2" "$1" >&2
    exit 1
}

await() {
    for _ in $(seq 3000); do
        "$@" && return
        sleep 0.02
    done
    echo "${FUNCNAME[1]}: waited in vain for: $*" >&2
    exit 1
}

has_lines() {
    [ -e "$2" ] && [ "$(wc -l <"$2")" -ge "$1" ]
}

kill_last_job() {
    kill -KILL $!
    wait $! 2>/dev/null || true
}

threads_records_from_four_threads_and_reads_back() {
    threads threads.race >said
    expect "$(grep -c 'holds 1000000 entries' said)" 1
    expect "$(grep '"number":250000' said | cut -d ' ' -f 2 | sort | xargs)" 'boiler cellar garden roof'
}

syslogd_keeps_what_logger_sent_though_it_is_killed() {
    syslogd syslog.race 0 >address &
    await grep -qs listening address
    local send=(logger --udp --server 127.0.0.1 --port "$(cut -d : -f 2 address)" --tag pump)
    "${send[@]}" --priority daemon.info 'running'
    "${send[@]}" --priority local0.err --rfc3164 'stopped'
    await bash -c 'race cat syslog.race | grep -q stopped'
    kill_last_job

    expect "$(race cat syslog.race --format raw | grep -oE '(running|stopped)$' | xargs)" 'running stopped'
    expect "$(race cat syslog.race --format raw --type err | grep -o 'pump.*')" 'pump: stopped'
}

event_channel_knows_its_subscribers_after_a_kill() {
    mkfifo commands
    event_channel channel.race <commands >before &
    exec 3>commands
    printf '%s\n' 'subscribe alice orders' 'subscribe bob alarms' 'subscribe carol orders' 'publish alarms fire' \
        'publish orders one' snapshot 'unsubscribe carol' 'publish orders two' >&3
    await grep -qs 'alice #2: two' before
    kill_last_job
    exec 3>&-
    expect "$(race info channel.race --json | grep -cE '"snapshots": ?1\b')" 1

    # Only the snapshot holds bob, and only the log after it holds the end of carol and alice's second event.
    expect "$(printf 'publish orders three\npublish alarms flood\n' | event_channel channel.race)" \
        $'recovered 2 subscribers\nalice #3: three\nbob #2: flood'
}

pages_are_restored_exactly_after_each_kill() {
    local run committed restored
    for run in 1 2; do
        pages killed.race 1000000000 >"progress-$run" &
        # Each line stands for 1,001 transactions, so there have been two images by then.
        await has_lines 25 "progress-$run"
        kill_last_job
    done
    committed=$(awk '$1 == "committed" { last = $2 } END { print last }' progress-2)
    restored=$(pages killed.race 0 | sed -n 's/^restored //p')
    expect "$((${restored%% *} >= committed))" 1
    expect "$(pages unharmed.race "${restored%% *}" | tail -n 1)" "ended with $restored"
    expect "$(pages unharmed.race 0 | sed -n 's/^restored //p')" "$restored"
}

the_order_books_standby_takes_over_after_a_kill() {
    local primary
    order_book book.race first-release
    mkfifo orders
    order_book book.race <orders >primary &
    primary=$!
    exec 3>orders
    await grep -qs 'recovered 1 orders' primary
    order_book book.race <<<'sell bob 2 99' >standby 3>&- &
    await grep -qs recovered standby
    printf '%s\n' 'buy ann 4 101' 'buy cat 7 100' >&3
    await grep -qs 'placed 3' primary
    kill -KILL "$primary"
    wait "$primary" 2>/dev/null || true
    exec 3>&-
    wait $!
    expect "$(grep -v 'recovered\|placed' standby)" \
        "$(printf '%s\n' 'order 4: bob Sell 1 at 99.00, filled [1]' 'position '{'ann: 4','bob: -1','cat: 7','eve: -10'})"
    expect "$(race cat book.race --type order --key 1 | cut -d ' ' -f 5- | head -n 2)" \
        $'quantity=10 price=100.00 side=Sell trader="eve"\ntrader="eve" side=Sell price=100.00 lots=6 fills=[4]'
}

the_order_book_fails_over_to_its_mirror_and_back() {
    local primary status=0
    order_book east.race first-release
    mkfifo east-orders
    order_book east.race mirrored <east-orders >east &
    primary=$!
    exec 3>east-orders
    race mirror east.race west.race --follow --cursor standby 3>&- &
    printf '%s\n' 'buy ann 4 101' 'buy cat 7 100' >&3
    await grep -qs 'placed 3' east
    kill_last_job
    echo 'sell unconfirmed 1 1' >&3
    await bash -c 'race cat east.race | grep -q unconfirmed'
    kill -KILL "$primary"
    wait "$primary" 2>/dev/null || true
    exec 3>&-

    order_book west.race <<<'sell bob 2 99' >west
    race mirror west.race east.race 2>said || status=$?
    expect "$status $(grep -c 'and its source part at' said)" '1 1'
    race mirror west.race east.race --set-aside 2>said
    expect "$(race cat east.race/fork-* --type position --key unconfirmed | wc -l)" 1

    order_book east.race <<<'buy dan 1 99' >east
    order_book unharmed-book.race first-release
    printf '%s\n' 'buy ann 4 101' 'buy cat 7 100' 'sell bob 2 99' 'buy dan 1 99' | order_book unharmed-book.race >unharmed
    expect "$(tail -n 6 east)" "$(tail -n 6 unharmed)"
    race mirror east.race west.race 2>said
    expect "$(race state west.race 2>/dev/null)" "$(race state east.race 2>/dev/null)"
}

frames_are_discarded_under_load_but_counted_and_released() {
    frames frames.race >said
    expect "$(head -n 1 said)" '60 key frames, 0 pictures still held'
    expect "$(grep -cE '^3000 frames: [0-9]+ recorded, [1-9][0-9]* discarded$' said)" 1
}

checks=(
    threads_records_from_four_threads_and_reads_back
    syslogd_keeps_what_logger_sent_though_it_is_killed
    event_channel_knows_its_subscribers_after_a_kill
    pages_are_restored_exactly_after_each_kill
    the_order_books_standby_takes_over_after_a_kill
    the_order_book_fails_over_to_its_mirror_and_back
    frames_are_discarded_under_load_but_counted_and_released
)
for check in "${checks[@]}"; do
    "$check"
    echo "ok: $check"
done
echo "examples: ${#checks[@]} passed, 0 failed"
