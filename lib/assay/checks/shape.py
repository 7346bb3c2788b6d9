"""Checks of a table, or of each group in it, as a whole."""

from itertools import pairwise
from typing import Any

import duckdb

from assay.checks.columns import Column, Expr
from assay.checks.custom import define
from assay.checks.model import GroupRule, QueryRule, Rule, several
from assay.checks.subject import Subject, listed
from assay.checks.values import within
from assay.core import database
from assay.core.errors import AssayError, nearest
from assay.core.number_types import FLOATS
from assay.core.sql_text import Token, literal, tokens
from assay.record.query_uses import respelt


@define
def at_least_one(table: Subject, column_name: Column) -> Rule:
    """At least one value is not NULL."""
    return GroupRule(f"count({table.column(column_name)}) > 0", "'only NULLs'", on_empty="fail")


@define
def not_constant(table: Subject, column_name: Column) -> Rule:
    """There are at least two different values."""
    value = table.column(column_name)
    return GroupRule(f"min({value}) <> max({value})", f"concat('always ', min({value}))", needs=value)


@define
def not_null_proportion(table: Subject, column_name: Column, at_least: float, at_most: float = 1) -> Rule:
    """The share of values that are not NULL lies between `at_least` and `at_most`, each from 0 to 1."""
    if isinstance(at_least, str) or isinstance(at_most, str) or not 0 <= at_least <= at_most <= 1:
        raise AssayError("at_least and at_most are shares from 0 to 1, the smaller first.")
    share = f"count({table.column(column_name)}) / count(*)"
    bounds = (f"CAST('{float(bound)}' AS DOUBLE)" for bound in (at_least, at_most))
    return GroupRule(
        f"{share} BETWEEN {' AND '.join(bounds)}", f"concat(round(100 * {share}, 2), '% not NULL')"
    )


@define(named_by=[])
def row_count(table: Subject, min_value: Any = 1, max_value: Any = None) -> Rule:
    """The number of rows lies within the bounds."""
    holds = within(table, "count(*)", min_value, max_value, inclusive=True, kind="BIGINT")
    note = f"concat('expected ', {_bounds(table, min_value, max_value)})"
    if (
        min_value in (0, None)
        and max_value is not None
        and table.con.execute(f"FROM {table.whole} LIMIT 1").fetchall()
    ):
        return GroupRule(holds, note, on_empty="pass")  # of the table's rows, none meets its `where`
    return GroupRule(holds, note, on_empty="empty" if min_value == 0 else "fail")


@define
def aggregate_between(
    table: Subject, expression: str, min_value: Any = None, max_value: Any = None, inclusive: bool = True
) -> Rule:
    """An aggregate such as `"avg(rating)"` lies within the bounds."""
    value, kind = table.sql(_counting_from_0(str(expression))), table.type_of(Expr(str(expression)))
    # Rounded, since the last digits of a parallel sum differ from run to run.
    found = f"printf('%.10g', {value})" if kind in FLOATS else value
    holds = within(table, value, min_value, max_value, inclusive, kind)
    of_no_rows = table.con.execute(f"SELECT {value}, {holds} FROM {table.whole} WHERE FALSE").fetchall()
    return GroupRule(
        holds,
        f"concat('found ', {found}, ', expected ', {_bounds(table, min_value, max_value)})",
        on_empty="fail" if of_no_rows == [(0, False)] else "empty",  # as a count does that must not be 0
    )


def _counting_from_0(sql: str) -> str:
    """DuckDB's count_if is NULL where it has only NULLs to count, and that would skip the group."""
    words, changes = tokens(sql), dict[Token, str]()
    for place, (name, opening) in enumerate(pairwise(words)):
        closing = (token for token in words[place + 2 :] if token.depth == name.depth)
        if name.word in ("count_if", "countif") and opening.word == "(" and (end := next(closing, None)):
            changes |= {name: "count", opening: "(CASE WHEN ", end: " THEN 1 END)"}
    return respelt(sql, changes)


def _bounds(table: Subject, low: Any, high: Any) -> str:
    if low is None or high is None:
        return f"'at most ', {table.value(high)}" if low is None else f"'at least ', {table.value(low)}"
    return f"{table.value(low)}, ' to ', {table.value(high)}"


@define
def has_columns(table: Subject, columns: Any, exactly: bool = False) -> Rule:
    """The table has these columns: names, or a dict of names and types. With `exactly`, it has no others."""
    wanted = columns if isinstance(columns, dict) else dict.fromkeys(several(columns))
    if not wanted:
        raise AssayError("Give at least one column.")
    problems = {name: _problem(table, name, kind) for name, kind in wanted.items()}
    if exactly:
        problems |= {name: "is not expected" for name in table.types if name not in table.used}
    values = listed(*(f"({literal(name)}, {literal(problem)})" for name, problem in problems.items()))
    found = f"(VALUES {values}) AS _columns(column_name, problem)"
    return QueryRule(
        f"SELECT count(*) AS examined, count(problem) AS failed, 0 AS skipped, NULL AS note FROM {found}",
        f"SELECT * FROM {found} WHERE problem IS NOT NULL",
        unit="column",
        grouped=False,
    )


def _problem(table: Subject, name: str, kind: str | None) -> str | None:
    if not table.spelling(name):
        return f"is missing. {nearest(name, table.types)}"
    table.column(name)
    if kind is None:
        return None
    try:  # DuckDB's own spelling, so that TEXT is VARCHAR
        expected = database.type_of(table.con, f"SELECT CAST(NULL AS {kind})")
    except duckdb.Error:
        raise AssayError(f"{kind!r}, given for {name}, is not a DuckDB type.") from None
    return None if table.type_of(name) == expected else f"is {table.type_of(name)}, not {expected}"
