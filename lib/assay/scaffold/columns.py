"""The type of each column, decided from all its values. What they leave open is refused, not guessed."""

from dataclasses import dataclass, field, replace

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.formatting import as_text, counted
from assay.core.sql_text import literal, quote
from assay.scaffold import readings, spelling
from assay.scaffold.choices import Choices
from assay.scaffold.readings import VALUES, Reading
from assay.scaffold.values import MARKERS
from assay.sources import Layout
from assay.sources.locales import TWO_WAY_NUMBER

TEXT = Reading("VARCHAR", "trimmed({})")
_WORDS = {"BOOLEAN": "true or false", "DATE": "dates", "TIMESTAMP": "times"}


@dataclass
class SourceColumn:
    """`header` is its name in the files, `raw` in bronze, and `name` in silver."""

    header: str
    raw: str
    name: str
    reading: Reading = TEXT
    markers: list[str] = field(default_factory=list)
    rivals: list[Reading] = field(default_factory=list)  # more than one reading fits, or one needs a choice
    doubt: str = ""  # for the terminal, since it quotes a value


def named(headers: list[str]) -> list[SourceColumn]:
    columns: list[SourceColumn] = []
    for header in headers:
        name = spelling.snake(header, "column")
        name = spelling.unused(name, [*spelling.TAKEN, *(column.name for column in columns)])
        raws = [column.raw for column in columns]
        is_usable = spelling.is_plain(header) and spelling.unused(header, [*raws, "rowid"]) == header
        columns.append(
            SourceColumn(header, header if is_usable else spelling.unused(name, [*raws, *headers]), name)
        )
    return columns


def decide(
    con: Connection, rows: str, file: str, columns: list[SourceColumn], layout: object, choices: Choices
) -> None:
    """Give each column its reading. `rows` is SQL for the bronze rows, and `file` their file's column."""
    for column in columns:
        _examine(con, rows, file, column, choices)
        # A spreadsheet's number 1.234 may stand among texts such as 1.250,5.
        is_mixed = not isinstance(layout, Layout) and "thousands := '.'" in column.reading.sql
        if is_mixed and readings.any_value(con, TWO_WAY_NUMBER):
            column.rivals = [column.reading]
    # One program wrote the whole table, so a column that proves a convention settles it for the others.
    proven = {column.reading.convention for column in columns}
    for column in columns:
        if column.rivals:
            column.reading = _settle(con, rows, file, column, proven, layout, choices)


def _examine(con: Connection, rows: str, file: str, column: SourceColumn, choices: Choices) -> None:
    raw = quote(column.raw)
    con.execute(
        f"CREATE OR REPLACE TEMP TABLE {VALUES} AS SELECT trimmed(value) AS text, sum(n) AS rows"
        f" FROM (SELECT {raw} AS value, count(*) AS n FROM {rows} WHERE {raw} IS NOT NULL GROUP BY 1)"
        " GROUP BY 1"
    )
    marked = f"DELETE FROM {VALUES} WHERE list_contains({literal(MARKERS)}, lower(text)) RETURNING text"
    markers = sorted(text for (text,) in con.execute(marked).fetchall())
    total, with_digits, distinct = database.one(
        con, rf"SELECT sum(rows), sum(rows) FILTER (regexp_matches(text, '\d')), count(*) FROM {VALUES}"
    )
    if not total:
        column.reading = replace(column.reading, why="no values so far")
        return
    found = list(readings.flags(con)) if distinct <= 12 and not with_digits else []
    if (with_digits or 0) * 2 >= total:
        found = list(readings.dates(con, column.name))
        if serials := readings.serial_dates(con, column.name, found, choices.serial_dates or "1900"):
            if not choices.serial_dates:
                name, value = _example(con, rows, file, column, f"as_serial({raw}) IS NOT NULL")
                raise AssayError(
                    f"{name}, column {as_text(column.header)}: {value!r} may be a spreadsheet's number for a"
                    " date. Settle it with --serial-dates 1900 (the usual system), --serial-dates 1904"
                    " (old Macs) or --serial-dates none."
                )
            found = serials
        if all(reading.misfits for reading in found):
            if code := readings.why_a_code(con, column.name):
                column.reading = replace(column.reading, why=code)
                return
            found += readings.numbers(con, column.name)
    if fitting := [reading for reading in found if not reading.misfits]:
        column.markers = markers
        # With a year of two digits, neither the order nor the century shows in the values.
        if len(fitting) > 1 or "%y" in fitting[0].sql:
            column.rivals = fitting
        else:
            column.reading = fitting[0]
    elif found and (best := min(found, key=lambda reading: reading.misfits)).misfits * 2 <= total:
        kind = _WORDS.get(best.type, "numbers")
        why = f"mostly {kind}, but not {counted(best.misfits, 'value')} of {total:,}"
        misfits = f"trimmed({raw}) IN (SELECT text FROM {VALUES} WHERE {best.of('text')} IS NULL)"
        name, value = _example(con, rows, file, column, misfits)
        column.doubt = f"stays text: {why}, such as {value!r} in {name}."
        column.reading = replace(column.reading, why=f"{why}; to convert it, use `{best.of('…')}`")


