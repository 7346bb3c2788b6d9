"""The description of a graph, and the checks that follow from it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import duckdb
from duckdb.sqltypes import DuckDBPyType

from assay.checks import acyclic, equality, not_null, relationships, row_count, unique
from assay.checks.model import Check
from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError, nearest
from assay.core.sql_text import quote

TARGETS = ("ladybug", "neo4j")
INTEGERS = {"tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger"}
INTEGERS |= {"ubigint", "hugeint", "uhugeint"}


@dataclass(frozen=True)
class Node:
    name: str
    tables: dict[str, str]
    key: str
    label: str | None = None


@dataclass(frozen=True)
class Edge:
    name: str
    tables: dict[str, str]
    start: str
    end: str
    hierarchy: bool = False


@dataclass(frozen=True)
class GraphPart:
    """A kind of node or edge, with the table that holds it for one target."""

    of: Node | Edge
    table: str
    columns: dict[str, DuckDBPyType]

    @property
    def sql(self) -> str:
        return quote(*self.table.split("."))

    @property
    def keys(self) -> list[str]:
        """A node's key, or an edge's two ends."""
        return [self.of.key] if isinstance(self.of, Node) else list(self.columns)[:2]

    @property
    def properties(self) -> dict[str, DuckDBPyType]:
        return self.columns if isinstance(self.of, Node) else dict(list(self.columns.items())[2:])


def require_plain(name: str, what: str) -> None:
    """Neo4j's headers have no way to escape a name, and Ladybug keeps a leading underscore for itself."""
    if not re.fullmatch(r"[^\W\d_]\w*", name):
        raise AssayError(f"{what} {name!r} must be a letter followed by letters, digits and underscores.")


def bind(con: Connection, of: Node | Edge, target: str) -> GraphPart:
    table = of.tables[target]
    try:
        rows = con.sql(f"FROM {quote(*table.split('.'))}")
    except duckdb.Error as error:
        raise AssayError(f"{of.name}: {table} cannot be read. {error}") from None
    part = GraphPart(of, table, dict(zip(rows.columns, rows.types, strict=True)))
    if isinstance(of, Edge) and len(part.columns) < 2:
        raise AssayError(f"{of.name}: {table} must begin with two columns, the keys of start and end.")
    for column in filter(None, [of.key, of.label] if isinstance(of, Node) else []):
        if column not in part.columns:
            raise AssayError(f"{of.name}: {table} has no column {column!r}. {nearest(column, part.columns)}")
    for column in part.properties:
        require_plain(column, f"{table}: the column")
        if isinstance(of, Edge) and target == "ladybug" and column.lower() in ("from", "to"):
            raise AssayError(
                f"{table}: Ladybug keeps the name {column!r} for an edge's end. Rename that column."
            )
    for column in part.keys:
        if part.columns[column].id not in {*INTEGERS, "varchar"}:
            raise AssayError(f"{table}: the key {column} is {part.columns[column]}, not an integer or text.")
    return part


def parts_for(con: Connection, described: list[Node | Edge], target: str) -> dict[str, GraphPart]:
    """What a target gets, nodes first."""
    wanted = sorted((of for of in described if target in of.tables), key=lambda of: isinstance(of, Edge))
    parts = {of.name: bind(con, of, target) for of in wanted}
    nodes = [of.name for of in wanted if isinstance(of, Node)]
    for part in parts.values():
        if not isinstance(edge := part.of, Edge):
            continue
        for column, name in zip(part.keys, (edge.start, edge.end), strict=True):
            if name not in nodes:
                raise AssayError(f"{edge.name}: {target} has no node {name!r}. {nearest(name, nodes)}")
            ours, theirs = part.columns[column], parts[name].columns[parts[name].keys[0]]
            if (ours.id in INTEGERS) != (theirs.id in INTEGERS):
                raise AssayError(f"{edge.name}: {column} is {ours}, but the key of {name} is {theirs}.")
    return parts


def count(con: Connection, part: GraphPart) -> int:
    return database.one(con, f"SELECT count(*) FROM {part.sql}")[0]


def children(type_: DuckDBPyType) -> list[tuple[str, DuckDBPyType]]:
    """A struct's fields, or a list's elements under the name `child`."""
    found = type_.children if type_.id in ("struct", "list", "array") else []
    return [(name, part) for name, part in found if isinstance(part, DuckDBPyType)]


def require_usual_dates(con: Connection, part: GraphPart) -> None:
    """Reading any other kills Ladybug's Python client, and with it the kernel."""
    for column, type_ in part.properties.items():
        is_odd = _has_odd_date(quote(column), type_)
        if is_odd and con.execute(f"SELECT 1 FROM {part.sql} WHERE {is_odd} LIMIT 1").fetchall():
            raise AssayError(
                f"{part.table}: {column} has a date outside the years 1 to 9999, such as infinity, which a"
                " graph cannot hold. Describe a view in which that is NULL."
            )


def _has_odd_date(value: str, type_: DuckDBPyType) -> str:
    """SQL; empty if the type has no date."""
    if type_.id.startswith(("date", "timestamp")):
        return f"(NOT isfinite({value}) OR year({value}) NOT BETWEEN 1 AND 9999)"
    if type_.id == "struct":
        fields = (_has_odd_date(f"({value}).{quote(name)}", field) for name, field in children(type_))
        return " OR ".join(filter(None, fields))
    element = "".join(_has_odd_date("_each", child) for _, child in children(type_))
    return element and f"true IN list_transform({value}, lambda _each: {element})"


def checks_for(con: Connection, targets: dict[str, dict[str, GraphPart]]) -> dict[str, list[Check]]:
    """For each table, what a graph needs of it. What both targets need is checked once."""
    found: dict[str, dict[object, Check]] = {}
    for parts in targets.values():
        for part in parts.values():
            found.setdefault(part.table, {}).update(_checks(con, part, parts))
    for name in [name for name in targets["ladybug"] if name in targets["neo4j"]]:
        one, other = targets["ladybug"][name], targets["neo4j"][name]
        if one.table != other.table and (count(con, one) or count(con, other)):
            if one.keys != other.keys:
                raise AssayError(f"{name}: {one.table} and {other.table} must begin with the same columns.")
            same = equality(other.table, compare_columns=one.keys, name=f"{name} is alike in both targets")
            found[one.table][same.name] = same
    return {table: list(checks.values()) for table, checks in found.items()}


def _checks(con: Connection, part: GraphPart, parts: dict[str, GraphPart]) -> Iterator[tuple[object, Check]]:
    name = part.of.name
    if not count(con, part):  # one warning, in the place of several checks that would look at nothing
        yield (name, "rows"), row_count(min_value=1, severity="warn", name=f"the graph has some {name}")
        return
    for column in part.keys:
        yield ("null", column), not_null(column)
    if isinstance(part.of, Node):
        yield ("unique", part.of.key), unique(part.of.key)
        return
    for column, end in zip(part.keys, (part.of.start, part.of.end), strict=True):
        node = parts[end]
        title = f"{column} is in {node.table}"
        yield title, relationships(column, to=node.table, field=node.keys[0], name=title)
    if part.of.hierarchy:
        yield (name, "cycle"), acyclic(part.keys[1], field=part.keys[0], name=f"{name} has no cycle")
