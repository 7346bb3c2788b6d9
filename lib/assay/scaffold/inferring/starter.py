"""The first charts of a new workbook."""

from dataclasses import dataclass

from assay.core import database
from assay.core.database import Connection
from assay.core.sql_text import quote
from assay.scaffold import spelling
from assay.scaffold.inferring.plan import PlannedTable


@dataclass(frozen=True)
class Chart:
    """The sum of `amount`, or else the number of rows, by a column of a silver table."""

    table: str
    by: str
    amount: str | None
    where: str  # SQL for the rows that count
    currency: str | None = None
    datepart: str = ""  # for a chart over time


def charts(con: Connection, tables: list[PlannedTable]) -> list[Chart]:
    """One over time and one by category, each of the table that has an amount, or else the most rows."""
    ranked = sorted((t for t in tables if t.rows > 1), key=lambda t: (t.amount is None, -t.rows))
    over_time = (_over_time(con, table) for table in ranked)
    by_category = (_by_category(con, table) for table in ranked)
    firsts = [next(filter(None, found), None) for found in (over_time, by_category)]
    return [chart for chart in firsts if chart]


def _chart(con: Connection, table: PlannedTable, by: str, datepart: str = "") -> Chart | None:
    """None if it would be empty, as where a report's headings have the names and its lines the amounts."""
    known = [f"{spelling.sql(name)} IS NOT NULL" for name in filter(None, (by, table.amount))]
    where = " AND ".join(filter(None, [*known, table.in_currency]))
    (has_rows,) = database.one(con, f"SELECT EXISTS (FROM {quote('silver', table.name)} WHERE {where})")
    currency = table.only_currency if table.amount else None
    return Chart(table.name, by, table.amount, where, currency, datepart) if has_rows else None


def _over_time(con: Connection, table: PlannedTable) -> Chart | None:
    if not table.period:
        return None
    day = quote(table.period.name)
    span = f"SELECT date_diff('day', min({day}), max({day})) FROM {quote('silver', table.name)}"
    days = database.one(con, span)[0] or 0
    datepart = "year" if days > 10 * 365 else "month" if days > 90 else "day"
    return _chart(con, table, table.period.name, datepart)


def _by_category(con: Connection, table: PlannedTable) -> Chart | None:
    """With no vocabulary, any short text will do that repeats, or that names the rows of a small table."""
    if table.category:
        return _chart(con, table, table.category.name)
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
            return _chart(con, table, column.name)
    return None
