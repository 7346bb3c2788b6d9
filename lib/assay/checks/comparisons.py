"""Checks that hold a table against another, or against its last published version."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from numbers import Real
from typing import Any

import duckdb

from assay.checks.columns import Column
from assay.checks.custom import define
from assay.checks.model import QueryRule, Rule, several, share_of
from assay.checks.shape import has_columns
from assay.checks.subject import Subject, listed, numbered, unrounded
from assay.core.errors import AssayError, nearest
from assay.core.number_types import FLOATS
from assay.core.sql_text import literal, quote
from assay.record import LAYERS

NO_PREVIOUS = "there is no comparable published table"


def _side_by_side(
    table: Subject, other: Subject, ours: Sequence[str] = (), theirs: Sequence[str] = ()
) -> str:
    """How often each group and value occurs on either side. A union loses no NULL key, as a join would."""
    names = [*table.key_names, *(f"_value{number}" for number in range(len(ours)))]
    return (
        f"(SELECT {listed(*names, 'count(_ours) AS _here')}, count(*) - count(_ours) AS _there FROM ("
        f"SELECT {listed(*table.keys, *numbered('_value', ours), '1 AS _ours')} FROM {table.rows}"
        f" UNION ALL SELECT {listed(*other.keys, *theirs, 'NULL')} FROM {other.rows})"
        f"{f' GROUP BY {listed(*names)}' if names else ''})"
    )


def _row_counts(table: Subject, compare_model: Any, examined: str, failed: str) -> Rule:
    other = table.other(compare_model, grouped=True)
    both = _side_by_side(table, other)
    return QueryRule(
        f"SELECT {listed(*table.key_names, examined)} AS examined, {failed} AS failed, 0 AS skipped,"
        f" concat(_here, ' here, ', _there, ' in ', {literal(other.label)}) AS note FROM {both}",
        f"SELECT {listed(*table.named_keys, '_here AS rows_here')}, _there AS rows_there"
        f" FROM {both} WHERE {failed} > 0",
    )


def _same_rows(
    table: Subject, other: Subject, ours: Sequence[str], theirs: Sequence[str], names: list[str]
) -> QueryRule:
    both = _side_by_side(table, other, ours, theirs)
    keys = [
        key for key, label in zip(table.named_keys, table.group_labels, strict=True) if label not in names
    ]
    values = [f"_value{number} AS {quote(name)}" for number, name in enumerate(names)]
    return QueryRule(
        f"SELECT {listed(*table.key_names, 'sum(greatest(_here, _there)) AS examined')},"
        f" sum(abs(_here - _there)) AS failed, 0 AS skipped, NULL AS note FROM {both}{table.by_group}",
        f"SELECT {listed(*keys, *values)}, _here AS rows_here, _there AS rows_there"
        f" FROM {both} WHERE _here <> _there",
    )


@define
def equal_rowcount(table: Subject, compare_model: Any) -> Rule:
    """The table has as many rows as `compare_model`."""
    return _row_counts(table, compare_model, "greatest(_here, _there)", "abs(_here - _there)")


@define
def fewer_rows_than(table: Subject, compare_model: Any) -> Rule:
    """The table has fewer rows than `compare_model`."""
    return _row_counts(table, compare_model, "_here", "least(_here, greatest(_here - _there + 1, 0))")


def _rounded(side: Subject, column: Column, precision: int | None) -> str:
    """A FLOAT is widened first, or its 0.1 would not be a DOUBLE's."""
    value, kind = side.column(column), "" if precision is None else side.type_of(column).partition("(")[0]
    if kind not in (*FLOATS, "DECIMAL"):
        return value
    return f"round({f'CAST({value} AS DOUBLE)' if kind == 'FLOAT' else value}, {literal(precision)})"


def _comparable(
    table: Subject, column: Column, other: Subject, field: Column, precision: int | None = None
) -> tuple[str, str]:
    values = _rounded(table, column, precision), _rounded(other, field, precision)
    return unrounded(*values, table.type_of(column), other.type_of(field))


