"""Invented text, JSON and Parquet files of every shape, through the notebooks that `assay new` writes."""

import json
import uuid
from datetime import date, datetime, time
from decimal import Decimal

import duckdb
import pytest
from generated import Generated, skipped

from assay import AssayError, CheckFailed
from assay.record import published_records
from assay.scaffold.surveying import patterns
from assay.sources.files import listing

# Each has its own columns, so that one workbook can hold them all.
SHAPES = {
    "said.tsv": (
        'a1\ta2\ta3\nx\t"well\t1\ny\tno\t2\nz\tso"\t3\n',
        [("x", '"well', 1), ("y", "no", 2), ("z", 'so"', 3)],
    ),
    "wrapped.tsv": ('b1\tb2\nx\t"two\nlines"\n', [("x", "two\nlines")]),
    "stores.csv": (",c2\n101,40\n205,35\n", [(101, 40), (205, 35)]),
    "clicks.txt": ('{"d1":"a","d2":1}\n{"d1":"b","d2":2}\n', [("a", 1), ("b", 2)]),
    "banner.csv": ("Made,by,us,\nfor,,the,board\ne1,e2,e3,e4\nAl,cook,31,x\n", [("Al", "cook", 31, "x")]),
    "grouped.csv": ("f0,Sales,,Costs\nf1,q,r,q\nAl,7,2,3\n", [("Al", 7, 2, 3)]),
    "twice.csv": ("g1,Sum,Sum\nx,1,2\n", [("x", 1, 2)]),
    "wide.txt": ("h1\th2\r\nÖl\t2,25\r\n".encode("utf-16"), [("Öl", 2.25)]),
    "colons.dat": ("i1::i2\nDoor, The::a:b\n", [("Door, The", "a:b")]),
    "tildes.out": ('j1~|~j2\nx~|~"a~|~b"\n', [("x", "a~|~b")]),
    "web.xls": ("k1\tk2\nx\t1\n", [("x", 1)]),
    "census.json": ('[["l1","l2"],["x","1"],["y","2"]]', [("x", 1), ("y", 2)]),
    "keyed.json": ('{"x":{"m1":1},"y":{"m1":2}}', [("x", 1), ("y", 2)]),
    "deep.json": ('{"ok":true,"body":{"n":1,"docs":[{"n1":"x"}]}}', [("x",)]),
    "places.geojson": (
        '{"type":"X","features":[{"s1":[[1,2.5]],"s2":[-1,2],"s3":[{"a":1}]},{"s1":[[[1,2]]],"s2":[],"s3":[]}]}',
        [([["1", "2.5"]], [-1, 2], ['{"a":1}']), ([["[1,2]"]], [], [])],
    ),
    "fenced.csv": ("```csv\nt1,t2\nZoe\u0308,1\n```\n", [("Zo\xeb", 1)]),
    "remarked.csv": ("# made, by us\n# today\n# at noon, or so\nu1,u2\nx,1\n", [("x", 1)]),
    "cards.csv": ("o1,o2\nLidl,70\n*AMZN Mktp,\n", [("*AMZN Mktp", None), ("Lidl", 70)]),
    "banks.csv": ("p1,p2\nAldi,70\n\nBank of Ireland,\n", [("Aldi", 70), ("Bank of Ireland", None)]),
    "films.csv": (
        "q1,q2\nHeat,1\n1917,3\nAlien: Covenant,\n",
        [("1917", 3), ("Alien: Covenant", None), ("Heat", 1)],
    ),
    "terms.csv": (
        "r1,r2,r3\nx,2024-01-13,2024-01-14\n\ny,2024-01-15,2024-01-16\nz,2024-01-17,2024-01-18\n",
        [
            (name, date(2024, 1, day), date(2024, 1, day + 1))
            for name, day in zip("xyz", (13, 15, 17), strict=True)
        ],
    ),
}


def test_every_shape_gives_its_rows(tmp_path):
    book = Generated(tmp_path, {name: content for name, (content, _) in SHAPES.items()}).run()
    assert {name: book.rows(name.split(".")[0]) for name in SHAPES} == {
        n: rows for n, (_, rows) in SHAPES.items()
    }
    assert list(book.types("twice")) == ["g1", "sum", "sum_2"]
    assert skipped(book, "banner") == [
        (1, "Made,by,us,", "above the header"),
        (2, "for,,the,board", "above the header"),
    ]


def test_tables_below_each_other(tmp_path):
    text = "period,gain\nx,1.5\ny,2.5\n\nYearly figures\nperiod,gain\nz,4.5\n\nCopyright nobody\n"
    book = Generated(tmp_path, {"returns.csv": text}).run()
    assert (book.rows("returns"), book.rows("yearly_figures")) == ([("x", 1.5), ("y", 2.5)], [("z", 4.5)])
    assert skipped(book, "returns") == [(5, "Yearly figures", "outside the table")]
    with pytest.raises(AssayError, match="returns.csv has 1 table, from line 1, and should have 2"):
        book.deliver({"returns.csv": "period,gain\nx,1.5\n"}).run()


