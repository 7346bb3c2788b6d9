"""What a later file may have that the first ones did not. It is read only where it can mean one thing."""

from dataclasses import replace

from assay.core import database
from assay.core.database import Connection
from assay.core.sql_text import quote
from assay.profiling import naming
from assay.scaffold.choices import Choices
from assay.scaffold.inferring import later_totals, readings
from assay.scaffold.inferring.columns import Fault, SourceColumn
from assay.scaffold.inferring.keying import TYPED
from assay.scaffold.inferring.plan import PlannedTable
from assay.sources.csv.locales import MARKS

_SHOWN_DIGITS = 11  # of a longer number, Excel shows and saves only the first


def allow_for(con: Connection, table: PlannedTable, choices: Choices) -> None:
    """Widen the casts and filters. None of this changes what the first files give."""
    for column in table.columns:
        column.fault = _fault(con, table, column)
        column.reading = replace(column.reading, sql=_widened(con, table, column, choices))
    if not table.group.is_of_database:
        later_totals.allow_for(con, table, choices.totals)


def _widened(con: Connection, table: PlannedTable, column: SourceColumn, choices: Choices) -> str:
    reading = column.reading
    if point := MARKS.get(table.by_locale.get(column.raw, "")):
        return reading.of(f"respelt({{}}, '{point}', '{',' if point == '.' else '.'}')")
    # Among day-first files, a later 1/13 or 45304 shows a program that may have misread 1/2.
    if reading.convention or not reading.sql.startswith(("as_date(", "as_timestamp(")):
        return reading.sql
    others = [f"as_evident_{reading.type.lower()}({{}})"]
    if choices.serial_dates in (None, "1900") and column.name not in table.private:
        last = database.one(con, f"SELECT year(max({quote(column.name)})) FROM {TYPED}")[0]
        others.append(f"as_recent_{reading.type.lower()}({{}}, {last - 1})")
    return f"coalesce({', '.join([reading.sql, *others])})"


def _fault(con: Connection, table: PlannedTable, column: SourceColumn) -> Fault | None:
    text = table.text(column)
    if _may_be_numbering(con, table, column):
        return Fault(
            f"ends_like_a_code({text})",
            "may be a code, in which .10 is not .1",
            "For codes, in which 1.10 is not 1.1, take away the cast above."
            " For quantities, delete the line below.",
        )
    if pattern := _damaged(con, table, column):
        is_damaged = f"regexp_full_match(trimmed({text}), '{pattern}')"
        return Fault(is_damaged, "a code that a spreadsheet may have cut short")
    return None


def _damaged(con: Connection, table: PlannedTable, column: SourceColumn) -> str:
    """A pattern for what a spreadsheet makes of these codes, if they are all digits: 7 of 007, or 4E+12."""
    if column.reading.type != "VARCHAR" or not column.reading.why or column.header in table.group.types:
        return ""
    code = quote(column.name)
    are_digits, shortest, longest, has_zeros = database.one(
        con,
        rf"SELECT bool_and(regexp_full_match({code}, '\d+')), min(length({code})), max(length({code})),"
        f" bool_or({code} LIKE '0%') FROM {TYPED}",
    )
    if not are_digits:
        return ""
    shortened = [rf"\d{{1,{longest - 1}}}"] if has_zeros and shortest == longest > 1 else []
    return "|".join(shortened + [r"\d([.,]\d+)?E\+\d+"] * (longest > _SHOWN_DIGITS))


def _may_be_numbering(con: Connection, table: PlannedTable, column: SourceColumn) -> bool:
    """1.1, 1.2 and 2.1 may have yet to reach 1.10. Sections that end at .9 three times are tenths."""
    if column.reading.type != "DOUBLE" or column.header in table.group.types:
        return False
    if naming.is_quantity(column.name) or readings.is_money(column.name):
        return False
    text = f"trimmed({table.text(column)})"
    values = f"FROM {table.bronze} WHERE NOT is_marker({text})"
    if con.execute(rf"{values} AND NOT regexp_full_match({text}, '\d+(\.\d|\.1[1-9])?') LIMIT 1").fetchall():
        return False
    return database.one(con, f"SELECT count(DISTINCT {text}) < 3 {values} AND {text} LIKE '%.9'")[0]
