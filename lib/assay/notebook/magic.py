"""Connects `%%sql` to Assay's DuckDB connection, and keeps jupysql from changing a cell or its result."""

import re
from collections.abc import Callable, Iterator
from functools import partial, wraps
from typing import Any

from IPython.core.magic import needs_local_scope, no_var_expand
from IPython.utils.capture import capture_output
from sqlparse.engine import FilterStack
from sqlparse.tokens import Comment

from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.formatting import Table
from assay.notebook import completion, frames, jupysql, listing, sql_errors, templating
from assay.notebook.current import Execute, connection_of_magic
from assay.notebook.jupysql import ConnectionManager
from assay.notebook.result_view import MOST_ROWS
from assay.notebook.results import Result
from assay.notebook.shell import shell as current_shell
from assay.notebook.sql_connection import MASK, SqlConnection
from assay.record.parsing import parse

ALIAS = "assay"
_ASSIGNMENT = r"\s*(?:\w+\s*=?\s*<<)?\s*"
_FIRST_WORDS = (
    "select from with create insert update delete merge set values pivot unpivot copy comment"
    " show describe summarize explain drop alter call"
)
_STARTS_AS_SQL = re.compile(rf"{_ASSIGNMENT}({_FIRST_WORDS.replace(' ', '|')})\s", re.I)


def load(shell: Any) -> None:
    """Put Assay's `%%sql` in the place of jupysql's. It has no connection until `bind`."""
    if "sql" not in shell.extension_manager.loaded:
        with capture_output():  # its tips about configuration files
            shell.extension_manager.load_extension("sql")
    magic = shell.magics_manager.registry["SqlMagic"]
    magic.displaycon, magic.feedback, magic.named_parameters = False, 0, "disabled"
    if hasattr(magic, "is_assays"):
        return
    magic.is_assays = True
    if magic.displaylimit == magic.trait_defaults("displaylimit"):
        magic.displaylimit = MOST_ROWS
    shell.register_magic_function(_guarded(shell, magic), "line_cell", "sql")
    for name in ("sqlcmd", "sqlplot"):
        shell.register_magic_function(_connected(shell.find_line_magic(name)), "line", name)
    shell.Completer.custom_matchers += [completion.matcher(current_wire), completion.complete_assay]
    _show_as(shell, jupysql.inspect.TableDescription, lambda it: Table(it._table.field_names, it._table.rows))
    shell.set_custom_exc((KeyboardInterrupt, RuntimeError), _show_briefly)


def bind(shell: Any, con: Connection, run: Execute, written: Callable[[], int]) -> None:
    """See `binding.bind`."""
    load(shell)
    wire, magic = SqlConnection(con, run, written), shell.magics_manager.registry["SqlMagic"]
    connection = ConnectionManager.set(wire.engine(), displaycon=False, alias=ALIAS, config=magic)
    connection.wire, connection.to_table = wire, partial(frames.persist, wire)


def current_wire() -> SqlConnection | None:
    """None while `%%sql` has no connection, or one of the user's own."""
    return getattr(ConnectionManager.current, "wire", None)


