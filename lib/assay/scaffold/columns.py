"""The type of each column, decided from all its values. What they leave open is refused, not guessed."""

from dataclasses import dataclass, field, replace

from assay import database
from assay.database import Connection
from assay.display import as_text, counted
from assay.errors import AssayError
from assay.scaffold import readings, spelling
from assay.scaffold.choices import Choices
from assay.scaffold.readings import VALUES, Reading
from assay.sources import Layout
from assay.sqltext import literal, quote

# In a column of numbers, dates or flags these mean "no value". In a column of text they are text.
MARKERS = [
    *("", "na", "n/a", "n.a.", "#n/a", "#div/0!", "nan", "nat", "null", "none", "<na>", "\\n"),
    *("*", "**", "***", "****", "-", "--", "---", "–", "—", ".", "..", "...", "…", "?"),
]
TEXT = Reading("VARCHAR", "{}")
_WORDS = {"BOOLEAN": "true or false", "DATE": "dates", "TIMESTAMP": "times"}


@dataclass
class Column:
    """`header` is its name in the files, `raw` in bronze, and `name` in silver."""

    header: str
    raw: str
    name: str
    reading: Reading = TEXT
    markers: list[str] = field(default_factory=list)
    rivals: list[Reading] = field(default_factory=list)  # more than one reading fits, or one needs a choice
    doubt: str = ""  # for the terminal, since it quotes a value


def named(headers: list[str]) -> list[Column]:
    columns: list[Column] = []
    for header in headers:
        name = spelling.snake(header, "column")
        name = spelling.unused(name, [*spelling.TAKEN, *(column.name for column in columns)])
        raws = [column.raw for column in columns]
        is_usable = spelling.is_plain(header) and spelling.unused(header, raws) == header
        columns.append(
            Column(header, header if is_usable else spelling.unused(name, [*raws, *headers]), name)
        )
    return columns


def decide(
    con: Connection, rows: str, file: str, columns: list[Column], layout: object, choices: Choices
) -> None:
    """Give each column its reading. `rows` is SQL for the bronze rows, and `file` their file's column."""
    for column in columns:
        _examine(con, rows, column)
    # One program wrote the whole table, so a column that proves a convention settles it for the others.
    proven = {column.reading.convention for column in columns}
    for column in columns:
        if column.rivals:
            column.reading = _settle(con, rows, file, column, proven, layout, choices)


def _examine(con: Connection, rows: str, column: Column) -> None:
    raw = quote(column.raw)
    con.execute(
        f"CREATE OR REPLACE TEMP TABLE {VALUES} AS SELECT trimmed(value) AS text, sum(n) AS rows,"
        f" bool_or(value <> trimmed(value)) AS is_padded"
        f" FROM (SELECT {raw} AS value, count(*) AS n FROM {rows} WHERE {raw} IS NOT NULL GROUP BY 1)"
        " GROUP BY 1"
    )
    if database.one(con, f"SELECT bool_or(is_padded) FROM {VALUES}")[0]:
        column.reading = Reading("VARCHAR", "trimmed({})", "trimmed")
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
        example = database.one(con, f"SELECT min(text) FROM {VALUES} WHERE {best.of('text')} IS NULL")[0]
        column.doubt = f"stays text: {why}, such as {as_text(example, 40)!r}."
        column.reading = replace(column.reading, why=f"{why}; to convert it, use `{best.of('…')}`")


def _settle(
    con: Connection, rows: str, file: str, column: Column, proven: set[str], layout: object, choices: Choices
) -> Reading:
    rivals, raw = {reading.convention: reading for reading in column.rivals}, quote(column.raw)
    is_number = "point" in rivals
    if (chosen := choices.decimal if is_number else choices.dates) in rivals:
        return rivals[chosen or ""]
    first, last = column.rivals[0], column.rivals[-1]
    is_short = "%y" in first.sql
    if len(shown := proven & set(rivals)) == 1 and not is_short:
        return rivals[shown.pop()]
    if is_number and _has_decimal_points(con, rows, raw, first, layout):
        return first
    # 01/01/2024 is the same day in either order, but the next file's dates will not be.
    example = database.one(
        con,
        f"SELECT {quote(file)}, {raw} FROM {rows} WHERE {first.of(raw)} IS NOT NULL"
        f" ORDER BY {first.of(raw)} = {last.of(raw)}, 1, 2 LIMIT 1",
    )
    name, value = as_text(example[0]), as_text(example[1].strip())
    if is_number:
        cause = f"{value!r} may have a decimal mark or a thousands separator, and no value tells which"
    elif is_short:
        cause = f"{value!r} has a year of two digits, which would be read as 1969 to 2068"
    else:
        cause = f"{value!r} may have the day or the month first, and no value tells which"
    options = " or ".join(f"--{'decimal' if is_number else 'dates'} {convention}" for convention in rivals)
    raise AssayError(f"{name}, column {as_text(column.header)}: {cause}. Settle it with {options}.")


def _has_decimal_points(con: Connection, rows: str, raw: str, reading: Reading, layout: object) -> bool:
    """JSON, Parquet and xlsx write their numbers with a point. So does a CSV with commas and fixed places."""
    if "thousands" in reading.sql:
        return False
    if not isinstance(layout, Layout):
        return True
    is_fixed = f"SELECT bool_and({raw} LIKE '%.%') FROM {rows} WHERE {reading.of(raw)} IS NOT NULL"
    return layout.delimiter == "," and database.one(con, is_fixed)[0]
