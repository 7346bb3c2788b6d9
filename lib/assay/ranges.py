"""Storing a view one range of keys at a time. DuckDB cannot spill lists that it is still gathering."""

from itertools import pairwise

from assay import database
from assay.database import Connection
from assay.errors import AssayError
from assay.sqltext import literal, quote

BYTES_PER_ROW = 1000  # of the memory limit; about three times what a gathered struct was seen to need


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
    return [f"{column} < {bounds[0]}", *between, f"{column} >= {bounds[-1]}", f"{column} IS NULL"]