def _connected(line_magic: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(line_magic)
    def connected(*arguments: Any, **options: Any) -> Any:
        connection_of_magic()
        return line_magic(*arguments, **options)

    return connected


def _show_as(shell: Any, kind: type, as_table: Callable[[Any], Table]) -> None:
    """jupysql's own tables would let a value through as HTML."""
    formatters = shell.display_formatter.formatters
    formatters["text/html"].for_type(kind, lambda thing: as_table(thing)._repr_html_())
    formatters["text/plain"].for_type(kind, lambda thing, out, _: out.text(repr(as_table(thing))))


def _show_briefly(shell: Any, kind: type, error: BaseException, trace: Any, tb_offset: Any = None) -> None:
    """Whoever interrupts a cell knows why it stopped."""
    if sql_errors.is_interrupt(error):
        shell._showtraceback(KeyboardInterrupt, KeyboardInterrupt(), ["Interrupted."])
    else:
        shell.showtraceback((kind, error, trace), tb_offset=tb_offset)


def _guarded(shell: Any, magic: Any) -> Callable[..., Any]:
    @no_var_expand
    @needs_local_scope
    def sql(line: str, cell: str = "", local_ns: dict[str, Any] | None = None) -> Any:
        """Run DuckDB's SQL on the layers: `%sql` for a line, `%%sql` for a cell.

            %sql SHOW TABLES                          the tables of every layer
            %sqlcmd columns --table gold.orders       a table's columns, with their descriptions
            rows = %sql FROM gold.orders              keep the result; then rows.DataFrame()
            %sql FROM frame                           read a DataFrame by its name
            %sql --persist frame                      store it as a table
            %config SqlMagic.displaylimit = 1000      show more rows

            %%sql rows <<
            SELECT {{ column | identifier }}          a name from Python
            FROM gold.orders
            WHERE customer = {{ name | literal }}     a value from Python, safely quoted

        Tab completes layers, tables, columns and macros. `%jupysql?` lists the other options.
        """
        lines_above = 1 if cell else 0
        if _STARTS_AS_SQL.match(line):
            line, cell, lines_above = "", f"{line}\n{cell}", 0
        elsewhere = "://" in line or line.strip() in {*ConnectionManager.connections, *shell.user_ns}
        if elsewhere or not connection_of_magic() or not current_wire():
            return magic.execute(line, cell, local_ns)
        names, text = {**shell.user_ns, **(local_ns or {})}, ""
        try:
            text = _rendered(cell, names)
            if not line and not text.strip():  # Jinja left nothing; jupysql would list its connections
                return None
            start = len(re.findall(f"^{_ASSIGNMENT}", text)[0])
            return magic.execute(line, text[:start] + text[start:].translate(MASK), local_ns)
        except Exception as error:
            if sql_errors.is_interrupt(error):
                raise KeyboardInterrupt from None
            if not (cause := sql_errors.cause_of(error)):
                raise
            advice = ""
            if isinstance(cause, sql_errors.StatementError):
                cause.first_line += text[:start].count("\n")  # jupysql hands on the SQL from its first word
                advice = templating.advice_on_quotes(cell, names)
            raise AssayError(sql_errors.message(cause, cell, text, lines_above) + advice) from None

    return sql


def _rendered(cell: str, names: dict[str, Any]) -> str:
    try:
        return templating.render(cell, names)
    except Exception as error:  # an expression can fail in any way that Python can
        if sql_errors.cause_of(error):
            raise
        raise AssayError(f"Jinja: {type(error).__name__}: {error}") from None


def _statements(sql: str) -> Iterator[tuple[str, int]]:
    """Each with its comments, and with the line on which it starts."""
    line, carried = 1, ""
    for statement in FilterStack().run(sql):
        parts = [token.value for token in statement.tokens]
        code = [n for n, t in enumerate(statement.tokens) if not t.is_whitespace and t.ttype not in Comment]
        end = code.pop() if code and parts[code[-1]] == ";" else len(parts)
        text, after = carried + "".join(parts[:end]), "".join(parts[end + 1 :])
        # sqlparse gives it all the comments after its semicolon, but only the one on that line is its own.
        beside, newline, below = after.partition("\n")
        if code:
            blank = text[: len(text) - len(text.lstrip())]
            yield (text + beside).strip(), line + blank.count("\n")
        line, carried = line + text.count("\n"), newline + below


def _run_statements(conn: Any, sql: str, config: Any, parameters: Any = None) -> Any:
    """jupysql's own has sqlparse build each statement's tree twice, which is slow, and fails on long ones."""
    if not hasattr(conn, "wire") or parameters:
        return jupysql.run_statements(conn, sql, config, parameters)
    rows = None
    for statement, line in _statements(sql.lstrip()):
        try:
            rows = conn.connection_sqlalchemy.exec_driver_sql(listing.across_layers(statement))
        except Exception as error:
            if cause := sql_errors.cause_of(error):
                raise sql_errors.StatementError(str(cause), line) from error
            raise
    if rows is None:
        return None
    cursor = conn.wire.last
    columns = [column[0] for column in cursor.description or ()]
    if columns in ([], ["Count"], ["Success"]) and parse(cursor.query[0]).kind != "query":
        return None
    return jupysql.select_df_type(Result(rows, config, sql, conn, cursor), config)


def _listed(own: Callable[..., Any], query: Callable[..., str]) -> Callable[..., Any]:
    """For `%sqlcmd`: the rows of `query` on Assay's connection, and jupysql's `own` answer on any other."""

    def listed(**arguments: Any) -> Any:
        if not (wire := current_wire()):
            return own(**arguments)
        config = current_shell().magics_manager.registry["SqlMagic"]
        return _run_statements(ConnectionManager.current, query(wire, **arguments).translate(MASK), config)

    return listed


jupysql.magic.run_statements = _run_statements
jupysql.inspect.get_table_names = _listed(jupysql.inspect.get_table_names, listing.tables)
jupysql.inspect.get_columns = _listed(jupysql.inspect.get_columns, listing.columns)
