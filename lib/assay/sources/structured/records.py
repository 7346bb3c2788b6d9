"""Loading JSON and Parquet files as text, with every column bound by name."""

import glob
import json
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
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
from assay.sources.structured import jsonrows
from assay.sources.structured.jsonrows import Json
from assay.sources.target import Loaded, Target

_NESTED = {list, dict}
_BATCH = 20  # rows; each call of the encoder costs as much as a row does
_USUAL_OBJECT_SIZE = 8_000_000  # bytes; half of what DuckDB reads unless it is told more


@dataclass(frozen=True)
class Parquet:
    """Values become DuckDB's text for them, and lists, structs and maps become JSON."""


class Readable(NamedTuple):
    """What DuckDB is to read in a file's place, and for each name in the file, SQL for its text."""

    path: Path
    values: dict[str, str]
    rows: int
    types: Mapping[str, str] = {}  # those that a Parquet file states
    options: str = ""  # for DuckDB's reader


def parquet(con: database.Connection, file: File, spare: Path) -> Readable:
    """`spare` is where a compressed file is unpacked."""
    path = file.path
    if archives.compression(file.name):
        with archives.open_bytes(*file) as packed, spare.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        path = spare
    scan = f"read_parquet({literal(glob.escape(str(path)))}, hive_partitioning = false)"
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
    """The copy has an array for each row, since DuckDB takes the keys `id` and `ID` for one name."""
    wanted = {folded(name) for name in [*target.columns, *target.aliases]}
    is_column = cache(lambda path: folded(path) in wanted)
    keys, filled = dict[str, None](), set[str]()

    def as_row(record: jsonrows.Record) -> list[object]:
        if not _NESTED.isdisjoint(map(type, record.values())):
            flat = jsonrows.flat(record, is_column, file.name)
            record = {key: jsonrows.unnested(value, file.name) for key, value in flat.items()}
        if not filled.issuperset(record):
            keys.update(dict.fromkeys(record))
            filled.update(key for key, value in record.items() if value is not None)
            limits.require_columns(file.name, len(keys))
        return list(map(record.get, keys))

    count, longest = _write_array(file.name, map(as_row, jsonrows.records(file, layout)), copy)
    # An object that is null in some rows is no column beside those of its keys.
    parents = jsonrows.parents([*keys, *target.columns])
    places = {
        key: n for n, key in enumerate(keys, 1) if is_column(key) or key not in parents or key in filled
    }
    options = "format = 'array', records = false, columns = {'json': 'VARCHAR[]'}, "
    options += f"maximum_object_size = {2 * longest}, " if longest > _USUAL_OBJECT_SIZE else ""
    return Readable(copy, {key: f"json[{place}]" for key, place in places.items()}, count, options=options)


def _write_array(name: str, rows: Iterator[list[object]], copy: Path) -> tuple[int, int]:
    """Return the number of rows, and a size that none of them passes."""
    count = longest = 0
    with copy.open("wb") as array:
        array.write(b"[")
        while batch := list(islice(rows, _BATCH)):
            try:
                items = json.dumps(batch, ensure_ascii=False, check_circular=False)[1:-1].encode()
            except UnicodeEncodeError:
                raise AssayError(
                    f"{name}, one of the records {count + 1} to {count + len(batch)}:"
                    " a \\u escape is half a character."
                ) from None
            array.write(b"," * bool(count) + items)
            count, longest = count + len(batch), max(longest, len(items))
        array.write(b"]")
    return count, longest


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
        spare, variable = target.scratch / str(number), f"{target.table}_file_{number}"
        if isinstance(layout, Json):
            read, optional, reader = _json(file, layout, target, spare), layout.optional, "read_json"
        else:
            read, optional, reader = parquet(con, file, spare), (), "read_parquet"
        header = headers[file.name] = header_of(file.name, read, columns, target.aliases, optional)
        found = dict(zip(header.columns, read.values.values(), strict=True))
        values = [f"{found.get(name, 'CAST(NULL AS VARCHAR)')} AS {quote(name)}" for name in columns]
        values += [f"{literal(file.name)} AS {quote(target.file_column)}"] if target.file_column else []
        database.set_variables(con, {variable: glob.escape(str(read.path))})
        scan = f"{reader}(getvariable({literal(variable)}), {read.options}hive_partitioning = false)"
        selects.append("SELECT\n    " + ",\n    ".join(values) + f"\nFROM {scan}")
        counts.append({"name": file.name, "rows": read.rows})
    try:
        con.execute(sql := f"CREATE OR REPLACE TABLE {target.name} AS\n{delimited.union(selects)}")
    except (duckdb.InvalidInputException, duckdb.IOException) as error:
        names = as_text(", ".join(headers), 200)
        raise AssayError(f"{names} could not be loaded.\n{as_text(str(error), 300)}") from None
    return Loaded(sql, counts, delimited.extra_columns(target.label, headers))
