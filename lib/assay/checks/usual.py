"""`as_usual`: the newest period of a table, held against the periods before it."""

from assay.checks.columns import Column
from assay.checks.custom import define
from assay.checks.model import QueryRule, Rule, share_of
from assay.checks.series import LOCAL_ORIGIN
from assay.checks.subject import Subject, listed
from assay.core.errors import AssayError, nearest

# How many periods lie between two that are alike: a Monday is like other Mondays.
_CYCLES = {"hour": 7 * 24, "day": 7, "week": 1, "month": 1, "quarter": 1, "year": 1}
MOST_COMPARED, FEWEST_COMPARED = 5, 3
# The median step between two periods is about one standard deviation of normal noise.
STEPS_ALLOWED = 4


@define(named_by=["expression", "by"])
def as_usual(
    table: Subject,
    expression: str = "count(*)",
    by: Column | None = None,
    datepart: str = "day",
    within: str = "25%",
) -> Rule:
    """An aggregate of the newest period of `by` is near the median of the like periods before it.

    Near is `within` that median, or further where the earlier periods themselves vary more.
    """
    unit, share = str(datepart).lower().removesuffix("s"), share_of(within)
    if by is None:
        raise AssayError('Name the column of dates or times, as in by="ordered_on".')
    if unit not in _CYCLES:
        raise AssayError(f"datepart cannot be {datepart!r}. {nearest(unit, _CYCLES)}")
    if share is None:
        raise AssayError(f'within is a share such as "25%", not {within!r}.')
    keys = table.key_names
    newest, last = (name if unit == "hour" else f"CAST({name} AS DATE)" for name in ("_newest", "_last"))
    # After such a gap there is too little to compare with. A mistyped year would leave the check idle.
    is_stray = f"coalesce(_gap > {(MOST_COMPARED - FEWEST_COMPARED + 1) * _CYCLES[unit]}, FALSE)"
    # One odd period makes two large steps, which can be half of them, so it is their lower median.
    spread = f"greatest(_steps[(length(_steps) + 1) // 2], {_median('_shares')} * abs(_usual))"
    is_known = f"coalesce(length(_alike), 0) >= {FEWEST_COMPARED}"
    judged = (
        f"WITH {_earlier_and_now(table, expression, by, unit)},"
        f" _expected AS (SELECT *, {_median('_alike')} AS _usual FROM _summed CROSS JOIN _gaps),"
        f" _allowed AS (SELECT *, {newest} AS _period, {is_known} AS _known, {is_stray} AS _stray,"
        f" greatest({float(share)} * abs(_usual), {STEPS_ALLOWED} * {spread}) AS _margin FROM _expected),"
        " _judged AS (SELECT *, _stray OR (_known AND abs(coalesce(_now, 0) - _usual) > _margin) AS _fails"
        " FROM _allowed)"
    )
    now, low, high = (
        f"coalesce(printf('%.12g', round({value}, 4)), 'nothing')"
        for value in ("_now", "_usual - _margin", "_usual + _margin")
    )
    alike = {"hour": "weeks with the same hour", "day": "weeks with the same weekday"}.get(unit, f"{unit}s")
    return QueryRule(
        f"{judged} SELECT {listed(*keys, 'CAST(_known OR _stray AS INTEGER) AS examined')},"
        " CAST(_fails AS INTEGER) AS failed, 0 AS skipped,"
        f" CASE WHEN _stray THEN concat(_period, ' is the newest, and comes long after ', {last})"
        f" ELSE concat(_period, ' has ', {now}, ', and from ', {low}, ' to ', {high}, ' is usual') END"
        " AS note FROM _judged",
        f"{judged} SELECT {listed(*table.named_keys, '_period AS period')}, _now AS found, _usual AS usual,"
        " _usual - _margin AS lowest, _usual + _margin AS highest FROM _judged WHERE _fails",
        unit="period",
        why_empty=f"it takes {FEWEST_COMPARED} earlier {alike}, among the last {MOST_COMPARED}",
        is_all_or_nothing=True,
    )


def _earlier_and_now(table: Subject, expression: str, by: Column, unit: str) -> str:
    """CTEs. `_summed` has each group's newest value and sorted lists of the earlier ones.

    `_gaps` has the period before the newest, and how far back it lies.
    """
    keys, cycle = table.key_names, _CYCLES[unit]
    period = f"date_trunc('{unit}', CAST({table.column(by)} AS TIMESTAMP))"
    if unit == "hour" and (instant := table.instant(by)):  # an hour that the clocks repeat is two periods
        period = f"time_bucket(INTERVAL '1 hour', {instant}, {LOCAL_ORIGIN})"
    value = f"CAST({table.sql(expression)} AS DOUBLE)"
    ends = "CAST(_start AS TIMESTAMP), CAST(_newest AS TIMESTAMP)"
    back = f"date_diff('day', {ends}) // 7" if unit == "week" else f"date_diff('{unit}', {ends})"
    like_one_before = (
        f"lag(_value) OVER (PARTITION BY {listed(*keys, f'_back % {cycle}')} ORDER BY _back DESC)"
    )
    is_earlier, is_alike = "_back > 0", f"_back > 0 AND _back % {cycle} = 0"
    step = "abs(_value - _before)"
    # As shares, the steps of all weekdays can be pooled, though their levels differ.
    share = f"CASE WHEN _value = _before THEN 0 ELSE 2 * {step} / (abs(_value) + abs(_before)) END"
    return (
        f"_periods AS (SELECT {listed(*table.keys, period)} AS _start, {value} AS _value FROM {table.rows}"
        f" GROUP BY {listed(*keys, '_start')}),"
        f" _placed AS (SELECT *, {back} AS _back"
        " FROM _periods CROSS JOIN (SELECT max(_start) AS _newest FROM _periods)),"
        " _gaps AS (SELECT min(_back) AS _gap, max(_start) AS _last FROM _placed WHERE _back > 0),"
        f" _recent AS (SELECT *, {like_one_before} AS _before FROM _placed"
        f" WHERE _back <= {MOST_COMPARED * cycle}"
        " AND (isfinite(_value) OR (_back = 0 AND _value IS NOT NULL))),"
        f" _summed AS (SELECT {listed(*keys, 'max(_newest) AS _newest')},"
        " max(_value) FILTER (_start = _newest) AS _now,"
        f" list_sort(list(_value) FILTER ({is_alike})) AS _alike,"
        f" list_sort(list({step}) FILTER ({is_alike} AND _before IS NOT NULL)) AS _steps,"
        f" list_sort(list({share}) FILTER ({is_earlier} AND _before IS NOT NULL)) AS _shares"
        f" FROM _recent{table.by_group})"
    )


def _median(values: str) -> str:
    """Of a sorted list. Spark runs this, and not DuckDB's own `median`."""
    return f"(({values}[(length({values}) + 1) // 2] + {values}[length({values}) // 2 + 1]) / 2)"
