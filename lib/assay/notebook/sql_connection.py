"""Assay's DuckDB connection as SQLAlchemy, and so jupysql, sees it."""

from collections.abc import Callable
from typing import Any

import duckdb
import sqlalchemy
from duckdb_engine import ConnectionWrapper, Dialect, DuckDBIdentifierPreparer
from sqlalchemy.dialects import registry

from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.notebook.current import Execute
from assay.record.parsing import parse

PREFETCH = 1000
# jupysql and sqlparse give these characters meanings of their own, even inside a string. They cross
# jupysql as Unicode noncharacters, which no text holds, and are put back before DuckDB sees them.
_SPECIAL, _STAND_INS = "<{:\\#@$`", "".join(map(chr, range(0xFDD0, 0xFDD8)))
MASK, _UNMASK = str.maketrans(_SPECIAL, _STAND_INS), str.maketrans(_STAND_INS, _SPECIAL)


class AlwaysQuoting(DuckDBIdentifierPreparer):
    """Saves opening a second database, only to ask it which words need quotes."""

    def __init__(self, dialect: Dialect) -> None:
        super(DuckDBIdentifierPreparer, self).__init__(dialect)

    def quote(self, ident: str, force: Any = None) -> str:
        return self.quote_identifier(ident)


class NotebookDialect(Dialect):
    """DuckDB commits each statement itself. A transaction left open would outlive an error."""

    supports_statement_cache = False
    preparer = AlwaysQuoting  # type: ignore[assignment]

    def do_begin(self, connection: Any) -> None: ...
    def do_commit(self, connection: Any) -> None: ...
    def do_rollback(self, connection: Any) -> None: ...


class Cursor:
    """Owns its rows, so that another query on the connection cannot cut a result short or replace it."""

    rowcount = -1

    def __init__(self, connection: "SqlConnection") -> None:
        self.connection = connection
        self.description: Any = None

    def execute(self, sql: str, parameters: Any = None) -> None:
        self.query = (sql.translate(_UNMASK), parameters or None)
        self.connection.run(*self.query)
        self.connection.writes += parse(self.query[0]).kind != "query"
        con = self.connection.con
        self.description, self.served = con.description, 0
        self.rows = con.fetchmany(PREFETCH + 1) if self.description else []
        self.whole = len(self.rows) <= PREFETCH
        if not self.whole and not self.is_select:
            self.rows, self.whole = self.rows + con.fetchall(), True
        self.connection.last, self.state = self, self.connection.state()

    @property
    def is_select(self) -> bool:
        """Whether running it again writes nothing, and it can stand inside another query."""
        statement = self.connection.con.extract_statements(self.query[0])[-1]
        return statement.type == duckdb.StatementType.SELECT and parse(self.query[0]).kind == "query"

    @property
    def is_current(self) -> bool:
        return self.state == self.connection.state()

    def executemany(self, sql: str, many: Any) -> None:
        for parameters in many:
            self.execute(sql, parameters)

    def fetchmany(self, size: int | None = 1) -> list[Any]:
        if not self.whole and (size is None or self.served + size > len(self.rows)):
            self._read_whole()
        rows = self.rows[self.served : None if size is None else self.served + size]
        self.served += len(rows)
        return rows

    def _read_whole(self) -> None:
        if not self.is_current:
            raise AssayError(
                "Something was written since this long result was first shown. Run its query again."
            )
        # A second run may come in another order, so the rows already served are taken out by value.
        rest = self.connection.con.execute(*self.query).fetchall()
        for row in self.rows[: self.served]:
            del rest[rest.index(row) if row in rest else 0]
        self.rows, self.whole = self.rows[: self.served] + rest, True

    def fetchall(self) -> list[Any]:
        return self.fetchmany(None)

    def fetchone(self) -> Any:
        return next(iter(self.fetchmany()), None)

    def close(self) -> None: ...


class SqlConnection(ConnectionWrapper):
    """The connection as SQLAlchemy sees it."""

    def __init__(self, con: Connection, run: Execute, written: Callable[[], int]) -> None:
        super().__init__(con)
        self.con, self.run, self.written, self.writes = con, run, written, 0
        self.last: Cursor | None = None

    def state(self) -> tuple[int, int]:
        return self.writes, self.written()

    def ask(self, query: str) -> list[Any]:
        """The rows of a query of Assay's own."""
        self.run(query, None)
        return self.con.fetchall()

    def engine(self) -> sqlalchemy.Engine:
        return sqlalchemy.create_engine(
            "duckdb+assay://", creator=lambda: self, poolclass=sqlalchemy.StaticPool
        )

    def cursor(self) -> Any:
        return Cursor(self)

    def __getattr__(self, name: str) -> Any:
        # With no df(), jupysql builds a DataFrame from the result's own rows and runs nothing again.
        if name in ("df", "pl"):
            raise AttributeError(name)
        return super().__getattr__(name)

    def close(self) -> None:
        """The connection belongs to its layer, or to whoever called `connect`."""


registry.register("duckdb.assay", __name__, NotebookDialect.__name__)
