"""Twenty row-level checks in one call, against the same twenty one by one."""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from assay.checks import (
    Check,
    accepted_range,
    accepted_values,
    expression_is_true,
    not_accepted_values,
    not_null,
)
from assay.checks.run import evaluate
from assay.core import database
from assay.core.sql_text import literal

TABLE = """
CREATE TABLE bench.orders AS
SELECT
    n AS order_id,
    CAST(hash(n, 1) % 1000000 AS INTEGER) AS customer_id,
    ['placed', 'shipped', 'completed', 'returned'][1 + CAST(hash(n, 2) % 4 AS INTEGER)] AS status,
    CAST(1 + hash(n, 3) % 20 AS INTEGER) AS quantity,
    1 + hash(n, 4) % 50000 / 100 AS price,
    DATE '2020-01-01' + CAST(hash(n, 5) % 1500 AS INTEGER) AS ordered_on,
    ordered_on + CAST(hash(n, 6) % 10 AS INTEGER) AS shipped_on
FROM range({rows}) AS numbers(n)
"""
COLUMNS = ["order_id", "customer_id", "status", "quantity", "price", "ordered_on", "shipped_on"]
CHECKS = [
    *map(not_null, COLUMNS),
    accepted_values("status", ["placed", "shipped", "completed", "returned"]),
    not_accepted_values("quantity", [0, 99]),
    accepted_range("order_id", min_value=0),
    accepted_range("customer_id", 0, 999_999),
    accepted_range("quantity", 1, 20),
    accepted_range("price", 1, 501),
    accepted_range("ordered_on", "2020-01-01", "2025-01-01"),
    accepted_range("shipped_on", min_value="2020-01-01", where="status <> 'placed'"),
    expression_is_true("shipped_on >= ordered_on"),
    expression_is_true("shipped_on - ordered_on < 30"),
    expression_is_true("quantity * price < 20000"),
    expression_is_true("price >= 1", where="status = 'returned'"),
    expression_is_true("customer_id + order_id >= 0"),
]


def seconds(con: database.Connection, table: str, calls: list[list[Check]]) -> float:
    start = time.perf_counter()
    results = [result for checks in calls for result in evaluate(con, table, checks)]
    assert all(result.status == "pass" for result in results)
    return time.perf_counter() - start


def compare(con: database.Connection, title: str, table: str, checks: list[Check]) -> None:
    """The best of three, taken in turns, so that neither way pays for a cold cache or a busy moment."""
    rounds = [(seconds(con, table, [[c] for c in checks]), seconds(con, table, [checks])) for _ in range(3)]
    singly, together = map(min, zip(*rounds, strict=True))
    print(f"{title:20}{singly:10.2f} s{together:8.2f} s{together / singly:7.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder, database.open_connection(Path(folder)) as con:
        parquet = literal(str(Path(folder) / "orders.parquet"))
        database.attach(con, Path(folder) / "bench.duckdb", "bench", read_only=False)
        con.execute(f"{TABLE.format(rows=rows)}; CHECKPOINT bench; COPY bench.orders TO {parquet}")
        con.execute(f"CREATE VIEW parquet AS FROM {parquet}")
        print(f"{len(CHECKS)} row-level checks on {rows:,} rows")
        print(f"{'':20}{'one by one':>12}{'together':>10}{'share':>7}")
        compare(con, "table", "bench.orders", CHECKS)
        compare(
            con, "table, by group", "bench.orders", [replace(c, group_by_columns=("status",)) for c in CHECKS]
        )
        compare(con, "view of Parquet", "parquet", CHECKS)


if __name__ == "__main__":
    main()
