"""Checks of order and time."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from assay.checks.columns import Column, Expr
from assay.checks.custom import define
from assay.checks.model import GroupRule, QueryRule, RowRule, Rule, several
from assay.checks.subject import Subject, listed
from assay.core.errors import AssayError, nearest

_CLOCK = ("microsecond", "millisecond", "second", "minute", "hour")
_MONTHLY = ("month", "quarter", "year")
_CALENDAR = ("day", "week", *_MONTHLY)
LOCAL_ORIGIN = "TIMESTAMPTZ '2000-01-03'"  # time_bucket's own, at midnight here and not in UTC
_GAPS = {"allowed": "<=", "not_allowed": "=", "required": "<"}


def _unit(datepart: str) -> str:
    unit = str(datepart).lower().removesuffix("s")
    if unit not in _CLOCK + _CALENDAR:
        raise AssayError(f"There is no datepart {datepart!r}. {nearest(unit, _CLOCK + _CALENDAR)}")
    return unit


def _duration(interval: int, datepart: str, least: int = 1) -> str:
    if not isinstance(interval, Integral) or interval < least:
        raise AssayError(f"interval is a whole number from {least} up, not {interval!r}.")
    return f"INTERVAL '{interval} {_unit(datepart)}'"


def _moment(table: Subject, value: Any, kind: str) -> str:
    """A point in time. SQL sees all groups, so `expr("max(day)")` is the same in each group."""
    if isinstance(value, Expr):
        moment = table.instant(value) or table.sql(value)
        return f"(SELECT max(_moment) FROM (SELECT CAST({moment} AS {kind}) AS _moment FROM {table.rows}))"
    return f"CAST({table.value(value, kind)} AS {kind})"


@define
def increasing(
    table: Subject, column_name: Column, order_by: Column | Sequence[Column], strictly: bool = False
) -> Rule:
    """In the order of `order_by`, no value is below the one before it or, with `strictly`, equal to it."""
    order, value = [table.column(column) for column in several(order_by)], table.column(column_name)
    present = " AND ".join(f"{sql} IS NOT NULL" for sql in (*order, value))
    sound = f"NOT isnan({value})" if table.is_float(column_name) else "TRUE"
    # Unusable rows get a partition of their own, so that a NULL cannot hide a fall across it.
    previous = f"lag({value}) {table.over([*order, value], [f'({present} AND {sound})'])}"
    rises = f"coalesce({value} {'>' if strictly else '>='} {previous}, TRUE)"
    return RowRule(f"CASE WHEN {present} THEN {sound} AND {rises} END", {"previous": previous})


@define
def sequential_values(
    table: Subject, column_name: Column, interval: Any = 1, datepart: str | None = None
) -> Rule:
    """Sorted, each value is the one before it plus `interval`, in units of `datepart` for times."""
    value = table.column(column_name)
    step = _duration(interval, datepart) if datepart else table.value(interval)
    previous = f"lag({value}) {table.over([value])}"
    sound = f"NOT isnan({value}) AND " if table.is_float(column_name) else ""
    follows = f"{value} = {previous} + {step}"
    if datepart and _unit(datepart) in _MONTHLY:  # 31 March follows 29 February
        next_day = f"{previous} + INTERVAL '1 day'"
        earlier = f"coalesce(lag({value}, 2) {table.over([value])}, {previous}) + INTERVAL '1 day'"
        are_ends = f"day({next_day}) = 1 AND day({earlier}) = 1"
        follows += f" OR ({are_ends} AND {value} + INTERVAL '1 day' = {next_day} + {step})"
    return RowRule(
        f"CASE WHEN {value} IS NOT NULL THEN {sound}coalesce({follows}, TRUE) END", {"previous": previous}
    )


@define(named_by=["lower_bound_column", "upper_bound_column"])
def mutually_exclusive_ranges(
    table: Subject,
    lower_bound_column: str,
    upper_bound_column: str,
    partition_by: str | Sequence[str] | None = None,
    gaps: str = "allowed",
    zero_length_range_allowed: bool = False,
) -> Rule:
    """No range overlaps the next. `gaps` between them are "allowed", "not_allowed" or "required"."""
    if gaps not in _GAPS:
        raise AssayError(f"gaps cannot be {gaps!r}. {nearest(str(gaps), _GAPS)}")
    partition = [table.sql(sql) for sql in several(partition_by)]
    bounds = (table.sql(sql) for sql in (lower_bound_column, upper_bound_column))
    lower, upper = (table.instant(Expr(sql)) or sql for sql in bounds)
    following = f"lead({lower}) {table.over([lower, upper], partition)}"
    # A NULL bound fails, as in dbt-utils: skipping it would hide an open range that overlaps all later ones.
    return RowRule(
        f"coalesce({lower} {'<=' if zero_length_range_allowed else '<'} {upper}, FALSE)"
        f" AND coalesce({upper} {_GAPS[gaps]} {following}, TRUE)",
        {"next_lower_bound": following},
    )


@define(named_by=["column_name", "field"])
def recency(
    table: Subject,
    column_name: Column | None = None,
    datepart: str = "day",
    interval: int = 1,
    ignore_time_component: bool = False,
    as_of: Any = None,
    field: Column | None = None,
) -> Rule:
    """The latest value is at most `interval` `datepart`s before `as_of`, or now. `field` is dbt's name."""
    column = column_name or field
    if column is None or (column_name and field):
        raise AssayError("Give one column, as the first argument or as field.")
    instant = table.instant(column)
    exact = "TIMESTAMPTZ" if instant else "TIMESTAMP"
    kind = "DATE" if ignore_time_component else exact
    latest = f"max(CAST({instant or table.column(column)} AS {kind}))"
    now = f"CAST(now() AS {exact})" if as_of is None else _moment(table, as_of, exact)
    return GroupRule(
        f"coalesce({latest} >= CAST({now} - {_duration(interval, datepart, least=0)} AS {kind}), FALSE)",
        f"coalesce('the latest is ' || CAST({latest} AS VARCHAR), 'only NULLs')",
        on_empty="fail",
    )


