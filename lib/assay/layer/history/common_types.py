"""The types that hold both the rows of earlier runs and this run's."""

from typing import Any

from assay.core import database
from assay.core.database import Connection
from assay.core.sql_text import as_compared, quote
from assay.record.entries import Types


def described(con: Connection, query: str, parameters: Any = None) -> Types:
    return {as_compared(name): type_ for name, type_ in database.types_given(con, query, parameters).items()}


def common_types(con: Connection, *relations: str) -> Types:
    """Of two types DuckDB takes the one with the wider range, which may have fewer digits."""
    return described(con, f"FROM {' UNION ALL BY NAME FROM '.join(relations)}")


def changed_values(con: Connection, relation: str, column: str, own: str, new: str) -> int:
    """How many would not be the same in the `new` type."""
    again = f"TRY_CAST(TRY_CAST({quote(column)} AS {new}) AS {own})"
    return database.one(
        con, f"SELECT count(*) FROM {relation} WHERE {again} IS DISTINCT FROM {quote(column)}"
    )[0]
