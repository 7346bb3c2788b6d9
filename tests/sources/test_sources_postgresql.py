"""A PostgreSQL server as a source."""

import re
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest

import servers
from assay import AssayError
from assay.scaffold.choices import Choices
from assay.scaffold.creating import create
from assay.sources.settings import location_of
from sources.database_tables import SHOP, after_each_table, columns, get
from support import assay, last_run, query


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    (folder := tmp_path / "it's [a] shop").mkdir()
    monkeypatch.chdir(folder)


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
