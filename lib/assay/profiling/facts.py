"""The few figures that suggestions rest on. They take one scan, where a profile takes one for each column."""

from dataclasses import dataclass
from typing import Any

from assay.core import database
from assay.core.database import Connection
from assay.profiling.columns import ProfiledColumn, columns_of

EXACT_UP_TO = 10_000  # rows; above that, `distinct` may be a fifth off
_AT_ONCE = 50  # columns: DuckDB's time to plan a query grows faster than its width


@dataclass(frozen=True)
class Facts:
    """Of one column. For text, `low` and `high` are lengths; for dates, years."""

    column: ProfiledColumn
    present: int
    missing: int
    distinct: int
    low: Any
    high: Any
    is_finite: bool

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def kind(self) -> str:
        return self.column.kind


@dataclass(frozen=True)
class TableFacts:
    rows: int
    columns: list[Facts]


def facts_of(con: Connection, relation: str, columns: list[ProfiledColumn] | None = None) -> TableFacts:
    columns = columns or columns_of(con, relation)
    rows = database.one(con, f"SELECT count(*) FROM {relation}")[0]
    found = []
    for start in range(0, len(columns), _AT_ONCE):
        some = columns[start : start + _AT_ONCE]
        wanted = ", ".join(f"row({', '.join(_aggregates(column, rows))})" for column in some)
        answers = database.one(con, f"SELECT {wanted} FROM {relation}")
        for column, (present, finite, distinct, low, high) in zip(some, answers, strict=True):
            found.append(Facts(column, present, rows - present, distinct or 0, low, high, finite == present))
    return TableFacts(rows, found)


def _aggregates(column: ProfiledColumn, rows: int) -> list[str]:
    value = column.value
    counts = [f"count({column.sql})", f"count({value})"]
    if column.kind in ("list", "struct"):
        return [*counts, "0", "NULL", "NULL"]
    is_small = rows <= EXACT_UP_TO
    distinct = f"len(list_distinct(list({value})))" if is_small else f"approx_count_distinct({value})"
    if not column.is_ordered:
        return [*counts, distinct, "NULL", "NULL"]
    if column.kind == "date":
        return [*counts, distinct, f"year(min({value}))", f"year(max({value}))"]
    size = f"length({value})" if column.kind == "text" else value
    return [*counts, distinct, f"min({size})", f"max({size})"]
