"""An invented shop's database, and ways to fetch and look at its tables."""

from pathlib import Path

import duckdb

from assay.sources import Publisher, fetch
from assay.sources.databases import extracting

SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE suppliers (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE sales_2024 (shop INTEGER, line INTEGER, amount DECIMAL(10,2), PRIMARY KEY (shop, line));
INSERT INTO customers VALUES (1, 'Ann'), (2, 'Total');
INSERT INTO suppliers VALUES (1, 'Acme');
INSERT INTO sales_2024 VALUES (1, 1, 2.5), (1, 2, 4);
"""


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


def after_each_table(monkeypatch, action):
    write = extracting._write
    monkeypatch.setattr(extracting, "_write", lambda *arguments: (write(*arguments), action()))
