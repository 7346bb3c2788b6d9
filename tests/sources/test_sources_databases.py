"""A SQLite or DuckDB file as a source."""

import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

from assay import AssayError
from assay.record import published_records
from assay.scaffold.choices import Choices
from assay.scaffold.creating import create
from scaffold.generated import Generated
from sources.database_tables import SHOP, after_each_table, columns, get
from support import assay


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    (folder := tmp_path / "it's [a] shop").mkdir()
    monkeypatch.chdir(folder)


def in_sqlite(script, name="shop.db"):
    with closing(sqlite3.connect(name)) as con:
        con.executescript(script)
    return name


def in_duckdb(script, name="shop.db"):
    with duckdb.connect(name) as con:
        con.execute(script)
    return name


def test_sqlite_keeps_a_declared_type_where_every_value_fits(capsys):
    source = in_sqlite("""
        CREATE TABLE t (id INTEGER PRIMARY KEY, code TEXT, price DECIMAL(8,2), rate DECIMAL(8,2), day DATE,
            at DATETIME, zoned DATETIME, opens TIME, ok BOOLEAN, photo BLOB, n INTEGER, x REAL, bare, wide);
        INSERT INTO t VALUES
            (1, '007', 1.1, 1.005, '2024-01-31', '2024-01-31T10:00', '2024-01-31 10:00+02:00', '09:30', 1,
                x'00ff', 1, 0.1 + 0.2, 1, 9007199254740993),
            (2, '', NULL, 2, NULL, '2024-02-01', NULL, NULL, 0, x'', 'n/a', 1e300, 2, 0.5);""")
    assert columns(get(source, "t"), "t") == {
        "id": ("BIGINT", "1", "2"),
        "code": ("VARCHAR", "007", ""),
        "price": ("DECIMAL(8,2)", "1.10", None),
        "rate": ("DOUBLE", "1.005", "2.0"),
        "day": ("DATE", "2024-01-31", None),
        "at": ("TIMESTAMP", "2024-01-31 10:00:00", "2024-02-01 00:00:00"),
        "zoned": ("TIMESTAMP WITH TIME ZONE", "2024-01-31 08:00:00+00", None),
        "opens": ("TIME", "09:30:00", None),
        "ok": ("BOOLEAN", "true", "false"),
        "photo": ("BLOB", r"\x00\xFF", ""),
        "n": ("VARCHAR", "1", "n/a"),
        "x": ("DOUBLE", "0.30000000000000004", "1e+300"),
        "bare": ("BIGINT", "1", "2"),
        "wide": ("VARCHAR", "9007199254740993", "0.5"),
    }
    assert "t.n is read as text: not every value fits BIGINT." in capsys.readouterr().out


def test_any_text_comes_through_unchanged():
    texts = ['a "b", c', "line\nline\r\nline\r", "\\N", "nul\0byte", "é" * 1_500_000, " ", "", None]
    with closing(sqlite3.connect("shop.db")) as con, con:
        con.execute('CREATE TABLE t ("a ""b"" {}" TEXT)')
        con.executemany("INSERT INTO t VALUES (?)", zip(texts))
    _, *found = columns(get("shop.db", "t"), "t")['a "b" {}']
    assert found == [*sorted(texts[:-1]), None]


def test_duckdb_keeps_its_types_and_what_parquet_would_round():
    source = in_duckdb("""
        CREATE SCHEMA s;
        CREATE TABLE s.t AS SELECT 1.5::DECIMAL(12,4) AS rate, [1, 2] AS tags, {'a': 1} AS point,
            12345678901234567890123::HUGEINT AS total, [12345678901234567890123::HUGEINT] AS totals,
            INTERVAL '-1.000001 seconds' AS lag, INTERVAL '1 month 2 hours' AS term;
        CREATE VIEW v AS SELECT rate FROM shop.s.t""")
    delivery = get(f"duckdb:///{source}", "s.t", "v")
    assert columns(delivery, "v") == {"rate": ("DECIMAL(12,4)", "1.5000")}
    assert columns(delivery, "s.t") == {
        "rate": ("DECIMAL(12,4)", "1.5000"),
        "tags": ("INTEGER[]", "[1, 2]"),
        "point": ("STRUCT(a INTEGER)", "{'a': 1}"),
        "total": ("DECIMAL(38,0)", "12345678901234567890123"),
        "totals": ("JSON", "[12345678901234567890123]"),
        "lag": ("VARCHAR", "-00:00:01.000001"),
        "term": ("INTERVAL", "1 month 02:00:00"),
    }


