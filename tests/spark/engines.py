"""Giving both engines the same work, and comparing what they leave."""

import io
from contextlib import redirect_stderr, redirect_stdout

import duckdb

from assay import cli
from assay.core.sql_text import literal, quote
from assay.record import published_records
from assay.record.catalog import macros_in
from assay.record.parsing import split
from assay.record.replay import by_name
from assay.spark.replay import Place, PlannedQuery, Replay, columns_from
from assay.spark.sql.queries import translated
from assay.spark.sql.scope import SparkQuery
from assay.spark.sql.values import constant
from support import ROOT, last_run

HERE = Place("test.ipynb", 1)
MACROS = [
    ROOT / "sql/macros.sql",
    ROOT / "sql/imdb/macros.sql",
    ROOT / "sql/subway/macros.sql",
    ROOT / "lib/assay/scaffold/templates/macros.sql",
]


def copied(con, table):
    """A small DuckDB table as a query of literals."""
    types = {name: kind for name, kind, *_ in con.execute(f"DESCRIBE {table}").fetchall()}
    texts = con.execute(f"SELECT CAST(COLUMNS(*) AS VARCHAR) FROM {table}").fetchall()
    rows = [
        ", ".join(
            constant(f"CAST({literal(v)} AS {kind})").sql for v, kind in zip(row, types.values(), strict=True)
        )
        for row in texts
    ]
    return PlannedQuery(SparkQuery(f"SELECT * FROM VALUES ({'), ('.join(rows)})", columns_from(types)), HERE)


class Tables:
    """The same tables and macros, in DuckDB and in a plan."""

    def __init__(self, **tables):
        self.con, self.replay = duckdb.connect(), Replay("gold", {}, {}, {})
        for name, sql in tables.items():
            self.con.execute(f"CREATE TABLE {name} AS {sql}")
            self.replay.tables[f"temp.{name}"] = copied(self.con, name)
        own = "CREATE MACRO times_of(word) AS (SELECT count(*) FROM t AS every WHERE every.g = word)"
        self.macros = []
        for script in [*(path.read_text() for path in MACROS), own]:
            self.define(script)

    def define(self, script):
        self.con.execute(script)
        self.macros = macros_in(self.con, split(script), self.macros)
        self.replay.macros = by_name(self.macros)

    def translate(self, sql):
        return self.replay.translate(lambda statement: translated(sql, statement), HERE)


def on_spark(*arguments, expect=0):
    """Run `assay spark` in this process, assert its exit status, and return all that it printed."""
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
        status = cli.main(["spark", *map(str, arguments)])
    assert status == expect, printed.getvalue()
    return printed.getvalue()


def parquet(folder):
    return f"read_parquet({literal(str(folder).replace('[', '[[]') + '/*.parquet')})"


def layer_in(to, layer):
    """Under a URL, that is its last finished build."""
    return max((done.parent for done in (to / layer).glob("build-*/_SUCCESS")), default=to / layer)


def differences(out, to, *, places=None):
    """Each table's rows that only one engine has. With `places`, gold's doubles are rounded first."""
    found = {}
    with duckdb.connect() as con:
        for layer, record in published_records(out).items():
            con.execute(f"ATTACH {literal(str(out / f'{layer}.duckdb'))} AS {layer} (READ_ONLY)")
            assert {path.name for path in layer_in(to, layer).glob("*/")} == set(record.columns)
            for table, types in record.columns.items():
                ours, theirs = quote(layer, table), parquet(layer_in(to, layer) / table)
                read = {name: kind for name, kind, *_ in con.execute(f"DESCRIBE FROM {theirs}").fetchall()}
                as_stored = {"JSON": "VARCHAR", "HUGEINT": "DECIMAL(38,0)"}
                assert [*read.items()] == [(name, as_stored.get(t, t)) for name, t in types.items()]
                columns = ", ".join(
                    f"round({quote(name)}, {places})"
                    if places and (layer, kind) == ("gold", "DOUBLE")
                    else quote(name)
                    for name, kind in read.items()
                )
                for one, other in ((ours, theirs), (theirs, ours)):
                    only = f"SELECT {columns} FROM {one} EXCEPT ALL SELECT {columns} FROM {other} LIMIT 3"
                    found |= {f"only in {one}": rows for rows in [con.execute(only).fetchall()] if rows}
    return found


def verdicts(folder):
    kept = ("status", "examined", "failed", "skipped", "detail", "sample", "groups")
    return {(c["table"], c["name"]): {key: c[key] for key in kept} for c in last_run(folder)["checks"]}


def assert_same(out, to, **options):
    assert differences(out, to, **options) == {}
    assert verdicts(to) == verdicts(out)
    assert last_run(to)["status"] == last_run(out)["status"]
