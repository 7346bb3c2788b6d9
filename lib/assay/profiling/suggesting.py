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
from assay.notebook.shell import connection_of_magic
from assay.profiling import keys, naming, references
from assay.profiling.keys import FEW, MANY
from assay.profiling.suggestion import Suggestion, as_code, assertion, import_line
from assay.profiling.tables import profile_table
from assay.profiling.totals import Figures

VOCABULARY = 30  # values at most
_WARN = {"severity": "warn"}


class _Values(NamedTuple):
    """A column, its list's elements, or one field of them."""

    argument: Any
    name: str
    query: str
    profile: Figures
    present: int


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
) -> list[Suggestion]:
    """The checks that `suggest` prints. With `layer`, tables are named as that layer's `check` names them.

    References may lead to `parents`, which by default are the tables and views beside this one.
    """
    con = _connection(table, con)
    catalog = Catalog(con, layer, False)
    with registered(con, catalog.frames):
        relation = catalog.find(table)
        views = {entry.name for entry in catalog.entries if not entry.is_table}
        is_view = is_frame(table) or relation.name in views
        profile = profile_table(con, relation.sql, is_view=is_view, whole_lists=True)
        if not profile["rows"]:
            return [Suggestion("has_columns", ([column["name"] for column in profile["columns"]],))]
        names = _neighbours(catalog, table) if parents is None else parents
        others = {_same(catalog.find(name), relation, catalog): name for name in names}
        return [Suggestion("row_count", (), {"min_value": 1}), *_suggested(con, relation, profile, others)]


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
    con: Connection, table: Relation, profile: Figures, parents: dict[Relation, str]
) -> Iterator[Suggestion]:
    singles = keys.single_keys(con, table, profile)
    key, is_sure = (singles[:1], True) if singles else keys.composite_key(con, table, profile)
    if singles:
        yield from (Suggestion("unique", (name,), {} if name in key else _WARN) for name in singles)
    elif key:
        yield Suggestion("unique_combination_of_columns", (key,), {} if is_sure else _WARN)
    for column in profile["columns"]:
        if not column["missing"] and profile["rows"] >= FEW:
            is_rule = column["name"] in key or profile["rows"] >= MANY
            yield Suggestion("not_null", (column["name"],), {} if is_rule else _WARN)
    targets = references.targets(con, list(dict.fromkeys([*parents, table])))
    for values in _values(table, profile):
        to = references.referred_to(con, table, values.name, values.query, values.profile, targets)
        if to and to.table in parents:
            yield Suggestion(
                "relationships", (values.argument,), {"to": parents[to.table], "field": to.column}
            )
        elif vocabulary := _vocabulary(con, values):
            yield Suggestion("accepted_values", (values.argument, vocabulary), _WARN)
        elif bounds := _bounds(values):
            yield Suggestion(
                "accepted_range", (values.argument,), bounds | ({} if values.present >= MANY else _WARN)
            )


def _values(table: Relation, profile: Figures) -> Iterator[_Values]:
    for column in profile["columns"]:
        name, sql, rows = column["name"], quote(column["name"]), profile["rows"]
        found: list[tuple[Any, str, str, Figures]] = [(name, name, sql, column)]
        if elements := column.get("elements"):
            rows, found = elements["rows"], [(each(name), name, f"unnest({sql})", elements)]
            found += [
                (each(name, field["name"]), field["name"], f"unnest({sql}).{quote(field['name'])}", field)
                for field in elements.get("fields", [])
            ]
        for argument, label, value, figures in found:
            query = f"SELECT {value} FROM {table.sql}"
            yield _Values(argument, label, query, figures, rows - figures["missing"])


def _vocabulary(con: Connection, values: _Values) -> list[Any]:
    column = values.profile
    is_text = column["kind"] == "text" and column.get("length", {}).get("max", 0) <= 60
    is_code = keys.is_whole_number(column) and naming.is_category(values.name)
    if not (is_text or is_code) or not 2 <= column["distinct"] <= VOCABULARY:
        return []
    if (
        values.present < max(50, 10 * column["distinct"])
        or naming.words(values.name)[-1] == "id"
        and not is_code
    ):
        return []
    value = "CAST(_value AS VARCHAR)" if is_text else "_value"
    counts = con.execute(
        f"SELECT {value}, count(*) FROM ({values.query}) AS _values(_value) WHERE _value IS NOT NULL"
        f" GROUP BY 1 ORDER BY 1 LIMIT {VOCABULARY + 1}"
    ).fetchall()
    # The share of values seen once estimates the chance that the next one is new.
    if len(counts) > VOCABULARY or sum(count == 1 for _, count in counts) > values.present / 100:
        return []
    # Dates, numbers and file names are few in one delivery, and different in the next.
    if is_text and any(re.search(r"\d{4}|\d[/:.-]\d|^[-\d\s.,]*\d$|\x00", text) for text, _ in counts):
        return []
    return [value for value, _ in counts]


def _bounds(values: _Values) -> dict[str, Any]:
    """Only bounds that come from what is measured. The largest value so far is no bound."""
    column, name = values.profile, values.name
    if values.present < FEW or "min" not in column or column.get("nan") or column.get("infinite"):
        return {}
    if column["kind"] == "date":  # catches two-digit years, and year 1 standing for "unknown"
        return {"min_value": "1900-01-01"} if re.match(r"(19[5-9]|20\d)\d-(?!.*BC)", column["min"]) else {}
    if column["kind"] != "number" or naming.is_identifier(name) or naming.is_signed(name):
        return {}
    for low, high in naming.scales(name):
        if low <= column["min"] and column["max"] <= high:
            return {"min_value": low, "max_value": high}
    return {"min_value": 0} if column["min"] >= 0 else {}
