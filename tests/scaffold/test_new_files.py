"""Invented files, as people save them, through `assay new` and the notebooks that it writes."""

import bz2
import gzip
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pytest
from generated import Generated, xlsx

from assay import AssayError, CheckFailed

CLEAN = "id,name,day,weight\n1,Zoë,2024-01-13,1234.5\n2,Al,2024-02-01,\n"
ROWS = [(1, "Zoë", date(2024, 1, 13), 1234.5), (2, "Al", date(2024, 2, 1), None)]
JSON = (
    '{"id": 1, "name": "Zoë", "day": "2024-01-13", "weight": 1234.5}',
    '{"day": "2024-02-01", "id": 2, "name": "Al"}',
)


def parquet(tmp_path, sql):
    duckdb.sql(sql).write_parquet(str(tmp_path / "made"))
    return (tmp_path / "made").read_bytes()


def test_every_way_of_saving_gives_the_same_table(tmp_path):
    texts = {
        "clean.csv": CLEAN,
        "windows.csv.gz": "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "tabs.tsv.bz2": CLEAN.replace(",", "\t"),
        "german.csv": "Bericht;;;\nStand:;14.10.2021;15:11\n\n id ; name ;day;weight\n"
        "1;Zoë;13.01.2024;1.234,5\n"
        ";;;\nid;name;day;weight\n2; Al ;01.02.2024;***\nSumme;;;1.234,5\n;;;\nQuelle: erfunden;;;\n",
        "american.txt": 'id,name,day,weight\n1,Zoë,1/13/2024,"1,234.50"\n2,Al,2/1/2024,NA\n* a, b\n',
        "pandas.csv": ",id,name,day,weight\n0,1.0,Zoë,13 Jan 2024,1234.5\n1,2.0,Al,1 February 2024,nan\n",
        "lines.jsonl": "\ufeff" + "\r\n\r\n".join(JSON),
        "listed.json": "[\n" + ",\n".join(JSON) + "\n]",
        "wrapped.json": '{"count": 2, "data": [' + ",".join(JSON) + "]}",
    }
    # A column that is named after its file keeps the tables apart in one workbook.
    pack = {"gz": gzip.compress, "bz2": bz2.compress}
    files = {
        name: pack.get(name.split(".")[-1], bytes)(text.replace("name", name.split(".")[0]).encode())
        for name, text in texts.items()
    }
    rows = [[None, *row] for row in [["id", "sheet", "day", "weight"], *ROWS]]
    files["sheet.xlsx"] = xlsx(A=[["Title"], [], *rows, [], ["Invented"]])
    files["typed.parquet"] = parquet(
        tmp_path,
        "FROM (VALUES (1, 'Zoë', DATE '2024-01-13', 1234.5), (2, 'Al', DATE '2024-02-01', NULL))"
        " AS t(id, typed, day, weight)",
    )
    book = Generated(tmp_path, files).run()
    for table in (name.split(".")[0] for name in files):
        assert book.rows(table) == ROWS, table
        assert list(book.types(table)) == ["id", table, "day", "weight"]


