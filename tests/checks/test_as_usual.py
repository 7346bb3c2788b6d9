"""`as_usual` on invented daily orders: quiet through weekends, noise and growth, and loud on a bad day."""

import datetime as dt
import random

import duckdb
import pandas as pd
import pytest

from assay import AssayError
from assay.checks import as_usual
from assay.checks.run import evaluate

MONDAY = dt.date(2024, 1, 1)


@pytest.fixture(scope="module")
def con():
    with duckdb.connect() as con:
        yield con


def weekly(days):
    """100 on weekdays, and 10 at weekends."""
    return [10 if day % 7 > 4 else 100 for day in range(days)]


def orders(amounts, shop="a"):
    days = [MONDAY + dt.timedelta(number) for number in range(len(amounts))]
    return pd.DataFrame({"shop": shop, "day": days, "amount": amounts})


def judge(con, frame, **options):
    return evaluate(con, frame, [as_usual("sum(amount)", by="day", **options)])[0]


@pytest.mark.parametrize(
    ("amounts", "status"),
    [
        (weekly(21), "empty"),
        (weekly(22), "pass"),
        (weekly(35), "pass"),
        ([*weekly(35), 10], "fail"),  # a Monday like a Sunday
        ([*weekly(34), 100], "fail"),  # a Sunday like a Monday
        ([*weekly(35), 200], "fail"),
        ([*weekly(35), 120], "pass"),
        ([*weekly(35), None], "fail"),
        ([*weekly(28), 5000, *weekly(7)[1:], 100], "pass"),  # last Monday was the odd one
        ([*weekly(28), 5000, *weekly(7)[1:], 10], "fail"),
        ([*weekly(14), 5000, *weekly(21)[1:], 10], "fail"),
        ([*[0] * 35, 0], "pass"),
        ([*[0] * 35, 1], "fail"),
        ([100 * 1.02**day for day in range(60)], "pass"),
    ],
)
def test_the_newest_day_is_held_against_its_own_weekday(con, amounts, status):
    assert judge(con, orders(amounts)).status == status


def test_it_says_what_it_found_and_what_it_waits_for(con):
    result = judge(con, orders([*weekly(35), 10]))
    assert result.name == "as_usual(sum(amount), day)"
    assert result.detail == "1 of 1 period fails: 2024-02-05 has 10, and from 75 to 125 is usual"
    assert result.rows().values.tolist() == [[pd.Timestamp("2024-02-05"), 10, 100, 75, 125]]
    assert "it takes 3 earlier weeks with the same weekday" in judge(con, orders(weekly(9))).detail
    assert judge(con, orders([*weekly(35), 120]), within="10%").status == "fail"


@pytest.mark.parametrize(("days", "day"), [(22, "2024-02-26"), (365, "2025-02-03")])
def test_a_mistyped_date_that_has_no_past_is_named(con, days, day):
    frame = orders(weekly(36))
    frame.loc[35, "day"] += dt.timedelta(days - 1)
    result = judge(con, frame)
    assert result.detail == f"1 of 1 period fails: {day} is the newest, and comes long after 2024-02-04"
    assert (result.status, list(result.rows().period)) == ("fail", [pd.Timestamp(day)])


def test_noise_widens_the_margin_but_does_not_hide_a_doubled_day(con):
    chance = random.Random(1)
    months = [[level * chance.gauss(1, 0.12) for level in weekly(36 + n % 7)] for n in range(20)]
    assert {judge(con, orders(month)).status for month in months} == {"pass"}
    assert {judge(con, orders([*month[:-1], month[-1] * 2.5])).status for month in months} == {"fail"}


def test_a_group_that_is_absent_from_the_newest_day_fails(con):
    frame = pd.concat([orders(weekly(36), "open"), orders(weekly(35), "silent"), orders(weekly(2), "old")])
    result = judge(con, frame, group_by_columns=["shop"])
    assert (result.examined, list(result.rows().shop)) == (2, ["silent"])


@pytest.mark.parametrize(("datepart", "days"), [("week", 35), ("month", 121), ("hour", 29)])
def test_other_periods(con, datepart, days):
    assert judge(con, orders(weekly(days)), datepart=datepart).status == "pass"
    assert judge(con, orders([*weekly(days - 1), 9000]), datepart=datepart).status == "fail"


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (as_usual(), "Name the column"),
        (as_usual(by="dya"), "Did you mean 'day'"),
        (as_usual(by="day", datepart="weak"), "Did you mean 'week'"),
        (as_usual(by="day", within=25), "within is a share"),
    ],
)
def test_a_wrong_argument_is_explained(con, check, message):
    with pytest.raises(AssayError, match=message):
        evaluate(con, orders([1]), [check])
