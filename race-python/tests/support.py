"""Logs for the tests, and other processes."""

import json
import struct
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

import racelog

START_NS = 1_772_373_600 * 10**9
# Only a test that hangs takes this long.
TIMEOUT = 120
TRADE = struct.Struct("<Qd8si")


def layout(name: str, size_bytes: int, *fields: dict[str, Any], byte_order: str = "little") -> dict[str, Any]:
    return {"name": name, "encoding": "struct", "size_bytes": size_bytes, "byte_order": byte_order, "fields": list(fields)}


def field(name: str, kind: str, offset: int, **more: int) -> dict[str, Any]:
    return {"name": name, "kind": kind, "offset": offset, **more}


def record(**fields: Any) -> dict[str, Any]:
    return {"fields": [{"name": name, "shape": shape} for name, shape in fields.items()]}


def write_trades(path: str, count: int) -> None:
    """A trade each second, whose ids no float can hold. Every tenth is a put, and is followed by a note."""
    fields = field("id", "u64", 0), field("price", "f64", 8), field("symbol", "char", 16, count=8), field("lots", "i32", 24)
    with racelog.Logger(path) as logger:
        logger.declare(1, layout("trade", TRADE.size, *fields))
        for number in range(count):
            symbol, time = ["A", "ACME", "EIGHTLET"][number % 3], START_NS + number * 10**9
            payload = TRADE.pack(2**64 - 1 - number, number / 4, symbol.encode(), -number)
            if number % 10:
                logger.append(1, payload, time=time)
            else:
                logger.put(1, symbol, payload, time=time)
                logger.append("note", f"note {number}", time=time)


def damage(path: str, text: bytes) -> None:
    part = Path(path, "race_000001.log")
    with part.open("r+b") as file:
        file.seek(part.read_bytes().index(text))
        file.write(b"\xff")


def race(*arguments: str, given: str = "") -> subprocess.CompletedProcess[str]:
    done = subprocess.run(["race", *arguments], input=given, capture_output=True, text=True, timeout=TIMEOUT, check=False)
    assert done.returncode == 0, done.stderr
    return done


def jsonl(*arguments: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in race(*arguments, "--format", "jsonl").stdout.splitlines()]


def start(program: str) -> subprocess.Popen[str]:
    Path("program.py").write_text("import logging, os, sys, threading, racelog\n" + textwrap.dedent(program))
    return subprocess.Popen([sys.executable, "program.py"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process: subprocess.Popen[str]) -> str:
    """Its output. It must succeed, and have nothing to complain of."""
    with process:
        try:
            output, errors = process.communicate(timeout=TIMEOUT)
        finally:
            process.kill()
    assert (process.returncode, errors) == (0, "")
    return output
