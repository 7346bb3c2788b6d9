"""Invented SQLite and DuckDB files, and a real PostgreSQL, as sources."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import duckdb
import psycopg
import pytest

import servers
from assay import AssayError
from assay.record import published_records
from assay.scaffold.choices import Choices
from assay.scaffold.creating import create
from assay.sources import Publisher, fetch
from assay.sources.databases import extracting
from assay.sources.settings import location_of
from scaffold.generated import Generated
from support import assay, last_run, query

SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE suppliers (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE sales_2024 (shop INTEGER, line INTEGER, amount DECIMAL(10,2), PRIMARY KEY (shop, line));
INSERT INTO customers VALUES (1, 'Ann'), (2, 'Total');
INSERT INTO suppliers VALUES (1, 'Acme');
INSERT INTO sales_2024 VALUES (1, 1, 2.5), (1, 2, 4);
"""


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


def get(source, *tables, **options):
    files = {table: f"{table}.parquet" for table in tables}
    return fetch(source, "out", publisher=Publisher("Shop"), files=files, ignore=[], **options)


def columns(delivery, table):
    """Each column's type, and DuckDB's text for its values."""
    (path,) = delivery.paths(Path("out"), table)
    with duckdb.connect() as con:
        con.execute("SET TimeZone = 'UTC'")
        rows = con.read_parquet(str(path))
        texts = zip(*rows.select("CAST(COLUMNS(*) AS VARCHAR)").fetchall(), strict=True)
        return {
            name: (str(kind), *text) for name, kind, text in zip(rows.columns, rows.types, texts, strict=True)
        }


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


def after_each_table(monkeypatch, action):
    write = extracting._write
    monkeypatch.setattr(extracting, "_write", lambda *arguments: (write(*arguments), action()))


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


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgres://ann:hunter2@db:5432/shop", "postgresql://ann@db:5432/shop"),
        ("postgresql+psycopg://ann:hunter2@x#y@db/shop", "postgresql://ann@db/shop"),
        ("postgresql:///shop?password=hunter2&sslmode=require", "postgresql:///shop?sslmode=require"),
        ("postgresql://ann:1/hunter2@db/shop", None),
        ("postgresql://ann:x?hunter2@db/shop", None),
        ("postgresql://db/shop?password=x&hunter2", None),
        ("mysql://ann:hunter2@db/shop", None),
        ("s3://key:hunter2@bucket/orders.csv", None),
    ],
)
def test_no_password_is_in_what_is_shown_of_a_url(url, shown):
    if shown:
        assert location_of(url) == shown
    else:
        with pytest.raises(AssayError) as refusal:
            location_of(url)
        assert "hunter2" not in str(refusal.value)


@pytest.fixture(scope="module")
def port():
    with servers.postgresql() as port:
        yield port


@pytest.fixture
def server(port, monkeypatch):
    """A connection to an empty database, with its `url`."""
    monkeypatch.setenv("PGPASSWORD", servers.PASSWORD)
    url = f"postgresql://ann@127.0.0.1:{port}"
    with psycopg.connect(f"{url}/postgres", autocommit=True) as con:
        con.execute("DROP DATABASE IF EXISTS shop")
        con.execute("CREATE DATABASE shop")
    with psycopg.connect(f"{url}/shop", autocommit=True) as con:
        con.url = f"{url}/shop"
        yield con


@pytest.mark.slow
def test_postgresql_keeps_its_types_whatever_the_servers_defaults(server):
    cases = {
        "1::int2": ("SMALLINT", "1"),
        "9007199254740993": ("BIGINT", "9007199254740993"),
        "0.1::float8 + 0.2": ("DOUBLE", "0.30000000000000004"),
        "'NaN'::float4": ("FLOAT", "nan"),
        "1.5::numeric(12,4)": ("DECIMAL(12,4)", "1.5000"),
        "1.5::price": ("DECIMAL(6,2)", "1.50"),
        "1 / 3.0": ("DECIMAL(38,24)", "0.333333333333333333330000"),
        "3 / 2.0": ("DECIMAL(38,24)", "1.500000000000000000000000"),
        "1.5::numeric": ("DECIMAL(38,9)", "1.500000000"),
        "'NaN'::numeric": ("VARCHAR", "NaN"),
        "1234.5::money": ("DECIMAL(19,2)", "1234.50"),
        "'007'": ("VARCHAR", "007"),
        "''": ("VARCHAR", ""),
        "E'a\\r\\n\"b'": ("VARCHAR", 'a\r\n"b'),
        "NULL::bool": ("BOOLEAN", None),
        "'2024-02-01'::date": ("DATE", "2024-02-01"),
        "'0044-03-15 BC'::date": ("VARCHAR", "0044-03-15 BC"),
        "'0044-03-15 BC'::timestamp": ("VARCHAR", "0044-03-15 00:00:00 BC"),
        "'infinity'::timestamp": ("TIMESTAMP", "infinity"),
        "'2024-02-01 10:00+02'::timestamptz": ("TIMESTAMP WITH TIME ZONE", "2024-02-01 08:00:00+00"),
        "'09:30'::time": ("TIME", "09:30:00"),
        "'1 mon 2 days 03:00'::interval": ("INTERVAL", "1 month 2 days 03:00:00"),
        "'-1 day'::interval": ("VARCHAR", "-1 days"),
        "md5('')::uuid": ("UUID", "d41d8cd9-8f00-b204-e980-0998ecf8427e"),
        "'{\"a\": 1}'::jsonb": ("JSON", '{"a": 1}'),
        "'\\x00ff'::bytea": ("BLOB", r"\x00\xFF"),
        "ARRAY[1, NULL]": ("INTEGER[]", "[1, NULL]"),
        "ARRAY['a,b', 'NULL']": ("VARCHAR[]", "['a,b', 'NULL']"),
        "ARRAY['glad'::mood]": ("VARCHAR[]", "[glad]"),
        "'10.0.0.0/8'::cidr": ("VARCHAR", "10.0.0.0/8"),
    }
    server.execute(f"""
        CREATE DOMAIN price AS numeric(6,2); CREATE TYPE mood AS ENUM ('glad');
        CREATE TABLE t AS SELECT {", ".join(f'{value} AS "%s{n}"' for n, value in enumerate(cases))};
        ALTER DATABASE shop SET DateStyle = 'SQL, MDY'; ALTER DATABASE shop SET extra_float_digits = -5;
        ALTER DATABASE shop SET bytea_output = escape; ALTER DATABASE shop SET TimeZone = 'Asia/Tokyo'""")
    assert dict(zip(cases, columns(get(server.url, "t"), "t").values(), strict=True)) == cases


