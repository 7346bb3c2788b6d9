"""A hidden table with the rows of a staged view, so that its casts are planned and run once, not five times.

The record has the plain statements. Only what DuckDB runs reads the copy, and only while that is current.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import duckdb

from assay.core import database
from assay.core.sql_text import quote
from assay.layer.session import Session
from assay.record.catalog import columns_of
from assay.record.entries import Fingerprints

SHARE_OF_MEMORY = 0.1  # for all the copies together
_FEW_ROWS = 10_000  # up to here, planning a statement takes longer than running it
_MANY_PATTERNS = 4  # macros with regular expressions, as the casts of `assay new` have
_BYTES_OF_A_VALUE = 32  # a guess; what does not fit spills


@dataclass
class StagedCopy:
    """It is made when a statement first needs it, since a cleansing that is reused needs none."""

    owner: "StagedCopies"
    table: str
    rows: int
    width: int  # of the bronze row
    run: Callable[[str], object]
    is_tried: bool = False
    size: int = 0  # nothing unless it is made
    plain_view: str = ""  # the statement for `clean_<table>`, once that reads the copy
    basis: Fingerprints = field(default_factory=dict)  # of all that this view stands for

    @property
    def name(self) -> str:
        return f"__staged_{self.table}"

    def reading(self, sql: str) -> str:
        """A query, or `CREATE … AS` and a line break, that has the copy for its staged view."""
        is_view = sql.startswith("CREATE OR REPLACE TEMP VIEW")
        if not self.is_tried and not is_view:
            self._make()
        if not self.size:
            return sql
        self.plain_view = sql if is_view else self.plain_view
        head, start, query = sql.partition(" AS\n") if sql.startswith("CREATE") else ("", "", sql)
        staged = f"{quote(f'staged_{self.table}')} AS NOT MATERIALIZED (FROM {quote(self.name)})"
        return f"{head}{start}WITH {staged}\n{query}"

    def _make(self) -> None:
        self.is_tried, session, view = True, self.owner.session, f"staged_{self.table}"
        types = columns_of(session.con, f"temp.{view}".lower())
        size = self.rows * (len(types) + self.width) * _BYTES_OF_A_VALUE
        read = session.fingerprints_of(f"FROM {quote(view)}")
        is_sound = session.state.holds(read) and not session.state.at_begin  # nothing in it is left to chance
        if not (size and is_sound and self._is_worth_it(read) and self.owner.make_room(size)):
            return
        # A strict cast may fail on a row that the statements themselves never cast.
        with suppress(duckdb.DataError, duckdb.InvalidInputException):
            self.run(f"CREATE OR REPLACE TEMP TABLE {quote(self.name)} AS FROM {quote(view)}")
            self.owner.held.append(self)
            self.size = size
            if columns_of(session.con, f"temp.{self.name}".lower()) != types:  # a table has no type NULL
                self.owner.release(self)

    def _is_worth_it(self, read: Fingerprints) -> bool:
        """On many rows, plain casts are quicker to repeat than to store."""
        definitions = filter(None, map(self.owner.session.state.definitions.get, read))
        with_patterns = sum(
            any(name.startswith("regexp_") for name in uses.functions) for uses in definitions
        )
        return self.rows <= _FEW_ROWS or with_patterns >= _MANY_PATTERNS


class StagedCopies:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.held: list[StagedCopy] = []  # the oldest first

    def begin(self, table: str, rows: int, width: int, run: Callable[[str], object]) -> StagedCopy:
        for earlier in [copy for copy in self.held if copy.table.lower() == table.lower()]:
            self.release(earlier)
        return StagedCopy(self, table, rows, width, run)

    def watch(self, copy: StagedCopy) -> None:
        """From now on, any change behind its clean view makes that an ordinary one."""
        if copy.plain_view and not copy.basis:
            copy.basis = self.session.fingerprints_of(f"FROM {quote(f'clean_{copy.table}')}")

    def release_outdated(self) -> None:
        for copy in [copy for copy in self.held if not self.session.state.holds(copy.basis)]:
            self.release(copy)

    def make_room(self, size: int) -> bool:
        room = SHARE_OF_MEMORY * database.memory_limit(self.session.con)
        while size <= room < size + sum(copy.size for copy in self.held):
            self.release(self.held[0])
        return size <= room

    def release(self, copy: StagedCopy) -> None:
        con, clean = self.session.con, f"temp.clean_{copy.table}".lower()
        if copy.plain_view and self.session.state.fingerprints.get(clean) == copy.basis.get(clean):
            with suppress(duckdb.BinderException, duckdb.CatalogException):  # then it fails when it is read
                con.execute(copy.plain_view)
        con.execute(f"DROP TABLE IF EXISTS temp.{quote(copy.name)}")
        copy.size = 0
        if not self.session.state.at_begin:  # a rollback would bring it back
            self.held.remove(copy)
