"""Storing a view one range of keys at a time. DuckDB cannot spill lists that it is still gathering."""

from contextlib import nullcontext

import duckdb

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.sql_text import literal, quote
from assay.layer import sorted_lists
from assay.notebook.progress import watched

BYTES_PER_ROW = 500  # of the memory limit
MOST_ROWS = 16_000_000  # in a range; with more, its lists may be too long for `sorted_lists`
WORTH_SORTING = 200_000  # rows
SLICES = 8  # in each range, so that one which runs out of memory can be halved three times
Bounds = list[str | None]


def statement(target: str, view: str) -> str:
    return (
        f"CREATE OR REPLACE TABLE {quote(*target.split('.', 1))} AS SELECT * FROM {quote(*view.split('.'))}"
    )


def store(con: Connection, target: str, view: str, key: str, weigh: str, in_terminal: bool) -> None:
    """Do what `statement` says. An error leaves a part of the table."""
    table, source, column = quote(*target.split(".", 1)), quote(*view.split(".")), quote(key)
    rows = database.one(con, f"SELECT count(*) FROM {quote(*weigh.split('.'))}")[0]
    keys = f"SELECT {column} AS key FROM {source} WHERE false"
    kind = str(con.sql(keys).types[0])
    parts = ranges(con, key, weigh, rows, keys, kind)
    is_whole = kind.endswith(("INT", "INTEGER"))  # as the lists' keys are, which get the same bounds
    lists = sorted_lists.views_behind(con, view, key) if is_whole and rows >= WORTH_SORTING else []

    def insert(condition: str) -> None:
        con.execute(f"INSERT INTO {table} SELECT * FROM {source} WHERE {condition}")

    def fill(bounds: Bounds, label: str) -> None:
        within = sorted_lists.in_range(column, bounds[0], bounds[-1])
        try:
            with (
                watched(con, f"{target}, {label}", in_terminal),
                sorted_lists.standing_in(con, lists, bounds[0], bounds[-1]),
            ):
                insert(within or "true")
        except duckdb.OutOfMemoryException:
            if len(bounds) == 2:
                raise
            fill(bounds[: len(bounds) // 2 + 1], label)
            fill(bounds[len(bounds) // 2 :], label)
            if not within:
                fill_nulls()

    def fill_nulls() -> None:
        # DuckDB gathers every list before it applies IS NULL, so that range is run only if it has rows.
        if database.one(con, f"SELECT count(*) FROM {source} WHERE {column} IS NULL")[0]:
            insert(f"{column} IS NULL")

    con.execute(f"{statement(target, view)} WHERE false")
    with database.setting_aside(con, sorted_lists.MEMORY_SHARE) if lists else nullcontext():
        for number, bounds in enumerate(parts, 1):
            fill(bounds, f"part {number} of {len(parts)}")
    if len(parts) > 1:
        fill_nulls()


def ranges(con: Connection, key: str, weigh: str, rows: int, keys: str, kind: str) -> list[Bounds]:
    """Even parts of the `rows` of `weigh` that should fit in memory, each as the bounds of its slices.

    `keys` is an empty query for the view's `key`, of type `kind`. The bounds rise in its type and collation.
    """
    table, column = quote(*weigh.split(".")), f"TRY_CAST({quote(key)} AS {kind})"
    parts = int(rows / min(database.memory_limit(con) / BYTES_PER_ROW, MOST_ROWS)) + 1
    shares = [number / (parts * SLICES) for number in range(1, parts * SLICES)]
    drawn = f"SELECT {column} AS key FROM {table} USING SAMPLE {min(100, 1e8 / (rows or 1))}% (bernoulli, 1)"
    cuts = database.one(con, f"SELECT CAST(quantile_disc(key, {shares}) AS VARCHAR[]) FROM ({drawn})")[0]
    typed = f"SELECT TRY_CAST(cut AS {kind}), cut FROM unnest({literal(cuts)}::VARCHAR[]) AS _(cut)"
    both = f"SELECT key, NULL AS cut FROM ({keys}) UNION ALL {typed}"
    cuts = con.execute(f"SELECT cut FROM ({both}) WHERE key IS NOT NULL ORDER BY key ASC").fetchall()
    if parts > 1 and not cuts:
        raise AssayError(f"{weigh}.{key} has no values to cut into ranges of {kind}.")
    bounds: Bounds = [None, *(f"CAST({literal(cut)} AS {kind})" for (cut,) in cuts), None]
    found = [bounds[first : first + SLICES + 1] for first in range(0, len(bounds) - 1, SLICES)]
    return [part for part in found if part[0] is None or part[0] != part[-1]]
