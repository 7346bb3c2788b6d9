"""Storing a view one range of keys at a time. DuckDB cannot spill lists that it is still gathering."""

import time
from typing import TYPE_CHECKING

import duckdb

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.formatting import counted
from assay.core.sql_text import literal, quote
from assay.notebook.progress import watched

if TYPE_CHECKING:
    from assay.layer.layer import Layer

BYTES_PER_ROW = 500  # of the memory limit
SLICES = 8  # in each range, so that one which runs out of memory can be halved three times
Bounds = list[str | None]


def store(layer: "Layer", table: str, view: str, key: str, weigh: str) -> None:
    target, source = quote(layer.name, table), quote(*view.split("."))
    whole = f"CREATE OR REPLACE TABLE {target} AS SELECT * FROM {source}"
    con, column, start = layer.con, quote(key), time.perf_counter()
    parts = ranges(con, key, weigh)

    def insert(condition: str, label: str) -> None:
        with watched(con, f"{layer.name}.{table}, {label}"):
            con.execute(f"INSERT INTO {target} SELECT * FROM {source} WHERE {condition}")

    def fill(bounds: Bounds, label: str) -> None:
        ends = [f"{column} {sign} {end}" for sign, end in ((">=", bounds[0]), ("<", bounds[-1])) if end]
        try:
            insert(" AND ".join(ends) or "true", label)
        except duckdb.OutOfMemoryException:
            if len(bounds) == 2:
                raise
            fill(bounds[: len(bounds) // 2 + 1], label)
            fill(bounds[len(bounds) // 2 :], label)
            if not ends:
                fill_nulls()

    def fill_nulls() -> None:
        # DuckDB gathers every list before it applies IS NULL, so that range is run only if it has rows.
        if database.one(con, f"SELECT count(*) FROM {source} WHERE {column} IS NULL")[0]:
            insert(f"{column} IS NULL", f"without {key}")

    layer.execute(f"{whole} WHERE false", quiet=True, meaning=whole)
    try:
        for number, bounds in enumerate(parts, 1):
            fill(bounds, f"part {number} of {len(parts)}")
        if len(parts) > 1:
            fill_nulls()
    except BaseException:
        layer.execute(f"DROP TABLE {target}")  # a part must not pass for the whole
        raise
    layer.record.statements[-1]["seconds"] = round(time.perf_counter() - start, 3)
    rows = database.one(con, f"SELECT count(*) FROM {target}")[0]
    print(f"{layer.name}.{table}: {counted(rows, 'row')}")


def ranges(con: Connection, key: str, weigh: str) -> list[Bounds]:
    """Even parts of the table `weigh` that should fit in memory, each as the bounds of its slices."""
    table, column = quote(*weigh.split(".")), quote(key)
    rows = database.one(con, f"SELECT count(*) FROM {table}")[0]
    parts = int(rows * BYTES_PER_ROW / database.memory_limit(con)) + 1
    shares = [number / (parts * SLICES) for number in range(1, parts * SLICES)]
    drawn = f"SELECT {column} FROM {table} USING SAMPLE {min(100, 1e8 / (rows or 1))}% (bernoulli, 1)"
    cuts = database.one(con, f"SELECT quantile_disc({column}, {shares}) FROM ({drawn})")[0] or []
    if parts > 1 and not cuts:
        raise AssayError(f"{weigh}.{key} has no values to cut into ranges.")
    bounds: Bounds = [None, *map(literal, cuts), None]
    found = [bounds[first : first + SLICES + 1] for first in range(0, len(bounds) - 1, SLICES)]
    return [part for part in found if part[0] is None or part[0] != part[-1]]
