import dataclasses
import datetime
import logging
import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy
import pandas
import polars
import pytest
from support import START_NS, finish, jsonl, race, start

import racelog


@dataclasses.dataclass
class Order:
    lots: int
    due: datetime.date


def test_a_name_is_declared_by_its_first_payload_and_has_the_number_that_race_write_gives_it() -> None:
    with racelog.Logger("log") as logger:
        logger.append("line", "größe")
        logger.append("blob", bytearray(b"\xff"))
        logger.put("order", 7, Order(3, datetime.date(2026, 3, 1)))
    with racelog.Logger("log") as logger:
        logger.append("order", "cancelled")
        with pytest.raises(TypeError, match="declared as bytes"):
            logger.append("blob", {})
        with pytest.raises(ValueError, match="JSON"):
            logger.append("refused", float("nan"))
    lines = jsonl("cat", "log")
    assert [line.get("declaration", {}).get("encoding") for line in lines] == ["text", "bytes", "json", None]
    assert [line.get("data") for line in lines] == ["größe", None, '{"lots":3,"due":"2026-03-01"}', '"cancelled"']
    assert [entry["lots"] for entry in racelog.Log("log").state(key=7)] == [3]
    race("write", "other", "--type", "line", given="text")
    assert jsonl("cat", "other")[0]["type"] == lines[0]["type"]


def test_a_log_has_one_writer_whose_options_are_checked() -> None:
    with racelog.Logger("log", queue_size=4096, file_mode=0o600) as logger:
        with pytest.raises(racelog.LockedError, match=str(os.getpid())):
            racelog.Logger("log")
        with pytest.raises(ValueError, match="0 to 2147483647"):
            logger.append(-1, "")
        logger.put(0, "large", bytes(100_000))
        logger.put(0, b"\xff", "gone")
        logger.delete(0, b"\xff")
    with pytest.raises(racelog.Error, match="closed"):
        logger.append(0, "")
    with pytest.raises(ValueError, match="queue-size"):
        racelog.Logger("log", queue="1M")
    assert [(entry.key, len(entry.data)) for entry in racelog.Log("log").state()] == [("large", 100_000)]
    assert Path("log/race_000001.log").stat().st_mode & 0o777 == 0o600


def test_a_naive_time_is_local_as_everywhere_in_python(monkeypatch: pytest.MonkeyPatch) -> None:
    with monkeypatch.context() as patch, racelog.Logger("log") as logger:
        patch.setenv("TZ", "Europe/Berlin")
        time.tzset()
        repeated = datetime.datetime(2026, 10, 25, 2, 30)
        for moment in pandas.Timestamp("2026-03-01 15:00:00.000000001"), repeated, repeated.replace(fold=1):
            logger.append(0, "", time=moment)
    time.tzset()
    exact, early, late = racelog.Log("log").read()
    assert (exact.time_ns, early.time.hour, late.time.hour) == (START_NS + 1, 0, 1)


@pytest.fixture
def shop() -> Iterator[logging.Logger]:
    logger, handler = logging.getLogger("shop.cart"), racelog.Handler("log")
    logger.setLevel(logging.DEBUG)
    logger.propagate = False
    logger.addHandler(handler)
    yield logger
    logger.removeHandler(handler)
    handler.close()


def test_the_handler_records_statements_with_their_extras_as_arguments(shop: logging.Logger) -> None:
    shop.debug("{braces} and %s", "\udcff")
    shop.warning("slow", extra={"ms": 2.5, "id": 2**64 - 1, "{user}": [], "no": None, "is_new": True})
    try:
        raise KeyError("lost")
    except KeyError:
        shop.exception("failed")
    shop.handlers[0].close()
    shop.critical("after the close")
    shop.handlers[0].flush()

    debug, slow, failed, last = racelog.Log("log").read()
    assert (debug.level, debug.text, last.level) == ("DEBUG", "{braces} and \\udcff", "CRITICAL")
    assert slow.text == f"slow ms=2.5 id={2**64 - 1} {{user}}=[] is_new=true"
    assert (slow["category"], slow["file"], slow["id"], slow["is_new"]) == ("shop.cart", __file__, 2**64 - 1, True)
    assert (failed.text or "").startswith("failed\nTraceback") and (failed.text or "").endswith("KeyError: 'lost'")
    assert polars.DataFrame(racelog.Log("log").read(level="warn", where="ms>2"))["arg_ms"].to_list() == [2.5]


def test_a_record_that_cannot_be_formatted_leaves_a_gap(shop: logging.Logger, capsys: pytest.CaptureFixture[str]) -> None:
    shop.handlers[0].handle(logging.makeLogRecord({"levelno": logging.ERROR, "msg": "%d", "args": ("no number",)}))
    shop.handlers[0].flush()
    assert "Logging error" in capsys.readouterr().err
    with pytest.warns(racelog.GapWarning, match="1 entry"):
        assert not list(racelog.Log("log").read())


def test_an_extra_has_one_column_whatever_kind_of_number_it_is_or_else_a_notice(shop: logging.Logger) -> None:
    for ms in 5, 5.5, None, numpy.int64(7):
        shop.info("served", extra={"ms": ms, "bytes": 2**31 - 1})
    shop.handlers[0].flush()
    table = polars.DataFrame(racelog.Log("log").read())
    assert (table["arg_ms"].to_list(), table["arg_bytes"].sum()) == ([5, 5.5, None, 7], 4 * (2**31 - 1))
    shop.info("served", extra={"ms": "unknown"})
    shop.handlers[0].flush()
    with pytest.warns(racelog.LogWarning, match="`arg_ms` and `statement_arg_ms`"):
        polars.DataFrame(racelog.Log("log").read())


def test_ever_new_names_of_loggers_go_into_the_text() -> None:
    program = """
        logging.basicConfig(handlers=[racelog.Handler("log")], format="%(message)s")
        for number in range(5000):
            logging.getLogger(f"peer{number}").error("gone", extra={"after": 3})
    """
    finish(start(program))
    entries = list(racelog.Log("log").read())
    assert (len(entries), len({entry["category"] for entry in entries})) == (5000, 4097)
    assert (entries[0].text, entries[-1].text) == ("gone after=3", "peer4999: gone after=3")


def test_a_key_can_be_given_back_as_a_table_has_it_and_a_delete_declares_nothing() -> None:
    with racelog.Logger("log") as logger:
        logger.declare(1, {"name": "order", "encoding": "text", "key": "u32"})
        logger.put("order", 1042, "open")
        logger.delete("order", "1042")
        with pytest.raises(ValueError, match="does not fit"):
            logger.delete("order", "four")
        logger.delete("setting", "mode")
        logger.put("setting", "mode", "fast")
    assert [(entry.key, entry.text) for entry in racelog.Log("log").state()] == [("mode", "fast")]