def test_nested_json_becomes_columns_and_lists(tmp_path):
    rows = [
        {"n": 1, "at": {"depth": 2.5, "by": {"who": "x"}}, "tags": ["a"], "xy": [1, 2], "odd": {"a": 1}},
        {"n": 2, "at": None, "tags": [], "xy": [3], "odd": "none at all"},
    ]
    book = Generated(tmp_path, {"t.jsonl": "\n".join(map(json.dumps, rows))}).run()
    assert book.query("SELECT at_depth, at_by_who, tags, xy, odd FROM silver.t ORDER BY n") == [
        (2.5, "x", ["a"], [1, 2], '{"a":1}'),
        (None, None, [], [3], "none at all"),
    ]
    for later in ([1.5], ["x"]):
        with pytest.raises(CheckFailed, match="xy"):
            book.deliver({"t_b.jsonl": json.dumps({**rows[0], "n": 3, "xy": later})}).run()


@pytest.mark.parametrize("own", ["n", "file_index"])
def test_each_row_of_many_parquet_files_has_its_own_file(tmp_path, own):
    (data := tmp_path / "data").mkdir()
    for n, value in enumerate(["7", "8::BIGINT", "9", "10::BIGINT"]):
        duckdb.sql(f"COPY (SELECT {value} AS {own}) TO '{data}/t_{n}.parquet'")
    assert Generated(tmp_path).run().query(f"SELECT {own}, source_file FROM bronze.t ORDER BY 2") == [
        (str(n + 7), f"t_{n}.parquet") for n in range(4)
    ]


def test_parquet_keeps_its_types(tmp_path):
    values = {
        "DECIMAL(12,4)": ("12.3456", Decimal("12.3456")),
        "INTEGER[]": ("[1, NULL]", [1, None]),
        "TIME": ("'10:30'", time(10, 30)),
        "BIGINT": ("9007199254740993", 9007199254740993),
        "VARCHAR": ("'12'", "12"),
        "DOUBLE": ("'inf'", float("inf")),
        "STRUCT(a DATE)": ("{'a': '2024-01-13'}", {"a": date(2024, 1, 13)}),
        "TIMESTAMP": ("'2024-01-13 10:00'", datetime(2024, 1, 13, 10)),
        "BLOB": ("'\\x00a'", b"\0a"),
    }
    columns = ", ".join(f"CAST({sql} AS {kind}) AS c{n}" for n, (kind, (sql, _)) in enumerate(values.items()))
    (tmp_path / "data").mkdir()
    duckdb.sql(f"SELECT {columns}").write_parquet(str(tmp_path / "data" / "t.parquet"))
    book = Generated(tmp_path).run()
    assert list(book.types("t").values()) == list(values)
    assert book.rows("t") == [tuple(value for _, value in values.values())]
    duckdb.sql(f"SELECT * REPLACE (0.00001 AS c0) FROM (SELECT {columns})").write_parquet(
        str(book.data / "t.parquet")
    )
    with pytest.raises(CheckFailed, match="c0"):
        book.run()


def test_later_files_of_another_kind(tmp_path):
    book = Generated(tmp_path, {"t.tsv": "a\tb\nJosé\t1\n".encode("cp1252")}, encodings=["cp1252"])
    late = "a\tb\n" + "x\t0\n" * 2000 + '"Net" pay\t3\n'
    book.deliver(
        {"t_b.tsv": "a\tb\nMüller\t2\n", "t_c.tsv": late, "t_d.tsv": 'a\tb\n"p\t4\nq"\t5\nSource: us\n'}
    ).run()
    assert book.query("SELECT a FROM silver.t WHERE b > 0 ORDER BY b") == [
        (text,) for text in ("José", "Müller", '"Net" pay', '"p', 'q"')
    ]
    assert skipped(book, "t") == [(4, "Source: us", "footnote")]
    account = published_records(book.out)["silver"].accounts["t"]
    assert (account["read"], account["skipped"]) == (2005, {"footnote": 1})


def test_a_later_amount_with_an_exponent(tmp_path):
    book = Generated(tmp_path, {"t.csv": "a,price\nx,1.25\n"})
    assert book.deliver({"t.csv": "a,price\nx,1.2345E+3\n"}).run().rows("t") == [("x", Decimal("1234.50"))]
    with pytest.raises(CheckFailed, match="price"):
        book.deliver({"t.csv": "a,price\nx,1.2345E+1\n"}).run()


