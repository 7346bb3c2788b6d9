"""Columns for what only the names of a table's files, folders or sheets say: a date, a number or a word."""

import re
from collections.abc import Iterator

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.formatting import as_text
from assay.core.sql_text import literal, quote
from assay.scaffold import spelling
from assay.scaffold.inferring import name_labels
from assay.scaffold.inferring.plan import LABEL, NameColumn, PlannedTable
from assay.sources.ordering import date_in
from assay.sources.subjects import RANDOM_ID

_YEAR, _MONTH, _DAY, _GAP = r"(?:1[89]|20)\d\d", "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])", "[-_./]?"
# Numbers that tell only how a file was cut up, saved or downloaded.
_BOOKKEEPING = re.compile(
    r"(?i)(?:(?<![a-z])(?:part|page|chunk|batch|shard|data|sheet|copy|rev|v)[-_ .]?|[(#])$"
)

_YEAR_LAST = rf"\d\d?[-_.]\d\d?[-_.]{_YEAR}"
_ORDERS = {"day-first": "%d-%m-%Y", "month-first": "%m-%d-%Y"}


def found(con: Connection, table: PlannedTable, typed: str, dates: str | None) -> list[NameColumn]:
    """`typed` has the typed rows, with their files. What one of its columns says too is left out."""
    taken, columns = [table.file, *table.content], []
    for readings in _candidates(table, dates):
        if any(_is_in_the_rows(con, table, typed, column) for column in readings):
            continue
        if len(readings) == 1:
            name = spelling.unused(readings[0].name, taken)
            columns.append(NameColumn(name, readings[0].type, readings[0].sql))
            taken.append(name)
        elif not table.period and (table.file in table.identity.key or not table.identity.key):
            raise AssayError(
                f"Only its file's name dates a row of {table.name}, and in {as_text(min(table.file_names))}"
                " the day or the month may come first. Settle it with --dates day-first or month-first."
            )
    return columns


def _candidates(table: PlannedTable, dates: str | None) -> Iterator[list[NameColumn]]:
    """Each column, in every way in which the names can be read."""
    if not (names := sorted(table.file_names)):
        return
    if partitions := re.findall(r"(?:^|/)(\w+)=[^/]*(?=/)", names[0], re.ASCII):
        yield from (
            [_partition(key, names)] for key in partitions if all(f"{key}=" in name for name in names)
        )
        return
    period, pattern = _period(names)
    if not any(column.name == "file_date" for column in period):
        period, pattern = _year_last(names, dates) or (period, pattern)
    yield from filter(None, [period])
    yield from ([column] for column in _numbers(names, pattern))
    if not table.identity.last_file_wins and (label := name_labels.pattern_of(names)):
        yield [NameColumn(LABEL, "VARCHAR", f"nullif({_extract(label)}, '')")]


def _last(digits: str) -> str:
    return rf"^(?:.*\D)?({digits})(?:\D|$)"


def _year_last(names: list[str], dates: str | None) -> tuple[list[NameColumn], str] | None:
    """As `_period`, for `31.01.2024` or `01-31-2024`. Those who write dots put the day first."""
    texts = [text for name in names for text in re.findall(_last(_YEAR_LAST), name)]
    parts = [[*map(int, re.findall(r"\d+", text))] for text in texts]
    fitting = [
        order
        for order, day, month in (("day-first", 0, 1), ("month-first", 1, 0))
        if all(1 <= each[day] <= 31 and 1 <= each[month] <= 12 for each in parts)
    ]
    if len(texts) < len(names) or not fitting:
        return None
    if len(fitting) == 2 and (dates in fitting or "." in texts[0]):
        fitting = [dates if dates in fitting else "day-first"]
    text = f"regexp_replace({_extract(_last(_YEAR_LAST))}, '\\D', '-', 'g')"
    readings = (f"as_date({text}, ['{_ORDERS[order]}'])" for order in fitting)
    return [NameColumn("file_date", "DATE", sql, 10) for sql in readings], _YEAR_LAST


