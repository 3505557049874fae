"""Writing."""

import dataclasses
import datetime
import decimal
import json
import operator
import os
from collections.abc import Mapping
from typing import Any, Self

from . import _native
from ._words import Key, Path, Time, encode, spell_time

MAX_TYPE = 2**31 - 1
BYTES = (bytes, bytearray, memoryview)


class Logger:
    """The one writer of a log, which it creates if need be. All threads can share it.

    The options are RACE's, with underscores: `Logger("trades", retain_size="10G")`. Once a call has returned, its entry
    survives the process, whether or not the logger is closed.

    A type is a number or a name. A payload is bytes, text, or anything else as JSON. A new name is declared by its first payload.
    """

    def __init__(self, path: Path, /, **options: str | int | bool) -> None:
        self._writer = open_writer(os.fspath(path), options)
        # Each type's number, and its encoding if it is declared.
        self._types: dict[str | int, tuple[int, str | None]] = {}

    def append(self, type: str | int, payload: object, *, time: Time | None = None) -> None:
        """Appends an entry, which is stamped with `time` or else now."""
        number, stored = self._encode(type, payload)
        self._writer.append(number, None, stored, spell_time(time))

    def put(self, type: str | int, key: Key, payload: object, *, time: Time | None = None) -> None:
        """Appends an entry that becomes the value of `key` in the state."""
        number, stored = self._encode(type, payload)
        self._writer.append(number, _key(key), stored, spell_time(time))

    def delete(self, type: str | int, key: Key, *, time: Time | None = None) -> None:
        """Appends an entry that removes `key` from the state."""
        # A name that is new has no keys, and is left for its first payload to declare.
        if known := self._look_up(type):
            self._writer.append(known[0], _key(key), None, spell_time(time))

    def declare(self, type: int, declaration: Mapping[str, Any]) -> None:
        """Declares a type. The declaration has the form that `race cat --format jsonl` prints."""
        self._writer.declare(_number(type), json.dumps(dict(declaration)))
        self._types = {}

    def flush(self) -> None:
        """Waits until readers can see all that has been appended."""
        self._writer.flush()

    def sync(self) -> None:
        """Waits until all that has been appended is on the disk."""
        self._writer.sync()

    def close(self) -> None:
        """Syncs, and frees the log for another writer."""
        self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _encode(self, type: str | int, payload: object) -> tuple[int, bytes]:
        natural = "bytes" if isinstance(payload, BYTES) else "text" if isinstance(payload, str) else "json"
        # Before the type is declared, so that a payload which is refused leaves no trace.
        stored = (
            bytes(payload) if isinstance(payload, BYTES) else encode(payload if isinstance(payload, str) else _dumps(payload))
        )
        number, encoding = self._look_up(type) or (self._writer.declare_name(str(type), natural), natural)
        if natural == "bytes" or encoding in (None, natural, "text"):
            return number, stored
        if encoding == "json":
            return number, encode(_dumps(payload))
        raise TypeError(f"the type {type!r} is declared as {encoding}, so its payload must be bytes")

    def _look_up(self, type: str | int) -> tuple[int, str | None] | None:
        types = self._types
        if type not in types:
            if not isinstance(type, str):
                types[type] = _number(type), self._writer.encoding_of(_number(type))
            elif named := self._writer.type_named(type):
                types[type] = named
        return types.get(type)


def open_writer(path: str, options: Mapping[str, str | int | bool]) -> _native.Writer:
    def spell(name: str, value: str | int | bool) -> str:
        if isinstance(value, bool):
            return "on" if value else "off"
        return f"{value:04o}" if name == "file_mode" and isinstance(value, int) else str(value)

    return _native.Writer(path, [(name.replace("_", "-"), spell(name, value)) for name, value in options.items()])


def _number(type: int) -> int:
    if not 0 <= operator.index(type) <= MAX_TYPE:
        raise ValueError(f"a type's number is 0 to {MAX_TYPE}, not {type}")
    return type


def _key(key: Key) -> Key:
    return key if isinstance(key, str | bytes) else operator.index(key)


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, decimal.Decimal):
        return str(value)
    raise TypeError(f"JSON has no form for {type(value).__name__}")


_dumps = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain).encode
