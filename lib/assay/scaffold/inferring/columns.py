"""The type of each column, decided from all its values. What they leave open is refused, not guessed."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.formatting import as_text, counted
from assay.core.sql_text import literal, quote
from assay.scaffold import spelling
from assay.scaffold.choices import Choices
from assay.scaffold.inferring import readings
from assay.scaffold.inferring.readings import ValueReading
from assay.scaffold.inferring.shapes import Shapes
from assay.scaffold.inferring.values import DASH, PROGRAM_MARKERS
from assay.sources import Layout
from assay.sources.csv.locales import MARKS, TWO_WAY_NUMBER

# macOS writes an accent as a character of its own, which would make two values of one name.
TEXT = ValueReading("VARCHAR", "nfc_normalize(trimmed({}))")
_WORDS = {"BOOLEAN": "true or false", "DATE": "dates", "TIME": "times of day"}
_WORDS |= dict.fromkeys(["TIMESTAMP", "TIMESTAMP_NS"], "times")
SAMPLE = 2000  # rows, which are enough to show that a column is plain text


class Fault(NamedTuple):
    """A later file's value that the cast would take, but that may not say what it seems to."""

    sql: str
    reason: str
    advice: str = ""


@dataclass
class SourceColumn:
    """`header` is its name in the files, `raw` in bronze, and `name` in silver."""

    header: str
    raw: str
    name: str
    reading: ValueReading = TEXT
    markers: list[str] = field(default_factory=list)
    rivals: list[ValueReading] = field(
        default_factory=list
    )  # more than one reading fits, or one needs a choice
    doubt: str = ""  # for the terminal, since it quotes a value
    flag: str = ""  # the silver column for the flags that follow its numbers
    fault: Fault | None = None
    takes_markers: bool = False  # any marker is no value, seen so far or not

    def without_flag(self, text: str) -> str:
        return f"unflagged({text})" if self.flag else text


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
    step = database.one(con, f"SELECT count(*) FROM {rows}")[0] // SAMPLE
    if step > 1:
        con.execute(f"CREATE OR REPLACE TEMP TABLE sampled AS FROM {rows} WHERE hash(rowid) % {step} = 0")
    for column in columns:
        if step > 1 and _is_plain_text(Shapes.of(con, "temp.sampled", quote(column.raw)), column.name):
            continue
        values = Shapes.of(con, rows, quote(column.raw))
        if readings.has_flags(values, column.name):
            taken = [name for other in columns for name in (other.name, other.raw, other.flag)]
            column.flag = spelling.unused(f"{column.name}_flag", taken)
            values = Shapes.of(con, rows, column.without_flag(quote(column.raw)))
        _examine(values, file, column, choices)
        if column.reading.type == "VARCHAR":
            column.flag = ""
        # A spreadsheet's number 1.234 may stand among texts such as 1.250,5.
        is_mixed = not isinstance(layout, Layout) and "thousands := '.'" in column.reading.sql
        if is_mixed and values.any(TWO_WAY_NUMBER):
            column.rivals = [column.reading]
        # A survey lists the answers 1 and 2 as "1,2".
        if column.reading.convention == "comma" and _has_commas(layout) and values.all(r"\d(,\d)?"):
            column.rivals, column.reading = [replace(TEXT, convention="point"), column.reading], TEXT
    # One program wrote the whole table, so a column that proves a convention settles it for the others.
    proven = {column.reading.convention for column in columns}
    for column in columns:
        if column.rivals:
            column.reading = _settle(con, rows, file, column, proven, layout, choices)
            if column.reading.type == "VARCHAR":
                column.reading, column.markers = TEXT, []
        column.takes_markers = column.reading.type != "VARCHAR"
    _mark_text(con, rows, columns)


def _mark_text(con: Connection, rows: str, columns: list[SourceColumn]) -> None:
    """The program that wrote NULL among the dates also wrote it among the names."""
    shown = sorted({marker for column in columns for marker in column.markers if marker in PROGRAM_MARKERS})
    for column in columns if shown else []:
        if column.reading.type == "VARCHAR":
            raw = quote(column.raw)
            found = con.execute(f"SELECT DISTINCT {raw} FROM {rows} WHERE {raw} IN {literal(shown)}")
            column.markers = sorted(text for (text,) in found.fetchall())


