"""Loading a table's delimited files as text, with every column bound by name."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import duckdb

from assay.checks.results import Result, Results
from assay.core import database
from assay.core.errors import AssayError
from assay.core.formatting import as_text, counted
from assay.core.sql_text import literal, quote
from assay.record.entries import LoadedFile
from assay.sources import archives, locales, tidy
from assay.sources.header import Header, find
from assay.sources.layout import Layout
from assay.sources.target import Loaded, Target

_UNREADABLE = (duckdb.InvalidInputException, duckdb.IOException)


@dataclass(frozen=True)
class _File:
    """A delivered file, or its tidy copy, which has the same name."""

    path: Path
    header: Header
    is_copy: bool = False
    notes: Sequence[str] = ()

    @property
    def compression(self) -> str:
        return "gzip" if archives.compression(self.path.name) and not self.is_copy else "none"

    def tidied(self, folder: Path) -> "_File":
        header, notes = tidy.copy(self.path, self.header, folder / self.path.name)
        return _File(folder / self.path.name, header, is_copy=True, notes=notes)


def load(target: Target, layout: Layout, *, by_locale: Sequence[str] = ()) -> Loaded:
    """`by_locale` has the columns whose casts assume a decimal mark or an order of day and month."""
    file_column = target.file_column
    if by_locale and not (file_column and set(by_locale) <= set(target.columns)):
        raise AssayError("by_locale is a list of some of the columns, and needs a file_column.")
    files = [_File(path, find(path, target.columns, layout, target.aliases)) for path in target.paths]
    notes = [
        f"{file.path.name}: skipped {counted(file.header.lines_above, 'line')} above the header."
        for file in files
        if file.header.lines_above
    ]
    packed = [f for f in files if not target.is_verified and archives.compression(f.path.name)]
    with _verifying([f.path for f in packed if not tidy.is_needed(f.path, f.header)]):
        sql, as_read = _create(target, files)
    if file_column:
        delimiters = {file.path.name: file.header.layout.delimiter for file in files}
        locales.require_same(target.con, target.name, file_column, by_locale, delimiters, layout.delimiter)
    warnings = extra_columns(target.label, {file.path.name: file.header for file in files})
    return Loaded(sql, _row_counts(target), warnings, [*notes, *(n for file in as_read for n in file.notes)])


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
def _verifying(paths: list[Path]) -> Iterator[None]:
    """Check gzip checksums, which DuckDB ignores, on another core while the body runs."""
    stop = Event()
    with ThreadPoolExecutor(1) as pool:
        try:
            verdicts = pool.map(lambda path: archives.verify(path, path.name, stop), paths)
            yield
            list(verdicts)
        finally:
            stop.set()


def _create(target: Target, files: list[_File]) -> tuple[str, list[_File]]:
    """The statement that made the table, and the files that it read."""
    con, folder = target.con, target.scratch

    def attempt(files: list[_File]) -> tuple[str, list[_File]]:
        alike = defaultdict(list)
        for file in files:
            alike[file.header, file.compression].append(file)
        scans = [_scan(con, f"{target.table}_files_{n}", group) for n, group in enumerate(alike.values(), 1)]
        selects = [
            _select(header, target.columns, target.file_column, scan)
            for (header, _), scan in zip(alike, scans, strict=True)
        ]
        con.execute(sql := f"CREATE OR REPLACE TABLE {target.name} AS\n" + "\nUNION ALL\n".join(selects))
        return sql, files

    files = [file.tidied(folder) if tidy.is_needed(file.path, file.header) else file for file in files]
    try:
        return attempt(files)
    except _UNREADABLE:
        pass  # the slow path either mends the file or says better what is wrong with it
    suspects = [file for file in files if not file.is_copy and (len(files) == 1 or not _reads(con, file))]
    try:
        return attempt([file.tidied(folder) if file in suspects else file for file in files])
    except _UNREADABLE as error:
        names = as_text(", ".join(file.path.name for file in suspects or files))
        reasons = [as_text(line) for line in str(error).split("\n\n")[0].splitlines()]
        raise AssayError("\n".join([f"{names} could not be loaded.", *reasons])) from None


def _reads(con: database.Connection, file: _File) -> bool:
    try:
        database.one(con, f"SELECT max(COLUMNS(*)) FROM {_scan(con, 'file_on_trial', [file])}")
    except _UNREADABLE:
        return False
    return True


def _scan(con: database.Connection, variable: str, files: list[_File]) -> str:
    """A read_csv call for files with one header. Their paths go in a variable, to stay out of the record."""
    database.set_variables(con, {variable: [glob.escape(str(file.path)) for file in files]})
    header, layout = files[0].header, files[0].header.layout
    fields = ", ".join(f"'field_{number}': 'VARCHAR'" for number in range(1, len(header.fields) + 1))
    # No unquoted field is a line break. With a real nullstr, DuckDB lets a surplus NULL field pass.
    return f"""read_csv(getvariable({literal(variable)}), columns = {{{fields}}},
    delim = {literal(layout.delimiter)}, quote = {literal(layout.quote)}, escape = {literal(layout.quote)},
    header = true, auto_detect = false, strict_mode = true, nullstr = chr(10), allow_quoted_nulls = false,
    compression = '{files[0].compression}', filename = true, hive_partitioning = false)"""


def _select(header: Header, columns: Sequence[str], file_column: str | None, scan: str) -> str:
    null = literal(header.layout.null)
    values = [f"nullif(field_{header.columns.index(name) + 1}, {null}) AS {quote(name)}" for name in columns]
    if file_column:
        values.append(f"parse_filename(filename) AS {quote(file_column)}")
    return "SELECT\n    " + ",\n    ".join(values) + f"\nFROM {scan}\nWHERE {_is_data(header)}"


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
    paths = target.paths
    if len(paths) > 1 and not target.file_column:
        return [{"name": path.name} for path in paths]
    name = quote(target.file_column) if target.file_column else literal(paths[0].name)
    counts = dict(target.con.execute(f"SELECT {name}, count(*) FROM {target.name} GROUP BY 1").fetchall())
    return [{"name": path.name, "rows": counts.get(path.name, 0)} for path in paths]
