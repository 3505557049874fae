#!/usr/bin/env python3
"""Times a log's way into a table, from its path on. `as=` picks the way; bench/README.md has the other arguments."""

import re
import sys
import time
from collections.abc import Sized
from pathlib import Path

import mcap.reader
import numpy
import polars
import pyarrow

import racelog


def race_polars(path: str) -> Sized:
    frame: Sized = polars.DataFrame(racelog.Log(path).read(type="trade"))
    return frame


def race_pyarrow(path: str) -> Sized:
    """The pieces are dropped as they come, as DuckDB drops them."""
    return range(sum(len(piece) for piece in pyarrow.RecordBatchReader.from_stream(racelog.Log(path).read())))


def mcap_polars(path: str) -> Sized:
    """The quickest way that mcap has: no sorting by time, no CRCs, and all payloads decoded at once by NumPy."""
    trade = numpy.dtype([("id", "<u8"), ("price", "<f8"), ("symbol", "S8"), ("lots", "<i4"), ("venue", "<u4")])
    times, payloads = [], []
    with Path(path, "log").open("rb") as file:
        for _, _, message in mcap.reader.make_reader(file).iter_messages(log_time_order=False):
            times.append(message.log_time)
            payloads.append(message.data)
    frame: Sized = polars.DataFrame(numpy.frombuffer(b"".join(payloads), trade)).with_columns(time=polars.Series(times))
    return frame


if __name__ == "__main__":
    job = dict(argument.split("=", 1) for argument in sys.argv[1:])
    load = {"race-polars": race_polars, "race-pyarrow": race_pyarrow, "mcap-polars": mcap_polars}[job["as"]]
    if load is not race_pyarrow:
        # This touches the memory that the table will fill.
        load(job["dir"])
    start = time.perf_counter()
    table = load(job["dir"])
    print("seconds", time.perf_counter() - start)
    if len(table) != int(job["entries"]):
        sys.exit(f"the table has {len(table)} rows, not {job['entries']}")
    print("peak_mib", int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024)
