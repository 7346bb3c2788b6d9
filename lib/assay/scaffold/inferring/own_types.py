"""The casts of columns whose type a file states itself: all of Parquet's, and JSON's arrays."""

import json
import re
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
_EXACT = ("varchar", "boolean", "blob", "uuid", "enum")  # a cast to these keeps the value, or fails
_NESTED = ("list", "array", "struct", "map")
_LONG = r"[\[,]-?\d{16}"  # in a JSON list, a number with more whole digits than a DOUBLE is sure to hold
_NANOSECONDS = r"\.\d{7}"
_NO_TYPE = re.compile(r'"NULL"(?=[\[,)]|$)')  # of a column, item or field in which pandas had no value yet
_FROM_JSON = {"UBIGINT": "BIGINT", "NULL": "VARCHAR"}


def reading(con: Connection, rows: str, raw: str, stated: str) -> ValueReading:
    """`rows` is SQL for the bronze rows, whose column `raw` has DuckDB's text for each value, or JSON."""
    kind = duckdb.sqltype(_list_type(con, rows, raw) if stated == LIST else _NO_TYPE.sub("VARCHAR", stated))
    if kind.id in ("timestamp with time zone", "timestamptz_ns"):
        if database.one(con, f"SELECT bool_or(regexp_matches({quote(raw)}, '{_NANOSECONDS}')) FROM {rows}")[
            0
        ]:
            return ValueReading("TIMESTAMP_NS", "timezone('UTC', TRY_CAST({} AS TIMESTAMPTZ_NS))", "in UTC")
        is_endless = "{} IN ('infinity', '-infinity')"  # Spark has no such time, so only where one is found
        cast = f"if({is_endless}, TRY_CAST({{}} AS TIMESTAMP), as_utc({{}}))"
        is_found = database.one(con, f"SELECT bool_or({is_endless.format(quote(raw))}) FROM {rows}")[0]
        return ValueReading("TIMESTAMP", cast if is_found else "as_utc({})", "in UTC")
    name = str(kind)
    if name == "VARCHAR" or not spelling.is_plain(name.replace('"', "")):
        return ValueReading("VARCHAR", "{}", _WHY)
    cast = _exact_cast(kind)
    if stated == LIST and name.startswith("DOUBLE"):  # programs write 0.1 as 0.10000000000000001
        cast = f"if(regexp_matches({{}}, '{_LONG}'), {cast}, TRY(CAST(TRY_CAST({{}} AS JSON) AS {name})))"
    return ValueReading(name, cast, _WHY)


def _exact_cast(kind: DuckDBPyType) -> str:
    """A later file may have another type. DuckDB would round its values, or drop parts of them."""
    # Spark cannot write out a decimal that has no digit before its point.
    if (wide := re.sub(r"^DECIMAL\((\d+),\1\)", r"DECIMAL(38,\1)", str(kind))) != str(kind):
        return f"TRY_CAST({_exact_cast(duckdb.sqltype(wide))} AS {kind})"
    if kind.id not in _NESTED:
        cast = f"TRY_CAST({{}} AS {kind})"
        if kind.id == "double":  # which holds any 15 digits, and is slow to write out
            return f"if(length({{}}) <= 15, {cast}, unless_changed({cast}, {{}}))"
        return cast if kind.id in _EXACT else f"unless_changed({cast}, {{}})"
    # Spark has flat lists, but no JSON of numbers. A FLOAT has more digits in JSON than as text.
    if kind.id == "list" and kind.child.id not in (*_NESTED, "float"):
        cast = f"CAST(TRY_CAST({{}} AS JSON) AS {kind})"
        return f"TRY({cast})" if kind.child.id in _EXACT else f"TRY(unless_items_changed({cast}, {{}}))"
    return f"unless_parts_changed(TRY_CAST(TRY_CAST({{}} AS JSON) AS {kind}), {{}})"


def _list_type(con: Connection, rows: str, raw: str) -> str:
    """Objects stay JSON, since a struct would drop a key that only a later file has."""
    shape = database.one(con, f"SELECT json_group_structure(CAST({quote(raw)} AS JSON)) FROM {rows}")[0]
    kind = _type_of(json.loads(shape or "[]"))
    if kind.startswith("DOUBLE"):  # which a number of many digits would not survive
        is_long = f"regexp_matches({quote(raw)}, '{_LONG}')"
        if database.one(con, f"SELECT bool_or({is_long}) FROM {rows}")[0]:
            return kind.replace("DOUBLE", "VARCHAR")
    return kind


def _type_of(shape: Any) -> str:
    if isinstance(shape, list):
        return f"{_type_of(shape[0] if shape else 'NULL')}[]"
    return "JSON" if isinstance(shape, dict) else _FROM_JSON.get(shape, shape)
