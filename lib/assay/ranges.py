"""Storing a view one range of keys at a time. DuckDB cannot spill lists that it is still gathering."""

import time
from itertools import pairwise
from typing import TYPE_CHECKING

from assay import database
from assay.database import Connection
from assay.display import counted
from assay.errors import AssayError
from assay.resources import watched
from assay.sqltext import literal, quote

if TYPE_CHECKING:
    from assay.layer import Layer

BYTES_PER_ROW = 1000  # of the memory limit


def store(layer: "Layer", table: str, view: str, key: str, weigh: str) -> None:
    target, source = quote(layer.name, table), quote(*view.split("."))
    whole = f"CREATE OR REPLACE TABLE {target} AS SELECT * FROM {source}"
    first, *others = conditions(layer.con, key, weigh)
    start = time.perf_counter()
    # DuckDB gathers every list before it applies IS NULL, so that range is run only if it has rows.
    nulls = f"{quote(key)} IS NULL"
    if others and database.one(layer.con, f"SELECT count(*) FROM {source} WHERE {nulls}")[0]:
        others.append(nulls)
    layer.execute(f"{whole} WHERE {first}", quiet=True)
    try:
        for part, condition in enumerate(others, 2):
            with watched(layer.con, f"{layer.name}.{table}, part {part} of {len(others) + 1}"):
                layer.con.execute(f"INSERT INTO {target} SELECT * FROM {source} WHERE {condition}")
    except BaseException:
        layer.execute(f"DROP TABLE {target}")  # a part must not pass for the whole
        raise
    # The ranges depend on the machine, so the record has the model alone.
    layer.record.statements[-1] |= {"sql": whole, "seconds": round(time.perf_counter() - start, 3)}
    rows = database.one(layer.con, f"SELECT count(*) FROM {target}")[0]
    print(f"{layer.name}.{table}: {counted(rows, 'row')}")


def conditions(con: Connection, key: str, weigh: str) -> list[str]:
    """Conditions on `key` that cut the table `weigh` into even parts, each of which fits in memory."""
    table, column = quote(*weigh.split(".")), quote(key)
    rows = database.one(con, f"SELECT count(*) FROM {table}")[0]
    parts = int(rows * BYTES_PER_ROW / database.memory_limit(con)) + 1
    if parts == 1:
        return ["true"]
    shares = [part / parts for part in range(1, parts)]
    drawn = f"SELECT {column} FROM {table} USING SAMPLE {min(100, 1e8 / rows)}% (bernoulli, 1)"
    cuts = database.one(con, f"SELECT quantile_disc({column}, {shares}) FROM ({drawn})")[0]
    if not cuts:
        raise AssayError(f"{weigh}.{key} has no values to cut into ranges.")
    bounds = list(map(literal, dict.fromkeys(cuts)))
    between = [f"{column} >= {low} AND {column} < {high}" for low, high in pairwise(bounds)]
    return [f"{column} < {bounds[0]}", *between, f"{column} >= {bounds[-1]}"]
