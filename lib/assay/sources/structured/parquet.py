"""Loading Parquet files as text, with every column bound by name."""

import glob
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import duckdb
from duckdb.sqltypes import DuckDBPyType

from assay.core import database
from assay.core.errors import AssayError
from assay.core.formatting import as_text
from assay.core.sql_text import literal, quote
from assay.record.entries import LoadedFile
from assay.sources.csv import delimited
from assay.sources.csv.header import Header, of_names
from assay.sources.files import archives, limits
from assay.sources.files.archives import File
from assay.sources.target import Loaded, Target

_PLACE = "file_index"  # DuckDB's column for the place of a row's file, unless the file has one of that name


@dataclass(frozen=True)
class Parquet:
    """Values become DuckDB's text for them, and lists, structs and maps become JSON."""

    optional: Sequence[str] = ()  # columns that a file may lack


class ParquetFile(NamedTuple):
    name: str
    path: Path  # of the file, or of its unpacked copy
    types: Mapping[str, DuckDBPyType]
    rows: int


def opened(con: database.Connection, file: File, spare: Path) -> ParquetFile:
    """`spare` is where a compressed file is unpacked."""
    path = file.path
    if archives.compression(file.name):
        with archives.open_bytes(*file) as packed, spare.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        path = spare
    scan = _scan(literal(glob.escape(str(path))))
    try:
        table, rows = con.sql(f"FROM {scan}"), database.one(con, f"SELECT count(*) FROM {scan}")[0]
    except duckdb.Error:
        raise AssayError(f"{file.name} is cut short, damaged or not a Parquet file. Get it again.") from None
    limits.require_columns(file.name, len(table.columns))
    return ParquetFile(file.name, path, dict(zip(table.columns, table.types, strict=True)), rows)


def load(target: Target, layout: Parquet) -> Loaded:
    files = [opened(target.con, file, target.scratch / str(n)) for n, file in enumerate(target.files)]
    headers = {
        f.name: of_names(f.name, [*f.types], target.columns, target.aliases, layout.optional) for f in files
    }
    alike = defaultdict(list)
    for file in files:  # a scan of each would take time and memory, however few its rows
        alike[file.name if _hides_its_place(file) else str(file.types)].append(file)
    selects = [
        _select(target, f"files_{number}", group, headers[group[0].name])
        for number, group in enumerate(alike.values(), 1)
    ]
    try:
        target.con.execute(sql := f"CREATE OR REPLACE TABLE {target.name} AS\n{delimited.union(selects)}")
    except (duckdb.InvalidInputException, duckdb.IOException) as error:
        names = as_text(", ".join(headers), 200)
        raise AssayError(f"{names} could not be loaded.\n{as_text(str(error), 300)}") from None
    counts: list[LoadedFile] = [{"name": file.name, "rows": file.rows} for file in files]
    return Loaded(sql, counts, delimited.extra_columns(target.label, headers))


def _hides_its_place(file: ParquetFile) -> bool:
    return _PLACE in map(str.lower, file.types)


def _select(target: Target, variable: str, files: list[ParquetFile], header: Header) -> str:
    """A query for files with the same columns and types."""
    stored = dict(zip(header.columns, files[0].types.items(), strict=True))
    texts = {name: _text(*stored[name]) if name in stored else delimited.ABSENT for name in target.columns}
    values = [f"{text} AS {quote(name)}" for name, text in texts.items()]
    if target.file_column:
        names = target.variable(f"{variable}_names", [file.name for file in files])
        place = "1" if _hides_its_place(files[0]) else f"CAST({_PLACE} AS BIGINT) + 1"
        values.append(f"{names}[{place}] AS {quote(target.file_column)}")
    paths = target.variable(variable, [glob.escape(str(file.path)) for file in files])
    return "SELECT\n    " + ",\n    ".join(values) + f"\nFROM {_scan(paths)}"


def _text(column: str, kind: DuckDBPyType) -> str:
    is_nested = kind.id in ("list", "array", "struct", "map")
    return f"CAST({f'to_json({quote(column)})' if is_nested else quote(column)} AS VARCHAR)"


def _scan(paths: str) -> str:
    return f"read_parquet({paths}, hive_partitioning = false)"
