"""Loading a table's delimited files as text, with every column bound by name."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event

import duckdb

from assay.checks.results import Result, Results
from assay.core import database
from assay.core.errors import AssayError
from assay.core.formatting import as_text, counted
from assay.core.sql_text import literal, quote
from assay.record.entries import LoadedFile, SkippedLine
from assay.sources.csv import locales, skipped, tidy
from assay.sources.csv.header import Header, find
from assay.sources.csv.layout import Layout
from assay.sources.files import archives
from assay.sources.files.archives import File
from assay.sources.target import Loaded, Target

ABSENT = "CAST(NULL AS VARCHAR)"  # an optional column that a file lacks
_UNREADABLE = (duckdb.InvalidInputException, duckdb.IOException)


@dataclass(frozen=True)
class _Source:
    """What DuckDB reads for a delivered file: the file itself, or a copy, which is not compressed."""

    file: File
    header: Header
    copy: Path | None = None
    is_parsed: bool = False  # whether the copy has been through Python's csv, and so holds only rows
    notes: Sequence[SkippedLine] = ()  # that were cut off a copy that is not parsed

    @property
    def compression(self) -> str:
        return "gzip" if archives.compression(self.file.name) and not self.copy else "none"

    def parsed(self, copy: Path) -> "_Source":
        return _Source(self.file, tidy.copy(self.file, self.header, copy), copy, is_parsed=True)

    def readable(self, copy: Path) -> "_Source":
        file, header = self.file, self.header
        if not (tidy.is_needed(file, header) or tidy.has_footnotes(file, header)):
            return self
        if tidy.needs_parsing(header) or not tidy.recode(file, header, copy):
            return self.parsed(copy)
        notes = tidy.cut_footnotes(file, header, copy)
        return self.parsed(copy) if notes is None else replace(self, copy=copy, notes=notes)


def load(target: Target, layout: Layout, *, by_locale: Sequence[str] | Mapping[str, str] = ()) -> Loaded:
    """`by_locale` has the columns whose casts assume a decimal mark or an order of day and month."""
    file_column = target.file_column
    if by_locale and not (file_column and set(by_locale) <= set(target.columns)):
        raise AssayError("by_locale names some of the columns, and needs a file_column.")
    headers = {file: find(file, target.columns, layout, target.aliases) for file in target.files}
    sources = [_Source(*pair).readable(target.scratch / str(n)) for n, pair in enumerate(headers.items())]
    is_verified = target.is_verified or layout.footnotes  # the search for those has read each file to its end
    with _verifying([s.file for s in sources if s.compression == "gzip" and not is_verified]):
        sql, sources = _create(target, sources)
    by_name = {file.name: header for file, header in headers.items()}
    if file_column:
        delimiters = {name: header.layout.delimiter for name, header in by_name.items()}
        locales.require_same(target.con, target.name, file_column, by_locale, delimiters, layout.delimiter)
    lines = [line for source in sources for line in (*source.header.skipped, *source.notes)]
    warnings = extra_columns(target.label, by_name)
    return Loaded(sql, _row_counts(target), warnings, skipped.sentences(lines), lines)


def extra_columns(table: str, headers: Mapping[str, Header]) -> Results:
    """One result for the table, however many of its files have columns to spare."""
    wider = [file for file, header in headers.items() if header.extra]
    if not wider:
        return Results([])
    extra = list(dict.fromkeys(name for file in wider for name in headers[file].extra))
    others = f" and {counted(len(wider) - 1, 'other file')}" if len(wider) > 1 else ""
    result = Result(
        table,
        "no extra columns",
        "warn",
        examined=len(set(headers[wider[0]].columns) - {None}) + len(extra),
        failed=len(extra),
        detail=f"Not loaded from {wider[0]}{others}: {as_text(', '.join(extra))}.",
    )
    return Results([result])


@contextmanager
def _verifying(files: list[File]) -> Iterator[None]:
    """Check gzip checksums, which DuckDB ignores, on another core while the body runs."""
    stop = Event()
    with ThreadPoolExecutor(1) as pool:
        try:
            verdicts = pool.map(lambda file: archives.verify(file.path, file.name, stop), files)
            yield
            list(verdicts)
        finally:
            stop.set()


def _create(target: Target, sources: list[_Source]) -> tuple[str, list[_Source]]:
    """The statement that made the table, and what it read."""
    con = target.con

    def attempt(sources: list[_Source]) -> tuple[str, list[_Source]]:
        alike = defaultdict(list)
        for source in sources:
            alike[source.header, source.compression, source.is_parsed].append(source)
        selects = [_reading(target, f"files_{n}", group) for n, group in enumerate(alike.values(), 1)]
        con.execute(sql := f"CREATE OR REPLACE TABLE {target.name} AS\n{union(selects)}")
        return sql, sources

    try:
        return attempt(sources)
    except _UNREADABLE:
        pass  # the slow path either mends the file or says better what is wrong with it
    suspects = [s for s in sources if not s.is_parsed and (len(sources) == 1 or not _reads(target, s))]
    try:
        return attempt(
            [s.parsed(target.scratch / str(n)) if s in suspects else s for n, s in enumerate(sources)]
        )
    except _UNREADABLE as error:
        names = as_text(", ".join(source.file.name for source in suspects or sources))
        reasons = [as_text(line) for line in str(error).split("\n\n")[0].splitlines()]
        raise AssayError("\n".join([f"{names} could not be loaded.", *reasons])) from None


def union(selects: list[str]) -> str:
    """In brackets by the hundred, since years of daily files would pass DuckDB's limit on nesting."""
    if len(selects) > 100:
        return union([f"({union(selects[n : n + 100])})" for n in range(0, len(selects), 100)])
    return "\nUNION ALL\n".join(selects)