@pytest.mark.parametrize("write", [in_sqlite, in_duckdb])
def test_only_a_table_whose_rows_changed_gets_a_new_file(write):
    source = write(SHOP + "CREATE TABLE log AS SELECT 1 AS n UNION ALL SELECT 2")
    before = get(source, "customers", "log").files
    write("DELETE FROM log WHERE n = 1; INSERT INTO log VALUES (1); UPDATE customers SET name = 'Bo'")
    after = get(None, "customers", "log").files
    assert (before[0] == after[0], before[1] == after[1]) == (False, True)
    assert sorted(path.name for path in Path("out").rglob("*.parquet")) == [
        "customers.parquet",
        "log.parquet",
    ]


def test_sqlite_is_read_at_one_moment_with_what_its_log_holds(monkeypatch):
    with closing(sqlite3.connect("shop.db", isolation_level=None)) as writer:
        writer.executescript(f"PRAGMA journal_mode = WAL; {SHOP}")
        after_each_table(monkeypatch, lambda: writer.execute("DELETE FROM suppliers"))
        assert columns(get("shop.db", "customers", "suppliers"), "suppliers")["name"] == ("VARCHAR", "Acme")


def test_a_table_that_is_gone_or_broken_stops_the_fetch_and_leaves_the_last_one_whole():
    source = in_sqlite(SHOP + "CREATE VIEW v AS SELECT name FROM suppliers")
    first = get(source, "customers", "v")
    in_sqlite("DELETE FROM customers; DROP TABLE suppliers")
    with pytest.raises(AssayError, match="The table v cannot be read: no such table"):
        get(source, "customers", "v")
    assert columns(first, "customers")["id"] == ("BIGINT", "1", "2")
    with pytest.raises(AssayError, match="SQLite database shop.db, there is no table suppliers"):
        get(source, "suppliers")
    Path(source).write_bytes(Path(source).read_bytes()[:200])
    with pytest.raises(AssayError, match="shop.db cannot be read"):
        get(source, "customers")


@pytest.mark.parametrize("write", [in_sqlite, in_duckdb])
def test_new_takes_each_table_with_its_name_and_key(write, capsys):
    Path("data").mkdir()
    extra = """CREATE TABLE "../odd name" (n INTEGER); CREATE TABLE gone (n INTEGER);
        CREATE VIEW broken AS SELECT n FROM gone; DROP TABLE gone;"""
    write(SHOP + extra, "data/shop.db")
    create(Path("book").resolve(), "data", Choices())
    said = capsys.readouterr().out
    assert "customers: 2 rows of 2 columns from customers.parquet; key id." in said
    assert "suppliers: 1 row of 2 columns" in said and "odd_name: 0 rows" in said
    assert "sales_2024: 2 rows of 3 columns from sales_2024.parquet; key shop, line." in said
    assert "Left out, since the view broken cannot be read" in said


def test_a_databases_types_reach_silver():
    types = {
        "1.5::DECIMAL(12,4)": "DECIMAL(12,4)",
        "'007'": "VARCHAR",
        "[1, 2]": "INTEGER[]",
        "TIME '10:00'": "TIME",
        "if(n = 1, 'infinity', TIMESTAMPTZ '2024-01-01')": "TIMESTAMP",
        "uuid()": "UUID",
        "INTERVAL 1 DAY": "INTERVAL",
        "'nan'::DOUBLE": "DOUBLE",
        "'\\x00'::BLOB": "BLOB",
        "MAP {'a': 1}": "MAP(VARCHAR, INTEGER)",
        "json_object('a', n)": "JSON",
    }
    values = ", ".join(f"{value} AS c{place}" for place, value in enumerate(types))
    source = Path(in_duckdb(f"CREATE TABLE t AS SELECT {values} FROM range(30) AS numbers(n)")).resolve()
    book = Generated(source.parent, source=source).run("[0123]*")
    assert list(book.types("t").values()) == list(types.values())
    assert book.query("SELECT count(COLUMNS(*)) FROM silver.t") == [(30,) * len(types)]


