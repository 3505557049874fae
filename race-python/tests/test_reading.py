import datetime
import decimal
import struct
import threading
from pathlib import Path
from typing import Any

import pytest
from support import START_NS, damage, finish, jsonl, race, record, start, write_trades

import racelog


@pytest.mark.parametrize(
    ("filters", "options"),
    [
        ({}, ""),
        ({"type": "note"}, "--type note"),
        ({"type": [1, "note"], "last": 7}, "--type 1 --type note -n 7"),
        ({"key": ["A", b"ACME"]}, "--key A --key ACME"),
        ({"where": ["price>5", "symbol=A"], "reverse": True}, "--where price>5 --where symbol=A --reverse"),
        ({"grep": "note.[12]"}, "--grep note.[12]"),
        (
            {
                "since": datetime.datetime(2026, 3, 1, 14, 0, 25, tzinfo=datetime.UTC),
                "until": "2026-03-01 14:00:41",
                "with_state": True,
            },
            "--since 2026-03-01T14:00:25 --until 2026-03-01T14:00:41 --with-state",
        ),
        ({"since": datetime.date(2026, 3, 1), "until": datetime.date(2026, 3, 1), "start": "1:1000"}, "--from 1:1000"),
    ],
)
def test_read_finds_what_race_cat_does(filters: dict[str, Any], options: str) -> None:
    write_trades("log", 100)
    expected = [(it["offset"], it["type"], it.get("key"), it.get("fields")) for it in jsonl("cat", "log", *options.split())]
    entries = racelog.Log("log").read(**filters)
    assert expected
    for _ in range(2):
        assert [(it.offset, it.type, it.key, it.fields) for it in entries] == expected


def test_the_state_is_that_of_a_time_an_offset_or_the_end() -> None:
    write_trades("log", 100)
    log = racelog.Log("log")
    assert {it.key: it["lots"] for it in log.state()} == {"ACME": -70, "EIGHTLET": -80, "A": -90}
    [first, second] = log.state(at="2026-03-01 14:00:15")
    assert (first.key, second.key, second.time_ns) == ("A", "ACME", START_NS + 10 * 10**9)
    assert [it.key for it in log.state(at=first.offset)] == ["A"]
    assert [it.key for it in log.state(where="lots<-75", reverse=True)] == ["A", "EIGHTLET"]


def test_a_state_says_that_its_log_is_only_some_of_another() -> None:
    write_trades("log", 100)
    race("export", "log", "some", "--key", "A")
    with pytest.warns(racelog.LogWarning, match='some: .* only key "A"'):
        assert len(list(racelog.Log("some").state())) == 1


def test_logs_are_merged_by_time_and_each_call_sees_what_is_new() -> None:
    with racelog.Logger("a") as a, racelog.Logger("b") as b:
        log = racelog.Log("a", Path("b"))
        before = log.read()
        for number, logger in enumerate([a, b, b, a]):
            logger.append(0, str(number), time=START_NS + number)
    assert [(it.log, it.text) for it in log.read()] == [("a", "0"), ("b", "1"), ("b", "2"), ("a", "3")]
    assert not list(before)


def test_each_shape_becomes_its_python_type() -> None:
    seconds = {"count": "i64", "numerator": 1, "denominator": 1}
    side = {"enum": {"number": "u8", "variants": [{"name": "buy", "number": 0}]}}
    shapes = record(
        sides={"array": [side, 2]},
        price={"decimal": {"units": "i64", "scale": 2}},
        times={"list": {"time": seconds}},
        took={"duration": seconds},
        inner={"record": record(big="u128", none={"optional": "bool"}, raw="bytes")},
    )
    payload = struct.pack("<BBqI2qq", 0, 9, -105, 2, -1, 2**60, 3) + b"\xff" * 16 + b"\0" + b"\1\0\0\0\xfe"
    with racelog.Logger("log") as logger:
        logger.declare(1, {"name": "all", "encoding": "record", "key": "i16"} | shapes)
        logger.put("all", -2, payload)
        logger.append(1, b"short")
        logger.delete(1, -2)
    whole, misfit, delete = racelog.Log("log").read()
    assert whole.fields == {
        "sides": ["buy", 9],
        "price": decimal.Decimal("-1.05"),
        "times": [datetime.datetime(1969, 12, 31, 23, 59, 59, tzinfo=datetime.UTC), None],
        "took": 3 * 10**9,
        "inner": {"big": 2**128 - 1, "none": None, "raw": b"\xfe"},
    }
    assert (whole.key, whole.type_name, whole.data, whole.misfit, whole.deleted) == (-2, "all", payload, False, False)
    assert (misfit.misfit, misfit.fields, misfit.text) == (True, None, None)
    assert repr(delete).endswith("all key=-2: deleted>")
    for entry in whole, misfit, delete:
        with pytest.raises(KeyError):
            entry["absent"]


