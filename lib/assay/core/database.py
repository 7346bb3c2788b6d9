"""The one place that opens DuckDB, so that every connection has the same safe settings."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from assay.core.errors import AssayError
from assay.core.sql_text import literal, quote

Connection = duckdb.DuckDBPyConnection
# The oldest DuckDB that opens our files. BI tools embed 1.4 and 1.5, which refuse the default format.
STORAGE_VERSION = "v1.4.0"
MOST_AT_ONCE = 4
T = TypeVar("T")
R = TypeVar("R")
_originals: dict[Path, Path] = {}  # of the copies that are attached in their place
_opened_ahead: dict[int, Connection] = {}  # by process: a fork lacks its threads


class Unreadable(AssayError):
    """A file that DuckDB cannot open."""


def open_connection(spill: Path | None = None, limit: str | None = None) -> Connection:
    """An in-memory database that downloads nothing. Without `spill` it writes nothing either."""
    con = _opened_ahead.pop(os.getpid(), None) or _connect()
    con.execute(f"SET temp_directory = {literal(str(spill or ''))}")
    if limit:
        con.execute(f"SET memory_limit = {literal(limit)}")
    return con


def open_ahead() -> None:
    """Spare the next `open_connection` its wait."""
    if os.getpid() not in _opened_ahead:
        con = _connect()
        con.execute("SELECT count(*) FROM duckdb_columns()").fetchall()  # the first look is the slow one
        _opened_ahead[os.getpid()] = con


def _connect() -> Connection:
    con = duckdb.connect(config={"autoinstall_known_extensions": False})
    # It would hold on to 512 MiB that it has freed, on top of its limit.
    con.execute("SET allocator_bulk_deallocation_flush_threshold = '128MiB'")
    # DuckDB would take 80% of the machine's memory, or of its container's. Half leaves room for a desktop.
    con.execute(f"SET memory_limit = '{int(memory_limit(con) / 0.8 / 2)} bytes'")
    con.execute("SET enable_progress_bar = false")  # see `notebook.progress`
    read_frames_whole(con)
    return con


def read_frames_whole(con: Connection) -> None:
    """DuckDB would type a DataFrame's column of objects by 1,000 rows, and round the others to fit."""
    con.execute(f"SET pandas_analyze_sample = {2**62}")


def memory_limit(con: Connection) -> float:
    size, unit = one(con, "SELECT current_setting('memory_limit')")[0].split()
    return float(size) * 1024 ** ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB"].index(unit)


@contextmanager
def setting_aside(con: Connection, share: float) -> Iterator[None]:
    """Meanwhile, that share of DuckDB's memory limit is Python's."""
    limit = memory_limit(con)
    con.execute(f"SET memory_limit = '{int(limit * (1 - share))} bytes'")
    try:
        yield
    finally:  # DuckDB rounds the limit down as it tells it, and must not do so twice
        with suppress(duckdb.TransactionException):
            con.execute(f"SET memory_limit = '{int(limit * 1.001)} bytes'")


def attach(con: Connection, path: Path, name: str, *, read_only: bool = True) -> None:
    """To read, it takes the file as it was last closed, even if another program has it open for writing."""
    if not read_only and "?" in str(
        path.resolve()
    ):  # it would look for its log in a folder that is not there
        raise AssayError(
            f"DuckDB cannot write in {path.resolve().parent}, since the path has a question mark."
            " Rename that folder, or give another output folder with --out."
        )
    # A quarter of DuckDB's usual group is compressed while still in the processor's cache.
    # Only drafts are written, and they are thrown away after a crash, so they need no log.
    options = "READ_ONLY" if read_only else "ROW_GROUP_SIZE 30720, RECOVERY_MODE no_wal_writes"
    if not read_only and not path.exists():  # a file that exists keeps its format
        options += f", STORAGE_VERSION {literal(STORAGE_VERSION)}"
    try:
        if not read_only:
            con.execute(f"ATTACH {literal(str(path))} AS {quote(name)} ({options})")
        elif log_of(path).exists() or not _attach_unless_held(con, path, name):
            _attach_copy(con, path, name)
    except duckdb.Error as error:
        advice = "If it is damaged, bring back a build with `assay restore`, or delete it, and run again."
        raise Unreadable(f"{path.name} cannot be opened. {advice}\n{error}") from None


def _attach_unless_held(con: Connection, path: Path, name: str) -> bool:
    try:
        con.execute(f"ATTACH {literal(str(path))} AS {quote(name)} (READ_ONLY)")
    except duckdb.Error as error:
        # DuckDB has no class of its own for either: the first is another process, the second this one.
        if "set lock" in str(error) or "file handle conflict" in str(error):
            return False
        raise
    return True