@pytest.mark.parametrize("others", [{}, {"shops": [{"shop": "north"}]}])
def test_an_array_that_fills_later_is_not_passed_over_in_silence(tmp_path, others):
    def export(day, refunds):
        rows = [{"id": 10 * day + n, "amount": n} for n in range(3)]
        return json.dumps({"orders": rows, **others, "more": {"refunds": refunds}})

    def warnings():
        checks = published_records(book.run().out)["bronze"].checks
        return {check["detail"] for check in checks if check["status"] != "pass"}

    book = Generated(tmp_path, {"export_1.json": export(1, [])})
    assert warnings() == set()
    book.deliver({"export_2.json": export(2, [{"id": 1}])})
    assert warnings() == {"Not loaded from export_2.json: the array more.refunds."}


def test_an_array_that_is_empty_in_some_files_is_read_from_later_ones(tmp_path):
    def export(day, *refunds):
        rows = {"orders": [{"id": day, "amount": 1}], "refunds": [{"refund": n} for n in refunds]}
        return {f"export_{day}.json": json.dumps(rows)}

    book = Generated(tmp_path, export(1) | export(2, 7)).deliver(export(3, 8)).run()
    assert book.query("SELECT refund FROM silver.refunds ORDER BY 1") == [(7,), (8,)]


def test_an_empty_array_draws_no_other_tables_file_in(tmp_path):
    def export(*rows, errors=()):
        return json.dumps({"data": rows, "errors": errors})

    files = {"orders_1.json": export({"id": 1}), "towns_1.json": export(errors=[{"code": 5}])}
    files["towns_2.json"] = export({"town": "Bern"})
    book = Generated(tmp_path, files).deliver({"orders_2.json": export({"id": 2})}).run()
    assert {check["status"] for check in published_records(book.out)["bronze"].checks} == {"pass"}
    assert book.query("SELECT id FROM silver.orders ORDER BY id") == [(1,), (2,)]


def test_items_and_fields_that_have_no_value_yet_are_text(tmp_path):
    def file(key, tags, coupon):
        return as_parquet(tmp_path, f"SELECT {key} AS id, {tags} AS tags, {{a: 1, coupon: {coupon}}} AS meta")

    book = Generated(tmp_path, {"t_1.parquet": file(1, [], "NULL")})
    book.deliver({"t_2.parquet": file(2, ["gift"], "'SAVE10'")}).run()
    assert book.query("SELECT tags, meta.coupon FROM silver.t ORDER BY id") == [
        ([], None),
        (["gift"], "SAVE10"),
    ]


def as_parquet(tmp_path, query):
    duckdb.sql(query).write_parquet(str(tmp_path / "made.parquet"))
    return (tmp_path / "made.parquet").read_bytes()


def test_equal_partitions_with_random_names_are_all_read(tmp_path):
    rows = as_parquet(tmp_path, "SELECT 'S1' AS sku, 1 AS qty")

    def files(day):
        name = uuid.UUID(int=7**44 * day).hex
        return {f"sales/day=2024-03-0{day}/city={city}/{name}-0.parquet": rows for city in ("Bern", "Oslo")}

    other = {
        "sales/day=2024-02-01/city=Rome/part-0.parquet": as_parquet(tmp_path, "SELECT 'S1' AS sku, 5 AS qty")
    }
    book = Generated(tmp_path, files(1) | other).deliver(files(2)).run()
    assert book.query("SELECT city, sum(qty) FROM silver.sales GROUP BY 1 ORDER BY 1") == [
        ("Bern", 2),
        ("Oslo", 2),
        ("Rome", 5),
    ]


def test_a_random_id_is_no_part_of_a_name():
    name = "sales/0c9f7a3e5b1d4c28a6e2f0b9d8c7a615-0.parquet"
    assert patterns.table_name([name]) == "sales" and patterns.patterns([name], []) == ["**/*.parquet"]
    one, other = (f"orders_{uuid.UUID(start * 16)}.csv" for start in ("1a", "f2"))
    assert listing.matches(other, patterns.patterns([one], ["orders_items.csv"]))


@pytest.mark.parametrize("fraction", ["123", "123456789"])
def test_a_zoned_time_in_nanoseconds_is_put_in_utc(tmp_path, fraction):
    rows = as_parquet(
        tmp_path, f"SELECT 1 AS id, '2024-01-01 10:00:00.{fraction}+02'::TIMESTAMPTZ_NS AS seen"
    )
    book = Generated(tmp_path, {"t.parquet": rows}).run()
    assert book.query("SELECT seen::TEXT FROM silver.t") == [(f"2024-01-01 08:00:00.{fraction}",)]


def test_a_nested_name_or_token_makes_its_column_private(tmp_path):
    row = {"id": 1, "people": [{"last_name": "Quixote"}], "headers": [{"value": "Bearer abc123def"}]}
    book = Generated(tmp_path, {"t.json": json.dumps([row | {"lines": [{"name": "pen"}]}])}).run()
    assert published_records(book.out)["silver"].private == {"silver.t": {"people": True, "headers": True}}
