"""Finding the table that a check names."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from typing import Any, NamedTuple

import duckdb

from assay.core.database import Connection, may_be_named, read_frames_whole, types_given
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
    is_table: bool

    @property
    def home(self) -> str:
        return self.database if self.schema == "main" else self.schema


# For a name in lower case, that of the layer's table, if it is known to exist and no temporary one hides it.
Spelling = Callable[[str], str | None]
_FEW_NAMES = 8
_ENTRIES = """
SELECT database_name, schema_name, name, in_search_path(database_name, schema_name), is_table FROM (
    SELECT database_name, schema_name, table_name AS name, true AS is_table FROM duckdb_tables()
    UNION ALL SELECT database_name, schema_name, view_name, false FROM duckdb_views() WHERE NOT internal
) WHERE {} ORDER BY database_name <> 'temp', database_name <> current_database(), 1, 2, 3
"""


def is_frame(value: object) -> bool:
    return hasattr(value, "columns")


@contextmanager
def registered(con: Connection, frames: dict[str, Any]) -> Iterator[None]:
    """DataFrames are views only while a query needs them. `frames` may grow inside the block."""
    try:
        for name, frame in frames.items():
            _register(con, name, frame)
        yield
    finally:
        for name in frames:
            with suppress(duckdb.Error):  # in an aborted transaction, the rollback removes it
                con.unregister(name)


def _register(con: Connection, name: str, frame: Any) -> None:
    read_frames_whole(con)
    con.execute("SELECT 1").fetchall()  # `register` refuses while another result is half read
    con.register(name, _with_readable_types(frame))


def _with_readable_types(frame: Any) -> Any:
    """DuckDB has no type for pandas' periods and intervals, such as those of `cut`. They become text."""
    if not (pandas := sys.modules.get("pandas")) or not isinstance(frame, pandas.DataFrame):
        return frame
    readable = frame.copy(deep=False)
    for place, kind in enumerate(frame.dtypes):
        values = kind.categories.dtype if isinstance(kind, pandas.CategoricalDtype) else kind
        if isinstance(values, pandas.PeriodDtype | pandas.IntervalDtype):
            readable.isetitem(place, frame.iloc[:, place].map(str, na_action="ignore").astype("string"))
    return readable


class Catalog:
    """Names are looked up, not tried: an error would abort a transaction that the user has open."""

    def __init__(
        self, con: Connection, layer: str | None, has_previous: bool, spelling: Spelling | None = None
    ) -> None:
        self.con, self.layer, self.has_previous, self._spelling = con, layer, has_previous, spelling
        self.frames: dict[str, Any] = {}
        # The checks of one call ask the same questions about their table.
        self.types, self._where = cache(self._types), cache(self._entries_where)

    @cached_property
    def entries(self) -> list[_Entry]:
        return self._entries_where("true")

    def _entries_where(self, condition: str) -> list[_Entry]:
        return [_Entry(*row) for row in self.con.execute(_ENTRIES.format(condition)).fetchall()]

    def _named(self, wanted: tuple[str, ...]) -> list[_Entry]:
        """Listing them all for each check would take a time that grows with the square of the tables."""
        is_own = wanted[:-1] in ((), (self.layer,))
        if self.layer and is_own and self._spelling and (name := self._spelling(wanted[-1])):
            return [_Entry(self.layer, "main", name, False, True)]
        if self._where.cache_info().currsize >= _FEW_NAMES or not wanted[-1].isascii():
            return [entry for entry in self.entries if entry.name.lower() == wanted[-1]]
        is_named = may_be_named("name", wanted[-1])
        if self.layer and len(wanted) == 1:
            return self._where(f"{is_named} AND database_name IN ('temp', {literal(self.layer)})")
        is_there = f"lower(database_name) = {literal(wanted[0])} AND schema_name = 'main'"
        return (len(wanted) == 2 and self._where(f"{is_named} AND {is_there}")) or self._where(is_named)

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
        entries = self._named(wanted) if wanted else []
        if self.layer and len(wanted) == 1 and sum(map(self._is_near, entries)) > 1:
            name = parts[0]
            raise AssayError(f"There are two called {name!r}. Write {self.layer}.{name} or temp.{name}.")
        for entry in entries:
            database, schema, name = (part.lower() for part in entry[:3])
            if self._is_near(entry) and wanted in ((name,), (schema, name)):
                if not self.layer:  # DuckDB knows best which of several on the search path is meant
                    label = ".".join((*parts[:-1], entry.name))
                    return Relation(label, quote(*parts), entry.name, entry.is_table)
            elif wanted not in ((entry.home.lower(), name), (database, schema, name)):
                continue
            path = (entry.database, entry.name) if schema == "main" else entry[:3]
            return Relation(f"{entry.home}.{entry.name}", quote(*path), entry.name, entry.is_table)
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
                _register(self.con, name, frame)
            except duckdb.Error as error:
                raise AssayError(f"DuckDB cannot read this DataFrame. {error}") from None
            self.frames[name] = frame
        return Relation(name, quote(name), name)

    def _types(self, relation: str) -> dict[str, str]:
        return types_given(self.con, f"SELECT * FROM {relation}")


def _parts(name: str) -> list[str]:
    found = re.findall(r'"((?:[^"]|"")+)"|([^.]+)', name)
    return [quoted.replace('""', '"') or bare for quoted, bare in found]
