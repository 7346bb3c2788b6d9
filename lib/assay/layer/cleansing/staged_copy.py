"""A hidden table with the rows of a staged view, so that its casts are planned and run once, not five times.

It has the view's name only during `cleanse`, and during the statement that then stores the clean rows. So no
SQL mentions it, and between statements the views are as they were written.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import duckdb

from assay.core import database
from assay.core.sql_text import quote
from assay.layer.session import Session
from assay.record.catalog import columns_of
from assay.record.entries import Fingerprints
from assay.record.parsing import parse

SHARE_OF_MEMORY = 0.1
_FEW_ROWS = 10_000  # up to here, planning a statement takes longer than running it
_MANY_PATTERNS = 4  # macros with regular expressions, as the casts of `assay new` have
_BYTES_OF_A_VALUE = 32  # a guess; what does not fit spills
_COPY, _VIEW_ASIDE = "__staged_rows", "__staged_view"


class StagedCopy:
    """A layer has one, of the view that was cleansed last."""

    def __init__(self, session: Session) -> None:
        self._session, self._table = session, ""
        self._basis: Fingerprints = {}  # of all that the view read; nothing unless there is a copy

    def make(self, table: str, rows: int, width: int, run: Callable[[str], object]) -> None:
        """If that is safe and pays. The view's source has so many `rows`, and `width` columns."""
        self.discard()
        self._table, state, con = table, self._session.state, self._session.con
        key, read = f"temp.staged_{table}".lower(), self._read()
        is_sound = state.definitions.get(key) and state.holds(read)  # nothing in it is left to chance
        if state.at_begin or not (rows and is_sound and self._is_worth_it(rows, read)):
            return
        types = columns_of(con, key)
        if rows * (len(types) + width) * _BYTES_OF_A_VALUE > SHARE_OF_MEMORY * database.memory_limit(con):
            return
        try:
            run(f"CREATE OR REPLACE TEMP TABLE {_COPY} AS FROM {self._view}")
        except (duckdb.DataError, duckdb.InvalidInputException):
            return  # a strict cast has failed, perhaps on a row that the statements themselves never cast
        self._basis = read
        if database.types_given(con, f"FROM temp.{_COPY}") != types:  # a table has no type NULL
            self.discard()

    def serves(self, sql: str) -> bool:
        """Whether a statement stores the clean rows, and the view would still give the copy's."""
        state = self._session.state
        if not self._basis or state.at_begin or parse(sql).kind != "create table":
            return False
        effect = state.effect(sql)
        is_reader = f"temp.clean_{self._table}".lower() in effect.reading.fingerprints
        return is_reader and effect.target.startswith(f"{state.layer}.") and self._read() == self._basis

    @contextmanager
    def standing_in(self) -> Iterator[None]:
        """Only names are changed, which DuckDB does without planning the view."""
        if not self._basis:
            yield
            return
        rename, view = "ALTER {} temp.{} RENAME TO {};".format, self._view
        self._session.con.execute(rename("VIEW", view, _VIEW_ASIDE) + rename("TABLE", _COPY, view))
        try:
            yield
        finally:
            self._session.con.execute(rename("TABLE", view, _COPY) + rename("VIEW", _VIEW_ASIDE, view))

    def discard(self) -> None:
        if self._basis:
            self._basis = {}
            self._session.con.execute(f"DROP TABLE IF EXISTS temp.{_COPY}")

    @property
    def _view(self) -> str:
        return quote(f"staged_{self._table}")

    def _read(self) -> Fingerprints:
        return self._session.fingerprints_of(f"FROM {self._view}")

    def _is_worth_it(self, rows: int, read: Fingerprints) -> bool:
        """On many rows, plain casts are quicker to repeat than to store."""
        definitions = filter(None, map(self._session.state.definitions.get, read))
        with_patterns = sum(
            any(name.startswith("regexp_") for name in uses.functions) for uses in definitions
        )
        return rows <= _FEW_ROWS or with_patterns >= _MANY_PATTERNS