def _is_plain_text(sample: Shapes, name: str) -> bool:
    """Whether most values fit no reading, so that the other rows need not be looked at."""
    if not sample.rows or readings.has_flags(sample, name):
        return False
    found = _spelt_out(sample, name)
    if _has_digits(sample):
        found += readings.numbers(sample, name)
    return all(reading.misfits * 2 > sample.rows for reading in found)


def _has_digits(values: Shapes) -> bool:
    return values.rows_with(rf"\d|{DASH}") * 2 >= values.rows


def _spelt_out(values: Shapes, name: str) -> list[ValueReading]:
    """The readings as something other than a number."""
    if _has_digits(values):
        return [*readings.dates(values, name), *readings.times_of_day(values, name)]
    return list(readings.booleans(values)) if len(values.rows_of) <= 12 and not values.any(r"\d") else []


def _examine(values: Shapes, file: str, column: SourceColumn, choices: Choices) -> None:
    con, rows, total = values.con, values.relation, values.rows
    if not total:
        column.reading = replace(column.reading, why="no values so far")
        return
    found = _spelt_out(values, column.name)
    if _has_digits(values):
        if serials := readings.serial_dates(values, column.name, found, choices.serial_dates or "1900"):
            if not choices.serial_dates:
                name, value = _example(con, rows, file, column, f"as_serial({values.value}) IS NOT NULL")
                raise AssayError(
                    f"{name}, column {as_text(column.header)}: {value!r} may be a spreadsheet's number for a"
                    " date. Settle it with --serial-dates 1900 (the usual system), --serial-dates 1904"
                    " (old Macs) or --serial-dates none."
                )
            found = serials
        if all(reading.misfits for reading in found):
            if code := readings.why_a_code(values, column.name):
                column.reading = replace(column.reading, why=code)
                return
            if readings.is_numbering(values, column.name, quote(file)):
                why = "codes, in which .1 is not .10"
                column.doubt = f"stays text: {why}. If they are quantities, silver has the cast."
                column.reading = replace(column.reading, why=f"{why}; for quantities, use `as_double(…)`")
                return
            found += readings.numbers(values, column.name)
    found = [replace(reading, sql=reading.of(column.without_flag("{}"))) for reading in found]
    if fitting := [reading for reading in found if not reading.misfits]:
        column.markers = values.markers
        # With a year of two digits, neither the order nor the century shows in the values.
        if len(fitting) > 1 or "%y" in fitting[0].sql:
            column.rivals = fitting
        else:
            column.reading = fitting[0]
    elif found and (best := min(found, key=lambda reading: reading.misfits)).misfits * 2 <= total:
        kind = _WORDS.get(best.type, "numbers")
        why = f"mostly {kind}, but not {counted(best.misfits, 'value')} of {total:,}"
        misfits = values.is_misfit(best.sql, quote(column.raw))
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
) -> ValueReading:
    rivals, raw = {reading.convention: reading for reading in column.rivals}, quote(column.raw)
    is_number = not rivals.keys().isdisjoint(MARKS)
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
    is_list = first.type == "VARCHAR"
    is_telling = f"contains({raw}, ',')" if is_list else f"{first.of(raw)} IS NOT NULL"
    name, value = _example(con, rows, file, column, is_telling, f"{is_open} DESC")
    if is_list:
        cause = f"{value!r} may have a decimal comma, or be a list of answers in a file with decimal points"
    elif is_number:
        cause = f"{value!r} may have a decimal mark or a thousands separator, and no value tells which"
    elif is_short:
        cause = f"{value!r} has a year of two digits, which would be read as 1969 to 2068"
    else:
        cause = f"{value!r} may have the day or the month first, and no value tells which"
    options = " or ".join(f"--{'decimal' if is_number else 'dates'} {convention}" for convention in rivals)
    raise AssayError(f"{name}, column {as_text(column.header)}: {cause}. Settle it with {options}.")


def _has_commas(layout: object) -> bool:
    return isinstance(layout, Layout) and layout.delimiter == ","


def _has_fixed_places(con: Connection, rows: str, raw: str, reading: ValueReading, layout: object) -> bool:
    """In a file with commas between its fields, a point in every value is a decimal point."""
    if "thousands" in reading.sql or not _has_commas(layout):
        return False
    return database.one(
        con, f"SELECT bool_and({raw} LIKE '%.%') FROM {rows} WHERE {reading.of(raw)} IS NOT NULL"
    )[0]
