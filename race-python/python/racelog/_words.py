"""Python's values, spelled as the race command spells them."""

import datetime
import os
from typing import TypeAlias

Path: TypeAlias = str | os.PathLike[str]
Key: TypeAlias = str | bytes | int
Time: TypeAlias = str | datetime.date | int | float


def spell_time(time: Time | None) -> str | None:
    if time is None or isinstance(time, str):
        return time
    if isinstance(time, datetime.datetime) and time.tzinfo is None:
        # As everywhere in Python, `fold` settles an hour that was repeated. pandas' own method refuses a naive time.
        time = time.replace(tzinfo=datetime.datetime.astimezone(time).tzinfo)
    if isinstance(time, datetime.date):
        return time.isoformat()
    if isinstance(time, datetime.timedelta):
        raise TypeError("a timedelta is no time: for 15 minutes ago, write '-15m'")
    return str(time)


def encode(text: str) -> bytes:
    """UTF-8. What Python has decoded with surrogateescape, such as a file's name, gets its bytes back."""
    return text.encode("utf-8", "surrogateescape")
