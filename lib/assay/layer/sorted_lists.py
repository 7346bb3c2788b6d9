"""Sorted lists sooner than DuckDB gathers them: it sorts the flat rows, and Arrow cuts them up.

This is for a temporary view `SELECT key, list_sort(list(element)), … FROM … GROUP BY key`. For a range of
keys, a view with the same rows stands in for it. Any other key still comes from the SQL, as ever.
"""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from assay.core import database
from assay.core.database import Connection
from assay.core.sql_text import literal, quote
from assay.record.catalog import views_in
from assay.record.parsing import parse
from assay.record.query_uses import Node, syntax_tree

MEMORY_SHARE = 1 / 3  # of DuckDB's limit
MOST_BYTES = 2_000_000_000  # Arrow's offsets have 32 bits
_KEYS = {"tinyint", "smallint", "integer", "bigint"}
_UNHARMED_BY_ARROW = {*_KEYS, "boolean", "date", "decimal", "double", "float", "timestamp", "varchar"}
_CLAUSES = {"type", "cte_map", "select_list", "from_table", "where_clause", "aggregate_handling"}


@dataclass(frozen=True)
class ListView:
    name: str
    columns: list[str]  # its key, then its lists
    keys: str | None  # a subquery for every `key`, if the first list may lack some
    elements: list[str]  # for each list, a subquery with a row of `key` and `element` for each element


def views_behind(con: Connection, view: str, key: str) -> list[ListView]:
    """Those of that form, grouped by `key`, among `view` and what it names."""
    views, own = views_in(con), view.lower().removeprefix("temp.")
    names = {own, *(parts[-1] for parts in parse(views.get(f"temp.{own}", "")).uses.tables)}
    found = (_as_list_view(con, n, views[f"temp.{n}"], key) for n in sorted(names) if f"temp.{n}" in views)
    return [each for each in found if each]


def _as_list_view(con: Connection, name: str, definition: str, key: str) -> ListView | None:
    queries = _ungrouped(syntax_tree(parse(definition).query) or {})
    view = con.sql(f"FROM {quote('temp', name)}")
    if len(queries) != len(view.columns) or view.columns[0].lower() != key.lower():
        return None
    if view.types[0].id not in _KEYS or not all(map(_is_unharmed, view.types)):
        return None
    keys, *lists = (_as_sql(con, query) for query in queries)
    if database.one(con, f"SELECT EXISTS (FROM ({keys}) AS _(key) WHERE key IS NULL)")[0]:
        return None
    elements = [f"(FROM ({sql}) AS _(key, element, is_taken) WHERE is_taken)" for sql in lists]
    is_filtered = queries[1]["select_list"][-1] != _always()
    return ListView(name, view.columns, f"({keys}) AS _(key)" if is_filtered else None, elements)


def _ungrouped(query: Node) -> list[Node]:
    """The query without its GROUP BY, once for each column. Empty if it does more than gather lists."""
    match query:
        case {"select_list": [key, *lists], "group_expressions": [group], "group_sets": [[0]]}:
            rest = {clause: value for clause, value in query.items() if not clause.startswith("group_")}
            gathered = [*map(_gathered, lists)]
            is_by_key = "column_names" in key and key["column_names"] == group.get("column_names")
            if is_by_key and gathered and all(gathered) and rest.keys() <= _CLAUSES:
                return [rest | {"select_list": [key, *parts]} for parts in ([], *gathered)]
    return []


def _gathered(column: Node) -> list[Node]:
    """The element and the condition of `list_sort(list(element) FILTER (condition))`."""
    match column:
        case {
            "function_name": "list_sort",
            "arguments": [{"expression": {"function_name": "list", "distinct": False} as call}],
        }:
            return [call["arguments"][0]["expression"], call.get("filter", _always())]
    return []


def _always() -> Node:
    return (syntax_tree("SELECT true") or {})["select_list"][0]


def _as_sql(con: Connection, query: Node) -> str:
    tree = json.dumps({"statements": [{"node": query}]})
    return database.one(con, f"SELECT json_deserialize_sql({literal(tree)})")[0]


