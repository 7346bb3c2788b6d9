"""A PostgreSQL database, read with COPY in one read-only transaction."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import psycopg
from psycopg.conninfo import conninfo_to_dict

from assay.core.errors import AssayError, nearest
from assay.core.sql_text import quote
from assay.core.urls import DatabaseUrl
from assay.sources.databases import casts
from assay.sources.databases.casts import Cast
from assay.sources.databases.tables import DatabaseRows, SourceTable, UnreadableTable, spooled

CONNECT_TIMEOUT = 15  # seconds
# A server or a user may have other defaults for how values are spelt.
_SPELLING = """SET DateStyle = ISO; SET IntervalStyle = postgres; SET TimeZone = UTC;
SET extra_float_digits = 3; SET bytea_output = hex"""
# All that this user may read, less partitions, whose rows their table has, and what an extension owns.
_TABLES = """
SELECT nspname, relname, relkind, ARRAY(
    SELECT attname::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid
    WHERE indrelid = class.oid AND indisprimary AND attnum = ANY (indkey[0:indnkeyatts - 1]) ORDER BY attnum)
FROM pg_class AS class JOIN pg_namespace AS namespace ON namespace.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition AND relnatts > 0
    AND nspname <> 'information_schema' AND left(nspname, 3) <> 'pg_'
    AND has_schema_privilege(namespace.oid, 'USAGE') AND has_table_privilege(class.oid, 'SELECT')
    AND NOT EXISTS (
        SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = class.oid AND deptype = 'e')"""
_TYPES = """
SELECT whole.oid, coalesce(item.typname, whole.typname), item.oid IS NOT NULL
FROM pg_type AS whole LEFT JOIN pg_type AS item ON item.typarray = whole.oid
WHERE whole.oid = ANY (%s::oid[])"""
_ANY_DECIMAL = [
    # A quotient has 16 to 20 places, and today's may end in zeros where tomorrow's does not.
    casts.to("DECIMAL(38,9)", r"-?\d+(\.\d{1,9})?"),
    *(cast for places in (24, 18, 9, 0) for cast in casts.decimal(38, places)),
]
_CASTS = {
    "bool": [casts.to("BOOLEAN")],
    "int2": [casts.to("SMALLINT")],
    "int4": [casts.to("INTEGER")],
    "int8": [casts.to("BIGINT")],
    "float4": [casts.to("FLOAT")],
    "float8": [casts.to("DOUBLE")],
    "numeric": _ANY_DECIMAL,
    "money": [*casts.decimal(19, 2), *_ANY_DECIMAL],
    "date": [casts.to("DATE")],
    "time": [casts.to("TIME")],
    "timestamp": [casts.to("TIMESTAMP", ".*[^C]")],  # not BC
    "timestamptz": [casts.to("TIMESTAMPTZ", ".*[^C]")],
    "interval": [casts.INTERVAL],
    "uuid": [casts.to("UUID")],
    "json": [casts.to("JSON")],
    "jsonb": [casts.to("JSON")],
    "bytea": [Cast("BLOB", "unhex(substr({}, 3))")],
}


@contextmanager
def reader(url: DatabaseUrl) -> Iterator["PostgresqlReader"]:
    try:
        defaults = {} if "PGCONNECT_TIMEOUT" in os.environ else {"connect_timeout": CONNECT_TIMEOUT}
        options = {**defaults, **conninfo_to_dict(url.for_driver), **url.secrets, "client_encoding": "UTF8"}
        with psycopg.connect(autocommit=True, **options) as con:  # type: ignore[arg-type]
            con.execute(_SPELLING)
            yield PostgresqlReader(con, url)
    except psycopg.Error as error:
        cause = str(error).strip()
        advice = "\nAssay stores no password. Give it in PGPASSWORD or ~/.pgpass." * ("password" in cause)
        raise AssayError(f"{url.shown} cannot be read: {cause}{advice}") from None


class PostgresqlReader:
    def __init__(self, con: psycopg.Connection, url: DatabaseUrl) -> None:
        self.con, self.url = con, url
        self.kinds = {
            SourceTable(schema, name, tuple(key), is_view=kind not in "rp"): kind
            for schema, name, kind, key in con.execute(_TABLES)
        }

    def tables(self) -> list[SourceTable]:
        """Those that the URL names, or else all."""
        known: dict[str, set[SourceTable]] = {}
        for table in self.kinds:
            for name in (
                f"schema={table.schema}",
                f"table={table.label}",
                f"table={table.schema}.{table.name}",
            ):
                known.setdefault(name, set()).add(table)
        for name in self.url.chosen:
            if name not in known:
                raise AssayError(f"This user can read nothing with {name}. {nearest(name, known)}")
        return list({table for name in self.url.chosen or known for table in known[name]})

    def begin(self, tables: Sequence[SourceTable]) -> None:
        self.con.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        # A table that is truncated and filled again would look empty to a snapshot from before. This lock
        # comes before the snapshot, and holds up only such statements, not INSERT, UPDATE or DELETE.
        if lockable := [table.sql for table in tables if self.kinds[table] in "rpv"]:
            self.con.execute(f"LOCK TABLE {', '.join(lockable)} IN ACCESS SHARE MODE")
        self.con.execute("SELECT 1")  # takes the snapshot

    def rows(self, table: SourceTable, spool: Path) -> DatabaseRows:
        try:
            with self.con.transaction():  # a savepoint, so that a broken view leaves the snapshot usable
                values, columns = self._columns(table)
                query = f"COPY (SELECT 0, {', '.join(values)} FROM {table.sql}) TO STDOUT (FORMAT csv)"
                with self.con.cursor().copy(query) as lines:
                    return spooled(map(bytes, lines), columns, spool)
        except psycopg.Error as error:
            if self.con.broken:
                raise
            raise UnreadableTable(str(error)) from None

    def _columns(self, table: SourceTable) -> tuple[list[str], dict[str, list[Cast]]]:
        """What to select for each column, and its casts."""
        described = self.con.execute(f"SELECT * FROM {table.sql} LIMIT 0").description or []
        found = self.con.execute(_TYPES, [[column.type_code for column in described]])
        types = {oid: (name, is_array) for oid, name, is_array in found}
        values, columns = [], {}
        for column in described:
            type_, is_array = types[column.type_code]
            own = casts.decimal(column.precision or 0, column.scale or 0) if type_ == "numeric" else []
            options = [*own, *_CASTS.get(type_, []), casts.TEXT]
            value = quote(column.name)
            if type_ == "money":  # its text has the locale's signs
                value += "::numeric[]" if is_array else "::numeric"
            values.append(f"to_json({value}::text[])" if is_array else value)
            columns[column.name] = [*map(casts.list_of, options)] if is_array else options
        return values, columns
