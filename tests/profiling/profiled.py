"""What the tests of profiling share."""

from operator import itemgetter

import duckdb
import numpy as np
import pandas as pd
from pytest import approx

from assay.core.sql_text import literal
from assay.record import Record
from assay.record.storage import save_record
from support import real_data


def publish(out, sql):
    """An output folder whose silver layer is whatever the SQL makes."""
    with duckdb.connect() as con:
        con.execute(f"ATTACH {literal(str(out / 'silver.duckdb'))} AS silver; USE silver; {sql}")
        save_record(con, Record("silver", "imdb", "build-1"))
    return out


def subway_weeks(pattern):
    """A query for the real turnstile rows, typed and nothing more."""
    files = literal(str(real_data("subway") / pattern))
    return f"""SELECT * EXCLUDE (column00) REPLACE (strptime("DATE", '%m/%d/%Y')::DATE AS "DATE",
            "TIME"::TIME AS "TIME", ENTRIES::BIGINT AS ENTRIES, EXITS::BIGINT AS EXITS)
        FROM read_csv({files}, all_varchar = true)"""


def assert_table_equals_pandas(con, name, table):
    frame = con.sql(f"FROM {name}").df()
    assert (table["rows"], [column["name"] for column in table["columns"]]) == (len(frame), list(frame))
    for column in table["columns"]:
        _assert_column(column, frame[column["name"]])


def _assert_column(column, series):
    values, kind, name = series.dropna().infer_objects(), column["kind"], column["name"]
    assert (column["missing"], column["approximate"]) == (len(series) - len(values), []), name
    if values.empty:
        assert column["distinct"] == 0 and "min" not in column, name
        return
    if kind in ("text", "list"):
        sizes = values.map(len)
        assert column["length"] == approx({"min": sizes.min(), "max": sizes.max(), "mean": sizes.mean()}), (
            name
        )
    if kind in ("list", "struct", "other"):
        assert column["distinct"] == values.map(_hashable).nunique(), name
        if kind == "list" and sizes.max():
            _assert_column(column["elements"], pd.Series([each for row in values for each in _items(row)]))
        for field in column.get("fields", []):
            _assert_column(field, series.map(itemgetter(field["name"]), na_action="ignore"))
        return
    counts = values.value_counts().sort_index()
    assert column["distinct"] == len(counts), name
    commonest = counts.sort_values(ascending=False, kind="stable").head(10)
    assert [each["count"] for each in column["frequent"]] == list(commonest), name
    _assert_same(kind, [each["value"] for each in column["frequent"]], commonest.index)
    if kind != "boolean":
        _assert_same(kind, [column["min"], column["max"]], [values.min(), values.max()])
        _assert_same(
            kind, column["smallest"] + column["largest"], [*counts.index[:5], *counts.index[::-1][:5]]
        )
    if kind == "number":
        values = values.astype(float)
        moments = {
            "sum": values.sum(),
            "mean": values.mean(),
            "stddev": values.std(),
            "variance": values.var(),
        }
        assert {key: column.get(key, np.nan) for key in moments} == approx(moments, rel=1e-9, nan_ok=True), (
            name
        )
        quantiles = {str(share): values.quantile(share) for share in (0.05, 0.25, 0.5, 0.75, 0.95)}
        assert column["quantiles"] == approx(quantiles, rel=1e-9), name
    if kind in ("number", "date"):
        edges = column["histogram"]["edges"]
        if kind == "date":
            edges, values = (
                pd.to_datetime(each, utc=True).astype("datetime64[us, UTC]") for each in (edges, values)
            )
            edges, values = edges.astype("int64"), values.astype("int64")
        assert column["histogram"]["counts"] == list(np.histogram(values, edges)[0]), name


def _items(row):
    return row if isinstance(row, list) else row.tolist()


def _hashable(value):
    if isinstance(value, np.ndarray | list):
        return tuple(map(_hashable, _items(value)))
    return tuple(map(_hashable, value.values())) if isinstance(value, dict) else str(value)


def _assert_same(kind, found, expected):
    if kind == "date":
        found, expected = ([pd.to_datetime(value, utc=True) for value in each] for each in (found, expected))
    if kind == "text":
        expected = [text if len(text) <= 200 else text[:199] + "…" for text in expected]
    assert found == list(expected)
