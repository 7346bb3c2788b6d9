"""A kept table outlasts its model, so its columns may differ from the new rows' in order and type."""

from contextlib import suppress

import duckdb

from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.sql_text import quote
from assay.layer.history.common_types import common_types, require_same_values
from assay.record.catalog import types_of
from assay.record.entries import Types


def require_same_order(con: Connection, target: str, rows: str) -> None:
    """`rows` is the query whose columns go into those of the `target`, from left to right."""
    with suppress(duckdb.ProgrammingError):  # the statement itself will say what is wrong
        arriving = [name.lower() for name, *_ in con.execute(f"DESCRIBE {rows}").fetchall()]
        own = [*types_of(con, target)]
        if arriving != own and sorted(arriving) == sorted(own):
            source, column = next(pair for pair in zip(arriving, own, strict=True) if pair[0] != pair[1])
            raise AssayError(
                f"This would put {source} into {target}.{column}, since the columns come in another order."
                " Write BY NAME: after the table of an INSERT, or after each UPDATE and INSERT of a MERGE."
            )


def wider_types(con: Connection, target: str, query: str) -> Types:
    """Those that a table needs to hold the values of the `query` that would make it today."""
    own, table = types_of(con, target), quote(*target.split(".", 1))
    with suppress(duckdb.ProgrammingError):  # it is not there yet, or the statement will say what is wrong
        common = common_types(con, table, f"({query}\n)")
        require_same_values(con, target, table, own, common, "In the query that makes it, cast it to")
        return {name: common[name] for name in own if common[name] != own[name]}
    return {}
