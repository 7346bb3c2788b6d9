"""Checks of time across clock changes, offsets and months of unequal length."""

import duckdb
import pytest

from assay import checks as c
from assay.checks import each, expr
from assay.checks.run import evaluate


@pytest.fixture(scope="module")
def con():
    with duckdb.connect() as con:
        yield con


@pytest.fixture
def run(con):
    def run(query, check, zone="Europe/Berlin"):
        con.execute(f"SET TimeZone = '{zone}'; CREATE OR REPLACE TABLE t AS {query}")
        return evaluate(con, "t", [check])[0]

    return run


def two_days(first, step="1 HOUR", value="range"):
    start = f"TIMESTAMPTZ '{first} 00:00+00'"
    return f"SELECT {value} AS a FROM range({start}, {start} + INTERVAL 48 HOUR, INTERVAL {step})"


def column(kind, *values):
    return f"SELECT CAST(unnest({list(values)}) AS {kind}) AS a"


@pytest.mark.parametrize("first", ["2024-03-30", "2024-10-26"])
@pytest.mark.parametrize("value", ["range", "CAST(range AS VARCHAR)"])
@pytest.mark.parametrize(("interval", "unit", "due"), [(1, "hour", 48), (2, "hour", 24), (15, "minute", 192)])
def test_a_clock_change_leaves_no_period_out(run, first, value, interval, unit, due):
    result = run(two_days(first, f"{interval} {unit}", value), c.no_missing_periods("a", unit, interval))
    assert (result.status, result.examined) == ("pass", due)


@pytest.mark.parametrize(("hour", "shown"), [("00", "02:00:00+02"), ("01", "02:00:00+01")])
@pytest.mark.parametrize("limits", [{}, {"start": "2024-10-26T00:00Z", "end": expr("max(a)")}])
def test_either_of_the_repeated_hours_can_be_missing(run, hour, shown, limits):
    rows = f"{two_days('2024-10-26')} WHERE a <> TIMESTAMPTZ '2024-10-27 {hour}:00+00'"
    result = run(rows, c.no_missing_periods("a", "hour", **limits))
    assert result.detail == f"1 of 48 periods fails: missing 2024-10-27 {shown}"


def test_the_repeated_hour_is_as_usual(run):
    rows = "FROM range(TIMESTAMPTZ '2024-10-01', TIMESTAMPTZ '2024-10-27 02:00+00', INTERVAL 1 HOUR) AS r(a)"
    assert run(rows, c.as_usual(by="a", datepart="hour")).status == "pass"


def test_hours_and_days_begin_by_the_local_clock(run):
    rows = column("TIMESTAMPTZ", "2024-01-01 10:05", "2024-01-01 11:55")
    assert run(rows, c.no_missing_periods("a", "hour"), "Asia/Kolkata").detail == "0 of 2 periods fail"
    rows = column("TIMESTAMPTZ", "2024-03-30 00:10", "2024-03-31 23:50", "2024-04-01 00:10")
    assert run(rows, c.no_missing_periods("a")).detail == "0 of 3 periods fail"


@pytest.mark.parametrize(
    ("rows", "as_of", "status"),
    [
        (column("TIMESTAMPTZ", "2024-01-01 10:00+00"), "2024-01-01T11:30:00Z", "fail"),
        (column("TIMESTAMPTZ", "2024-01-01 10:00+00"), "2024-01-01 15:30 +05:00", "pass"),
        (column("TIMESTAMPTZ", "2024-01-01 10:00+00"), "2024-01-01 11:30", "pass"),
        (column("TIMESTAMP", "2024-01-01 11:00"), "2024-01-01 11:30 UTC", "fail"),
        (column("TIMESTAMP", "2024-01-01 11:00"), expr("'2024-01-01T11:30Z'"), "fail"),
        (column("VARCHAR", "2024-01-01 15:00 +05:00"), "2024-01-01 12:30", "fail"),
        (column("TIMESTAMPTZ", "2024-03-31 00:45+00"), "2024-03-31T01:15Z", "pass"),
        (column("TIMESTAMPTZ", "2024-10-27 00:15+00"), "2024-10-27T01:45Z", "fail"),
    ],
)
def test_recency_measures_the_time_that_has_passed(run, rows, as_of, status):
    assert run(rows, c.recency("a", "hour", 1, as_of=as_of)).status == status


@pytest.mark.parametrize("kind", ["TIMESTAMP", "TIMESTAMP_NS", "TIMESTAMPTZ"])
def test_a_bound_in_text_keeps_its_offset(run, kind):
    rows, noon = column(kind, "2024-01-01 12:00"), "2024-01-01T11:00:00Z"
    for check in (
        c.accepted_range("a", noon, noon),
        c.aggregate_between("max(a)", noon, noon),
        c.accepted_values("a", [noon]),
        c.accepted_values(each("both"), [noon]),
        c.no_missing_periods("a", "hour", start=noon, end=noon),
    ):
        assert run(f'SELECT a, [a, a] AS "both" FROM ({rows})', check).status == "pass", check.name
    assert run(rows, c.not_accepted_values("a", [noon])).status == "fail"
    assert run(column("VARCHAR", noon), c.accepted_range("a", noon, noon)).status == "pass"


@pytest.mark.parametrize(
    ("start", "days", "detail"),
    [
        ("2024-01-15", ["01-20", "02-10", "03-20"], "1 of 3 periods fails: missing 2024-02-15"),
        ("2024-01-15", ["02-14", "02-15", "04-14"], "0 of 3 periods fail"),
        ("2024-01-31", ["01-31", "02-29", "03-31", "04-30"], "0 of 4 periods fail"),
        ("2024-01-31", ["02-28", "03-31"], "1 of 3 periods fails: missing 2024-02-29"),
        ("2024-01-01", ["01-31", "03-01"], "1 of 3 periods fails: missing 2024-02-01"),
    ],
)
def test_months_begin_on_the_day_of_start(run, start, days, detail):
    rows = column("DATE", *(f"2024-{day}" for day in days))
    assert run(rows, c.no_missing_periods("a", "month", start=start)).detail == detail


def test_a_year_runs_from_start_to_the_period_of_end(run):
    check = c.no_missing_periods("a", "year", start="2021-04-06", end="2024-04-05")
    result = run(column("DATE", "2022-04-05", "2023-04-06"), check)
    assert result.detail == "1 of 3 periods fails: missing 2022-04-06"


@pytest.mark.parametrize("limit", [{"start": "2024-02-01"}, {"end": "2023-12-01"}])
def test_limits_that_leave_no_period_are_named(run, limit):
    result = run(column("DATE", "2024-01-01", "2024-01-03"), c.no_missing_periods("a", **limit))
    assert (result.status, result.detail) == ("empty", "Nothing was examined: no row lies from start to end")
