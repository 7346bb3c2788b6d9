"""Writing each wanted table to a Parquet file, which is left untouched if its rows are as they were."""

import filecmp
import glob
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import duckdb

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.folders import draft_in
from assay.core.formatting import as_text
from assay.core.options import Options
from assay.core.sql_text import literal, quote
from assay.core.urls import DatabaseUrl
from assay.record.journal import say
from assay.sources.databases.casts import TEXT, Cast
from assay.sources.databases.tables import DatabaseRows, Reader, SourceTable, UnreadableTable, file_names

_SQLITE, _DUCKDB = b"SQLite format 3\0", b"DUCK"


def kind_of(path: Path) -> str | None:
    """By its first bytes, since both kinds of file are often called `.db`."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return None
    with path.open("rb") as file:
        start = file.read(len(_SQLITE))
    # DuckDB's mark is followed by a version number, so no text file has these bytes.
    is_duckdb = start[8:12] == _DUCKDB and start.endswith(b"\0\0")
    return "SQLite" if start == _SQLITE else "DuckDB" if is_duckdb else None


def extract(
    source: Path | DatabaseUrl, folder: Path, is_wanted: Callable[[Path], bool] | None
) -> dict[str, SourceTable]:
    """The table of each file in `folder`. With no `is_wanted` it takes all, less the views that fail."""
    with (
        draft_in(folder.parent) as draft,
        database.open_connection(draft / "spill", Options.current().memory_limit) as con,
        _reader(source, con) as reader,
    ):
        # With more threads, the file's row groups would differ from run to run.
        con.execute("SET threads = 1; SET TimeZone = 'UTC'")
        database.set_variables(con, {"spool": glob.escape(str(draft / "spool.csv"))})
        tables = file_names(reader.tables())
        tables = {name: table for name, table in tables.items() if not is_wanted or is_wanted(Path(name))}
        reader.begin(list(tables.values()))
        for name, table in list(tables.items()):
            try:
                _write(con, table, reader.rows(table, draft / "spool.csv"), draft / name)
            except (UnreadableTable, duckdb.Error) as error:
                problem = f"{as_text(table.label)} cannot be read: {as_text(str(error), 300)}"
                if is_wanted or not table.is_view:
                    raise AssayError(f"The table {problem}") from None
                print(f"Left out, since the view {problem}")
                del tables[name]
        _replace_changed(folder, [draft / name for name in tables])
    return tables


def _reader(source: Path | DatabaseUrl, con: Connection) -> AbstractContextManager[Reader]:
    from assay.sources.databases import duckdb_file, sqlite

    if isinstance(source, Path):
        return sqlite.reader(source) if kind_of(source) == "SQLite" else duckdb_file.reader(source, con)
    try:
        from assay.sources.databases import postgresql
    except ImportError:
        raise AssayError("PostgreSQL needs the extra postgresql: pip install 'psycopg[binary]'") from None
    return postgresql.reader(source)


def _write(con: Connection, table: SourceTable, rows: DatabaseRows, file: Path) -> None:
    chosen = _choose_casts(con, rows)
    values = []
    for number, (name, cast) in enumerate(chosen.items()):
        values.append(f"{cast.value.replace('{}', f'c{number}')} AS {quote(name)}")
        if cast == TEXT and (best := rows.columns[name][0]) != TEXT:
            say(f"{table.label}.{name} is read as text: not every value fits {best.type}.")
    # A database returns its rows in any order. In a fixed one, the same rows make the same file.
    places = {name: str(place) for place, name in enumerate(chosen, 1)}
    order = ", ".join(places[name] for name in table.key or chosen)
    query = f"SELECT {', '.join(values)} FROM {rows.scan} ORDER BY {order}"
    con.execute(f"COPY ({query}) TO {literal(str(file))} (FORMAT parquet)")


def _choose_casts(con: Connection, rows: DatabaseRows) -> dict[str, Cast]:
    """For each column, the first cast that all its values fit."""
    tests = {
        (name, cast): f"bool_and(c{number} IS NULL OR ({cast.fits.replace('{}', f'c{number}')}))"
        for number, (name, casts) in enumerate(rows.columns.items())
        for cast in casts
        if cast.fits
    }
    answers = database.one(con, f"SELECT {', '.join(tests.values())} FROM {rows.scan}") if tests else ()
    failed = {test for test, answer in zip(tests, answers, strict=True) if answer is False}
    return {
        name: next(cast for cast in casts if (name, cast) not in failed)
        for name, casts in rows.columns.items()
    }


def _replace_changed(folder: Path, files: list[Path]) -> None:
    """A file that keeps its date lets a run skip the notebooks that read it."""
    folder.mkdir(exist_ok=True)
    for stale in set(folder.iterdir()) - {folder / file.name for file in files}:
        stale.unlink()
    for file in files:
        old = folder / file.name
        if not old.exists() or not filecmp.cmp(file, old, shallow=False):
            file.replace(old)
