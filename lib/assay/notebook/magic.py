"""Connects `%%sql` to Assay's DuckDB connection, and keeps jupysql from changing a cell or its result."""

import re
from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import duckdb
import jinja2
import sqlalchemy
from duckdb_engine import ConnectionWrapper, Dialect, DuckDBIdentifierPreparer
from IPython.core.magic import needs_local_scope, no_var_expand
from IPython.utils.capture import capture_output
from sqlalchemy.dialects import registry
from sqlparse.engine import FilterStack
from sqlparse.tokens import Comment

from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.formatting import Table, counted
from assay.notebook.imports import Deferred, hidden
from assay.notebook.templating import render
from assay.record.parsing import parse

# jupysql imports pyspark, pandas and matplotlib, which most cells never use. pyspark may even fail to load.
with hidden("pyspark"), hidden("pandas"), hidden("sql.plot", Deferred("sql.plot")):
    import sql.magic as jupysql
    from sql.connection import ConnectionManager
    from sql.inspect import TableDescription
    from sql.run.resultset import ResultSet
    from sql.run.run import run_statements, select_df_type

ALIAS = "assay"
PREFETCH = 1000
# jupysql and sqlparse give these characters meanings of their own, even inside a string. They cross
# jupysql as Unicode noncharacters, which no text holds, and are put back before DuckDB sees them.
_SPECIAL, _STAND_INS = "<{:\\#@$`", "".join(map(chr, range(0xFDD0, 0xFDD8)))
_MASK, _UNMASK = str.maketrans(_SPECIAL, _STAND_INS), str.maketrans(_STAND_INS, _SPECIAL)
_ASSIGNMENT = r"\s*(?:\w+\s*=?\s*<<)?\s*"
_STARTS_AS_SQL = re.compile(
    _ASSIGNMENT + r"(select|from|with|create|insert|update|delete|merge|set|values|pivot|copy|comment)\s",
    re.I,
)

Execute = Callable[[str, Any], object]


@runtime_checkable
class Frame(Protocol):
    """What `%sql --persist` takes, told without importing pandas."""

    def to_sql(self) -> None: ...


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
        self.rows = con.fetchmany(PREFETCH) if self.description else []
        self.whole = len(self.rows) < PREFETCH
        if not self.whole and con.extract_statements(self.query[0])[-1].type != duckdb.StatementType.SELECT:
            self.rows, self.whole = self.rows + con.fetchall(), True
        self.connection.last, self.state = self, self.connection.state()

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
        if self.state != self.connection.state():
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

    def cursor(self) -> Any:
        return Cursor(self)

    def __getattr__(self, name: str) -> Any:
        # With no df(), jupysql builds a DataFrame from the result's own rows and runs nothing again.
        if name in ("df", "pl"):
            raise AttributeError(name)
        return super().__getattr__(name)

    def close(self) -> None:
        """The connection belongs to its layer, or to whoever called `connect`."""


def bind(shell: Any, con: Connection, run: Execute, written: Callable[[], int] = int) -> None:
    """From now on `%%sql` hands each statement to `run`, and reads its result from `con`.

    `written` counts the statements that wrote to `con` by other ways.
    """
    if "sql" not in shell.extension_manager.loaded:
        with capture_output():  # its tips about configuration files
            shell.extension_manager.load_extension("sql")
    magic = shell.magics_manager.registry["SqlMagic"]
    magic.displaycon, magic.feedback, magic.named_parameters = False, 0, "disabled"
    wire = SqlConnection(con, run, written)
    engine = sqlalchemy.create_engine(
        "duckdb+assay://", creator=lambda: wire, poolclass=sqlalchemy.StaticPool
    )
    ConnectionManager.set(engine, displaycon=False, alias=ALIAS, config=magic)
    con.execute("SET python_scan_all_frames = true")  # lets a cell select from a DataFrame by name
    shell.register_magic_function(_guarded(shell, magic, wire), "line_cell", "sql")

    _show_as(shell, ResultSet, lambda result: _preview(result, magic))
    _show_as(shell, TableDescription, lambda profile: Table(profile._table.field_names, profile._table.rows))


def _show_as(shell: Any, kind: type, as_table: Callable[[Any], Table]) -> None:
    """jupysql's own tables would let a value through as HTML."""
    formatters = shell.display_formatter.formatters
    formatters["text/html"].for_type(kind, lambda thing: as_table(thing)._repr_html_())
    formatters["text/plain"].for_type(kind, lambda thing, out, _: out.text(repr(as_table(thing))))


def _guarded(shell: Any, magic: Any, wire: SqlConnection) -> Callable[..., Any]:
    @no_var_expand
    @needs_local_scope
    def sql(line: str, cell: str = "", local_ns: dict[str, Any] | None = None) -> Any:
        if _STARTS_AS_SQL.match(line):
            line, cell = "", f"{line}\n{cell}"
        elsewhere = "://" in line or line.strip() in {*ConnectionManager.connections, *shell.user_ns}
        if elsewhere or getattr(ConnectionManager.current, "alias", None) != ALIAS:
            return magic.execute(line, cell, local_ns)
        wire.last = None
        try:
            text = render(cell, {**shell.user_ns, **(local_ns or {})})
            if not line and not text.strip():  # Jinja left nothing; jupysql would list its connections
                return None
            start = len(re.findall(f"^{_ASSIGNMENT}", text)[0])
            result = magic.execute(line, text[:start] + text[start:].translate(_MASK), local_ns)
        except Exception as error:
            raise _plain(error) from None
        return _finish(result, wire.last)

    return sql


def _run_statements(conn: Any, sql: str, config: Any, parameters: Any = None) -> Any:
    """jupysql's own has sqlparse build each statement's tree twice, which is slow, and fails on long ones."""
    if conn.alias != ALIAS or parameters:
        return run_statements(conn, sql, config, parameters)
    rows = None
    for statement in FilterStack().run(sql):
        code = (t for t in statement.tokens if not t.is_whitespace and t.ttype not in Comment)
        if any(token.value != ";" for token in code):  # its comments stay, as they may be descriptions
            text = "".join(t.value for t in statement.tokens if t.value != ";").strip()
            rows = conn.connection_sqlalchemy.exec_driver_sql(text)
    if rows is None:
        return None
    result = ResultSet(rows, config, sql, conn)
    result._dialect = None  # for "duckdb", jupysql runs an old result's statement again to read it
    return select_df_type(result, config)


def _plain(error: Exception) -> Exception:
    """What DuckDB, Jinja or Assay said, without the advice that jupysql wraps around it."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, duckdb.Error | jinja2.TemplateError | AssayError):
        cause = cause.__cause__
    return AssayError(str(cause)) if cause else error


def _finish(result: Any, cursor: Cursor | None) -> Any:
    if not isinstance(result, ResultSet) or cursor is None:
        return result
    columns = [column[0] for column in cursor.description or ()]
    is_query = parse(cursor.query[0]).kind == "query"
    return None if columns in ([], ["Count"], ["Success"]) and not is_query else result


def _preview(result: ResultSet, magic: Any) -> Table:
    limit = magic.displaylimit
    if not limit:
        return Table(list(result.keys), list(result))
    if len(result[: limit + 1]) <= limit:
        result.fetchmany(limit + 1)
    rows = result[: limit + 1]
    note = f"The first {counted(limit, 'row')}." if len(rows) > limit else "" if rows else "No rows."
    return Table(list(result.keys), rows[:limit], note)


registry.register("duckdb.assay", __name__, NotebookDialect.__name__)
jupysql.DataFrame = jupysql.Series = Frame
jupysql.run_statements = _run_statements
