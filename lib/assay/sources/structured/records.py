"""Loading JSON and Parquet files as text, with every column bound by name."""

import glob
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import duckdb

from assay.core import database
from assay.core.errors import AssayError
from assay.core.formatting import as_text
from assay.core.sql_text import literal, quote
from assay.record.entries import LoadedFile
from assay.sources.csv import delimited
from assay.sources.csv.header import Header, bind, folded, require_once
from assay.sources.csv.layout import Layout
from assay.sources.files import archives, limits
from assay.sources.files.archives import File
from assay.sources.structured import jsonrows, row_copy
from assay.sources.structured.jsonrows import Json
from assay.sources.target import Loaded, Target

_NESTED = {list, dict}
_BATCH_ROWS, _BATCH_BYTES = 100, 1_000_000


@dataclass(frozen=True)
class Parquet:
    """Values become DuckDB's text for them, and lists, structs and maps become JSON."""


def _parquet_scan(path: str) -> str:
    return f"read_parquet({path}, hive_partitioning = false)"


class Readable(NamedTuple):
    """What DuckDB is to read in a file's place, and for each name in the file, SQL for its text."""

    path: Path
    values: dict[str, str]
    rows: int
    types: Mapping[str, str] = {}  # those that a Parquet file states
    scan: Callable[[str], str] = _parquet_scan  # from SQL for the path
    unread: Sequence[str] = ()  # JSON's arrays of objects that no table is known to read


def parquet(con: database.Connection, file: File, spare: Path) -> Readable:
    """`spare` is where a compressed file is unpacked."""
    path = file.path
    if archives.compression(file.name):
        with archives.open_bytes(*file) as packed, spare.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        path = spare
    scan = _parquet_scan(literal(glob.escape(str(path))))
    try:
        table, rows = con.sql(f"FROM {scan}"), database.one(con, f"SELECT count(*) FROM {scan}")[0]
    except duckdb.Error:
        raise AssayError(f"{file.name} is cut short, damaged or not a Parquet file. Get it again.") from None
    limits.require_columns(file.name, len(table.columns))
    values, types = {}, dict(zip(table.columns, table.types, strict=True))
    for column, kind in types.items():
        is_nested = kind.id in ("list", "array", "struct", "map")
        values[column] = f"CAST({f'to_json({quote(column)})' if is_nested else quote(column)} AS VARCHAR)"
    return Readable(path, values, rows, {column: str(kind) for column, kind in types.items()})


def _json(file: File, layout: Json, target: Target, copy: Path) -> Readable:
    wanted = {folded(name) for name in [*target.columns, *target.aliases]}
    is_column = cache(lambda path: folded(path) in wanted)
    keys, filled = dict[str, None](), set[str]()
    unread = dict[str, None]()
    records, size = jsonrows.records(file, layout, unread.setdefault), 1
    with row_copy.writing(copy) as written:
        while batch := list(islice(records, size)):
            if not _NESTED.isdisjoint(map(type, chain.from_iterable(map(dict.values, batch)))):
                flat = (jsonrows.flat(record, is_column, file.name) for record in batch)
                batch = [{key: jsonrows.unnested(v, file.name) for key, v in row.items()} for row in flat]
            if not keys.keys() >= set().union(*batch):
                keys.update(dict.fromkeys(chain.from_iterable(batch)))
                limits.require_columns(file.name, len(keys))
            filled.update(k for k in keys.keys() - filled if any(row.get(k) is not None for row in batch))
            try:
                size = min(_BATCH_ROWS, 2 * size, size * _BATCH_BYTES // written.add(batch, keys) + 1)
            except UnicodeEncodeError:
                raise AssayError(
                    f"{file.name}, one of the records {written.rows + 1} to {written.rows + len(batch)}:"
                    " a \\u escape is half a character."
                ) from None
    # An object that is null in some rows is no column beside those of its keys.
    parents = jsonrows.parents([*keys, *target.columns])
    values = {
        k: f"json[{n}]" for n, k in enumerate(keys, 1) if is_column(k) or k not in parents or k in filled
    }
    return Readable(copy, values, written.rows, scan=written.scan, unread=[*unread])


def header_of(
    name: str, file: Readable, columns: Sequence[str], aliases: Mapping[str, str], optional: Collection[str]
) -> Header:
    fields = tuple(file.values)
    named = bind(fields, columns, aliases)
    # An empty array has no keys to go by.
    if fields and (missing := [c for c in columns if c not in named and c not in optional]):
        raise AssayError(
            f"{name} has no column {', '.join(missing)}.\nIt has: {as_text(', '.join(fields), 500)}"
        )
    require_once(name, named)
    return Header(fields, named, Layout(), 0)


def load(target: Target, layout: Json | Parquet) -> Loaded:
    con, columns, selects, headers = target.con, target.columns, [], {}
    counts: list[LoadedFile] = []
    for number, file in enumerate(target.files, 1):
        spare = target.scratch / str(number)
        if isinstance(layout, Json):
            read, optional = _json(file, layout, target, spare), layout.optional
        else:
            read, optional = parquet(con, file, spare), ()
        header = header_of(file.name, read, columns, target.aliases, optional)
        arrays = [f"the array {path}" for path in read.unread]
        headers[file.name] = Header(
            (*header.fields, *arrays), (*header.columns, *[None] * len(arrays)), Layout(), 0
        )
        found = dict(zip(header.columns, read.values.values(), strict=True))
        values = [f"{found.get(name, 'CAST(NULL AS VARCHAR)')} AS {quote(name)}" for name in columns]
        values += [f"{literal(file.name)} AS {quote(target.file_column)}"] if target.file_column else []
        scan = read.scan(target.variable(f"file_{number}", glob.escape(str(read.path))))
        selects.append("SELECT\n    " + ",\n    ".join(values) + f"\nFROM {scan}")
        counts.append({"name": file.name, "rows": read.rows})
    try:
        con.execute(sql := f"CREATE OR REPLACE TABLE {target.name} AS\n{delimited.union(selects)}")
    except (duckdb.InvalidInputException, duckdb.IOException) as error:
        names = as_text(", ".join(headers), 200)
        raise AssayError(f"{names} could not be loaded.\n{as_text(str(error), 300)}") from None
    return Loaded(sql, counts, delimited.extra_columns(target.label, headers))
