"""The one place that opens DuckDB, so that every connection has the same safe settings."""

import csv
import json
from collections.abc import Iterator
from importlib.metadata import entry_points
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb
import pycountry

from assay.errors import AssayError
from assay.options import Options
from assay.sqltext import literal, quote
from assay.workbook import Workbook

Connection = duckdb.DuckDBPyConnection


def open_connection(spill: Path | None = None) -> Connection:
    """An in-memory database that downloads nothing. Without `spill` it writes nothing either."""
    config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": str(spill or "")}
    con = duckdb.connect(config=config)
    # DuckDB would take 80% of the machine's memory, or of its container's. Half leaves room for a desktop.
    limit = Options.current().memory_limit or f"{int(memory_limit(con) / 0.8 / 2)} bytes"
    con.execute(f"SET memory_limit = {literal(limit)}")
    con.execute(
        "SET enable_progress_bar_print = false; SET enable_progress_bar = true"
    )  # see `resources.watched`
    return con


def memory_limit(con: Connection) -> float:
    size, unit = one(con, "SELECT current_setting('memory_limit')")[0].split()
    return float(size) * 1024 ** ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB"].index(unit)


def attach(con: Connection, path: Path, name: str, *, read_only: bool = True) -> None:
    # A quarter of DuckDB's usual group is compressed while still in the processor's cache.
    options = "READ_ONLY" if read_only else "ROW_GROUP_SIZE 30720"
    try:
        con.execute(f"ATTACH {literal(str(path))} AS {quote(name)} ({options})")
    except duckdb.Error as error:
        hint = " If it is damaged, delete it, and run again."
        if "set lock" in str(error):
            hint = " Another program has it open for writing: close it there."
        raise AssayError(f"{path.name} cannot be opened.{hint}\n{error}") from None


def one(con: Connection, sql: str) -> tuple[Any, ...]:
    return con.execute(sql).fetchall()[0]


def relations(con: Connection, database: str) -> dict[str, str]:
    """The tables and views of a layer, each with its kind."""
    return dict(
        con.execute(
            "SELECT table_name, if(table_type = 'VIEW', 'view', 'table') FROM information_schema.tables"
            " WHERE table_catalog = ? AND table_schema = 'main' ORDER BY 1",
            [database],
        ).fetchall()
    )


def set_variables(con: Connection, values: dict[str, Any]) -> None:
    for name, value in values.items():
        con.execute(f"SET VARIABLE {quote(name)} = {literal(value)}")


def run_script(con: Connection, name: str, sql: str) -> None:
    try:
        con.execute(sql)
    except duckdb.Error as error:
        raise AssayError(f"{name}: {error}") from None


def load_reusable_sql(con: Connection, workbook: Workbook) -> None:
    """Macros from installed packages, then the project's, which win; and the schema `seeds`."""
    con.execute("CREATE SCHEMA seeds")
    for name, standard in (("iso_countries", "3166-1"), ("iso_languages", "639-3")):
        _create_seed(con, name, ["code", "name"], _iso_codes(standard))
    for path in sorted(workbook.sql.glob("seeds/*.csv")):
        _create_seed(con, path.stem, *_read_seed(path))
    for name, script in macro_scripts(workbook):
        run_script(con, name, script)


def macro_scripts(workbook: Workbook) -> Iterator[tuple[str, str]]:
    for package in sorted(entry_points(group="assay.macros"), key=lambda entry: entry.name):
        yield package.value, (files(package.module) / "macros.sql").read_text(encoding="utf-8")
    for path in workbook.macro_files:
        yield str(path.relative_to(workbook.root)), path.read_text(encoding="utf-8-sig")


def _iso_codes(standard: str) -> list[list[str]]:
    """From pycountry's copy of iso-codes. Making its objects for all 7,900 languages is slow."""
    entries = json.loads(Path(pycountry.DATABASE_DIR, f"iso{standard}.json").read_bytes())[standard]
    return [[entry["alpha_2"], entry["name"]] for entry in entries if "alpha_2" in entry]


def _read_seed(path: Path) -> tuple[list[str], list[list[str]]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = [(number, row) for number, row in enumerate(csv.reader(file), 1) if any(row)]
    except UnicodeDecodeError:
        raise AssayError(f"The seed {path.name} is not UTF-8. Save it as UTF-8.") from None
    if not lines:
        raise AssayError(f"The seed {path.name} has no header.")
    header = [name.strip() for name in lines[0][1]]
    if len(header) == 1 and {";", "\t"} & set(header[0]):
        raise AssayError(f"The seed {path.name} is not separated by commas. Save it with commas.")
    for number, row in lines:
        if len(row) != len(header):
            raise AssayError(f"The seed {path.name}, line {number}: {len(row)} fields, not {len(header)}.")
    return header, [row for _, row in lines[1:]]


def _create_seed(con: Connection, name: str, header: list[str], rows: list[list[str]]) -> None:
    columns = ", ".join(f"nullif(fields[{n}], '') AS {quote(column)}" for n, column in enumerate(header, 1))
    con.execute(
        f"CREATE OR REPLACE TABLE seeds.{quote(name)} AS"
        f" SELECT {columns} FROM (SELECT unnest(CAST({literal(rows)} AS VARCHAR[][])) AS fields)"
    )