def _reads(target: Target, source: _Source) -> bool:
    try:
        database.one(target.con, f"SELECT max(COLUMNS(*)) FROM ({_reading(target, 'trial', [source])})")
    except _UNREADABLE:
        return False
    return True


def _reading(target: Target, variable: str, sources: list[_Source]) -> str:
    """A query for files with one header."""
    paths = target.variable(variable, [glob.escape(str(s.copy or s.file.path)) for s in sources])
    names = target.variable(f"{variable}_names", [source.file.name for source in sources])
    header, layout = sources[0].header, sources[0].header.layout
    fields = ", ".join(f"'field_{number}': 'VARCHAR'" for number in range(1, len(header.fields) + 1))
    # No unquoted field is a line break. With a real nullstr, DuckDB lets a surplus NULL field pass.
    scan = f"""read_csv({paths}, columns = {{{fields}}},
    delim = {literal(layout.delimiter)}, quote = {literal(layout.quote)}, escape = {literal(layout.quote)},
    header = {literal(layout.header)}, auto_detect = false, strict_mode = true, nullstr = chr(10),
    allow_quoted_nulls = false, compression = '{sources[0].compression}', hive_partitioning = false)"""
    select = _values(header, target.columns, target.file_column, f"{names}[CAST(file_index AS BIGINT) + 1]")
    return f"{select}\nFROM {scan}" + ("" if sources[0].is_parsed else f"\nWHERE {_or_else_stop(header)}")


def _values(header: Header, columns: Sequence[str], file_column: str | None, file_name: str) -> str:
    null, places = literal(header.layout.null), {column: n for n, column in enumerate(header.columns, 1)}
    texts = (f"nullif(field_{places[name]}, {null})" if name in places else ABSENT for name in columns)
    values = [f"{text} AS {quote(name)}" for text, name in zip(texts, columns, strict=True)]
    if file_column:
        values.append(f"{file_name} AS {quote(file_column)}")
    return "SELECT\n    " + ",\n    ".join(values)


def select(header: Header, columns: Sequence[str], file_column: str | None, lines: str) -> str:
    """The rows of `lines`, which has numbered fields and a `filename`, for an engine that splits them."""
    return f"{_values(header, columns, file_column, 'filename')}\nFROM {lines}\nWHERE {_is_data(header)}"


def _or_else_stop(header: Header) -> str:
    """SQL that is true for a plain row and fails on any other, which is for the slow path to judge."""
    layout, width = header.layout, len(header.fields)
    doubts = [f"NOT ({_is_data(header)})"]
    if width > 1:
        names = literal(sorted(tidy.spellings(header)))
        doubts.append(f"(list_contains({names}, field_1) AND list_contains({names}, field_2))")
    if layout.may_have_stray_quotes:
        doubts += [f"contains(field_{n}, {literal(layout.delimiter)})" for n in range(1, width + 1)]
    return f"CASE WHEN {' OR '.join(doubts)}\n    THEN error('not a plain row') ELSE true END"


def _is_data(header: Header) -> str:
    """SQL that is false for a blank row, and for the header again where files were joined end to end."""
    fields = ", ".join(f"field_{number}" for number in range(1, len(header.fields) + 1))
    is_filled = f"regexp_matches(concat({fields}), '\\S')"
    if len(header.fields) == 1:  # there a value may well equal the column's name
        return is_filled
    names = literal(re.sub(r'[\s"]', "", "".join(header.fields), flags=re.ASCII))
    is_header = f"""regexp_replace(concat({fields}), '[\\s"\\x{{FEFF}}]', '', 'g') = {names}"""
    # The first field clears nearly every row at once, which keeps the filter all but free.
    first = literal(header.fields[0].strip())
    is_odd = f"field_1 < '!' OR starts_with(field_1, {first}) OR starts_with(field_1, chr(65279))"
    return f"CASE WHEN {is_odd}\n    THEN {is_filled}\n    AND NOT {is_header} ELSE true END"


def _row_counts(target: Target) -> list[LoadedFile]:
    names = [file.name for file in target.files]
    if len(names) > 1 and not target.file_column:
        return [{"name": name} for name in names]
    file = quote(target.file_column) if target.file_column else literal(names[0])
    counts = dict(target.con.execute(f"SELECT {file}, count(*) FROM {target.name} GROUP BY 1").fetchall())
    return [{"name": name, "rows": counts.get(name, 0)} for name in names]
