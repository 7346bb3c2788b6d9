"""What a draft must satisfy before it is published, besides its own checks."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

import duckdb

from assay.checks.custom import no_rows
from assay.checks.model import Check
from assay.checks.results import Result
from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.sql_text import quote, tokens
from assay.core.workbook import Workbook
from assay.layer.notebooks import builders_of
from assay.layer.table_stats import TableStats
from assay.record import LAYERS, QUARANTINE, Record
from assay.record.fingerprints import State
from assay.record.journal import say
from assay.record.parsing import parse


def require_tables(con: Connection, layer: str) -> None:
    if not database.relations(con, layer):
        raise AssayError(f"The draft has no tables. Create them by their full name, as in {layer}.orders.")
    strays = con.execute(
        "SELECT table_schema || '.' || table_name FROM information_schema.tables"
        " WHERE table_catalog = ? AND table_schema NOT IN ('main', '_assay')",
        [layer],
    ).fetchall()
    if strays:
        raise AssayError(f"{strays[0][0]} is in a schema of its own. Keep it directly in {layer}.")


def require_checked(layer: str, tables: Collection[str], checked: Collection[str]) -> None:
    """The row accounting checks the quarantine."""
    if unchecked := [table for table in tables if f"{layer}.{table.lower()}" not in (*checked, QUARANTINE)]:
        raise AssayError(
            f"No check has run on {', '.join(unchecked)}."
            f' Run its assertion cell, or add one: {layer}.check("{unchecked[0]}", …).'
        )


def outside_the_layer(record: Record, stats: TableStats) -> list[Result]:
    """Tables made without a layer's name. One that a later statement reads may be meant as a step."""
    results = []
    for table, kind in stats.tables("memory").items():
        name = f"memory.{table.lower()}"
        is_read = any(name in each["reads"] and each["target"] != name for each in record.statements)
        detail = (
            f"It was made without a layer's name, so it is not published. Write {record.layer}.{table},"
            f" or CREATE OR REPLACE TEMP {kind.upper()} if it is only a step on the way."
        )
        results.append(
            Result(table, "in a layer, or temporary", "warn" if is_read else "fail", 1, 1, detail=detail)
        )
    return results


def singular_tests(workbook: Workbook, state: State) -> Iterator[tuple[str, str, Check]]:
    """The files of `tests/` whose last layer is this one, each with its first table there, and its check."""
    tests = workbook.singular_tests
    built = [layer for layer in LAYERS if tests and builders_of(workbook, layer)]
    first = built[0] if built else state.layer or ""
    for test, path in tests.items():
        sql = path.read_text(encoding="utf-8-sig")
        if (parsed := parse(sql)).kind != "query":
            problem = f"tests/{test} must be one query, and DuckDB cannot read it as one."
            raise AssayError(f"{problem}\n{parsed.error}".rstrip())
        named = {*state.reading(parsed.uses).named, *(".".join(name) for name in parsed.uses.maybe_names)}
        words = [token.name for token in tokens(sql)]
        tables = [
            name.split(".", 1) for name in sorted(named) if name.partition(".")[0] in LAYERS and "." in name
        ]
        # A test of a seed alone runs at the first chance.
        tables = tables or [[first, name] for name in sorted(named) if name.startswith("seeds.")][:1]
        if not tables:
            raise AssayError(f"tests/{test} names no seed, and no table of a layer, such as silver.orders.")
        home, table = max(tables, key=lambda t: (LAYERS.index(t[0]), -(words + [t[1]]).index(t[1])))
        if home == state.layer:
            warns = re.search(r"^--\s*severity:\s*warn\b", sql, re.MULTILINE | re.IGNORECASE)
            yield (
                test,
                table,
                no_rows(sql, name=test.removesuffix(".sql"), severity="warn" if warns else "error"),
            )
        elif home not in built and built[-1:] == [state.layer]:
            say(f"tests/{test} has not run, since no notebook builds {home}.")


def require_self_contained(file: Path, name: str) -> None:
    """Open the closed draft alone, as a reader would, and try each view."""
    with database.open_connection() as con:
        database.attach(con, file, name)
        for view in database.relations(con, name):
            try:
                con.execute(f"SELECT * FROM {quote(name, view)} LIMIT 0")
            except duckdb.Error as error:
                raise AssayError(
                    f"The view {name}.{view} would break when {file.name} is opened alone: it uses another"
                    f" layer, a macro, a seed or a temporary view. Make it a table."
                    f"\n{str(error).splitlines()[0]}"
                ) from None