def test_no_value_is_changed_by_its_type(tmp_path):
    columns = {
        "zeros": (["007", "12"], ["007", "12"]),
        "long": (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        "half": (["1", "1.5"], [1.0, 1.5]),
        "exact": (["0.12345678901234567891", "1"], [Decimal("0.12345678901234567891"), 1]),
        "price": (["$1,200.10", "-$3"], [Decimal("1200.10"), -3]),
        "owed": (["(17.75)", "2.50-"], [-17.75, -2.5]),
        "padded": (["a\0", "b"], ["a\0", "b"]),
        "phone": (["+4930123456", "+15550100200"], ["+4930123456", "+15550100200"]),
        "lot_code": (["12E3", "14E2"], ["12E3", "14E2"]),
        "country": (["NA", "NO"], ["NA", "NO"]),
        "paid": (["Yes", "no"], [True, False]),
        "mixed": (["5", "five"], ["5", "five"]),
        "at": (
            ["2024-01-01T01:00:00+02:00", "2024-01-01T01:00:00Z"],
            [datetime(2023, 12, 31, 23), datetime(2024, 1, 1, 1)],
        ),
        "seen": (
            ["1/13/2024 1:05 PM", "2024-01-02 03:04:05.5"],
            [datetime(2024, 1, 13, 13, 5), datetime(2024, 1, 2, 3, 4, 5, 500000)],
        ),
    }
    lines = [list(columns), *zip(*(given for given, _ in columns.values()), strict=True)]
    book = Generated(tmp_path, {"t.tsv": "\n".join(map("\t".join, lines))}).run()
    found = zip(columns, zip(*book.rows("t"), strict=True), strict=True)
    assert {name: list(values) for name, values in found} == {
        name: want for name, (_, want) in columns.items()
    }


def test_of_several_questions_the_first_tables_is_asked(tmp_path):
    slow = "n,day\n" + "".join(f"{n},01/02/2024\n" for n in range(50_000))
    with pytest.raises(AssayError, match="^a.csv, column day: .*--dates"):
        Generated(tmp_path, {"a.csv": slow, "b.csv": "sent\n03/04/2024\n", "c.csv": "paid\n05/06/2024\n"})


def test_types_come_from_all_rows(tmp_path):
    book = Generated(tmp_path, {"t.csv": "a,b\n" + "1,2\n" * 30_000 + "1.5,02\n"}).run()
    assert book.types("t") == {"a": "DOUBLE", "b": "VARCHAR"}
    assert len(book.rows("t")) == 30_001  # with no key, identical rows are all kept


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "a,b,c\n1,2,3\n4,5,6\n7,8", "line 4: 2 fields"),
        ("t.csv", "a,b,c\n1,2,3\nNote: no end\n4,5,6\n", "line 3: 1 field"),
        ("t.jsonl", '{"a": 1}\n{"a": 2,\n{"a": 3}\n', "line 3: this is not JSON"),
        ("t.json", '{"a": 1, "a": 2}', "more than once"),
        ("t.json", "[1, 2]", "record 1"),
        ("t.parquet", "PAR1", "not a Parquet file"),
        ("t.xlsx", "a,b", "is no spreadsheet"),
        ("t.xlsx", xlsx(A=[["a"], ["=1+1"]]), "cell A2: the formula"),
        ("t.pdf", "", "no file to read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_broken_file_is_refused_by_name(tmp_path, name, content, message):
    with pytest.raises(AssayError, match=message) as refusal:
        Generated(tmp_path, {name: content})
    assert name in str(refusal.value)
    assert not (tmp_path / "book").exists()


def test_tomorrows_files(tmp_path):
    files = {
        "orders_2024-01.csv": "id,n\n1,10\n2,20\n",
        "orders_2024-02.csv": "N;ID\n20;2\n30;3\n",
        "orders_lines.csv": "item,size\na,1\na,1\n",
    }
    book = Generated(tmp_path, files).deliver({"orders_2025-01.csv": "n,id\n30,3\n40,4\n"}).run()
    assert book.query("SELECT id, n FROM silver.orders ORDER BY id") == [(1, 10), (2, 20), (3, 30), (4, 40)]
    assert book.rows("orders_lines") == [("a", 1), ("a", 1)]
    with pytest.raises(CheckFailed, match="not a valid whole number"):
        book.deliver({"orders_2025-02.csv": "id,n\n5,1.5\n"}).run()
    with pytest.raises(CheckFailed, match="repeated key"):
        book.deliver({"orders_2025-02.csv": "id,n\n4,41\n"}).run()
    with pytest.raises(AssayError, match="orders_2025-02.csv has no column n"):
        book.deliver({"orders_2025-02.csv": "id,count\n5,1\n"}).run()


def test_json_keeps_its_digits_and_is_bound_by_name(tmp_path):
    first = '{"n": 1.10, "in": {"x": [1e400, "é"]}, "rare": 1}\n{"n": 2, "in": null}\n{"n": 3, "in": ""}'
    book = Generated(tmp_path, {"t_1.jsonl": first}).run()
    assert book.query('SELECT n, "in" FROM bronze.t ORDER BY n') == [
        ("1.10", '{"x":[1e400,"é"]}'),
        ("2", None),
        ("3", ""),
    ]
    with pytest.raises(AssayError, match="t_2.jsonl has no column n"):
        book.deliver({"t_2.jsonl": '{"in": "", "m": 3}'}).run()


def test_sheets_with_the_same_columns_are_one_table(tmp_path):
    file = xlsx(
        Jan=[["a", "b"], ["x", 0.1 + 0.2]],
        Feb=[["b", "a"], [1.234, "y"]],
        Staff=[["who"], ["Al"]],
        Blank=[],
        Notes=[[2024]],
        Why=[["Invented for a test"]],
    )
    book = Generated(tmp_path, {"sales.xlsx": file}).run()
    assert (book.rows("sales"), book.rows("staff")) == ([("x", 0.3), ("y", 1.234)], [("Al",)])
    assert book.query("SHOW TABLES FROM bronze.main") == [("sales",), ("staff",)]
