"""Reading."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from types import TracebackType
from typing import Any, NamedTuple, Self, TypedDict, Unpack

from . import _native
from ._errors import DamageError, GapWarning, LogWarning
from ._native import Entry, Gap
from ._words import Key, Path, Time, encode, spell_time


class Filters(TypedDict, total=False):
    """Those of `race cat`. An entry must meet all of them."""

    type: str | int | Iterable[str | int] | None
    key: Key | Iterable[Key] | None
    level: str | None
    grep: str | None
    where: str | Iterable[str] | None
    last: int | None
    on_gap: Callable[[Gap], object] | None


class Window(Filters, total=False):
    """The filters, and where to begin."""

    since: Time | None
    start: str | None
    with_state: bool


class CursorInfo(NamedTuple):
    """Where a cursor stands, and how much of its log lies beyond."""

    log: str
    name: str
    offset: str | None
    lag_bytes: int


class Entries:
    """The answer of `read` or `state`: an iterable of entries, and a table for polars, DuckDB, pyarrow and pandas.

    It holds no entries. Each use reads them anew, from the log as it was when the question was asked.
    """

    def __init__(self, selection: _native.Selection) -> None:
        self._selection = selection

    def __iter__(self) -> Iterator[Entry]:
        return self._selection.reader()

    def __arrow_c_schema__(self) -> object:
        return self._selection.arrow_schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._selection.arrow_stream()

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        # polars prefers this to the stream. So it gets string views, which pyarrow could neither sort nor filter.
        return self._selection.arrow_array()


class Cursor:
    """An iterator over entries whose place is kept in the log. One consumer at a time can hold it.

    A `with` block commits it at its end, unless an exception ends the block.
    """

    def __init__(self, reader: _native.Reader) -> None:
        self._reader = reader

    def __iter__(self) -> Iterator[Entry]:
        return self._reader

    def __next__(self) -> Entry:
        return next(self._reader)

    def commit(self) -> None:
        """Says that the entries so far have had their effect, and must not come again. It waits for the disk."""
        self._reader.commit()

    def close(self) -> None:
        """Ends the iteration, from any thread, and frees the cursor for another consumer. It does not commit."""
        self._reader.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            if error is None and not self._reader.closed:
                self.commit()
        finally:
            self.close()


class Log:
    """One log, or several that are merged by time. Each call sees what they hold by then.

    Damage raises DamageError, and any other gap gives a GapWarning, unless `on_gap` is there to be called instead.
    """

    def __init__(self, path: Path, /, *others: Path) -> None:
        names = [os.fspath(each) for each in (path, *others)]
        self._logs = [(encode(name).decode(errors="replace"), os.path.join(os.getcwd(), name)) for name in names]
        for _, absolute in self._logs:
            _native.check_log(absolute)

    def __repr__(self) -> str:
        return f"racelog.Log({', '.join(repr(name) for name, _ in self._logs)})"

    def read(
        self, *, until: Time | None = None, reverse: bool = False, json_fields: bool = False, **filters: Unpack[Window]
    ) -> Entries:
        """The entries that match, as `race cat` finds them. With `json_fields`, a table has columns for JSON's members."""
        return Entries(self._select(Window, filters, until=spell_time(until), reverse=reverse, json_fields=json_fields))

    def state(
        self, at: Time | None = None, *, reverse: bool = False, json_fields: bool = False, **filters: Unpack[Filters]
    ) -> Entries:
        """The latest entry of each live key: at the end, at a time, or at an offset such as "3:4096"."""
        return Entries(self._select(Filters, filters, is_state=True, at=spell_time(at), reverse=reverse, json_fields=json_fields))

    def follow(self, *, until: Time | None = None, timeout: float | None = None, **filters: Unpack[Window]) -> _native.Reader:
        """The entries that match, and then those that come. It ends by `until`, `close()`, or `timeout` s without a write."""
        selection = self._select(Window, filters, until=spell_time(until), needs_offsets=True)
        return selection.reader(follow=True, timeout=timeout)

    def cursor(self, name: str, *, follow: bool = False, timeout: float | None = None, **filters: Unpack[Window]) -> Cursor:
        """Goes on where this cursor was last committed. `since`, `start`, `last` and `with_state` count only until then."""
        return Cursor(self._select(Window, filters, needs_offsets=True).reader(name, follow, timeout))

    def cursors(self) -> list[CursorInfo]:
        """All cursors."""
        return [CursorInfo(name, *cursor) for name, path in self._logs for cursor in _native.cursors(path)]

    def remove_cursor(self, name: str) -> None:
        """Removes a cursor, so that retention no longer keeps deletes for it."""
        for _, path in self._logs:
            _native.remove_cursor(path, name)

    def _select(self, known: Any, filters: Any, **rest: Any) -> _native.Selection:
        if unknown := filters.keys() - known.__optional_keys__:
            raise TypeError(f"there is no filter {min(unknown)!r} here; there are {', '.join(sorted(known.__optional_keys__))}")
        if filters.get("with_state") and rest.get("reverse"):
            raise ValueError("with_state and reverse cannot be used together")
        request = {
            "logs": self._logs,
            "types": [str(each) for each in _some("type", filters)],
            "keys": [each if isinstance(each, bytes) else encode(str(each)) for each in _some("key", filters)],
            "conditions": _some("where", filters, may_be_empty=True),
            "since": spell_time(filters.get("since")),
            "with_state": filters.get("with_state", False),
            **{name: filters.get(name) for name in ("level", "grep", "start", "last")},
            **dict.fromkeys(("until", "at")),
            **dict.fromkeys(("reverse", "json_fields", "is_state", "needs_offsets"), False),
            **rest,
        }
        return _native.Selection(request, _teller(filters.get("on_gap")))


def _some(name: str, filters: Any, may_be_empty: bool = False) -> list[Any]:
    """A filter that takes one value or several."""
    given = filters.get(name)
    if given is None:
        return []
    values = [given] if isinstance(given, str | bytes) or not isinstance(given, Iterable) else list(given)
    if not values and not may_be_empty:
        raise ValueError(f"the list for {name!r} is empty: for all entries, give None")
    return values


def _teller(on_gap: Callable[[Gap], object] | None) -> Callable[[Gap | str], None]:
    def tell(news: Gap | str) -> None:
        if isinstance(news, str):
            warnings.warn(news, LogWarning, stacklevel=2)
        elif on_gap is not None:
            on_gap(news)
        elif news.is_damage:
            raise DamageError(f"{news}; to read all the rest, give on_gap")
        else:
            warnings.warn(str(news), GapWarning, stacklevel=2)

    return tell
