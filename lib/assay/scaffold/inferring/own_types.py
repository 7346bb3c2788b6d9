"""The casts of columns whose type a file states itself: all of Parquet's, and JSON's arrays."""

import json
from typing import Any

import duckdb
from duckdb.sqltypes import DuckDBPyType

from assay.core import database
from assay.core.database import Connection
from assay.core.sql_text import quote
from assay.scaffold import spelling
from assay.scaffold.inferring.readings import ValueReading
from assay.scaffold.surveying.parts import LIST

_WHY = "as the files have it"
_WHOLE = ("tinyint", "smallint", "integer", "bigint", "hugeint")
_NESTED = ("list", "array", "struct", "map")
_FROM_JSON = {"UBIGINT": "BIGINT", "NULL": "VARCHAR"}


def reading(con: Connection, rows: str, raw: str, stated: str) -> ValueReading:
    """`rows` is SQL for the bronze rows, whose column `raw` has DuckDB's text for each value, or JSON."""
    kind = duckdb.sqltype(_list_type(con, rows, raw) if stated == LIST else stated)
    if kind.id == "timestamp with time zone":
        return ValueReading("TIMESTAMP", "as_utc({})", "in UTC")
    name = str(kind)
    if name == "VARCHAR" or not spelling.is_plain(name.replace('"', "")):
        return ValueReading("VARCHAR", "{}", _WHY)
    text = "TRY_CAST({} AS JSON)" if kind.id in _NESTED else "{}"
    cast = f"TRY_CAST({text} AS {name})"
    if kind.id == "list" or _rounds(kind):
        cast = _unless_changed(kind, text, cast)
    return ValueReading(name, cast, _WHY)


def _rounds(kind: DuckDBPyType) -> bool:
    return kind.id.removeprefix("u") in _WHOLE or kind.id == "decimal"


def _unless_changed(kind: DuckDBPyType, text: str, cast: str) -> str:
    """A later file may have 1.5 for a whole number. DuckDB would round it, or in a list make a word NULL."""
    depth = 0
    while kind.id == "list":
        kind, depth = kind.child, depth + 1
    if not depth:
        return f"CASE WHEN {cast} = TRY_CAST({text} AS DOUBLE) THEN {cast} END"
    strict, doubles = cast.replace("TRY_CAST", "CAST", 1), "DOUBLE" + "[]" * depth
    if _rounds(kind):
        return f"TRY(CASE WHEN CAST({strict} AS {doubles}) = CAST({text} AS {doubles}) THEN {strict} END)"
    return f"TRY({strict})"


def _list_type(con: Connection, rows: str, raw: str) -> str:
    """Objects stay JSON, since a struct would drop a key that only a later file has."""
    shape = database.one(con, f"SELECT json_group_structure(CAST({quote(raw)} AS JSON)) FROM {rows}")[0]
    kind = _type_of(json.loads(shape or "[]"))
    if kind.startswith("DOUBLE"):  # which a number of many digits would not survive
        is_long = f"regexp_matches({quote(raw)}, '[\\[,]-?\\d{{16}}')"
        if database.one(con, f"SELECT bool_or({is_long}) FROM {rows}")[0]:
            return kind.replace("DOUBLE", "VARCHAR")
    return kind


def _type_of(shape: Any) -> str:
    if isinstance(shape, list):
        return f"{_type_of(shape[0] if shape else 'NULL')}[]"
    return "JSON" if isinstance(shape, dict) else _FROM_JSON.get(shape, shape)
