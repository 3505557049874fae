#!/bin/sh
# Starts Harness. `make bench` installs this as drivers/jvm, with jars/ and classes/ beside that directory.
set -eu
home=$(dirname "$0")/..
for package in java.io java.lang java.lang.reflect java.util jdk.internal.misc jdk.internal.ref sun.nio.ch; do
    opens="${opens:-} --add-opens=java.base/$package=ALL-UNNAMED"
done
# shellcheck disable=SC2086 # It is a list of options.
exec java $opens -XX:+UseParallelGC -Dagrona.disable.bounds.checks=true -Dchronicle.analytics.disable=true \
    -Dchronicle.announcer.disable=true -cp "$home/classes:$home/jars/*" Harness "$@"
