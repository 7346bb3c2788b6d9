"""Taking a large table from the published layer without writing its rows again.

Copying the file takes a small part of the time that inserting its rows would. So the draft begins as a copy,
in which each table that may be wanted waits under another name.
"""

from collections.abc import Collection

from assay.core import database
from assay.core.database import Connection
from assay.core.sql_text import quote
from assay.record import Record
from assay.record.parsing import parse

WAITING = "_assay_held_"
_LEAVE_ONLY_TABLES = ("create table", "create view", "insert", "update", "delete", "drop", "comment")


def is_possible(con: Connection, published: Record) -> bool:
    """A type, an index or the like would still be there when its cell makes it again."""
    is_plain = all(
        entry["kind"] in _LEAVE_ONLY_TABLES or parse(entry["sql"]).is_temporary
        for entry in published.statements
    )
    (has_more,) = database.one(
        con,
        "SELECT EXISTS (FROM duckdb_constraints()"
        " WHERE database_name = 'previous' AND referenced_table NOT NULL)"
        " OR EXISTS (FROM duckdb_types() WHERE database_name = 'previous' AND NOT internal)",
    )
    return is_plain and not has_more


def all_but(con: Connection, published: Record, wanted: Collection[str]) -> None:
    """Empty a draft that is a copy of the published layer. The `wanted` tables are in lower case."""
    statements = []
    for table, kind in database.relations(con, published.layer).items():
        name = quote(published.layer, table)
        if table.lower() not in wanted:
            statements.append(f"DROP {kind} {name}")
            continue
        for column in published.comments.get(table, {}):
            subject = f"COLUMN {name}.{quote(column)}" if column else f"TABLE {name}"
            statements.append(f"COMMENT ON {subject} IS NULL")
        statements.append(f"ALTER TABLE {name} RENAME TO {quote(WAITING + table)}")
    con.execute(";".join([*statements, f"CHECKPOINT {published.layer}"]))


def waiting(con: Connection, layer: str) -> dict[str, str]:
    """The tables' own names, by those names in lower case."""
    names = [
        name.removeprefix(WAITING) for name in database.relations(con, layer) if name.startswith(WAITING)
    ]
    return {name.lower(): name for name in names}


def bring_back(con: Connection, layer: str, table: str) -> None:
    con.execute(
        f"DROP TABLE IF EXISTS {quote(layer, table)};"
        f"ALTER TABLE {quote(layer, WAITING + table)} RENAME TO {quote(table)}"
    )


def discard(con: Connection, layer: str, table: str | None = None) -> bool:
    """Drop one waiting table, or all, and say if there was any."""
    unwanted = [name for key, name in waiting(con, layer).items() if table in (None, key)]
    for name in unwanted:
        con.execute(f"DROP TABLE {quote(layer, WAITING + name)}")
    return bool(unwanted)
