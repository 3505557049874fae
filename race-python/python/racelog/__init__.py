"""Read and write the logs of RACE, a flight recorder.

log = racelog.Log("trades")
polars.DataFrame(log.read(type="trade", since="-1h"))
for entry in log.state(at="2026-03-01 14:00"): ...
"""

from ._errors import DamageError, Error, ExpiredError, ForkedError, GapWarning, LockedError, LogWarning
from ._handler import Handler
from ._log import Cursor, CursorInfo, Entries, Log
from ._logger import Logger
from ._native import Entry, Gap

__all__ = [
    "Cursor",
    "CursorInfo",
    "DamageError",
    "Entries",
    "Entry",
    "Error",
    "ExpiredError",
    "ForkedError",
    "Gap",
    "GapWarning",
    "Handler",
    "LockedError",
    "Log",
    "LogWarning",
    "Logger",
]