def _attach_copy(con: Connection, path: Path, name: str) -> None:
    """DuckDB holds the copy open, so its space is freed with the connection, however that ends."""
    from assay.core.folders import scratch_folder  # its lock is slow to import, and seldom needed

    with scratch_folder() as folder:
        copy = folder.resolve() / path.name
        shutil.copyfile(path, copy)
        con.execute(f"ATTACH {literal(str(copy))} AS {quote(name)} (READ_ONLY)")
    _originals[copy] = path


def held(paths: list[Path]) -> list[Path]:
    """Those of the files that a program has open for writing."""
    found = []
    with open_connection() as con:
        for number, path in enumerate(paths):
            with suppress(duckdb.Error):  # damage is told by whoever reads it
                found += [] if _attach_unless_held(con, path, f"probe{number}") else [path]
    return found


def log_of(path: Path) -> Path:
    """What a program has written since it opened the file. It makes any other file there unopenable."""
    return path.with_name(f"{path.name}.wal")


def read_only_files(con: Connection) -> dict[str, Path]:
    """The file behind each database that is attached read-only."""
    rows = con.execute("SELECT database_name, path FROM duckdb_databases() WHERE readonly").fetchall()
    return {name: _originals.get(Path(path), Path(path)) for name, path in rows if path}


def has_newer_storage(con: Connection, name: str) -> bool:
    """Whether an attached file has a format that the oldest DuckDB we write for would refuse."""
    sql = f"SELECT tags['storage_version'] FROM duckdb_databases() WHERE database_name = {literal(name)}"
    return one(con, sql)[0] != f"{STORAGE_VERSION}+"


def one(con: Connection, sql: str) -> tuple[Any, ...]:
    return con.execute(sql).fetchall()[0]


def types_given(con: Connection, query: str, parameters: Any = None) -> dict[str, str]:
    """The type of each column of a query, which is not run."""
    return {name: type_ for name, type_, *_ in con.execute(f"DESCRIBE {query}", parameters).fetchall()}


def type_of(con: Connection, query: str) -> str:
    """Of its first column."""
    return next(iter(types_given(con, query).values()))


def concurrently(con: Connection, job: Callable[[Connection, T], R], items: Sequence[T]) -> list[R]:
    """Each on a connection of its own. DuckDB plans a query, and runs a small one, on a single core."""

    def closing_after(cursor: Connection, item: T) -> R:
        with cursor:  # which frees its temporary tables
            return job(cursor, item)

    cursors = [con.cursor() for _ in items]
    with ThreadPoolExecutor(min(MOST_AT_ONCE, one(con, "SELECT current_setting('threads')")[0])) as pool:
        jobs = {pool.submit(closing_after, *pair): pair[0] for pair in zip(cursors, items, strict=True)}
        try:
            return [each.result() for each in jobs]
        finally:  # after an error or Ctrl-C. An interrupt between two queries is lost, so it is repeated.
            while running := [each for each in jobs if not each.cancel() and not each.done()]:
                for each in running:
                    with suppress(duckdb.ConnectionException):  # it has just been closed
                        jobs[each].interrupt()
                wait(running, 0.01)


def relations(con: Connection, database: str, name: str | None = None) -> dict[str, str]:
    """The tables and views of a layer, each with its kind; with a `name`, only that one, in any case."""
    queries = (
        f"SELECT {kind}_name, '{kind}' FROM duckdb_{kind}s()"
        f" WHERE database_name = {literal(database)} AND schema_name = 'main'"
        + ("" if name is None else f" AND {may_be_named(f'{kind}_name', name)}")
        for kind in ("table", "view")
    )
    found = sorted(con.execute(" UNION ALL ".join(queries)).fetchall())
    return {own: kind for own, kind in found if name is None or own.lower() == name.lower()}


def may_be_named(column: str, name: str) -> str:
    """A condition that spares DuckDB the rest of its catalog. It and Python differ on `İ` in lower case."""
    return f"lower({column}) = {literal(name.lower())}" if name.isascii() else "true"


def set_variables(con: Connection, values: dict[str, Any]) -> None:
    for name, value in values.items():
        con.execute(f"SET VARIABLE {quote(name)} = {literal(value)}")


def run_script(con: Connection, name: str, sql: str) -> None:
    try:
        con.execute(sql)
    except duckdb.Error as error:
        raise AssayError(f"{name}: {error}") from None
