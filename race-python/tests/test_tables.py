import decimal
import json
import random
import struct
from typing import Any

import duckdb
import fastparquet
import pandas
import polars
import pyarrow
import pyarrow.compute
import pyarrow.parquet
import pytest
from support import damage, field, layout, race, record, write_trades

import racelog

# No float holds it.
ODD = 2**63 - 1


def export(*options: str) -> str:
    race("export", "log", "out.parquet", "--force", *options)
    return "out.parquet"


def rows(entries: racelog.Entries, *columns: str) -> list[dict[str, Any]]:
    """The rows, which must be the same in the stream and in the one array."""
    found: list[dict[str, Any]] = pyarrow.table(entries).select(columns).to_pylist()
    assert pyarrow.record_batch(entries).select(columns).to_pylist() == found
    return found


def test_all_four_libraries_get_the_rows_of_the_export() -> None:
    write_trades("log", 20_000)
    entries, exported = racelog.Log("log").read(), pyarrow.parquet.read_table(export())
    table = pyarrow.table(entries)
    assert table["id"].num_chunks > 1
    assert table.equals(exported)
    assert table["offset"].to_pylist() == [entry.offset for entry in entries]
    assert table["symbol"].to_pylist() == [(entry.fields or {}).get("symbol") for entry in entries]
    assert table.filter(pyarrow.compute.field("symbol") == "A").sort_by("key").num_rows == 6667
    assert polars.DataFrame(entries).equals(polars.DataFrame(exported))
    assert pandas.DataFrame.from_arrow(entries).equals(pandas.read_parquet("out.parquet"))
    assert duckdb.sql("SELECT count(*), min(id), sum(lots) FROM entries").fetchall() == [(22_000, 2**64 - 20_000, -199_990_000)]


def test_the_state_is_a_table_and_can_be_exported() -> None:
    write_trades("log", 100)
    state = racelog.Log("log").state(at="2026-03-01 14:00:35")
    assert rows(state, "key", "lots") == [
        {"key": "ACME", "lots": -10},
        {"key": "EIGHTLET", "lots": -20},
        {"key": "A", "lots": -30},
    ]
    assert pyarrow.parquet.read_table(export("--state", "--at", "2026-03-01 14:00:35")).equals(pyarrow.table(state))


def test_a_table_of_several_logs_names_them_and_an_empty_one_has_its_columns() -> None:
    write_trades("a", 1)
    write_trades("the second of the logs", 1)
    log = racelog.Log("a", "the second of the logs")
    assert rows(log.read(type="trade"), "log") == [{"log": "a"}, {"log": "the second of the logs"}]
    assert rows(log.read(since="2030-01-01"), "price") == []
    assert polars.DataFrame(log.read(since="2030-01-01"))["price"].is_empty()


@pytest.mark.parametrize("order", ["little", "big"])
def test_text_of_any_fixed_size_and_numbers_of_any_width_arrive_whole(order: str) -> None:
    dice, expected = random.Random(1), list[dict[str, Any]]()
    with racelog.Logger("log") as logger:
        for size in range(1, 20):
            width = 2 ** (size % 4)
            fields = field("number", f"i{8 * width}", 0), field("text", "char", width, count=size)
            logger.declare(1, layout("probe", width + size, *fields, byte_order=order))
            for _ in range(50):
                number = dice.randbytes(width)
                text = bytes(dice.choices(b"\0\1\x7f\xc3\xa9x", [1, 1, 1, 0.3, 0.3, size], k=size))
                logger.append(1, number + text)
                signed = int.from_bytes(number[:: 1 if order == "big" else -1], signed=True)
                expected.append({"number": signed, "text": text.partition(b"\0")[0].decode(errors="replace")})
    assert rows(racelog.Log("log").read(), "number", "text") == expected


