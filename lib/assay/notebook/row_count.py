"""How many rows a long result has, where DuckDB's plan says that counting them is cheap.

A time limit would do too, but then a stored notebook would differ from one machine to the next.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any

CHEAP_ROWS = 5_000_000  # passing through all the steps of the plan together
_WITHOUT_ESTIMATE = ("REC_CTE", "RECURSIVE_CTE", "INOUT_FUNCTION")
_SIZES = "SELECT concat_ws('.', database_name, schema_name, table_name), estimated_size FROM duckdb_tables()"


def cheap_count(ask: Callable[[str], list[Any]], query: str) -> int | None:
    counting = f"SELECT count(*) FROM ({query}\n)"
    plan, sizes, work = json.loads(ask(f"EXPLAIN (FORMAT json) {counting}")[0][1]), dict(ask(_SIZES)), 0
    for step in _steps(plan):
        if step["name"] in _WITHOUT_ESTIMATE:
            return None
        about = step.get("extra_info", {})
        # A scan's estimate is of the rows that its filter keeps, not of those that it reads.
        table = about.get("Table", "").replace('"', "")
        work += sizes.get(table) or int(about.get("Estimated Cardinality", 0))
    return ask(counting)[0][0] if work <= CHEAP_ROWS else None


def _steps(plan: list[Any]) -> Iterator[Any]:
    for step in plan:
        yield step
        yield from _steps(step["children"])
