"""Files for `neo4j-admin database import full`, and the script that runs it."""

import shlex
from pathlib import Path
from typing import Any

from duckdb.sqltypes import DuckDBPyType

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.files import write_text
from assay.core.sql_text import literal, quote
from assay.graph.model import INTEGERS, GraphPart, Node

FOLDER = "neo4j"
# Nothing can escape the delimiter inside a list, so it is the first of these that no element holds.
DELIMITERS = "\x1f\x1e\x1d\x1c\ue000\ue001"
_TEXT = "CAST({} AS VARCHAR)"
_MOMENT = "strftime({}, '%Y-%m-%dT%H:%M:%S.%f')"
# For each of DuckDB's types: Neo4j's, and the SQL that writes a value as Neo4j reads it.
_SCALARS = {
    **dict.fromkeys(INTEGERS, ("long", "CAST({} AS BIGINT)")),
    **dict.fromkeys(
        ["float", "double", "decimal"],
        ("double", f"replace(replace({_TEXT}, 'inf', 'Infinity'), 'nan', 'NaN')"),
    ),
    **dict.fromkeys(["timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"], ("localdatetime", _MOMENT)),
    "timestamp with time zone": ("datetime", _MOMENT.format("make_timestamp(epoch_us({}))") + " || 'Z'"),
    "date": ("date", "{}"),
    "time": ("localtime", "{}"),
    "boolean": ("boolean", "{}"),
}
_NESTED = {"list", "array", "struct", "map", "union"}
# The script never adds this option itself, since it cannot tell an empty database from one in use.
_IF_IT_EXISTS = (
    "If the database $database exists, as the default one does once Neo4j has started, add"
    " --overwrite-destination. That deletes all that the database holds."
)


def write(con: Connection, parts: dict[str, GraphPart], folder: Path) -> dict[str, int]:
    """Write a file for each node and edge, and return how many rows each has."""
    folder /= FOLDER
    folder.mkdir()
    delimiter = _delimiter(con, parts)
    options = [
        "--id-type=string",  # fits every key; a node's key is also a property, with its own type
        f"--array-delimiter=U+{ord(delimiter):04X}",
        "--multiline-fields=true",
    ]
    counts = {}
    for name, part in parts.items():
        fields = _keys(part) | _properties(con, part, delimiter)
        select = ", ".join(f"{value} AS {quote(heading)}" for heading, value in fields.items())
        # Neo4j trims text that is not quoted.
        texts = [quote(heading) for heading in fields if heading.endswith((":string", "[]", ")"))]
        (counts[name],) = database.one(
            con,
            f"COPY (SELECT {select} FROM {part.sql}) TO {literal(str(folder / f'{name}.csv'))}"
            f" (FORMAT csv, HEADER{', FORCE_QUOTE (' + ', '.join(texts) + ')' if texts else ''})",
        )
        options.append(f"--{'nodes' if isinstance(part.of, Node) else 'relationships'}={name}={name}.csv")
    _write_script(folder / "import.sh", options)
    return counts


def _keys(part: GraphPart) -> dict[str, str]:
    if not isinstance(part.of, Node):
        start, end = map(quote, part.keys)
        return {f":START_ID({part.of.start})": start, f":END_ID({part.of.end})": end}
    node = part.of
    fields = {f":ID({node.name})": quote(node.key)}
    if node.label:
        words = rf"regexp_extract_all({_TEXT.format(quote(node.label))}, '[\pL\pN]+')"
        capitals = f"list_transform({words}, lambda word: upper(word[1]) || word[2:])"
        fields[":LABEL"] = f"nullif(array_to_string({capitals}, ''), '')"
    return fields


def _element(type_: DuckDBPyType) -> Any:
    """The type of the elements, if this is a list of plain values."""
    element: Any = type_.children[0][1] if type_.id in ("list", "array") else None
    return element if element is not None and element.id not in _NESTED else None


def _any_element(con: Connection, part: GraphPart, column: str, condition: str) -> bool:
    found = f"len(list_filter({quote(column)}, lambda item: {condition})) > 0"
    return database.one(con, f"SELECT EXISTS (FROM {part.sql} WHERE {found})")[0]


def _properties(con: Connection, part: GraphPart, delimiter: str) -> dict[str, str]:
    fields = {}
    for name, type_ in part.properties.items():
        column, element = quote(name), _element(type_)
        # Neo4j has no NULL in a list, and the format no sure way to write an empty element.
        if element is not None and not _any_element(
            con, part, name, "coalesce(CAST(item AS VARCHAR), '') = ''"
        ):
            kind, value = _SCALARS.get(element.id, ("string", _TEXT))
            items = f"list_transform({column}, lambda item: {_TEXT.format(value.format('item'))})"
            fields[f"{name}:{kind}[]"] = f"nullif(array_to_string({items}, chr({ord(delimiter)})), '')"
        elif type_.id in _NESTED:
            fields[f"{name}:string"] = f"to_json({column})"
        else:
            kind, value = _SCALARS.get(type_.id, ("string", _TEXT))
            fields[f"{name}:{kind}"] = value.format(column)
    return fields


def _delimiter(con: Connection, parts: dict[str, GraphPart]) -> str:
    lists = [
        (part, name)
        for part in parts.values()
        for name, type_ in part.properties.items()
        if _element(type_) is not None and _element(type_).id not in _SCALARS
    ]
    for delimiter in DELIMITERS:
        holds = f"contains(CAST(item AS VARCHAR), chr({ord(delimiter)}))"
        if not any(_any_element(con, part, name, holds) for part, name in lists):
            return delimiter
    tried = ", ".join(f"U+{ord(delimiter):04X}" for delimiter in DELIMITERS)
    raise AssayError(f"Neo4j needs a character that no list holds, but they hold all of {tried}.")


def _write_script(path: Path, options: list[str]) -> None:
    # The database comes first, because --nodes and --relationships swallow what follows them.
    words = ['neo4j-admin database import full "$database"', *map(shlex.quote, options), '"$@"']
    lines = [
        "#!/bin/sh",
        "# Usage: import.sh [DATABASE] [--overwrite-destination] [more options]. Stop Neo4j first.",
        "set -eu",
        'cd -- "$(dirname -- "$0")"',
        "database=neo4j",
        'case "${1:--}" in -*) ;; *) database=$1; shift ;; esac',
        " \\\n    ".join(words) + " && exit",
        "status=$?",
        f'case "$*" in *--overwrite-destination*) ;; *) echo "{_IF_IT_EXISTS}" >&2 ;; esac',
        'exit "$status"',
    ]
    write_text(path, "\n".join(lines) + "\n")
    path.chmod(0o755)
