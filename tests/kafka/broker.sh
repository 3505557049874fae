#!/usr/bin/env bash
# A real single-node Apache Kafka in KRaft mode, on loopback, for the tests and the benchmark.
#
#   broker.sh fetch JARS               download Kafka's jars into the directory JARS
#   broker.sh with JARS COMMAND...     run COMMAND beside a new broker, and then remove the broker
#
# COMMAND finds the broker's directory in $KAFKA_DIR. The files plain, tls and sasl there hold the
# addresses of its listeners; ca.pem, client.pem, client.key and password are what a client needs.
# These calls use the same variable:
#
#   broker.sh stop | kill | start      stop it in good order or at once; start it with its data
#   broker.sh tool CLASS ARGUMENT...   run one of Kafka's tools, such as ProducerPerformance
set -euo pipefail

here=$(dirname "$(realpath "$0")")

fail() {
    echo "broker.sh: $*" >&2
    exit 1
}

# The first of four unused ports in a row, below those that the kernel gives to clients.
free_ports() {
    local first
    while :; do
        first=$((20000 + RANDOM % 2500 * 4))
        grep -qsf <(printf ':%04X \n' $(seq $first $((first + 3)))) /proc/net/tcp{,6} || break
    done
    echo $first
}

certificate() {
    local name=$1
    shift
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 -subj "/CN=$name" \
        -keyout "$KAFKA_DIR/$name.key" -out "$KAFKA_DIR/$name.pem" "$@" 2>>"$KAFKA_DIR/log"
}

create() {
    local port password
    port=$(free_ports)
    password=$(openssl rand -hex 12)
    ln -s "$(realpath "$1")" "$KAFKA_DIR/jars"
    echo "127.0.0.1:$port" >"$KAFKA_DIR/plain"
    echo "127.0.0.1:$((port + 1))" >"$KAFKA_DIR/tls"
    echo "127.0.0.1:$((port + 2))" >"$KAFKA_DIR/sasl"
    echo "$password" >"$KAFKA_DIR/password"

    local signed=(-CA "$KAFKA_DIR/ca.pem" -CAkey "$KAFKA_DIR/ca.key" -addext basicConstraints=CA:FALSE)
    certificate ca
    certificate broker "${signed[@]}" -addext subjectAltName=IP:127.0.0.1
    certificate client "${signed[@]}"
    cat "$KAFKA_DIR/broker.key" "$KAFKA_DIR/broker.pem" >"$KAFKA_DIR/keystore.pem"

    cat >"$KAFKA_DIR/server.properties" <<END
process.roles=broker,controller
node.id=1
log.dirs=$KAFKA_DIR/data
listeners=PLAINTEXT://127.0.0.1:$port,SSL://127.0.0.1:$((port + 1)),SASL_SSL://127.0.0.1:$((port + 2)),CONTROLLER://127.0.0.1:$((port + 3))
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:$((port + 3))
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
group.initial.rebalance.delay.ms=0
num.partitions=3
# So that the tests wait less for a restart, for compaction, and for a producer to be forgotten.
producer.id.expiration.check.interval.ms=100
broker.session.timeout.ms=3000
broker.heartbeat.interval.ms=500
log.cleaner.backoff.ms=500
log.cleaner.dedupe.buffer.size=8388608

ssl.keystore.type=PEM
ssl.keystore.location=$KAFKA_DIR/keystore.pem
ssl.truststore.type=PEM
ssl.truststore.location=$KAFKA_DIR/ca.pem
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_shipper="$password";
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
END
    java -cp "$KAFKA_DIR/jars/*" kafka.tools.StorageTool format --config "$KAFKA_DIR/server.properties" \
        --cluster-id "$(openssl rand -hex 11)" --add-scram "SCRAM-SHA-512=[name=shipper,password=$password]" \
        >>"$KAFKA_DIR/log" 2>&1 || fail "cannot format the broker's storage: $(tail -n 20 "$KAFKA_DIR/log")"
}

# Goes by the command line, so that neither a zombie nor a later owner of the pid counts.
running() {
    [ -e "$KAFKA_DIR/pid" ] && grep -qsF "$KAFKA_DIR/server.properties" "/proc/$(<"$KAFKA_DIR/pid")/cmdline"
}

start() {
    running && return
    : >"$KAFKA_DIR/log"
    java -Xms1g -Xmx1g -cp "$KAFKA_DIR/jars/*" -Dorg.slf4j.simpleLogger.log.kafka.server=info \
        -Dorg.slf4j.simpleLogger.defaultLogLevel=warn kafka.Kafka "$KAFKA_DIR/server.properties" \
        </dev/null >>"$KAFKA_DIR/log" 2>&1 &
    echo $! >"$KAFKA_DIR/pid"
    for _ in $(seq 1200); do
        sleep 0.1
        grep -q 'Kafka Server started' "$KAFKA_DIR/log" && return
        kill -0 $! 2>/dev/null || break
    done
    fail "the broker did not start: $(tail -n 20 "$KAFKA_DIR/log")"
}

end_by() {
    running || return 0
    kill "-$1" "$(<"$KAFKA_DIR/pid")"
    for _ in $(seq 1200); do
        running || return 0
        sleep 0.1
    done
    fail "the broker did not end on SIG$1"
}

with() {
    KAFKA_DIR=$(mktemp -d -t race-kafka.XXXXXX)
    export KAFKA_DIR
    trap 'end_by KILL; rm -rf "$KAFKA_DIR"' EXIT
    create "$1"
    start
    disown
    "${@:2}"
}

case ${1:-} in
fetch) "$here/../jars.sh" "$here/pom.xml" "${2:?name a directory for the jars}" ;;
with) with "${2:?name the directory of the jars}" "${3:?name a command}" "${@:4}" ;;
start) start ;;
stop) end_by TERM ;;
kill) end_by KILL ;;
tool) java -cp "$KAFKA_DIR/jars/*" -Dorg.slf4j.simpleLogger.defaultLogLevel=warn "org.apache.kafka.tools.$2" "${@:3}" ;;
*) fail "usage: broker.sh fetch JARS | with JARS COMMAND... | stop | kill | start | tool CLASS ARGUMENT..." ;;
esac