def _is_unharmed(kind: Any) -> bool:
    if kind.id in ("list", "struct"):
        return all(_is_unharmed(child) for _, child in kind.children)
    return kind.id in _UNHARMED_BY_ARROW and str(kind) != "JSON"


def in_range(column: str, low: str | None, high: str | None) -> str:
    """Empty if the range has no ends."""
    return " AND ".join(f"{column} {sign} {end}" for sign, end in ((">=", low), ("<", high)) if end)


@contextmanager
def standing_in(con: Connection, views: list[ListView], low: str | None, high: str | None) -> Iterator[None]:
    """Meanwhile, the lists of the keys from `low` to below `high` are ready, as far as they fit in memory."""
    within = in_range("key", low, high) or "true"
    beyond = [f"key {sign} {end}" for sign, end in (("<", low), (">=", high)) if end]
    room = database.memory_limit(con) * MEMORY_SHARE / (1 - MEMORY_SHARE)  # the caller has set that aside
    with ExitStack() as stack:
        for view in views:
            if rows := _rows_of(con, view, within, room):
                room -= rows.nbytes
                stack.enter_context(_replaced(con, view, rows, beyond))
        yield


def _rows_of(con: Connection, view: ListView, within: str, room: float) -> Any:
    """As an Arrow table. None if it has no room, or if one of the lists has no element at all."""
    import numpy as np  # small tables do without these
    from arro3.core import Array, Table, list_array

    fetched = []
    for elements in view.elements:
        query = f"SELECT key, element FROM {elements} WHERE {within} ORDER BY key ASC, element"
        if not (rows := _fetched(con, query, min(room / 2, MOST_BYTES))):  # it is copied once
            return None
        fetched.append(rows)
        room -= rows.nbytes
    if view.keys:
        distinct = f"SELECT DISTINCT key FROM {view.keys} WHERE {within} ORDER BY key ASC"
        keys = con.execute(distinct).fetchnumpy()["key"]
    else:
        repeated = fetched[0]["key"].to_numpy()
        keys = repeated[np.append(True, repeated[1:] != repeated[:-1])]
    columns: dict[str, Any] = {"key": keys}
    for number, rows in enumerate(fetched):
        offsets = np.append(rows["key"].to_numpy().searchsorted(keys), rows.num_rows).astype(np.int32)
        is_null = offsets[1:] == offsets[:-1]  # as `list` gives where its FILTER takes nothing
        columns[f"list_{number}"] = list_array(offsets, rows["element"], mask=Array.from_numpy(is_null))
    return Table.from_pydict(columns)


def _fetched(con: Connection, query: str, most_bytes: float) -> Any:
    """All its rows in one Arrow batch. None if it has none, or too many."""
    from arro3.core import RecordBatchReader, Table

    batches, size = [], 0
    for batch in RecordBatchReader.from_arrow(con.sql(query)):
        batches.append(batch)
        if (size := size + batch.nbytes) > most_bytes:
            return None
    return Table.from_batches(batches).combine_chunks().to_batches()[0] if batches else None


@contextmanager
def _replaced(con: Connection, view: ListView, rows: Any, beyond: list[str]) -> Iterator[None]:
    own, ready, original = quote(view.name), f"_{view.name}_ready", quote(f"_{view.name}_original")
    columns = ", ".join(map(quote, view.columns))
    # DuckDB drops each of these branches that the query's own range rules out.
    rest = "".join(f" UNION ALL FROM {original} AS _(key) WHERE {condition}" for condition in beyond)
    with ExitStack() as undoing:
        con.register(ready, rows.rechunk(max_chunksize=8192))  # a thread reads a chunk
        undoing.callback(con.unregister, ready)
        con.execute(f"ALTER VIEW temp.{own} RENAME TO {original}")
        undoing.callback(
            con.execute, f"DROP VIEW IF EXISTS temp.{own}; ALTER VIEW {original} RENAME TO {own}"
        )
        con.execute(f"CREATE TEMP VIEW {own}({columns}) AS FROM {quote(ready)}{rest}")
        yield
