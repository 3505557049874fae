"""A handler for the logging module."""

import bisect
import itertools
import logging
import numbers
import os

from . import _native
from ._errors import LockedError
from ._logger import open_writer
from ._words import Path

# Python's levels at which RACE's begin, from debug to critical.
LEVELS = (logging.DEBUG, logging.INFO, 25, logging.WARNING, logging.ERROR, logging.CRITICAL)
# What a record has beyond these came as `extra`.
STANDARD = frozenset(vars(logging.makeLogRecord({}))) | {"message", "asctime"}
# A process keeps its call sites for good, and a program may make up names of loggers and extras without end.
MOST_FORMS = 4096
_forms: set[object] = set()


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
            category, text = _text(record.name), _text(self.format(record))
            given = vars(record).items()
            extras = [(str(name), _argument(value)) for name, value in given if name not in STANDARD and value is not None]
            if not _has_site(category, extras):
                pairs = (f" {name}={value.decode() if isinstance(value, bytes) else value}" for name, value in extras)
                category, text, extras = b"", category + b": " + text + _text("".join(pairs)), []
            place = (level, category, _text(record.pathname), record.lineno or 0, _text(record.funcName or ""))
            writer.statement(place, round(record.created * 1e6) * 1000, text, extras)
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
    """NumPy's numbers count as numbers too."""
    if isinstance(value, numbers.Integral):
        number = value if isinstance(value, bool) else int(value)
        return number if -(2**63) <= number < 2**64 else _text(number)
    return float(value) if isinstance(value, numbers.Real) else _text(value)


def _has_site(category: bytes, extras: list[tuple[str, float | bytes]]) -> bool:
    """Whether a record may have a call site with this category and these arguments."""
    form = (category, *((name, type(value)) for name, value in extras))
    if len(_forms) < MOST_FORMS:
        _forms.add(form)
    return form in _forms