@define
def equality(
    table: Subject,
    compare_model: Any,
    compare_columns: Sequence[Column] | None = None,
    exclude_columns: Sequence[str] | None = None,
    precision: int | None = None,
) -> Rule:
    """Both tables hold the same rows, equally often. Numbers are rounded to `precision` decimals first."""
    other = table.other(compare_model, grouped=True)
    if compare_columns and exclude_columns:
        raise AssayError("Give compare_columns or exclude_columns, not both.")
    for name in several(exclude_columns):
        if not table.spelling(name) and not other.spelling(name):
            raise AssayError(
                f"Neither table has a column {name!r}. {nearest(name, table.types | other.types)}"
            )
    excluded = {table.spelling(name) for name in several(exclude_columns)}
    columns = several(compare_columns) or tuple(name for name in table.types if name not in excluded)
    if not columns:
        raise AssayError("No column is left to compare.")
    ignored = {name.lower() for name in several(exclude_columns)}
    theirs = [name for name in other.types if name.lower() not in ignored]
    if not compare_columns and not all(map(table.spelling, theirs)):
        return has_columns(theirs).rule(table)

    here, there = zip(*(_comparable(table, c, other, c, precision) for c in columns), strict=True)
    names = [table.spelling(column) or str(column) for column in columns]
    return replace(_same_rows(table, other, here, there, names), same_as=other.label)


@define(named_by=["column_name", "to"])
def cardinality_equality(table: Subject, column_name: Column, to: Any, field: Column | None = None) -> Rule:
    """Each value occurs as often here as in column `field` of table `to`."""
    other = table.other(to, grouped=True)
    ours, theirs = _comparable(table, column_name, other, field or column_name)
    return _same_rows(table, other, [ours], [theirs], [table.spelling(column_name) or str(column_name)])


def _measured(side: Subject, expression: str, *columns: str) -> str:
    """One row per group, with the aggregate and the number of rows put into `columns`."""
    filled = (column.format(value=f"CAST({side.sql(expression)} AS DOUBLE)") for column in columns)
    return f"SELECT {listed(*side.keys, *filled)} FROM {side.rows}{side.by_group}"


def _published(table: Subject, expression: str) -> str | None:
    relation = table.catalog.lookup("previous", table.relation.name) if table.catalog.has_previous else None
    if relation is None:
        return None
    try:
        sql = _measured(table.alike(relation), expression, "NULL", "{value}", "count(*)")
        table.catalog.types(f"({sql})")
    except (AssayError, duckdb.BinderException):  # it lacks a column that the table has gained since
        return None
    return sql


@define(named_by=["limit", "expression"])
def changed_at_most(table: Subject, limit: float | str, expression: str = "count(*)") -> Rule:
    """An aggregate is within `limit` of the last published one: a number, or a share such as `"10%"`."""
    if share_of(limit) is None and not (isinstance(limit, Real) and float(limit) >= 0):
        raise AssayError(f'limit is a number, or a share such as "10%", not {limit!r}.')
    home, layer = table.label.partition(".")[0], table.catalog.layer
    if layer and home in LAYERS and home != layer:
        raise AssayError(f"Only the last {layer} is there to compare with. Put it in the notebook of {home}.")
    before = copy(table)
    before.rows = table.rows.replace(table.whole, quote("previous", table.relation.name), 1)
    compared = _change(table, limit, expression, _measured(before, expression, "NULL", "{value}", "count(*)"))
    return replace(_change(table, limit, expression, _published(table, expression)), compared=compared)


def _change(table: Subject, limit: float | str, expression: str, theirs: str | None) -> QueryRule:
    share = share_of(limit)
    ours = _measured(table, expression, "{value} AS _now", "NULL AS _before", "count(*) AS _rows")
    both = (
        f"(SELECT {listed(*table.key_names, 'max(_now) AS _now')}, CAST(max(_before) AS DOUBLE) AS _before,"
        f" max(_rows) AS _rows FROM ({f'{ours} UNION ALL {theirs}' if theirs else f'{ours} LIMIT 0'})"
        f"{table.by_group})"
    )
    change = "abs(coalesce(_now, 0) - coalesce(_before, 0))"
    if limit:  # as doubles, 20.69 - 20.59 is a little more than 0.1
        change = f"({change} - 1e-15 * abs(coalesce(_before, 0)))"
    too_much = f"{change} > {literal(limit)}"
    if share is not None:
        too_much = f"{change} * {share.denominator} > abs(coalesce(_before, 0)) * {share.numerator}"
    fails, known = f"(isnan({change}) OR {too_much})", "coalesce(_now, _before) IS NOT NULL"
    now, before = (f"coalesce(printf('%.12g', {value}), 'nothing')" for value in ("_now", "_before"))
    return QueryRule(
        f"SELECT {listed(*table.key_names, f'CASE WHEN {known} THEN _rows END AS examined')},"
        f" CASE WHEN {fails} THEN _rows END AS failed, CASE WHEN NOT ({known}) THEN _rows END AS skipped,"
        f" concat('was ', {before}, ', is ', {now}) AS note FROM {both}",
        f"SELECT {listed(*table.named_keys, '_before AS previous')}, _now AS now FROM {both} WHERE {fails}",
        why_empty="" if theirs else NO_PREVIOUS,
        is_all_or_nothing=True,
    )