def _example(
    con: Connection, rows: str, file: str, column: SourceColumn, condition: str, order: str = "1"
) -> tuple[str, str]:
    """A file and one of its values, for a message."""
    found = f"SELECT {quote(file)}, trimmed({quote(column.raw)}) FROM {rows} WHERE {condition}"
    name, value = database.one(con, f"{found} ORDER BY {order}, 1, 2 LIMIT 1")
    return as_text(name), as_text(value, 40)


def _settle(
    con: Connection,
    rows: str,
    file: str,
    column: SourceColumn,
    proven: set[str],
    layout: object,
    choices: Choices,
) -> Reading:
    rivals, raw = {reading.convention: reading for reading in column.rivals}, quote(column.raw)
    is_number = not rivals.keys().isdisjoint(readings.MARKS)
    first, last = column.rivals[0], column.rivals[-1]
    is_short = "%y" in first.sql
    # JSON, Parquet and xlsx write their numbers with a point, whatever is said of the CSV beside them.
    is_typed = is_number and not isinstance(layout, Layout) and "thousands" in last.sql
    if is_typed and "comma" not in proven:
        return first
    if (chosen := choices.decimal if is_number else choices.dates) in rivals:
        return rivals[chosen or ""]
    if len(shown := proven & set(rivals)) == 1 and not (is_short or is_typed):
        return rivals[shown.pop()]
    if is_number and _has_fixed_places(con, rows, raw, first, layout):
        return first
    # 01/01/2024 is the same day in either order, but the next file's dates will not be.
    is_open = (
        f"regexp_matches({raw}, {literal(TWO_WAY_NUMBER)})"
        if is_number
        else f"{first.of(raw)} <> {last.of(raw)}"
    )
    name, value = _example(con, rows, file, column, f"{first.of(raw)} IS NOT NULL", f"{is_open} DESC")
    if is_number:
        cause = f"{value!r} may have a decimal mark or a thousands separator, and no value tells which"
    elif is_short:
        cause = f"{value!r} has a year of two digits, which would be read as 1969 to 2068"
    else:
        cause = f"{value!r} may have the day or the month first, and no value tells which"
    options = " or ".join(f"--{'decimal' if is_number else 'dates'} {convention}" for convention in rivals)
    raise AssayError(f"{name}, column {as_text(column.header)}: {cause}. Settle it with {options}.")


def _has_fixed_places(con: Connection, rows: str, raw: str, reading: Reading, layout: object) -> bool:
    """In a file with commas between its fields, a point in every value is a decimal point."""
    if "thousands" in reading.sql or not isinstance(layout, Layout) or layout.delimiter != ",":
        return False
    return database.one(
        con, f"SELECT bool_and({raw} LIKE '%.%') FROM {rows} WHERE {reading.of(raw)} IS NOT NULL"
    )[0]
