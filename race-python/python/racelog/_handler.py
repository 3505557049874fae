"""A handler for the logging module."""

import bisect
import itertools
import logging
import os

from . import _native
from ._errors import LockedError
from ._logger import open_writer
from ._words import Path

# Python's levels at which RACE's begin, from debug to critical.
LEVELS = (logging.DEBUG, logging.INFO, 25, logging.WARNING, logging.ERROR, logging.CRITICAL)
# What a record has beyond these came as `extra`.
STANDARD = frozenset(vars(logging.makeLogRecord({}))) | {"message", "asctime"}


class Handler(logging.Handler):
    """Records what the logging module says as statements, with the logger's name as the category.

    A log has one writer. So if the one at `path` has another, as it does for a forked child or a second worker, this
    writes the first free one of `path.1`, `path.2` and so on. Read them together: `race cat path*`.
    """

    def __init__(self, path: Path, /, level: int | str = logging.NOTSET, **options: str | int | bool) -> None:
        self._path = os.path.abspath(path)
        self._options = options
        self._writer: _native.Writer | None = None
        self._pid = 0
        self._own_writer()
        super().__init__(level)

    def _own_writer(self) -> _native.Writer:
        """This process's writer. Like a FileHandler, it opens again for what is logged after `close`."""
        paths = itertools.chain([self._path], (f"{self._path}.{number}" for number in itertools.count(1)))
        while self._writer is None or self._pid != os.getpid():
            try:
                self._writer, self._pid = open_writer(next(paths), self._options), os.getpid()
            except LockedError:
                continue
        return self._writer

    def emit(self, record: logging.LogRecord) -> None:
        writer = None
        try:
            writer = self._own_writer()
            level = bisect.bisect_right(LEVELS, record.levelno)
            place = (level, _text(record.name), _text(record.pathname), record.lineno or 0, _text(record.funcName or ""))
            extras = [(str(name), _argument(value)) for name, value in vars(record).items() if name not in STANDARD]
            writer.statement(place, round(record.created * 1e6) * 1000, _text(self.format(record)), extras)
        except RecursionError:
            raise
        except Exception:  # noqa: BLE001 - logging never raises
            if writer is not None:
                writer.note_lost_statement()
            self.handleError(record)

    def flush(self) -> None:
        """Waits until readers can see all that has been logged."""
        self.acquire()
        try:
            if self._writer is not None and self._pid == os.getpid():
                self._writer.flush()
        finally:
            self.release()

    def close(self) -> None:
        self.acquire()
        try:
            writer, self._writer = self._writer, None
            if writer is not None:
                writer.close()
        finally:
            self.release()
            super().close()


def _text(value: object) -> bytes:
    return str(value).encode("utf-8", "backslashreplace")


def _argument(value: object) -> float | bytes:
    if isinstance(value, float) or (isinstance(value, int) and -(2**63) <= value < 2**64):
        return value
    return _text(value)
