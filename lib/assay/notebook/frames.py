"""From a result to a DataFrame, and from a DataFrame to a table."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from assay.core.sql_text import quote
from assay.notebook.cell_runs import CellStep, watcher
from assay.notebook.sql_connection import SqlConnection

_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")


def frame_of(names: Sequence[str], types: Sequence[str], rows: Sequence[Sequence[Any]]) -> Any:
    """Left to itself, pandas makes floats of integers with a NULL among them, and objects of dates."""
    import pandas

    columns = {}
    for place, type_ in enumerate(types):
        values = [row[place] for row in rows]
        column = pandas.Series(values, dtype=object)
        with suppress(OverflowError, TypeError, ValueError):  # such as a HUGEINT past 64 bits
            dtype = _dtype(type_, has_nulls=column.isna().any())
            column = column.astype(dtype) if dtype else column.infer_objects()
        columns[place] = column
    return pandas.DataFrame(columns).set_axis(list(names), axis="columns")


def _dtype(type_: str, *, has_nulls: bool) -> str | None:
    if type_.removeprefix("U") in _INTEGERS:
        return "Int64" if has_nulls else "int64"
    if type_ == "BOOLEAN":
        return "boolean" if has_nulls else "bool"
    microseconds = "datetime64[us]"  # nanoseconds reach only from 1677 to 2262
    return {"DATE": microseconds, "TIMESTAMP": microseconds, "DOUBLE": "float64", "FLOAT": "float64"}.get(
        type_
    )


def persist(
    wire: SqlConnection,
    table_name: str,
    data_frame: Any,
    if_exists: str,
    index: bool,
    schema: str | None = None,
) -> None:
    """`%sql --persist` in one statement, where jupysql runs one for each row."""
    if cells := watcher():  # the table is outdated once the variable has changed
        cells.note(CellStep(None), frames={table_name})
    # DuckDB finds the variable by its name, which no table may hide.
    _assay_frame = data_frame.reset_index() if index else data_frame
    if _assay_frame.ndim == 1:
        _assay_frame = _assay_frame.to_frame()
    table, rows = quote(*filter(None, [schema, table_name])), "FROM _assay_frame"
    if if_exists == "append":
        wire.cursor().execute(f"CREATE TABLE IF NOT EXISTS {table} AS {rows} LIMIT 0")
        wire.cursor().execute(f"INSERT INTO {table} BY NAME {rows}")
    else:
        wire.cursor().execute(
            f"CREATE {'OR REPLACE ' if if_exists == 'replace' else ''}TABLE {table} AS {rows}"
        )
    print(f"Persisted {table_name}.")