@define
def no_missing_periods(
    table: Subject,
    column_name: Column,
    datepart: str = "day",
    interval: int = 1,
    start: Any = None,
    end: Any = None,
) -> Rule:
    """Each group has a row in each period of `interval` `datepart`s, from the table's first to its last.

    `start` and `end` set other limits, and the periods are then counted from `start`.
    """
    length, unit = _duration(interval, datepart), _unit(datepart)
    # Days are the calendar's. Hours are time that passes, even while the clocks are changed.
    instant = table.instant(column_name) if unit in _CLOCK else None
    kind, origin = ("TIMESTAMPTZ", LOCAL_ORIGIN) if instant else ("TIMESTAMP", "")
    origin = origin if start is None else _moment(table, start, kind)
    # time_bucket begins each month on the 1st. Ours begin on the day of `start`, or their last if earlier.
    day = f"CAST(day({origin}) AS INTEGER)" if origin and unit in _MONTHLY else ""

    def period(moment: str) -> str:
        if day:
            is_early = f"day({moment}) < {day} AND day({moment} + INTERVAL '1 day') > 1"
            moment = f"CASE WHEN {is_early} THEN {moment} - INTERVAL '1 month' ELSE {moment} END"
        return f"time_bucket({listed(*filter(None, [length, moment, origin]))})"

    first = "min(_period)" if start is None else period(origin)
    last = "max(_period)" if end is None else period(_moment(table, end, kind))
    own = period(instant or f"CAST({table.column(column_name)} AS TIMESTAMP)")
    keys = table.key_names
    same = " AND ".join(f"_grid.{key} IS NOT DISTINCT FROM _seen.{key}" for key in (*keys, "_period"))
    groups = f"SELECT DISTINCT {listed(*keys, '1 AS _one')} FROM _seen"
    grid = (
        f"WITH _seen AS (SELECT {listed(*table.keys, own)} AS _period, count(*) AS _rows FROM {table.rows}"
        f" GROUP BY {listed(*keys, '_period')}),"
        f" _periods AS (SELECT unnest(generate_series(_first, _last, {length})) AS _period"
        f" FROM (SELECT {first} AS _first, {last} AS _last, count(*) FROM _seen)),"
        f" _grid AS (SELECT * FROM ({groups}) CROSS JOIN _periods),"
        f" _missing AS (SELECT * FROM _grid ANTI JOIN _seen ON {same})"
    )
    shown = "CAST(_period AS DATE)" if unit in _CALENDAR else "_period"
    if day:
        shown = f"least({shown} + {day}, CAST(_period + INTERVAL '1 month' AS DATE)) - 1"
    tallies = (
        f"SELECT {listed(*keys, 'NULL AS _gap')}, 1 AS _due, 0 AS _null FROM _grid"
        f" UNION ALL SELECT {listed(*keys, shown)}, 0, 0 FROM _missing"
        f" UNION ALL SELECT {listed(*keys, 'NULL')}, 0, _rows FROM _seen WHERE _period IS NULL"
    )
    return QueryRule(
        f"{grid} SELECT {listed(*keys, 'sum(_due) AS examined')}, count(_gap) AS failed,"
        " sum(_null) AS skipped, concat('missing ', array_to_string(min(_gap, 2), ', '),"
        " CASE WHEN count(_gap) > 3 THEN ', …' END,"
        " CASE WHEN count(_gap) > 2 THEN concat(', ', max(_gap)) END) AS note"
        f" FROM ({tallies}){table.by_group}",
        f"{grid} SELECT {listed(*table.named_keys, shown)} AS missing_period FROM _missing",
        unit="period",
        on_empty="fail" if all(limit and not isinstance(limit, Expr) for limit in (start, end)) else "empty",
        why_empty="" if start is None and end is None else "no row lies from start to end",
    )