def test_a_primary_key_with_empty_text_loses_no_row():
    script = "CREATE TABLE t (sku TEXT, size TEXT, PRIMARY KEY (sku, size)); INSERT INTO t VALUES "
    source = Path(in_duckdb(script + "('a', ''), ('a', 'XL'), ('', '')")).resolve()
    assert len(Generated(source.parent, source=source).run().rows("t")) == 3


def test_sqlite_dates_in_text_are_dates_and_its_computed_decimals_stay_decimals():
    script = """CREATE TABLE t (id INTEGER PRIMARY KEY, gone DATE, at TEXT, code TEXT, amount DECIMAL(8,2));
        INSERT INTO t VALUES (1, NULL, '2024-01-31 10:00:00', '2024-01', 1.1 * 3), (2, NULL, '', '7', 2)"""
    source = Path(in_sqlite(script)).resolve()
    book = Generated(source.parent, source=source).run("[0123]*")
    assert [*book.types("t").values()] == ["BIGINT", "DATE", "TIMESTAMP", "VARCHAR", "DECIMAL(8,2)"]
    assert book.query("SELECT CAST(min(month) AS VARCHAR) FROM gold.t_summary") == [("2024-01-01",)]
    assert book.query("SELECT CAST(sum(amount) AS VARCHAR) FROM silver.t") == [("5.30",)]


def test_a_later_row_may_repeat_a_foreign_key_or_be_called_total():
    rows = ", ".join(f"({number}, 'firm {number}', 5)" for number in range(30))
    script = (
        f"CREATE TABLE payments (customer_id INT, firm TEXT, amount INT); INSERT INTO payments VALUES {rows}"
    )
    source = Path(in_sqlite(SHOP + script)).resolve()
    book = Generated(source.parent, source=source)
    in_sqlite("INSERT INTO payments VALUES (1, 'Total', 150)")
    assert len(book.run().rows("payments")) == 31


def test_ignore_takes_a_tables_name_and_refuses_a_slip(tmp_path):
    source = Path(in_sqlite(SHOP)).resolve()
    with pytest.raises(AssayError, match="no table 'supliers' .* Did you mean 'suppliers'"):
        Generated(tmp_path, source=source, ignore=["supliers"])
    book = Generated(tmp_path, source=source, ignore=["Suppliers", "sales_*"]).run()
    assert [*published_records(book.out)["bronze"].rows] == ["customers"]


def test_history_does_not_excuse_a_table_that_is_gone():
    source = Path(in_sqlite(SHOP)).resolve()
    book = Generated(source.parent, source=source, history=True).run()
    in_sqlite("ALTER TABLE suppliers RENAME TO vendors")
    with pytest.raises(AssayError, match="there is no table suppliers that you may read"):
        book.run()


def test_after_a_restore_a_table_that_goes_on_changing_is_still_held_back():
    source = Path(in_sqlite(SHOP)).resolve()
    book = Generated(source.parent, source=source).run("[0123]*")
    in_sqlite("UPDATE sales_2024 SET amount = amount * 100")
    assay("restore", book.run("[0123]*").folder, "--out", book.out)
    in_sqlite("INSERT INTO sales_2024 VALUES (2, 1, 3)")
    with pytest.raises(AssayError, match="cannot tell whether a database has been corrected"):
        book.run()
    book.edit("10_bronze", r"publish\(\)", "publish(accept_changes=True)").run()
    in_sqlite("INSERT INTO sales_2024 VALUES (2, 2, 3)")
    assert len(book.edit("10_bronze", "accept_changes=True", "").run().rows("sales_2024")) == 4


def test_a_folder_with_two_databases_is_a_question():
    in_sqlite(SHOP, "a.db"), in_duckdb(SHOP, "b.db")
    with pytest.raises(AssayError, match="several databases: a.db, b.db"):
        get(".", "customers")
