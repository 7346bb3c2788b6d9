"""A DuckDB file, attached read-only."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb
from duckdb.sqltypes import DuckDBPyType

from assay.core import database
from assay.core.database import Connection
from assay.core.sql_text import quote
from assay.sources.databases import casts
from assay.sources.databases.casts import Cast
from assay.sources.databases.tables import DatabaseRows, SourceTable, UnreadableTable

_WHOLE = [*casts.decimal(38, 0), casts.TEXT]
# Types that DuckDB would write to Parquet rounded or changed.
_ALTERED = {
    "hugeint": _WHOLE,
    "uhugeint": _WHOLE,
    "bignum": _WHOLE,
    "interval": [casts.INTERVAL, casts.TEXT],
    "time with time zone": [casts.TEXT],
    "union": [casts.TEXT],
}
_TABLES = """
SELECT table_schema, tables.table_name, constraint_column_names, table_type = 'VIEW'
FROM information_schema.tables AS tables
LEFT JOIN duckdb_constraints() AS keys
    ON (keys.database_name, keys.schema_name, keys.table_name, keys.constraint_type)
        = (table_catalog, table_schema, tables.table_name, 'PRIMARY KEY')
WHERE table_catalog = ?"""


@contextmanager
def reader(path: Path, con: Connection) -> Iterator["DuckdbReader"]:
    # Under the name that it has when it is opened alone, which its views may use.
    name = path.name.partition(".")[0]
    name = "source" if name.lower() in ("", "memory", "temp", "system", "main") else name
    database.attach(con, path, name)
    con.execute(f"USE {quote(name)}")
    yield DuckdbReader(con, name)


class DuckdbReader:
    def __init__(self, con: Connection, catalog: str) -> None:
        self.con, self.catalog = con, catalog

    def tables(self) -> list[SourceTable]:
        found = self.con.execute(_TABLES, [self.catalog]).fetchall()
        return [SourceTable(schema, name, tuple(key or ()), is_view) for schema, name, key, is_view in found]

    def begin(self, tables: Sequence[SourceTable]) -> None:
        """DuckDB's lock on the file already keeps every writer out."""

    def rows(self, table: SourceTable, spool: Path) -> DatabaseRows:
        name = f"{quote(self.catalog)}.{table.sql}"
        try:
            relation = self.con.sql(f"FROM {name}")
        except duckdb.Error as error:
            raise UnreadableTable(str(error)) from None
        places = ", ".join(f"c{n}" for n in range(len(relation.columns)))
        columns = dict(zip(relation.columns, map(_casts, relation.types), strict=True))
        return DatabaseRows(f"{name} AS source({places})", columns)


def _casts(type_: DuckDBPyType) -> Sequence[Cast]:
    if type_.id in _ALTERED:
        return _ALTERED[type_.id]
    return [Cast("JSON", "to_json({})") if _holds_altered(type_) else casts.AS_IT_IS]


def _holds_altered(type_: DuckDBPyType) -> bool:
    children = type_.children if type_.id in ("list", "array", "struct", "map") else []
    inner = [child for _, child in children if isinstance(child, DuckDBPyType)]
    return type_.id in _ALTERED or any(map(_holds_altered, inner))
