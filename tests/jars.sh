#!/usr/bin/env bash
# Downloads the jars that a pom.xml depends on.
#
#     jars.sh POM DIR
set -euo pipefail

jars=$(realpath -m "$2")
# Jars of other versions must not stay on the class path.
rm -f "$jars"/*.jar
mvn --batch-mode --quiet --file "$1" -DoutputDirectory="$jars" \
    org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies
