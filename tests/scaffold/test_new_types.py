"""Invented columns whose text is easily taken for something else."""

from datetime import datetime, time
from decimal import Decimal
from importlib.resources import files

import duckdb
import pytest
from generated import Generated

from assay import CheckFailed
from assay.scaffold.inferring import own_types

KEPT = object()
COLUMNS = {
    "heading": (["1.1", "1.10", "2"], KEPT),
    "step": (["1.8", "1.9", "1.10"], KEPT),
    "clause": (["1.1", "1.2", "2.1"], KEPT),
    "lot": (["12E3", "10E2", "1234"], KEPT),
    "weight": (["1.1", "1.10", "2"], [1.1, 1.1, 2]),
    "gauge": (["1.10", "1.25", "2.5"], [1.1, 1.25, 2.5]),
    "dose": (["1e3", "2.5E-3", "7"], [1000, 0.0025, 7]),
    "fee": (["1.5", "1.50", "2"], [Decimal("1.5"), Decimal("1.5"), 2]),
    "opens": (["9:05", "17:30:15", "NA"], [time(9, 5), time(17, 30, 15), None]),
    "seen": (["12:00 AM", "1:05 pm", "9:00PM"], [time(0), time(13, 5), time(21)]),
    "song": (["3:45", "4:10", "12:01"], KEPT),
    "duration": (["00:03:45", "00:04:10", "01:12:01"], KEPT),
    "arrival": (["23:50:00", "25:10:00", "08:00:00"], KEPT),
    "talk_time": (["02:13", "12:05", "00:45"], KEPT),
    "host": (["192.168.100.101", "192.168.100.102", "192.168.100.254"], KEPT),
    "house_no": (["12 b", "14", "16 c"], KEPT),
    "wait": (["12 s", "14 s", "16 s"], [12, 14, 16]),
    "shipped": (["NULL", "1", "2"], [None, 1, 2]),
    "region": (["NULL", "NA", "Null"], [None, "NA", "Null"]),
}


def as_file(columns):
    return "\n".join(map("\t".join, [list(columns), *zip(*columns.values(), strict=True)]))


def in_order(book, names):
    rows = book.query(f"SELECT {', '.join(names)} FROM silver.t ORDER BY rowid")
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def test_codes_times_and_markers(tmp_path):
    book = Generated(tmp_path, {"t.tsv": as_file({name: given for name, (given, _) in COLUMNS.items()})})
    expected = {name: given if want is KEPT else want for name, (given, want) in COLUMNS.items()}
    assert in_order(book.run(), COLUMNS) == expected


def test_iso_times_keep_their_nanoseconds(tmp_path):
    columns = {
        "here": ["2024-01-01T10:00:00.1234567", "2024-01-02 10:00:00", "0001-01-01T00:00:00"],
        "zoned": ["2024-01-01T10:00:00.123456789+02:00", "2024-01-02T10:00:00.5Z", "2024-01-03 10:00 -0100"],
    }
    book = Generated(tmp_path, {"t.tsv": as_file(columns)}).run("[0-3]*")
    assert book.query("SELECT here::VARCHAR, zoned::VARCHAR FROM silver.t ORDER BY zoned") == [
        ("2024-01-01 10:00:00.1234567", "2024-01-01 08:00:00.123456789"),
        ("2024-01-02 10:00:00", "2024-01-02 10:00:00.5"),
        (None, "2024-01-03 11:00:00"),
    ]
    with pytest.raises(CheckFailed, match="values of here"):
        book.deliver({"t_2.tsv": "here\tzoned\n2024-01-04T10:00+02:00\t2024-01-04T10:00Z"}).run()


def test_times_in_other_spellings_with_a_zone_are_put_in_utc(tmp_path):
    columns = {
        "form": ["2024/01/31 1:00:00 PM GMT+1", "2024/01/31 5:30:00 PM GMT+5:30"],
        "mail": ["Wed, 31 Jan 2024 12:00:00 GMT", "Wed, 31 Jan 2024 07:00:00 -0500"],
        "log": ["31/Jan/2024:12:00:00 +0000", "01/Feb/2024:01:00:00 +1300"],
        "us": ["1/31/2024 08:30 UTC-03:30", "1/31/2024 12:00 UTC"],
        "iso": ["2024-01-31 02:00:00 GMT-10", "2024-01-31 12:00:00 UTC"],
    }
    texts = {
        "shift": ["31.01.2024 10:15-12:00", "31.01.2024 08:00-09:30"],
        "slot": ["31.01.2024 09:00 -11:30", "31.01.2024 08:00 -09:30"],
        "code": ["14.01.24:1:12", "15.01.24:2:13"],
        "mixed": ["2024/01/31 13:00 GMT+1", "2024/01/31 13:00"],
    }
    book = Generated(tmp_path, {"t.tsv": as_file(columns | texts)}).run()
    assert in_order(book, columns) == dict.fromkeys(columns, [datetime(2024, 1, 31, 12)] * 2)
    assert in_order(book, texts) == texts


def test_a_publishers_flag_gets_a_column(tmp_path):
    columns = {"a": ["110 e", ": c", "330 ", ": "], "b": ["1.5*", "2 (p)", "3", "4[r]"], "b_flag": [*"wxyz"]}
    book = Generated(tmp_path, {"t.tsv": as_file(columns)}).run()
    assert in_order(book, ["a", "a_flag", "b", "b_flag_2"]) == {
        "a": [110, None, 330, None],
        "a_flag": ["e", "c", None, None],
        "b": [1.5, 2, 3, 4],
        "b_flag_2": ["*", "p", None, "r"],
    }


def test_two_files_may_spell_one_number_in_two_ways(tmp_path):
    book = Generated(tmp_path, {"t_1.csv": "a,x\np,1.5\n", "t_2.csv": "a,x\nq,1.50\n"}).run()
    assert book.types("t")["x"] == "DOUBLE"


def test_the_sample_only_ever_settles_plain_text(tmp_path, capsys):
    rows = [f"w{n},{n},2024-01-13,{n if n == 77 else ''}" for n in range(9000)]
    text = "\n".join(["word,n,day,rare", *rows, "w,x,2024-02-30,"])
    book = Generated(tmp_path, {"t.csv": text})
    assert "such as '2024-02-30'" in capsys.readouterr().out
    assert book.run().types("t") == {"word": "VARCHAR", "n": "VARCHAR", "day": "VARCHAR", "rare": "BIGINT"}


def test_a_numbering_that_reaches_ten_later_stops_the_run(tmp_path):
    book = Generated(tmp_path, {"t.csv": "item,title\n1.1,Scope\n1.2,Terms\n"}).run()
    with pytest.raises(CheckFailed, match="(?s)values of item.*1.10"):
        book.deliver({"t_more.csv": "item,title\n1.10,Notices\n"}).run()


def own_type(kind, text):
    con = duckdb.connect()
    con.execute((files("assay.scaffold") / "templates" / "macros.sql").read_text())
    value = own_types.reading(con, "", "", kind).of("text")
    return con.execute(f"SELECT CAST({value} AS VARCHAR) FROM (SELECT ? AS text)", [text]).fetchone()[0]


@pytest.mark.parametrize(
    ("kind", "changed", "kept", "value"),
    [
        ("DATE", "2024-01-02 23:30:00", "2024-01-02 00:00:00", "2024-01-02"),
        ("TIMESTAMP", "2024-01-01T10:00:00+02:00", "2024-01-01T10:00", "2024-01-01 10:00:00"),
        ("TIMESTAMP", "2024-01-01 10:00:00.123456789", "2024-01-01 10:00:00.50Z", "2024-01-01 10:00:00.5"),
        ("TIME", "2024-01-01 10:00:00", "9:05", "09:05:00"),
        ("FLOAT", "1234567.891", "0.10", "0.1"),
        ("DOUBLE", "9007199254740993", "0.00001", "1e-05"),
        ("BIGINT", "9007199254740993.5", "1e+16", "10000000000000000"),
        ("DECIMAL(38,2)", "1234567890123456.789", "1.5", "1.50"),
        ("DECIMAL(2,2)", "0.125", "0.5", ".50"),
        ("BOOLEAN", "2", "1", "true"),
        ("INTEGER[]", "[1.5]", "[1.0,null]", "[1, NULL]"),
        ("DOUBLE[]", "[9007199254740993]", "[1,0.1]", "[1.0, 0.1]"),
        ("FLOAT[]", "[1234567.891]", "[0.10000000149011612]", "[0.1]"),
        ("DATE[]", '["2024-01-02 23:30:00"]', '["2024-01-02"]', "[2024-01-02]"),
        ("MAP(VARCHAR, INTEGER)", '{"a":1.6}', '{"a":2.0}', "{a=2}"),
        ("STRUCT(a INTEGER)", '{"a":"seven"}', '{"a":null}', "{'a': NULL}"),
        ("STRUCT(a INTEGER)", '{"a":1,"new":"x"}', '{"a":1,"new":null}', "{'a': 1}"),
        ("STRUCT(a INTEGER, b INTEGER)", '{"a":1.7,"b":2}', '{"b":2,"a":1}', "{'a': 1, 'b': 2}"),
        ("STRUCT(a INTEGER, b TEXT)[]", '[{"a":0.4}]', '[{"a":0}]', "[{'a': 0, 'b': NULL}]"),
    ],
)
def test_a_files_own_type_takes_another_spelling_but_changes_no_value(kind, changed, kept, value):
    assert (own_type(kind, changed), own_type(kind, kept)) == (None, value)


def test_a_table_with_no_rows_adds_up(tmp_path):
    (tmp_path / "data").mkdir()
    rows = duckdb.sql("SELECT 1 AS id, 1.5 AS amount, DATE '2024-01-01' AS day LIMIT 0")
    rows.write_parquet(str(tmp_path / "data" / "t.parquet"))
    assert Generated(tmp_path).run("[0123]*").query("FROM gold.t_summary") == []


def test_a_json_list_takes_fractions_of_any_length_but_rounds_no_whole_number(tmp_path):
    book = Generated(tmp_path, {"t.jsonl": '{"id": 1, "v": [0.10000000000000001, 2]}\n'}).run()
    assert book.rows("t") == [(1, [0.1, 2])]
    with pytest.raises(CheckFailed, match="values of v"):
        book.deliver({"t.jsonl": '{"id": 1, "v": [0.5, 9007199254740993]}\n'}).run()
