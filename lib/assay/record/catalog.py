"""What DuckDB's catalog says of a connection's tables, views and macros."""

from collections.abc import Iterable

from assay.core.database import Connection, may_be_named, relations
from assay.core.sql_text import as_compared, literal, quote
from assay.record.entries import Macro, Types
from assay.record.parsing import parse


def columns_in(con: Connection, catalog: str, schema: str = "main") -> dict[str, Types]:
    """For each table and view, its columns in order, with their types."""
    tables: dict[str, dict[str, str]] = {}
    for table, column, type_ in con.execute(
        "SELECT table_name, column_name, data_type FROM duckdb_columns()"
        f" WHERE database_name = {literal(catalog)} AND schema_name = {literal(schema)}"
        " ORDER BY table_name, column_index"
    ).fetchall():
        tables.setdefault(table, {})[column] = type_
    return tables


def comments_in(con: Connection, catalog: str) -> dict[str, dict[str, str]]:
    """For each table and view, the comments on its columns, and under "" its own."""
    tables: dict[str, dict[str, str]] = {}
    for table, column, comment in con.execute(
        """SELECT name, part, comment FROM (
            SELECT database_name, schema_name, table_name AS name, '' AS part, comment FROM duckdb_tables()
            UNION ALL SELECT database_name, schema_name, view_name, '', comment FROM duckdb_views()
            UNION ALL SELECT database_name, schema_name, table_name, column_name, comment
            FROM duckdb_columns()
        ) WHERE database_name = ? AND schema_name = 'main' AND comment IS NOT NULL""",
        [catalog],
    ).fetchall():
        tables.setdefault(table, {})[column] = comment
    return tables


def columns_of(con: Connection, target: str) -> Types:
    """The columns of a statement's target, with their types; none if it does not exist."""
    home, _, table = target.partition(".")
    is_named = may_be_named("table_name", table)
    columns = f"SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE {is_named}"
    # Given a condition on one column alone, DuckDB passes over all other databases, schemas and tables.
    for place in ("lower(database_name) = {} AND schema_name = 'main'", "lower(schema_name) = {}"):
        rows = con.execute(f"{columns} AND {place.format(literal(home))} ORDER BY column_index").fetchall()
        if found := {column: type_ for name, column, type_ in rows if name.lower() == table}:
            return found
    return {}


def sql_name(con: Connection, target: str) -> str:
    """A target is in lower case, and DuckDB would not find `Übersicht` by that."""
    home, _, table = target.partition(".")
    return quote(home, table if table.isascii() else next(iter(relations(con, home, table)), table))


def types_of(con: Connection, target: str) -> Types:
    """As `columns_of`, with the names in lower case, as SQL compares them."""
    return {as_compared(name): type_ for name, type_ in columns_of(con, target).items()}


def macros_in(con: Connection, since: Iterable[str], before: Iterable[Macro] = ()) -> list[Macro]:
    """`since` has the statements that have run since the macros were as `before`."""
    written = {macro["name"].lower(): macro.get("written") for macro in before}
    written |= {made.name[-1]: made.macro for made in map(parse, since) if made.kind == "create macro"}
    rows = con.execute(
        "SELECT function_name, parameters, macro_definition FROM duckdb_functions()"
        " WHERE NOT internal AND macro_definition IS NOT NULL ORDER BY ALL"
    ).fetchall()
    return [
        {"name": name, "parameters": parameters, "sql": sql, "written": written.get(name.lower())}
        for name, parameters, sql in rows
    ]


def views_in(con: Connection) -> dict[str, str]:
    """The CREATE statement of each view, by its whole name."""
    views = con.execute(
        "SELECT if(schema_name = 'main', database_name, schema_name) || '.' || view_name, sql"
        " FROM duckdb_views() WHERE NOT internal"
    ).fetchall()
    return {name.lower(): sql for name, sql in views}
