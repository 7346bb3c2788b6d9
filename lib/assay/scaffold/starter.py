"""The first gold tables and charts of a new workbook: what to group by, and what may be summed."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from assay.core import database
from assay.core.database import Connection
from assay.core.sql_text import quote
from assay.profiling import naming
from assay.scaffold.columns import SourceColumn

if TYPE_CHECKING:
    from assay.scaffold.tables import PlannedTable

MOST_MEASURES = 4


@dataclass(frozen=True)
class Chart:
    """The sum of `amount`, or else the number of rows, by a column of a silver table."""

    table: str
    by: str
    amount: str | None
    datepart: str = ""  # for a chart over time


def is_additive(column: SourceColumn) -> bool:
    """A fraction with no telling name is more often a reading than an amount, so it is not summed."""
    reading = column.reading
    if naming.is_level(column.name) or reading.unit in ("%", "°C", "°F", "hPa", "V"):
        return False
    return reading.type != "DOUBLE" or naming.is_quantity(column.name)


def measures(table: "PlannedTable") -> list[SourceColumn]:
    """Amounts of money first."""
    tests = (naming.is_identifier, naming.is_ordinal, naming.is_category, naming.is_coordinate)
    found = [
        column
        for column in table.numbers
        if column.name in table.content
        and column.name not in (*table.identity.key, *table.private)
        and not any(test(column.name) for test in tests)
    ]
    return sorted(found, key=lambda column: not naming.is_amount(column.name))[:MOST_MEASURES]


def charts(con: Connection, tables: list["PlannedTable"]) -> list[Chart]:
    """One over time and one by category, each of the table that has an amount, or else the most rows."""
    ranked = sorted((t for t in tables if t.rows > 1), key=lambda t: (t.amount is None, -t.rows))
    over_time = (_over_time(con, table) for table in ranked)
    by_category = (_by_category(con, table) for table in ranked)
    firsts = [next(filter(None, found), None) for found in (over_time, by_category)]
    return [chart for chart in firsts if chart]


def _over_time(con: Connection, table: "PlannedTable") -> Chart | None:
    if not table.period:
        return None
    day = quote(table.period.name)
    span = f"SELECT date_diff('day', min({day}), max({day})) FROM {quote('silver', table.name)}"
    days = database.one(con, span)[0] or 0
    datepart = "year" if days > 10 * 365 else "month" if days > 90 else "day"
    return Chart(table.name, table.period.name, table.amount, datepart)


def _by_category(con: Connection, table: "PlannedTable") -> Chart | None:
    """With no vocabulary, any short text will do that repeats, or that names the rows of a small table."""
    if table.category:
        return Chart(table.name, table.category.name, table.amount)
    for column in table.columns:
        if column.reading.type != "VARCHAR" or column.name in table.private:
            continue
        text = quote(column.name)
        kinds, rows, longest = database.one(
            con,
            f"SELECT count(DISTINCT {text}), count({text}), max(length({text}))"
            f" FROM (FROM {quote('silver', table.name)} LIMIT 10000)",
        )
        if kinds > 1 and longest <= 60 and (kinds * 2 <= rows or (table.amount and rows <= 50)):
            return Chart(table.name, column.name, table.amount)
    return None
