"""The types that hold both the rows of earlier runs and this run's."""

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.formatting import counted
from assay.core.sql_text import quote
from assay.record.entries import Types


def common_types(con: Connection, *relations: str) -> Types:
    """By name, in lower case. Of two types DuckDB takes the wider range, which may have fewer digits."""
    stacked = con.execute(f"DESCRIBE FROM {' UNION ALL BY NAME FROM '.join(relations)}").fetchall()
    return {name.lower(): type_ for name, type_, *_ in stacked}


def require_same_values(con: Connection, table: str, rows: str, own: Types, new: Types, advice: str) -> None:
    """That the `rows`, which have their `own` types, lose nothing in the `new` ones."""
    for name in (name for name in own if own[name] != new[name]):
        again = f"TRY_CAST(TRY_CAST({quote(name)} AS {new[name]}) AS {own[name]})"
        (count,) = database.one(
            con, f"SELECT count(*) FROM {rows} WHERE {again} IS DISTINCT FROM {quote(name)}"
        )
        if count:
            raise AssayError(
                f"{table}.{name} would become {new[name]}, which changes {counted(count, 'value')} of"
                f" type {own[name]}. {advice} a type which holds both, such as VARCHAR."
            )
