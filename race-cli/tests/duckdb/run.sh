#!/usr/bin/env bash
# A struct that C logs must come out right in text, in jsonl, and in Parquet as DuckDB reads it.
# Usage: run.sh DIR, where DIR holds race, librace.so and libracelog.rlib. Python must be able to import duckdb, fastparquet and pyarrow.
set -euo pipefail

here=$(realpath "$(dirname "$0")")
built=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

sql() {
    python3 -c 'import duckdb, sys; print(*duckdb.execute(sys.argv[1]).fetchall(), sep="\n")' "$1"
}

# A program looks for the library under its SONAME.
ln -s "$built/librace.so" librace.so.0
"${CC:-cc}" -std=c99 -Wall -Wextra -Werror -I"$here/../../../include" "$here/trades.c" -L"$built" -lrace -o trades
LD_LIBRARY_PATH=$scratch:$built ./trades

"$built/race" cat log --format jsonl >log.jsonl
"$built/race" export log log.parquet
{
    "$built/race" cat log | cut -d ' ' -f 3-
    grep -oE '"fields":\{[^}]*\}|"misfit".*' log.jsonl
    sql "SELECT column_name, column_type FROM (DESCRIBE 'log.parquet')"
    sql "SELECT type_name, key, sold, price, change, symbol, id, lots, misfit, data_bytes FROM 'log.parquet' ORDER BY sequence"
    sql "SELECT count(*) FROM 'log.parquet' AS p JOIN read_json('log.jsonl', columns = {'offset': 'TEXT', time: 'TEXT'}) AS j
         USING (\"offset\") WHERE time_ns = epoch_ns(j.time::TIMESTAMP_NS) AND epoch_us(p.time) = time_ns // 1000"
} | diff -u "$here/expected.txt" -
echo "ok: a C struct in text, jsonl and DuckDB"

python3 "$here/readers.py" "$built/race"
LD_LIBRARY_PATH=$scratch:$built python3 -B "$here/languages.py" "$built" "${RACE_SEED:-1}"
