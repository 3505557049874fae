"""Random shapes and values go from each language to the others, to jsonl and back, and to Parquet, unchanged.

Usage: languages.py DIR [SEED], in an empty directory. DIR holds race, librace.so and libracelog.rlib.
"""

import base64
import itertools
import json
import random
import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import programs
import pyarrow.parquet
from shapes import Maker, Shape, any_value, declared, meant

INCLUDE = Path(__file__).resolve().parents[3] / "include"
# So many types that all languages have, and so many that C does not.
FIXED_TYPES, OTHER_TYPES = 8, 12
VALUES_OF_EACH = 50

Entries = list[tuple[int, Any]]


def run(*command: str | Path, given: bytes = b"") -> bytes:
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout


def build(built: Path, sources: dict[str, str]) -> None:
    for name, source in sources.items():
        Path(name).write_text(source)
    strict = ["-Wall", "-Wextra", "-Werror", "-pedantic", f"-I{INCLUDE}", f"-L{built}", "-lrace"]
    run("cc", "-std=c99", "c.c", "-o", "c", *strict)
    run("c++", "-std=c++17", "cpp.cpp", "-o", "cpp", *strict)
    crates = [f"--extern=racelog={built}/libracelog.rlib", f"-Ldependency={built}/deps"]
    run("rustc", "--edition=2024", "-Dwarnings", "rust.rs", *crates)


def main(built: Path, dice: random.Random) -> None:
    race, maker = built / "race", Maker(dice)
    fixed = {kind: maker.record(3, for_c=True) for kind in range(FIXED_TYPES)}
    named_in_c = list(maker.named)
    types = fixed | {FIXED_TYPES + index: maker.record(4, for_c=False) for index in range(OTHER_TYPES)}
    sources = {"c.c": programs.c(dice, named_in_c, fixed)}
    sources |= {"cpp.cpp": programs.cpp(dice, maker.named, types), "rust.rs": programs.rust(dice, maker.named, types)}
    build(built, {name: "\n".join(lines) + "\n" for name, lines in sources.items()})

    entries: Entries = []
    lines = []
    for kind in dice.sample(VALUES_OF_EACH * list(types), VALUES_OF_EACH * len(types)):
        stored, value = any_value(dice, types[kind])
        declaration = {"name": types[kind].name, "encoding": "record"} | declared(types[kind])["record"]
        lines.append(json.dumps({"type": kind, "data_base64": base64.b64encode(stored).decode(), "declaration": declaration}))
        entries.append((kind, value))
    run(race, "write", "model", "--format", "jsonl", given="\n".join(lines).encode())

    def check(log: str, kinds: dict[int, Shape]) -> bytes:
        text = run(race, "cat", log, "--format", "jsonl")
        shown = (json.loads(line, parse_float=Decimal) for line in text.splitlines())
        found = [(line["type"], meant(types[line["type"]], line["fields"])) for line in shown]
        same(log, found, [entry for entry in entries if entry[0] in kinds])
        return text

    known = {"c": fixed, "cpp": types, "rust": types}
    for writer, kinds in known.items():
        run(f"./{writer}", "model", log := f"by-{writer}")
        run(race, "write", f"{log}-jsonl", "--format", "jsonl", given=check(log, kinds))
        check(f"{log}-jsonl", kinds)
        for kind, shape in kinds.items():
            run(race, "export", log, file := f"{log}-{kind}.parquet", "--type", shape.name)
            check_parquet(file, kind, shape, entries)
    for writer, reader in itertools.product(known, repeat=2):
        run(f"./{reader}", f"by-{writer}", log := f"by-{writer}-then-{reader}")
        check(log, min(known[writer], known[reader], key=len))
    print(f"ok: {len(entries)} values of {len(maker.named)} types in C, C++, Rust, jsonl, DuckDB and pyarrow")


def check_parquet(file: str, kind: int, shape: Shape, entries: Entries) -> None:
    by_duckdb = duckdb.sql(f"SELECT {', '.join(shape.parts)} FROM '{file}'").to_arrow_table()
    by_pyarrow = pyarrow.parquet.read_table(file, columns=list(shape.parts))
    for reader, table in ("DuckDB", by_duckdb), ("pyarrow", by_pyarrow):
        found = [(kind, meant(shape, row)) for row in table.to_pylist()]
        same(f"{file} in {reader}", found, [entry for entry in entries if entry[0] == kind])


def same(where: str, found: Entries, expected: Entries) -> None:
    for one, other in zip(found, expected, strict=True):
        if one != other:
            sys.exit(f"{where} has\n{one}\nin the place of\n{other}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), random.Random(int(sys.argv[2]) if sys.argv[2:] else 1))
