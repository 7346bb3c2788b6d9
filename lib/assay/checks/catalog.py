"""Finding the table that a check names, and the tables that its SQL reads."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from typing import Any, NamedTuple

import duckdb

from assay.core.database import Connection, open_connection
from assay.core.errors import AssayError, nearest
from assay.core.sql_text import literal, quote


class Relation(NamedTuple):
    label: str
    sql: str
    name: str
    is_table: bool = False


class _Entry(NamedTuple):
    database: str
    schema: str
    name: str
    in_path: bool
    view: str | None

    @property
    def home(self) -> str:
        return self.database if self.schema == "main" else self.schema


_ENTRIES = """
SELECT database_name, schema_name, name, in_search_path(database_name, schema_name), definition FROM (
    SELECT database_name, schema_name, table_name AS name, NULL AS definition FROM duckdb_tables()
    UNION ALL SELECT database_name, schema_name, view_name, sql FROM duckdb_views() WHERE NOT internal
) ORDER BY database_name <> 'temp', database_name <> current_database(), 1, 2, 3
"""
_MACROS = """
SELECT lower(function_name), if(function_type = 'macro', 'SELECT ', '') || macro_definition
FROM duckdb_functions() WHERE NOT internal AND macro_definition IS NOT NULL
"""
_NAMED = re.compile(r'"(table|function)_name":("(?:\\.|[^"\\])*")')


def is_frame(value: object) -> bool:
    return hasattr(value, "columns")


@contextmanager
def registered(con: Connection, frames: dict[str, Any]) -> Iterator[None]:
    """DataFrames are views only while a query needs them. `frames` may grow inside the block."""
    try:
        for name, frame in frames.items():
            con.execute("SELECT 1").fetchall()  # `register` refuses while another result is half read
            con.register(name, frame)
        yield
    finally:
        for name in frames:
            with suppress(duckdb.Error):  # in an aborted transaction, the rollback removes it
                con.unregister(name)


class Catalog:
    """Names are looked up, not tried: an error would abort a transaction that the user has open."""

    def __init__(self, con: Connection, layer: str | None, has_previous: bool) -> None:
        self.con, self.layer, self.has_previous = con, layer, has_previous
        self.entries = [_Entry(*row) for row in con.execute(_ENTRIES).fetchall()]
        self.frames: dict[str, Any] = {}
        # The checks of one call ask the same questions about their table.
        self.types, self.reads = cache(self._types), cache(self._reads)

    def find(self, table: Any) -> Relation:
        if is_frame(table):
            return self._register(table)
        if not isinstance(table, str):
            raise AssayError(
                f"A table is given by its name or as a DataFrame, not as {type(table).__name__}."
            )
        if found := self.lookup(table) or self.lookup(*_parts(table)):
            return found
        known = [
            e.name if self._is_near(e) and "." not in table else f"{e.home}.{e.name}" for e in self.entries
        ]
        same = [
            name for name in known if name.lower().endswith(f".{table.lower()}") and "previous." not in name
        ]
        advice = f"Did you mean {same[-1]!r}?" if same else nearest(table, known)
        place = f" in {self.layer}" if self.layer and "." not in table else ""
        raise AssayError(f"There is no table or view {table!r}{place}. {advice}")

    def lookup(self, *parts: str) -> Relation | None:
        wanted = tuple(part.lower() for part in parts)
        for entry in self.entries:
            database, schema, name = (part.lower() for part in entry[:3])
            if self._is_near(entry) and wanted in ((name,), (schema, name)):
                if not self.layer:  # DuckDB knows best which of several on the search path is meant
                    label = ".".join((*parts[:-1], entry.name))
                    return Relation(label, quote(*parts), entry.name, entry.view is None)
            elif wanted not in ((entry.home.lower(), name), (database, schema, name)):
                continue
            path = (entry.database, entry.name) if schema == "main" else entry[:3]
            return Relation(f"{entry.home}.{entry.name}", quote(*path), entry.name, entry.view is None)
        return None

    def _is_near(self, entry: _Entry) -> bool:
        """Whether its bare name finds it. In a layer, an earlier layer's table of that name must not."""
        if self.layer:
            return entry.database in (self.layer, "temp") and entry.schema == "main"
        return entry.in_path

    def _register(self, frame: Any) -> Relation:
        name = next((name for name, known in self.frames.items() if known is frame), None)
        if name is None:
            taken = {*self.frames, *(entry.name.lower() for entry in self.entries)}
            names = ["dataframe", *(f"dataframe_{number}" for number in range(2, len(taken) + 2))]
            name = next(name for name in names if name not in taken)
            try:
                self.con.register(name, frame)
            except duckdb.Error as error:
                raise AssayError(f"DuckDB cannot read this DataFrame. {error}") from None
            self.frames[name] = frame
        return Relation(name, quote(name), name)

    def _types(self, relation: str) -> dict[str, str]:
        return {row[0]: row[1] for row in self.con.execute(f"DESCRIBE SELECT * FROM {relation}").fetchall()}

    def _reads(self, query: str) -> frozenset[str]:
        """The bare names of the tables and views behind a query, through views and macros.

        DuckDB's `get_table_names` leaves out the views, and its error on USING aborts a transaction.
        """
        pending, seen = [query], set[tuple[str, str]]()
        while pending:
            tree = self.con.execute(f"SELECT json_serialize_sql({literal(pending.pop())})").fetchall()[0][0]
            named = {(kind, json.loads(name).lower()) for kind, name in _NAMED.findall(tree)} - seen
            views = (e.view for e in self.entries if ("table", e.name.lower()) in named)
            pending += [view.partition(" AS ")[2] for view in views if view]
            if functions := {name for kind, name in named if kind == "function"} - _built_in():
                pending += [sql for name, sql in self._macros if name in functions]
            seen |= named
        return frozenset(e.name.lower() for e in self.entries if ("table", e.name.lower()) in seen)

    @cached_property
    def _macros(self) -> list[tuple[str, str]]:
        return self.con.execute(_MACROS).fetchall()


@cache
def _built_in() -> set[str]:
    """Listing functions takes longer than most checks, so macros are listed only for an unknown name."""
    with open_connection() as con:
        return {name for (name,) in con.execute("SELECT function_name FROM duckdb_functions()").fetchall()}


def _parts(name: str) -> list[str]:
    found = re.findall(r'"((?:[^"]|"")+)"|([^.]+)', name)
    return [quoted.replace('""', '"') or bare for quoted, bare in found]