def _partition(key: str, names: list[str]) -> NameColumn:
    """A folder such as `year=2024`, as Spark and Hive write them."""
    pattern = f"(?:^|/){key}=([^/]*)/"
    values, text = [value for name in names for value in re.findall(pattern, name)], _extract(pattern)
    name = spelling.snake(key, "folder")
    if all(re.fullmatch(r"0?\d|[1-9]\d{1,14}", value) for value in values):
        return NameColumn(name, "BIGINT", f"TRY_CAST({text} AS BIGINT)")
    if all(re.fullmatch(f"{_YEAR}-{_MONTH}-{_DAY}", value) for value in values):
        return NameColumn(name, "DATE", f"TRY_CAST({text} AS DATE)")
    return NameColumn(name, "VARCHAR", f"nullif(url_decode({text}), '__HIVE_DEFAULT_PARTITION__')")


def _period(names: list[str]) -> tuple[list[NameColumn], str]:
    """The finest that all the names have, and the pattern of its digits."""

    def all_have(pattern: str) -> bool:
        return all(re.search(pattern, name) for name in names)

    for column, digits, spelt, length in [
        ("file_date", f"{_YEAR}{_GAP}{_MONTH}{_GAP}{_DAY}", "%Y%m%d", 10),
        ("file_month", f"{_YEAR}{_GAP}{_MONTH}", "%Y%m", 7),
    ]:
        if all_have(_last(digits)) and all(_is_its_date(name, _last(digits)) for name in names):
            sql = f"as_date(regexp_replace({_extract(_last(digits))}, '\\D', '', 'g'), ['{spelt}'])"
            return [NameColumn(column, "DATE", sql, length)], digits
    if not all_have(_last(_YEAR)):
        return [], ""
    month = f"(?i)(?:^|[^a-z]){name_labels.WHOLE_MONTH}(?:[^a-z]|$)"
    if all_have(month):
        sql = f"as_date({_extract(_last(_YEAR))} || ' ' || {_extract(month)}, ['%Y %b'])"
        return [NameColumn("file_month", "DATE", sql, 7)], _YEAR
    return [NameColumn("file_year", "BIGINT", f"TRY_CAST({_extract(_last(_YEAR))} AS BIGINT)", 4)], _YEAR


def _is_its_date(name: str, pattern: str) -> bool:
    """In `15-01-2024_10.30`, a time follows the year. A name with two years may give a span."""
    digits = re.sub(r"\D", "", re.findall(pattern, name)[0])
    found = [int(part) for part in (digits[:4], digits[4:6], digits[6:]) if part]
    is_span = len(re.findall(rf"(?<!\d){_YEAR}", name)) > 1
    return is_span or all(one == other for one, other in zip(found, date_in(name), strict=False))


def _numbers(names: list[str], period: str) -> Iterator[NameColumn]:
    """The other runs of digits in which the names differ. They are counted from the start of the name."""
    runs = [list(re.finditer(r"\d+", RANDOM_ID.split(name.removesuffix(".bz2"))[0])) for name in names]
    dated = [*re.finditer(rf"(?<!\d){period}(?!\d)", names[0])][-1:] if period else []
    for place, column in enumerate(zip(*runs, strict=False), 1):
        first, values = column[0], {run[0] for run in column}
        is_period = any(match.start() <= first.start() < match.end() for match in dated)
        is_bookkeeping = _BOOKKEEPING.search(names[0][: first.start()])
        if is_bookkeeping:
            return  # what follows `part-0001` is a random name
        if len(values) > 1 and not is_period and max(map(len, values)) < 16:
            yield NameColumn(
                "file_number", "BIGINT", f"TRY_CAST(regexp_extract_all({{}}, '\\d+')[{place}] AS BIGINT)"
            )


def _extract(pattern: str) -> str:
    return f"regexp_extract({{}}, {literal(pattern)}, 1)"


def _is_in_the_rows(con: Connection, table: PlannedTable, typed: str, column: NameColumn) -> bool:
    """Whether, in a sample of the rows, some column mostly says what the name does."""
    file = quote(table.file)
    stated = f"left(CAST({column.sql.replace('{}', file)} AS VARCHAR), {column.length})"
    shares = ", ".join(
        f"avg(CAST(left(CAST({quote(name)} AS VARCHAR), {column.length}) = {stated} AS INTEGER))"
        for name in table.content
    )
    rows = f"(FROM {typed} USING SAMPLE reservoir(2000 ROWS) REPEATABLE (1))"
    return any(share and share > 0.5 for share in database.one(con, f"SELECT {shares} FROM {rows}"))
