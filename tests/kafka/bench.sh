#!/usr/bin/env bash
# Measures `race ship` beside Kafka's own producer benchmark, with acks=all. `make bench-kafka` runs it.
#
#   broker.sh with JARS bench.sh PATH_OF_RACE
set -euo pipefail
export LC_ALL=C

race=${1:?name the race command, built with the feature kafka}
broker=$(dirname "$0")/broker.sh
address=$(<"$KAFKA_DIR/plain")
work=$KAFKA_DIR/bench
entries=${ENTRIES:-2000000}
rounds=3
mkdir "$work"

# Random capitals and digits, which compress as little as the random capitals of Kafka's benchmark.
record() {
    local size=$1 count=$2
    head -c $((size * count * 5 / 8)) /dev/urandom | base32 -w "$size" | "$race" write "$work/$size"
}

# Prints records a second, by the tool's own clock, which leaves out the start of the JVM.
perf_test() {
    local topic=$1
    shift
    "$broker" tool ProducerPerformance --topic "$topic" --num-records "$entries" --record-size 128 --throughput -1 \
        --producer-props "bootstrap.servers=$address" acks=all "$@" 2>>"$work/errors" | awk 'END { print $4 }'
}

broker_ticks() {
    awk '{ print $14 + $15 }' "/proc/$(<"$KAFKA_DIR/pid")/stat"
}

# Prints entries a second for the whole process, and for each entry: the shipper's and the broker's
# microseconds of CPU, and the bytes that the broker stores.
ship() {
    local topic=$1 size=$2 count=$3 ticks stored
    ticks=$(broker_ticks)
    command time -o "$work/time" -f '%e %U %S' \
        "$race" ship "$work/$size" --brokers "$address" --topic "$topic" 2>>"$work/errors"
    ticks=$(($(broker_ticks) - ticks))
    stored=$(stat -c %s "$KAFKA_DIR/data/$topic"-*/*.log | awk '{ sum += $1 } END { printf "%.0f", sum }')
    awk -v n="$count" -v ticks="$ticks" -v hz="$(getconf CLK_TCK)" -v stored="$stored" \
        '{ print n / $1, ($2 + $3) * 1e6 / n, ticks / hz * 1e6 / n, stored / n }' "$work/time"
}

# The line with the middle value in its first column.
median() {
    sort -g "$work/$1" | sed -n "$(((rounds + 1) / 2))p"
}

trap 'cat "$work/errors" >&2' ERR
set -E
record 128 "$entries"
record 1024 $((entries / 6))
# The broker's JIT compiler warms up on both clients.
perf_test warm >/dev/null
ship warm 128 "$entries" >/dev/null
for round in $(seq $rounds); do
    perf_test "default$round" >>"$work/default"
    perf_test "tuned$round" batch.size=1000000 compression.type=lz4 >>"$work/tuned"
    ship "small$round" 128 "$entries" >>"$work/small"
    ship "large$round" 1024 $((entries / 6)) >>"$work/large"
done

echo "Median of $rounds rounds of $entries records; $(nproc) cores, shared with the broker."
echo "$(median default) $(median tuned) $(median small) $(median large)" | awk '{
    print "\n| 128 B, acks=all | Records a second | `race ship` relative to it |\n|---|---|---|"
    printf "| `race ship` | %.0f | |\n", $3
    printf "| `kafka-producer-perf-test` | %.0f | %.2f |\n", $1, $3 / $1
    printf "| the same with `batch.size=1000000 compression.type=lz4` | %.0f | %.2f |\n", $2, $3 / $2
    print "\n| Payload | Entries a second | Shipper CPU, µs an entry | Broker CPU, µs an entry | Bytes stored an entry |"
    print "|---|---|---|---|---|"
    printf "| 128 B | %.0f | %.2f | %.2f | %.0f |\n", $3, $4, $5, $6
    printf "| 1 KiB | %.0f | %.2f | %.2f | %.0f |\n", $7, $8, $9, $10
}'
