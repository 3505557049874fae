# shellcheck shell=bash
# What the tests of deployments share.

# eventually COMMAND...: the limit only turns a hang into a failure.
eventually() {
    for _ in {1..3000}; do
        "$@" 2>/dev/null && return
        sleep 0.02
    done
    fail "it never happened: $*"
}

# start COMMAND...: its input is descriptor 3, and it prints to the files `out` and `err`.
start() {
    rm -f in out err && mkfifo in
    "$@" <in >out 2>err &
    started=$!
    exec 3>in
}

# finish STATUS: ends the input of what was started.
finish() {
    local status=0
    exec 3>&-
    wait "$started" || status=$?
    [[ $status == "$1" ]] || fail "the status is $status: $(cat err)"
}

# fails STATUS EXTENDED_REGEX COMMAND...
fails() {
    local status=0 said
    said=$("${@:3}" 2>&1 >/dev/null 3>&-) || status=$?
    same "$status" "$1"
    contains "$said" "$2"
}

killed() {
    local status=0
    ("$@"; exit) 2>/dev/null || status=$?
    same $status 137
}

# holds DIR COUNT
holds() { [[ $(race cat "$1" | wc -l) == "$2" ]]; }

# is_sound DIR FIRST LAST: it holds these numbers, and has no gap.
is_sound() {
    same "$(race cat "$1" --format raw 2>&1 | tr -d ' ')" "$(seq "$2" "$3")"
    race verify "$1" >/dev/null || fail "$1 is damaged"
}

as_nobody() { setpriv --reuid=65534 --regid=65534 --clear-groups "$@"; }

# Makes the working directory an overlay, as the root of a container is.
enter_overlay() {
    mkdir lower upper work merged
    mount -t overlay overlay -o "lowerdir=lower,upperdir=upper,workdir=work" merged
    cd merged || exit
}

# mount_new MKFS SIZE DIR
mount_new() {
    truncate -s "$2" "$3.img"
    "$1" -q "$3.img" >/dev/null
    mkdir "$3"
    mount -o loop "$3.img" "$3"
}
