"""Loading a table's delimited files as text, with every column bound by name."""

import glob
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import TYPE_CHECKING, Any

import duckdb

from assay.checks.results import Result, Results, verdict
from assay.checks.run import show_and_raise
from assay.core import database
from assay.core.errors import AssayError
from assay.core.formatting import as_text, counted
from assay.core.sql_text import literal, quote
from assay.sources import archives, loading, locales, tidy
from assay.sources.header import Header, find
from assay.sources.layout import Layout

if TYPE_CHECKING:
    from assay.layer.layer import Layer

_UNREADABLE = (duckdb.InvalidInputException, duckdb.IOException)


@dataclass(frozen=True)
class _File:
    """A delivered file, or its tidy copy, which has the same name."""

    path: Path
    header: Header
    is_copy: bool = False

    @property
    def compression(self) -> str:
        return "gzip" if archives.compression(self.path.name) and not self.is_copy else "none"

    def tidied(self, folder: Path) -> "_File":
        target = folder / self.path.name
        return _File(target, tidy.copy(self.path, self.header, target), is_copy=True)


def load(
    layer: "Layer",
    table: str,
    columns: Sequence[str],
    layout: Layout,
    *,
    aliases: Mapping[str, str] | None = None,
    file_column: str | None = None,
    by_locale: Sequence[str] = (),
    convert: Callable[[Path], list[Path]] = lambda path: [path],
) -> None:
    """Make the all-text table `<layer>.<table>` from the files that `fetch` found for it.

    `aliases` maps other names that a header may use to names in `columns`. `file_column` adds a last
    column with the name of each row's file. `by_locale` has the columns whose casts assume a decimal mark
    or an order of day and month. `convert` gives the delimited files to read in a file's place.
    """
    if by_locale and not (file_column and set(by_locale) <= set(columns)):
        raise AssayError("by_locale is a list of some of the columns, and needs a file_column.")
    if not (delivery := loading.begin(layer, table, columns, aliases or {}, file_column)):
        return
    paths = [copy for path in delivery.paths(layer.out, table) for copy in convert(path)]
    files = [_File(path, find(path, columns, layout, aliases or {})) for path in paths]
    warnings = extra_columns(f"{layer.name}.{table}", {file.path.name: file.header for file in files})
    if warnings:
        show_and_raise(warnings)
    for file in files:
        if above := file.header.lines_above:
            print(f"{file.path.name}: skipped {counted(above, 'line')} above the header.")
    packed = [f for f in files if not delivery.verified and archives.compression(f.path.name)]
    unverified = [f.path for f in packed if not tidy.is_needed(f.path, f.header)]
    with ExitStack() as trial:
        with _verifying(unverified), TemporaryDirectory(dir=layer.draft.folder) as folder:
            _create(layer, table, columns, file_column, files, Path(folder))
            trial.enter_context(loading.on_trial(layer, table))
        delivery.paths(layer.out, table)  # none was replaced while it was being read
        if file_column:
            delimiters = {file.path.name: file.header.layout.delimiter for file in files}
            name = quote(layer.name, table)
            locales.require_same(layer.con, name, file_column, by_locale, delimiters, layout.delimiter)
    counts = _row_counts(layer, table, paths, file_column)
    layer.record.loads[table] = loading.entry(counts, columns, file_column, warnings)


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
        verdict("warn"),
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


def _create(
    layer: "Layer",
    table: str,
    columns: Sequence[str],
    file_column: str | None,
    files: list[_File],
    folder: Path,
) -> None:
    def attempt(files: list[_File]) -> None:
        alike = defaultdict(list)
        for file in files:
            alike[file.header, file.compression].append(file)
        selects = [
            _select(group[0].header, columns, file_column, _scan(layer, f"{table}_files_{number}", group))
            for number, group in enumerate(alike.values(), 1)
        ]
        layer.execute(
            f"CREATE OR REPLACE TABLE {quote(layer.name, table)} AS\n" + "\nUNION ALL\n".join(selects)
        )

    files = [file.tidied(folder) if tidy.is_needed(file.path, file.header) else file for file in files]
    try:
        return attempt(files)
    except _UNREADABLE:
        pass  # the slow path either mends the file or says better what is wrong with it
    suspects = [file for file in files if not file.is_copy and (len(files) == 1 or not _reads(layer, file))]
    try:
        attempt([file.tidied(folder) if file in suspects else file for file in files])
    except _UNREADABLE as error:
        names = as_text(", ".join(file.path.name for file in suspects or files))
        reasons = [as_text(line) for line in str(error).split("\n\n")[0].splitlines()]
        raise AssayError("\n".join([f"{names} could not be loaded.", *reasons])) from None


def _reads(layer: "Layer", file: _File) -> bool:
    try:
        database.one(layer.con, f"SELECT max(COLUMNS(*)) FROM {_scan(layer, 'file_on_trial', [file])}")
    except _UNREADABLE:
        return False
    return True


def _scan(layer: "Layer", variable: str, files: list[_File]) -> str:
    """A read_csv call for files with one header. Their paths go in a variable, to stay out of the record."""
    database.set_variables(layer.con, {variable: [glob.escape(str(file.path)) for file in files]})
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


def _row_counts(
    layer: "Layer", table: str, paths: list[Path], file_column: str | None
) -> list[dict[str, Any]]:
    if len(paths) > 1 and not file_column:
        return [{"name": path.name} for path in paths]
    name = quote(file_column) if file_column else literal(paths[0].name)
    counts = dict(
        layer.con.execute(f"SELECT {name}, count(*) FROM {quote(layer.name, table)} GROUP BY 1").fetchall()
    )
    return [{"name": path.name, "rows": counts.get(path.name, 0)} for path in paths]
