"""The tables and columns of all the layers. DuckDB and jupysql list only the current database."""

from assay.core.errors import AssayError, nearest
from assay.core.sql_text import literal, tokens
from assay.notebook.sql_connection import SqlConnection
from assay.record import LAYERS

# A relation's name as a cell writes it. `previous` has the same tables as its layer.
_NAME = """CASE
    WHEN database_name IN ('memory', 'temp') AND schema_name = 'main' THEN table_name
    WHEN database_name = 'memory' THEN schema_name || '.' || table_name
    WHEN schema_name = 'main' THEN database_name || '.' || table_name
    ELSE concat_ws('.', database_name, schema_name, table_name)
END"""
_VISIBLE = "NOT internal AND schema_name <> '_assay' AND NOT starts_with(table_name, '__')"
COLUMNS = f"""
SELECT {_NAME} AS relation, column_name AS name, data_type AS type, coalesce(comment, '') AS description
FROM duckdb_columns() WHERE {_VISIBLE} ORDER BY table_oid, column_index"""
TABLES = f"""
SELECT {_NAME} AS name, kind, column_count AS columns, coalesce(comment, '') AS description
FROM (
    SELECT *, 'table' AS kind FROM duckdb_tables()
    UNION ALL BY NAME
    SELECT *, view_name AS table_name, 'view' AS kind FROM duckdb_views()
)
WHERE {_VISIBLE} AND database_name <> 'previous'
ORDER BY list_position({literal(LAYERS[::-1])}, database_name), name"""


def across_layers(statement: str) -> str:
    """The statement, unless it is SHOW TABLES."""
    is_listing = "tables" in statement.lower() and [t.word for t in tokens(statement)] == ["show", "tables"]
    return TABLES if is_listing else statement


def tables(wire: SqlConnection, schema: str | None) -> str:
    """The query for `%sqlcmd tables`."""
    return (
        f"FROM ({TABLES}) WHERE starts_with(lower(name), {literal(f'{schema.lower()}.')})"
        if schema
        else TABLES
    )


def columns(wire: SqlConnection, name: str, schema: str | None) -> str:
    """The query for `%sqlcmd columns`. A name without a layer means that table of each layer."""
    wanted = ".".join(filter(None, [schema, name])).lower()
    known = [table for table, *_ in wire.ask(TABLES)]
    found = [table for table in known if wanted in (table.lower(), table.lower().rpartition(".")[2])]
    if not found:
        raise AssayError(f"There is no table {wanted!r}. {nearest(wanted, known)}")
    shown = 'relation AS "table", * EXCLUDE (relation)' if len(found) > 1 else "* EXCLUDE (relation)"
    return f"SELECT {shown} FROM ({COLUMNS}) WHERE relation IN {literal(found)}"
