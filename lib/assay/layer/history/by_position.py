"""A MERGE or INSERT of whole rows goes by position, and a kept table gets its new columns at the end."""

from contextlib import suppress

import duckdb

from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.record.catalog import types_of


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
