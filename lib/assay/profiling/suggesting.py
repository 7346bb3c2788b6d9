"""Checks that a table passes today, and that an ordinary next delivery should pass too."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import duckdb

from assay.checks import each
from assay.checks.catalog import Catalog, Relation, is_frame, registered
from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.sql_text import quote
from assay.layer.layer import Layer
from assay.notebook.current import connection_of_magic
from assay.profiling import keys, naming, references
from assay.profiling.facts import Facts, TableFacts, facts_of
from assay.profiling.keys import FEW, MANY
from assay.profiling.suggestion import Suggestion, as_code, assertion, import_line

VOCABULARY = 30  # values at most
_WARN = {"severity": "warn"}


class _Values(NamedTuple):
    """A column, its list's elements, or one field of them."""

    argument: Any
    name: str
    query: str
    facts: Facts


def suggest(table: Any, con: Connection | None = None) -> None:
    """Print an assertion cell for a table, view or DataFrame, ready to paste.

    Without `con`, a name is looked up on the connection that `%%sql` uses.
    """
    # The cell has to call the layer, the connection and the DataFrame what the caller calls them.
    caller = sys._getframe(1)
    known = {k: v for k, v in (*caller.f_globals.items(), *caller.f_locals.items()) if not k.startswith("_")}

    def name_of(thing: object, default: str) -> str:
        return next((name for name, value in known.items() if value is thing), default)

    used = _connection(table, con)
    layer = next((v for v in known.values() if isinstance(v, Layer) and v.con is used), None)
    suggested = suggestions(table, used, layer=layer.name if layer else None)
    subject = name_of(table, "frame") if is_frame(table) else as_code(table)
    if layer:
        head, call = "", assertion(f"{name_of(layer, layer.name)}.check", subject, suggested)
    else:
        given = None if con is None else name_of(con, "con")
        head, call = "import assay\n", assertion("assay.check", subject, suggested, given)
    print(f"{head}{import_line(suggested)}\n\n{call}")


def _connection(table: Any, con: Connection | None) -> Connection:
    if con is None:
        con = database.open_connection() if is_frame(table) else connection_of_magic()
    if con is None:
        raise AssayError(f"Say where {table!r} is: suggest(…, con=…) takes a DuckDB connection.")
    return con


def suggestions(
    table: Any,
    con: Connection | None = None,
    *,
    layer: str | None = None,
    parents: Sequence[str] | None = None,
    seen: references.Seen | None = None,
) -> list[Suggestion]:
    """The checks that `suggest` prints. With `layer`, tables are named as that layer's `check` names them.

    References may lead to `parents`, which by default are the tables and views beside this one. Calls on
    tables that do not change meanwhile can share what they have `seen` of them.
    """
    con = _connection(table, con)
    catalog = Catalog(con, layer, False)
    with registered(con, catalog.frames):
        relation = catalog.find(table)
        facts = facts_of(con, relation.sql)
        if not facts.rows:
            return [Suggestion("has_columns", ([column.name for column in facts.columns],))]
        names = _neighbours(catalog, table) if parents is None else parents
        others = {_same(catalog.find(name), relation, catalog): name for name in names}
        found = _suggested(con, relation, facts, others, seen or references.Seen())
        return [Suggestion("row_count", (), {"min_value": 1}), *found]


def _same(other: Relation, relation: Relation, catalog: Catalog) -> Relation:
    """`orders` and `main.orders` are one table, which must not be taken for its own parent."""
    alike = (entry for entry in catalog.entries if entry.name == relation.name)
    is_same = other.name == relation.name and (other == relation or len(list(alike)) == 1)
    return relation if is_same else other


def _neighbours(catalog: Catalog, table: Any) -> list[str]:
    """Named as the caller named the table, so that the cell finds them in the same way."""
    is_bare = is_frame(table) or catalog.lookup(table)
    prefix = "" if is_bare else re.sub(r'("(?:[^"]|"")*"|[^.]*)$', "", table, count=1)
    found = []
    # A temporary view is a step on the way, gone by the next notebook.
    for name in dict.fromkeys(entry.name for entry in catalog.entries if entry.database != "temp"):
        written = prefix + (quote(name) if prefix and not name.isidentifier() else name)
        with suppress(AssayError, duckdb.Error):  # it is elsewhere, or a view whose table is gone
            catalog.types(catalog.find(written).sql)
            found.append(written)
    return found


