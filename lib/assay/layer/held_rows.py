"""Bringing the rows that `history` holds from the published bronze into its draft.

Copying the file takes a small part of the time that inserting its rows would. So the draft begins as a copy,
in which each table with history waits under another name until it is loaded.
"""

from collections.abc import Mapping

from assay.core import database
from assay.core.database import Connection
from assay.core.sql_text import literal, quote
from assay.layer.incremental import continues_files
from assay.record import Record
from assay.sources.history import has_history

_WAITING = "_assay_held_"
_IN_USE = _WAITING  # without a table's name, so that what an error leaves half done is not used again
_LEAVE_ONLY_TABLES = ("create table", "create view", "insert", "update", "delete", "drop", "comment")


def is_worth_copying(bronze: Record, draft: Record) -> bool:
    """A type, an index or the like would still be there when its cell makes it again."""
    is_plain = all(statement["kind"] in _LEAVE_ONLY_TABLES for statement in bronze.statements)
    return is_plain and continues_files(draft, bronze) and any(map(has_history, bronze.loads.values()))


def set_aside(con: Connection, bronze: Record) -> None:
    """Empty a draft that is a copy of `bronze`, but for the tables with history."""
    held = {table.lower() for table, load in bronze.loads.items() if has_history(load)}
    for table, kind in database.relations(con, "bronze").items():
        name = quote("bronze", table)
        if table.lower() not in held:
            con.execute(f"DROP {kind} {name}")
            continue
        for column in bronze.comments.get(table, {}):
            subject = f"COLUMN {name}.{quote(column)}" if column else f"TABLE {name}"
            con.execute(f"COMMENT ON {subject} IS NULL")
        con.execute(f"ALTER TABLE {name} RENAME TO {quote(_WAITING + table)}")


def discard_unclaimed(con: Connection, layer: str) -> None:
    for table in database.relations(con, layer):
        if table.startswith(_WAITING):
            con.execute(f"DROP TABLE {quote(layer, table)}")


def add(con: Connection, table: str, values: Mapping[str, str], file: str, names: Mapping[str, str]) -> None:
    """Add held rows to `bronze.<table>`, which has those that were just read.

    `values` has SQL on the published table for each column, `file` is the column of the files' names, and
    `names` has each file whose rows to take, with the name that it has now.
    """
    name, held = quote("bronze", table), quote("bronze", _IN_USE)
    is_wanted = f"IN (SELECT unnest({literal(list(names))}))"
    is_waiting = _WAITING + table in database.relations(con, "bronze")
    is_as_it_was = all(sql == quote(column) for column, sql in values.items())
    aside = quote("bronze", _WAITING + table)
    if is_waiting and is_as_it_was and con.sql(f"FROM {aside}").columns == list(values):
        con.execute(f"DROP TABLE IF EXISTS {held}; ALTER TABLE {aside} RENAME TO {quote(_IN_USE)}")
        con.execute(f"DELETE FROM {held} WHERE {quote(file)} NOT {is_wanted}")
    else:
        columns = ", ".join(f"{sql} AS {quote(column)}" for column, sql in values.items())
        con.execute(
            f"CREATE OR REPLACE TABLE {held} AS FROM (SELECT {columns} FROM {quote('previous', table)})"
            f" WHERE {quote(file)} {is_wanted}"
        )
    if renamed := {old: new for old, new in names.items() if old != new}:
        old, new = literal(list(renamed)), literal(list(renamed.values()))
        con.execute(
            f"UPDATE {held} SET {quote(file)} = {new}[list_position({old}, {quote(file)})]"
            f" WHERE list_contains({old}, {quote(file)})"
        )
    con.execute(
        f"INSERT INTO {held} FROM {name}; DROP TABLE {name}; ALTER TABLE {held} RENAME TO {quote(table)}"
    )