def test_mistakes_are_refused_at_the_call_with_their_cause() -> None:
    with pytest.raises(FileNotFoundError, match="nowhere"):
        racelog.Log("nowhere")
    write_trades("log", 1)
    mistakes: list[tuple[dict[str, Any], type[Exception], str]] = [
        ({"type": "trades"}, ValueError, "trade"),
        ({"where": "prize>1"}, ValueError, "price"),
        ({"level": "loud"}, ValueError, "not a level"),
        ({"since": "15m"}, ValueError, "-15m"),
        ({"since": datetime.timedelta(1)}, TypeError, "-15m"),
        ({"key": []}, ValueError, "empty"),
        ({"typ": 1}, TypeError, "no filter 'typ'"),
    ]
    for filters, error, cause in mistakes:
        with pytest.raises(error, match=cause):
            racelog.Log("log").read(**filters)


def test_damage_is_raised_in_its_place_unless_on_gap_takes_it() -> None:
    write_trades("log", 30)
    damage("log", b"note 10")
    log = racelog.Log("log")
    entries = iter(log.read(type="note"))
    assert next(entries).text == "note 0"
    with pytest.raises(racelog.DamageError, match="log: damage in race_000001.log"):
        next(entries)
    assert next(entries).text == "note 20"

    gaps: list[racelog.Gap] = []
    assert len(list(log.read(on_gap=gaps.append))) == 32
    assert [(gap.log, gap.is_damage) for gap in gaps] == [("log", True)]


def test_another_gap_is_a_warning_each_time() -> None:
    with racelog.Logger("log", retain_size="1M") as logger:
        for _ in range(300):
            logger.append(0, bytes(10_000))
            logger.flush()
    program = """
        import warnings
        warnings.showwarning = lambda text, kind, file, *_: print(kind.__name__, os.path.basename(file), "expired" in str(text))
        for _ in range(2):
            list(racelog.Log("log").read())
    """
    assert finish(start(program)) == 2 * "GapWarning program.py True\n"


def test_a_follower_waits_without_the_gil_and_across_writers() -> None:
    racelog.Logger("log").close()
    follower, is_waiting = racelog.Log("log").follow(grep="wanted"), threading.Semaphore(0)

    def write() -> None:
        for number in range(3):
            is_waiting.acquire()
            with racelog.Logger("log") as logger:
                logger.append(0, "other")
                logger.append(0, f"wanted {number}")

    writer = threading.Thread(target=write, daemon=True)
    writer.start()
    for number in range(3):
        is_waiting.release()
        assert next(follower).text == f"wanted {number}"
    writer.join()
    assert len(list(racelog.Log("log").follow(timeout=0.01))) == 6
    assert not list(racelog.Log("log").follow(until="2020-01-01"))


def test_a_cursor_moves_only_when_it_is_committed_and_only_past_what_was_given_out() -> None:
    write_trades("log", 100)
    log = racelog.Log("log")
    with log.cursor("notes", type="note") as cursor:
        assert [next(cursor).text for _ in range(2)] == ["note 0", "note 10"]
        with pytest.raises(racelog.LockedError):
            log.cursor("notes")
    with pytest.raises(ZeroDivisionError), log.cursor("notes", type="note", last=1) as cursor:
        assert next(cursor).text == "note 20"
        cursor.commit()
        assert next(cursor).text == "note 30"
        raise ZeroDivisionError
    with log.cursor("notes", type="note") as cursor:
        assert [it.text for it in cursor] == [f"note {number}" for number in range(30, 100, 10)]
    assert [(it.name, it.lag_bytes) for it in log.cursors()] == [("notes", 0)]
    assert race("cat", "log", "--cursor", "notes").stdout == ""
    log.remove_cursor("notes")
    assert log.cursors() == []


def test_a_cursor_stays_put_until_its_first_state_is_through() -> None:
    write_trades("log", 100)
    for _ in range(2):
        with racelog.Log("log").cursor("copy", last=1, with_state=True) as cursor:
            assert next(cursor).key == "ACME"


def test_the_first_commit_fixes_the_start_in_each_log() -> None:
    with racelog.Logger("a") as a, racelog.Logger("b") as b:
        for number, logger in enumerate([b, a, b]):
            logger.append(0, str(number), time=START_NS + number)
    with racelog.Log("a", "b").cursor("both", since=START_NS + 1) as cursor:
        assert next(cursor).text == "1"
    with racelog.Log("a", "b").cursor("both", since="now") as cursor:
        assert [entry.text for entry in cursor] == ["2"]


def test_another_thread_can_commit_and_close_a_cursor_that_waits() -> None:
    write_trades("log", 1)
    log, has_one = racelog.Log("log"), threading.Event()
    with log.cursor("notes", type="note", follow=True) as cursor:

        def follow() -> None:
            for _ in cursor:
                has_one.set()

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        has_one.wait()
        cursor.commit()
        cursor.close()
        follower.join()
    with log.cursor("notes", type="note") as cursor:
        assert not list(cursor)