@pytest.mark.slow
def test_postgresql_is_read_at_one_moment(server, monkeypatch):
    def meddle():
        server.execute("DELETE FROM suppliers")
        with pytest.raises(psycopg.errors.LockNotAvailable):
            server.execute("TRUNCATE suppliers")

    server.execute(f"{SHOP} SET lock_timeout = 50")
    after_each_table(monkeypatch, meddle)
    assert columns(get(server.url, "customers", "suppliers"), "suppliers")["name"] == ("VARCHAR", "Acme")


@pytest.mark.slow
def test_new_takes_what_the_user_may_read_or_what_the_url_names(server, capsys):
    def tables(url, folder):
        create(Path(folder).resolve(), url, Choices())
        return [line.partition(":")[0] for line in capsys.readouterr().out.splitlines() if " row" in line]

    server.execute(f"""{SHOP}
        CREATE SCHEMA crm; CREATE TABLE crm.customers AS SELECT 1 AS id; CREATE TABLE "Customers" (n int);
        CREATE TABLE crm.visits (n int) PARTITION BY RANGE (n);
        CREATE TABLE crm.visits_1 PARTITION OF crm.visits DEFAULT;
        CREATE MATERIALIZED VIEW crm.unfilled AS SELECT 1 WITH NO DATA;
        CREATE VIEW names AS SELECT name FROM customers;
        CREATE USER bo PASSWORD '{servers.PASSWORD}'; GRANT SELECT ON names, suppliers TO bo""")
    assert len(tables(server.url, "all")) == 7
    assert tables(f"{server.url}?schema=crm&table=suppliers", "some") == ["customers", "visits", "suppliers"]
    assert tables(server.url.replace("ann", "bo"), "granted") == ["names", "suppliers"]
    with pytest.raises(AssayError, match="Did you mean 'table=suppliers'"):
        tables(f"{server.url}?table=supplier", "misspelt")


@pytest.mark.slow
def test_each_run_reads_postgresql_again_and_no_password_is_kept(server, monkeypatch):
    server.execute(SHOP)
    url = server.url.replace("ann@", f"ann:{quote(servers.PASSWORD, safe='')}@")
    monkeypatch.delenv("PGPASSWORD")
    said = assay("new", "book", "--source", url, cwd=".")
    Path("book/notebooks/40_profiling.ipynb").unlink()
    out = Path("book/build/book")
    assert "PGPASSWORD" in assay("run", "book", cwd=".", expect=2)
    said += assay("run", "book", "--source", url, cwd=".")

    server.execute("CREATE TABLE towns AS SELECT 1 AS id")
    said += assay("add", "book", "--source", url, cwd=".")
    said += assay("run", "book", "--source", url, cwd=".")

    monkeypatch.setenv("PGPASSWORD", servers.PASSWORD)
    said += assay("run", "book", cwd=".")
    assert {notebook["status"] for notebook in last_run(out)["notebooks"][1:]} == {"skipped"}
    server.execute("INSERT INTO sales_2024 VALUES (1, 3, 3.5)")
    said += assay("run", "book", cwd=".")
    assert query(out, "SELECT count(*), sum(amount) FROM silver.sales_2024") == [(3, 10)]
    assert b"hunter2" not in said.encode() + servers.everything_in(Path("book"))
    shared = [
        *out.glob("[rph]*.json"),
        *out.glob("*.jsonl"),
        *out.glob("report/*.html"),
        *out.glob("notebooks/*"),
    ]
    assert [file.name for file in shared if re.search(r"\bann\b", file.read_text())] == []
    assert "days old" not in said and "postgresql]" in Path("book/requirements.txt").read_text()
