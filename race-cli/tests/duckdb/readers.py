"""DuckDB, pyarrow and fastparquet must each read every cell of an export as it was recorded.

Usage: readers.py RACE, in an empty directory.
"""

import base64
import json
import random
import struct
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import duckdb
import fastparquet
import pandas
import pyarrow.parquet

Row = dict[str, Any]

# Enough for several pages in a column, dictionaries that overflow, and a second row group.
ROWS = 60_000
FILE = "export.parquet"
# The kinds of field, with their codes in the struct module.
KINDS = dict(zip(["bool", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64"], "?bBhHiIqQfd"))
LIST_LENGTH = 5


def declaration() -> Row:
    """A packed struct with a field of each kind, and a list of each."""
    fields, offset = [], 0
    for kind, code in KINDS.items():
        size = struct.calcsize(code)
        fields.append({"name": kind, "kind": kind, "offset": offset})
        fields.append({"name": f"{kind}s", "kind": kind, "offset": offset + size, "count": LIST_LENGTH})
        offset += size * (1 + LIST_LENGTH)
    return {"name": "all", "encoding": "struct", "size_bytes": offset, "byte_order": "little", "fields": fields}


def any_struct(dice: random.Random) -> tuple[bytes, Row]:
    payload, cells = b"", {}
    for kind, code in KINDS.items():
        layout = struct.Struct(f"<{1 + LIST_LENGTH}{code}")
        if code in "?fd":
            packed = layout.pack(*(dice.randrange(-1, 2) * dice.random() for _ in range(1 + LIST_LENGTH)))
        else:
            packed = dice.randbytes(layout.size)
        cells[kind], *cells[f"{kind}s"] = layout.unpack(packed)
        payload += packed
    return payload, cells


def entries() -> Iterator[tuple[Row, Row]]:
    """Each entry as a line for `race write`, and as the cells of its row that are not null."""
    dice, time_ns = random.Random(1), 1_772_370_000 * 10**9
    for sequence in range(ROWS):
        # Steps from a nanosecond to an hour, in both directions.
        time_ns += dice.randrange(-1, 3) * dice.getrandbits(dice.randrange(42))
        kind = 1 if sequence == 0 else dice.choice([1, 1, 1, 1, 2, 3, 4])
        line: Row = {"time": time_ns, "type": kind}
        row: Row = {"sequence": sequence, "time": time_ns // 1000, "time_ns": time_ns, "type": kind}
        row |= {"deleted": kind == 4, "misfit": False}
        if kind == 1:
            payload, cells = any_struct(dice)
            line["data_base64"] = base64.b64encode(payload).decode()
            row |= cells | {"type_name": "all"}
        elif kind == 2:
            line["data"] = row["data"] = f"größe {dice.getrandbits(999)}"
            line["key_base64"], row["key_bytes"] = "/wA=", b"\xff\0"
        elif kind == 3:
            row["data_bytes"] = b"\xff" + dice.randbytes(9)
            line["data_base64"] = base64.b64encode(row["data_bytes"]).decode()
        else:
            line["key"] = row["key"] = f"k{dice.randrange(300)}"
            line["deleted"] = True
        if sequence == 0:
            line["declaration"] = declaration()
        yield line, row


def by_duckdb() -> dict[str, list[Any]]:
    result = duckdb.execute(f"SELECT * REPLACE (epoch_us(time) AS time) FROM '{FILE}'")
    names = [column[0] for column in result.description]
    return dict(zip(names, map(list, zip(*result.fetchall()))))


def by_pyarrow() -> dict[str, list[Any]]:
    table = pyarrow.parquet.read_table(FILE)
    columns = dict(zip(table.column_names, table.columns))
    columns["time"] = columns["time"].cast("int64")
    return {name: column.to_pylist() for name, column in columns.items()}


def by_fastparquet() -> dict[str, list[Any]]:
    frame = fastparquet.ParquetFile(FILE).to_pandas()
    frame["time"] = frame["time"].dt.as_unit("us").astype("int64")
    return {name: [None if pandas.isna(cell) is True else cell for cell in frame[name].tolist()] for name in frame}


def main(race: str) -> None:
    lines, rows = zip(*entries())
    text = "\n".join(map(json.dumps, lines))
    subprocess.run([race, "write", "all", "--format", "jsonl"], input=text.encode(), check=True)
    subprocess.run([race, "export", "all", FILE], check=True)
    for row, line in zip(rows, subprocess.check_output([race, "cat", "all", "--format", "jsonl"]).splitlines()):
        row["offset"] = line.split(b'"', 4)[3].decode()
    assert pyarrow.parquet.ParquetFile(FILE).num_row_groups > 1

    faults = []
    for reader in by_duckdb, by_pyarrow, by_fastparquet:
        columns = reader()
        assert set(columns) == set().union(*rows), reader.__name__
        for name, cells in columns.items():
            wrong = [(row.get(name), cell) for row, cell in zip(rows, cells, strict=True) if row.get(name) != cell]
            if wrong:
                faults.append(f"{reader.__name__}: {len(wrong)} wrong in {name}, such as {wrong[0]}")
    if faults:
        sys.exit("\n".join(faults))
    print("ok: DuckDB, pyarrow and fastparquet read every cell")


if __name__ == "__main__":
    main(sys.argv[1])