def _suggested(
    con: Connection, table: Relation, facts: TableFacts, parents: dict[Relation, str], seen: references.Seen
) -> Iterator[Suggestion]:
    key, is_sure, also_unique = keys.likeliest(con, table, facts)
    if key:
        yield uniqueness(key, {} if is_sure else _WARN)
    yield from (uniqueness([name], _WARN) for name in also_unique)
    for column in facts.columns:
        if not column.missing and facts.rows >= FEW:
            is_rule = column.name in key or facts.rows >= MANY
            yield Suggestion("not_null", (column.name,), {} if is_rule else _WARN)
    among = list(dict.fromkeys([*parents, table]))
    for values in _values(con, table, facts):
        to = references.referred_to(con, table, values.name, values.query, values.facts, among, seen)
        if to and to.table in parents:
            yield Suggestion(
                "relationships", (values.argument,), {"to": parents[to.table], "field": to.column}
            )
        elif vocabulary := _vocabulary(con, values):
            yield Suggestion("accepted_values", (values.argument, vocabulary), _WARN)
        elif bounds := _bounds(values):
            yield Suggestion(
                "accepted_range", (values.argument,), bounds | ({} if values.facts.present >= MANY else _WARN)
            )


def uniqueness(key: list[str], options: dict[str, Any]) -> Suggestion:
    if len(key) == 1:
        return Suggestion("unique", (key[0],), options)
    return Suggestion("unique_combination_of_columns", (key,), options)


def _values(con: Connection, table: Relation, facts: TableFacts) -> Iterator[_Values]:
    for figures in facts.columns:
        column = figures.column
        if column.kind != "list":
            yield _Values(column.name, column.name, f"SELECT {column.sql} FROM {table.sql}", figures)
            continue
        element, elements = column.element, column.unnested(table.sql)
        for part in facts_of(con, elements, list(element.fields) or [element]).columns:
            query = f"SELECT {part.column.sql} FROM {elements}"
            if element.fields:
                yield _Values(each(column.name, part.name), part.name, query, part)
            else:
                yield _Values(each(column.name), column.name, query, part)


def _vocabulary(con: Connection, values: _Values) -> list[Any]:
    column = values.facts
    is_text = column.kind == "text" and (column.high or 0) <= 60
    is_code = column.column.is_integer and naming.is_category(values.name)
    if not (is_text or is_code) or not 2 <= column.distinct <= 2 * VOCABULARY:  # it may be an estimate
        return []
    if column.present < max(50, 10 * column.distinct):
        return []
    if naming.words(values.name)[-1] == "id" and not is_code:
        return []
    value = "CAST(_value AS VARCHAR)" if is_text else "_value"
    counts = con.execute(
        f"SELECT {value}, count(*) FROM ({values.query}) AS _values(_value) WHERE _value IS NOT NULL"
        f" GROUP BY 1 ORDER BY 1 LIMIT {VOCABULARY + 1}"
    ).fetchall()
    # The share of values seen once estimates the chance that the next one is new.
    if len(counts) > VOCABULARY or sum(count == 1 for _, count in counts) > values.facts.present / 100:
        return []
    # Dates, numbers and file names are few in one delivery, and different in the next.
    if is_text and any(re.search(r"\d{4}|\d[/:.-]\d|^[-\d\s.,]*\d$|\x00", text) for text, _ in counts):
        return []
    return [value for value, _ in counts]


def _bounds(values: _Values) -> dict[str, Any]:
    """Only bounds that come from what is measured. The largest value so far is no bound."""
    column, name = values.facts, values.name
    if column.present < FEW or not column.is_finite:
        return {}
    if column.kind == "date":  # catches two-digit years, and year 1 standing for "unknown"
        return {"min_value": "1900-01-01"} if 1950 <= column.low < 2100 else {}
    if column.kind != "number" or naming.is_identifier(name) or naming.is_signed(name):
        return {}
    for low, high in naming.scales(name):
        if low <= column.low and column.high <= high:
            return {"min_value": low, "max_value": high}
    return {"min_value": 0} if column.low >= 0 else {}
