"""Bringing the rows that `history` holds from the published bronze into its draft."""

from collections.abc import Iterable, Mapping

from assay.core import database
from assay.core.database import Connection
from assay.core.sql_text import literal, quote
from assay.layer.history.incremental import continues_files
from assay.layer.set_aside import WAITING
from assay.record import Record
from assay.sources import ledger
from assay.sources.history import has_history

_IN_USE = WAITING  # without a table's name, so that what an error leaves half done is not used again


def worth_setting_aside(bronze: Record, draft: Record) -> set[str]:
    held = {table.lower() for table, load in bronze.loads.items() if has_history(load)}
    return held if continues_files(draft, bronze) else set()


def relabelled(labels: Iterable[str], held: Mapping[str, str]) -> dict[str, str]:
    """Those that are of `held` files, each under the name that its file has now."""
    files = {label: ledger.file_of(label, held) for label in labels}
    return {label: held[file] + label.removeprefix(file) for label, file in files.items() if file in held}


def add(con: Connection, table: str, values: Mapping[str, str], file: str, files: Mapping[str, str]) -> None:
    """Add held rows to `bronze.<table>`, which has those that were just read.

    `values` has SQL on the published table for each column, `file` is the column of the files' names, and
    `files` has each file whose rows to take, with the name that it has now.
    """
    name, held = quote("bronze", table), quote("bronze", _IN_USE)
    labels = con.execute(f"SELECT DISTINCT {values[file]} FROM {quote('previous', table)}").fetchall()
    names = relabelled((label for (label,) in labels), files)
    is_wanted = f"IN (SELECT unnest(CAST({literal(list(names))} AS VARCHAR[])))"
    is_waiting = WAITING + table in database.relations(con, "bronze")
    is_as_it_was = all(sql == quote(column) for column, sql in values.items())
    aside = quote("bronze", WAITING + table)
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