def test_integers_of_64_bits_reach_pandas_exactly_at_any_depth() -> None:
    shapes = record(
        top="i64", inner={"record": record(sure="u64", maybe={"optional": "i64"})}, many={"list": {"optional": "i64"}}
    )
    with racelog.Logger("log") as logger:
        logger.declare(1, {"name": "ids", "encoding": "record"} | shapes)
        logger.append(1, struct.pack("<qQBqIBqB", ODD, ODD, 1, ODD, 2, 1, ODD, 0))
        logger.append("note", "a row without them")
    for frame in pandas.DataFrame.from_arrow(racelog.Log("log").read()), pandas.read_parquet(export()):
        [top, inner, many] = (frame[name].tolist()[0] for name in ("top", "inner", "many"))
        assert [str(it) for it in (top, inner["sure"], inner["maybe"], many[0])] == 4 * [str(ODD)]
    with open("out.parquet", "rb") as file:
        flat = fastparquet.ParquetFile(file).to_pandas()
    assert (str(flat["top"][0]), str(flat["inner.sure"][0]), flat["inner.sure"].isna()[1]) == (str(ODD), str(ODD), True)


def test_json_members_become_columns_that_hold_every_value() -> None:
    lines = [
        '{"id":9223372036854775807,"ms":1,"ok":true,"time":"noon","user":{"id":9007199254740993,"tags":["a"]},"any":1}',
        "not JSON",
        ' {"ms":7,"ms":0.1,"user":{"age":3,"tags":[]},"any":{"x":[1]},"wide":18446744073709551616,"\\u0000":1}',
        '{"id":null,"any":"a\\nb","user":null,"wide":1,"empty":{}}',
    ]
    race("write", "log", given="\n".join(lines))
    entries = racelog.Log("log").read(json_fields=True)
    with pytest.warns(racelog.LogWarning, match="no column"):
        table = pyarrow.table(entries)
    assert table.equals(pyarrow.parquet.read_table(export("--json-fields")))
    assert table.drop_columns(table.column_names[:10] + ["data_bytes"]).to_pydict() == {
        "data": lines,
        "id": [ODD, None, None, None],
        "ms": [1.0, None, 0.1, None],
        "ok": [True, None, None, None],
        "json_time": ["noon", None, None, None],
        "user": [{"id": decimal.Decimal(2**53 + 1), "tags": ["a"], "age": None}, None, {"id": None, "tags": [], "age": 3}, None],
        "any": ["1", None, '{"x":[1]}', "a\nb"],
        "wide": [None, None, str(2**64), "1"],
        "empty": [None, None, None, "{}"],
    }
    assert len(rows(entries, "user", "any")) == 4


def test_an_object_with_ever_new_names_stays_json() -> None:
    with racelog.Logger("log") as logger:
        for number in range(2000):
            logger.append("counts", {"by_user": {f"user{number}": 1}, "total": number, f"late{number // 511}": {"a": 1}})
    table = pyarrow.table(racelog.Log("log").read(json_fields=True))
    assert table["late1"][511].as_py() == {"a": 1}
    assert table.slice(1999).select(["by_user", "total"]).to_pylist() == [{"by_user": '{"user1999":1}', "total": 1999}]


def test_thousands_of_types_get_a_bounded_number_of_columns_and_lose_no_field() -> None:
    with racelog.Logger("log") as logger:
        for kind in range(3000):
            logger.declare(kind, layout(f"t{kind}", 2, field("shared", "u8", 0), field(f"own{kind}", "u8", 1)))
            logger.append(kind, bytes([1, kind % 256]))
    assert "choose fewer types" in race("export", "log", "out.parquet").stderr
    table = pyarrow.parquet.read_table("out.parquet")
    assert table.num_columns == 12 + 1024 + 1
    for kind, text in enumerate(table["fields"].to_pylist()):
        found = json.loads(text) if text else {name: table[name][kind].as_py() for name in ("shared", f"own{kind}")}
        assert found == {"shared": 1, f"own{kind}": kind % 256}
    assert rows(racelog.Log("log").read(type="t2999"), "own2999") == [{"own2999": 2999 % 256}]


def test_no_library_gets_a_damaged_log_without_a_word() -> None:
    write_trades("log", 30)
    damage("log", b"note 10")
    gaps: list[racelog.Gap] = []

    def by_duckdb(entries: racelog.Entries) -> Any:
        return duckdb.from_arrow(entries).select("sequence").fetchall()

    for take in polars.DataFrame, pyarrow.table, pandas.DataFrame.from_arrow, by_duckdb:
        with pytest.raises(Exception, match="damage in race_000001.log"):
            take(racelog.Log("log").read())
        assert len(take(racelog.Log("log").read(on_gap=gaps.append))) == 32
    assert len(gaps) == 4
