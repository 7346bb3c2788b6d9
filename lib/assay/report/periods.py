"""The time that the data is about, which the dates of its files do not tell."""

import re
from dataclasses import dataclass

from assay.core import database
from assay.core.database import Connection
from assay.core.personal import kind_of_name
from assay.core.sql_text import quote
from assay.privacy.columns import PrivateColumns
from assay.record import Record

_YEAR = re.compile(r"(.*_)?year", re.IGNORECASE)
_INTEGERS = ("SMALLINT", "USMALLINT", "INTEGER", "UINTEGER", "BIGINT")


@dataclass(frozen=True)
class Period:
    table: str
    column: str
    first: str
    last: str


def covered(con: Connection, records: dict[str, Record], private: PrivateColumns) -> list[Period]:
    """Of each date column in silver, or else in gold. The one that dates the most rows is first."""
    for record in (records[layer] for layer in ("silver", "gold") if layer in records):
        found: list[tuple[bool, int, Period]] = []
        for table in (
            t for t, rows in record.rows.items() if rows and t.lower() not in private.aliases.tables
        ):
            name = f"{record.layer}.{table}"
            values = {
                column: sql
                for column, type_ in record.columns[table].items()
                if (sql := _as_time(column, type_)) and (name, column) not in private
            }
            ranges = ", ".join(
                f"[min({sql}), max({sql})]::VARCHAR[], count({sql})" for sql in values.values()
            )
            row = database.one(con, f"SELECT {ranges} FROM {quote(record.layer, table)}") if values else ()
            for column, (first, last), count in zip(values, row[::2], row[1::2], strict=True):
                is_of_people = bool(kind_of_name(column)) or column.lower().startswith(("birth", "death"))
                found += [(is_of_people, -count, Period(name, column, first, last))] if count else []
        if found:
            return [period for *_, period in sorted(found, key=lambda each: each[:2])]
    return []


def _as_time(column: str, type_: str) -> str | None:
    """SQL for its day, in UTC, or its year. A date such as 9999-12-31 stands for none."""
    value = f"timezone('UTC', {quote(column)})" if type_ == "TIMESTAMP WITH TIME ZONE" else quote(column)
    if type_ == "DATE" or (type_.startswith("TIMESTAMP") and not type_.endswith("]")):
        return f"CASE WHEN year({value}) BETWEEN 2 AND 2899 THEN CAST({value} AS DATE) END"
    if type_ in _INTEGERS and _YEAR.fullmatch(column):
        return f"CASE WHEN {value} BETWEEN 1000 AND 2899 THEN {value} END"
    return None
