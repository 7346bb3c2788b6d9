"""Loading JSON and Parquet files as text, with every column bound by name."""

import glob
import json
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import duckdb

from assay.core import database
from assay.core.errors import AssayError
from assay.core.formatting import as_text
from assay.core.sql_text import literal, quote
from assay.record.entries import LoadedFile
from assay.sources import archives, delimited, jsonrows
from assay.sources.header import Header, bind, require_once
from assay.sources.jsonrows import Json
from assay.sources.layout import Layout
from assay.sources.target import Loaded, Target


@dataclass(frozen=True)
class Parquet:
    """Values become DuckDB's text for them, and lists, structs and maps become JSON."""


class Readable(NamedTuple):
    """What DuckDB is to read in a file's place, and for each name in the file, SQL for its text."""

    path: Path
    values: dict[str, str]
    rows: int


def parquet(con: database.Connection, path: Path, spare: Path) -> Readable:
    """`spare` is where a compressed file is unpacked."""
    name = path.name
    if archives.compression(name):
        with archives.open_bytes(path, name) as packed, spare.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        path = spare
    scan = f"read_parquet({literal(glob.escape(str(path)))}, hive_partitioning = false)"
    try:
        table, rows = con.sql(f"FROM {scan}"), database.one(con, f"SELECT count(*) FROM {scan}")[0]
    except duckdb.Error:
        raise AssayError(f"{name} is cut short, damaged or not a Parquet file. Get it again.") from None
    values = {}
    for column, kind in zip(table.columns, table.types, strict=True):
        is_nested = kind.id in ("list", "array", "struct", "map")
        values[column] = f"CAST({f'to_json({quote(column)})' if is_nested else quote(column)} AS VARCHAR)"
    return Readable(path, values, rows)


def _json(path: Path, layout: Json, copy: Path) -> Readable:
    """The copy names its fields by number, since DuckDB takes `id` and `ID` for one name."""
    fields: dict[str, str] = {}
    rows = 0
    with copy.open("w", encoding="utf-8") as file:
        for record in jsonrows.records(path, layout):
            rows += 1
            row = {
                fields.setdefault(k, f"field_{len(fields)}"): jsonrows.text_of(v) for k, v in record.items()
            }
            try:
                file.write(json.dumps(row, ensure_ascii=False) + "\n")
            except UnicodeEncodeError:
                raise AssayError(f"{path.name}, record {rows}: a \\u escape is half a character.") from None
    return Readable(copy, fields, rows)


def _header(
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
    for number, path in enumerate(target.paths, 1):
        spare, variable = target.scratch / str(number), f"{target.table}_file_{number}"
        if isinstance(layout, Json):
            file, optional = _json(path, layout, spare), layout.optional
            fields = literal(dict.fromkeys(file.values.values() or ["field_0"], "VARCHAR"))
            reader, options = "read_json", f"format = 'newline_delimited', columns = {fields}, "
        else:
            file, optional, reader, options = parquet(con, path, spare), (), "read_parquet", ""
        header = headers[path.name] = _header(path.name, file, columns, target.aliases, optional)
        found = dict(zip(header.columns, file.values.values(), strict=True))
        values = [f"{found.get(name, 'CAST(NULL AS VARCHAR)')} AS {quote(name)}" for name in columns]
        values += [f"{literal(path.name)} AS {quote(target.file_column)}"] if target.file_column else []
        database.set_variables(con, {variable: glob.escape(str(file.path))})
        scan = f"{reader}(getvariable({literal(variable)}), {options}hive_partitioning = false)"
        selects.append("SELECT\n    " + ",\n    ".join(values) + f"\nFROM {scan}")
        counts.append({"name": path.name, "rows": file.rows})
    try:
        con.execute(sql := f"CREATE OR REPLACE TABLE {target.name} AS\n{_union(selects)}")
    except (duckdb.InvalidInputException, duckdb.IOException) as error:
        names = as_text(", ".join(headers), 200)
        raise AssayError(f"{names} could not be loaded.\n{as_text(str(error), 300)}") from None
    return Loaded(sql, counts, delimited.extra_columns(target.label, headers))


def _union(selects: list[str]) -> str:
    """In brackets by the hundred, since years of daily files would pass DuckDB's limit on nesting."""
    if len(selects) > 100:
        return _union([f"({_union(selects[n : n + 100])})" for n in range(0, len(selects), 100)])
    return "\nUNION ALL\n".join(selects)
