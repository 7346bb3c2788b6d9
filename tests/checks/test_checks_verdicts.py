"""The table of verdicts in docs/checks.md, row by row, and what the common options do to a verdict."""

import duckdb
import pytest

from assay import AssayError
from assay import checks as c
from assay.checks.run import evaluate
from assay.core.options import Options


@pytest.fixture
def con():
    with duckdb.connect() as con:
        yield con


@pytest.fixture
def run(con):
    def run(query, check, other="SELECT 1 AS a", **options):
        con.execute(f"CREATE OR REPLACE TABLE t AS {query}; CREATE OR REPLACE TABLE other AS {other}")
        return evaluate(con, "t", [check], **options)[0]

    return run


def column(*values):
    return f"SELECT unnest([{', '.join(map(str, values))}]) AS a"


def counts(result):
    return result.status, result.examined, result.failed, result.skipped


def failing_groups(result):
    return [row[0] for row in result.groups.rows]


NO_ROWS = "SELECT 1 AS a, DATE '2024-01-01' AS day LIMIT 0"
SKIP_NULL = [
    c.unique("a"),
    c.accepted_values("a", [1]),
    c.accepted_range("a", 0),
    c.relationships("a", "other"),
]
OTHERS = [c.not_null("a"), c.not_constant("a"), c.not_null_proportion("a", 1), c.increasing("a", "day")]
OTHERS += [
    c.equality("t"),
    c.equal_rowcount("t"),
    c.no_missing_periods("day"),
    c.aggregate_between("sum(a)", 0),
]


@pytest.mark.parametrize("check", SKIP_NULL + OTHERS, ids=lambda check: check.name)
def test_an_empty_table_has_not_passed(run, check):
    assert counts(run(NO_ROWS, check)) == ("empty", 0, 0, 0)


@pytest.mark.parametrize("check", [c.not_null, c.unique, c.not_constant])
def test_a_where_that_matches_nothing_has_not_passed(run, check):
    assert counts(run(column(1), check("a", where="a > 1"))) == ("empty", 0, 0, 0)


@pytest.mark.parametrize("groups", [[], ["a"]])
def test_checks_that_demand_rows_fail_without_them(run, groups):
    by = {"group_by_columns": groups}
    for check in (
        c.at_least_one("a", **by),
        c.row_count(**by),
        c.recency("day", **by),
        c.aggregate_between("count(a)", 1, **by),
        c.no_missing_periods("day", start="2024-01-01", end="2024-01-02", **by),
    ):
        assert run(NO_ROWS, check).status == "fail"


@pytest.mark.parametrize(("values", "status"), [([1], "pass"), ([2, 3], "fail")])
def test_a_count_that_may_be_zero(run, values, status):
    assert run(column(*values), c.row_count(0, 1, where="a > 1")).status == status


@pytest.mark.parametrize(
    ("last", "status"), [("03-31", "pass"), ("03-29", "pass"), ("03-30", "fail"), ("04-30", "fail")]
)
def test_one_months_end_follows_anothers(run, last, status):
    days = column(*(f"DATE '2024-{day}'" for day in ("01-31", "02-29", last)))
    assert run(days, c.sequential_values("a", datepart="month")).status == status


def test_the_28th_of_each_month_is_not_its_end(run):
    days = column(*(f"DATE '2023-{day}'" for day in ("01-28", "02-28", "03-31")))
    assert run(days, c.sequential_values("a", datepart="month")).status == "fail"


def test_an_upper_bound_proves_nothing_of_an_empty_table(run):
    assert run(NO_ROWS, c.row_count(0, 5)).status == "empty"
    assert run(NO_ROWS, c.aggregate_between("count(a) / count(*)", 0, 0.1)).status == "empty"


@pytest.mark.parametrize(("newest", "status"), [("20", "pass"), ("1e6", "fail"), ("'nan'", "fail")])
def test_an_earlier_nan_is_not_usual(run, newest, status):
    amount = f"CASE range WHEN 29 THEN {newest} WHEN 15 THEN 'nan'::DOUBLE ELSE 20 END"
    days = f"SELECT DATE '2024-01-01' + range::INT AS day, {amount} AS a FROM range(30)"
    assert run(days, c.as_usual("sum(a)", by="day")).status == status


def test_no_rows_proves_nothing_of_an_empty_table(run):
    assert run(NO_ROWS, c.no_rows("FROM t")).status == "empty"
    assert run(column(1), c.no_rows("FROM t WHERE a > 1")).status == "pass"


def test_equality_fails_where_the_table_lacks_a_column_of_the_other(run):
    result = run(column(1), c.equality("other"), other="SELECT 1 AS a, 2 AS b")
    assert result.status == "fail" and "b            is missing" in result.explain()
    assert (
        run(column(1), c.equality("other", exclude_columns=["b"]), "SELECT 1 AS a, 2 AS b").status == "pass"
    )


@pytest.mark.parametrize("check", SKIP_NULL, ids=lambda check: check.name)
def test_null_is_counted_as_skipped(run, check):
    assert counts(run(column(1, "NULL", "NULL"), check)) == ("pass", 1, 0, 2)
    assert counts(run(column("NULL::INT"), check)) == ("empty", 0, 0, 1)


def test_an_expression_that_gives_null_is_skipped(run):
    assert counts(run(column(1, "NULL"), c.expression_is_true("a > 0"))) == ("pass", 1, 0, 1)


def test_equal_rowcount_names_a_group_on_one_side_only(run):
    result = run(column(1, 2), c.equal_rowcount("other", group_by_columns=["a"]), column(1, 3))
    assert (result.status, failing_groups(result)) == ("fail", ["2", "3"])


def test_recency_names_a_group_without_dates(run):
    rows = "FROM (VALUES ('live', DATE '2024-01-01'), ('dead', NULL)) AS v(feed, day)"
    result = run(rows, c.recency("day", as_of="2024-01-01", group_by_columns=["feed"]))
    assert (result.status, failing_groups(result)) == ("fail", ["dead"])


def test_null_is_a_group_like_any_other(run):
    check = c.equal_rowcount("other", group_by_columns=["a"])
    assert run(column(1, "NULL"), check, column(1, "NULL")).status == "pass"
    assert failing_groups(run(column(1, "NULL", "NULL"), check, column(1, "NULL"))) == [None]


def test_decimals_at_a_bound_are_judged_as_they_are_written(con, run):
    assert run(column("0.10::DECIMAL(9, 2)"), c.accepted_range("a", min_value="0.104")).status == "fail"
    assert run(column(1), c.accepted_range("a", min_value="1.4")).status == "fail"
    assert run(column("0.1::FLOAT"), c.equality("other", precision=2), column("0.1::DOUBLE")).status == "pass"
    con.execute("ATTACH ':memory:' AS previous; CREATE TABLE previous.t AS SELECT 20.69 AS a")
    statuses = [
        run(column(a), c.changed_at_most(0.1, "sum(a)"), has_previous=True).status for a in (20.59, 20.58)
    ]
    assert statuses == ["pass", "fail"]


def test_equality_counts_repeats(run):
    assert counts(run(column(1, 1, 2), c.equality("other"), column(1, 2, 2))) == ("fail", 4, 2, 0)


@pytest.mark.parametrize("bound", ["min_value", "max_value"])
def test_nan_is_in_no_range(run, bound):
    assert run(column("'nan'::DOUBLE"), c.accepted_range("a", **{bound: 0})).status == "fail"


def test_a_null_among_parents_or_values_hides_nothing(run):
    assert counts(run(column(1, 2), c.relationships("a", "other"), column(1, "NULL"))) == ("fail", 2, 1, 0)
    assert counts(run(column(1, 2), c.accepted_values("a", [1, None]))) == ("fail", 2, 1, 0)
    assert counts(run(column(1, 2), c.not_accepted_values("a", [1, None]))) == ("fail", 2, 1, 0)
    assert counts(run(column(1, "NULL"), c.relationships("a", "other"), NO_ROWS)) == ("fail", 1, 1, 1)


@pytest.mark.parametrize("name", ["order", "Line Name", "C/A", 'a"b', "a.b", "{value}"])
def test_awkward_names_and_values_work(con, run, name):
    quoted = name.replace('"', '""')
    rows = f"SELECT unnest(['O''Hare', 'x''); --', 'x''); --']) AS \"{quoted}\""
    assert run(rows, c.accepted_values(name, ["O'Hare"], group_by_columns=[name])).failed == 2
    assert run(rows, c.unique(name.upper())).failed == 2
    assert run(rows, c.equality("other", group_by_columns=[name]), rows).status == "pass"


@pytest.mark.parametrize(
    "check",
    [
        c.not_null("amonut"),
        c.not_null("amount", where="amonut > 0"),
        c.not_null("amount", group_by_columns=["amonut"]),
        c.expression_is_true("amonut > 0"),
        c.aggregate_between("sum(amonut)", 0),
        c.relationships("amount", "t", "amonut"),
    ],
    ids=lambda check: check.name,
)
def test_a_misspelt_column_names_the_nearest(run, check):
    with pytest.raises(AssayError, match="Did you mean 'amount'"):
        run("SELECT 1 AS amount, 2 AS other LIMIT 0", check)


@pytest.mark.parametrize(
    "parent", [{"field": "b"}, {"field": c.expr("b")}, {"field": "a", "to_condition": "b = 1"}]
)
def test_the_parent_never_borrows_a_column_of_the_child(run, parent):
    with pytest.raises(AssayError, match="no column 'b'"):
        run("SELECT 1 AS b", c.relationships_where("b", "other", **parent))


def test_a_misspelt_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="Did you mean 'min_value'"):
        c.accepted_range("a", min_val=1)


@pytest.mark.parametrize(
    "option", [{"severity": "warning"}, *({"tolerance": value} for value in (0.1, -1, "5", "101%", True))]
)
def test_an_unclear_option_is_refused(option):
    with pytest.raises(AssayError, match=next(iter(option))):
        c.not_null("a", **option)


@pytest.mark.parametrize(
    ("tolerance", "status"), [(3, "pass"), (2, "fail"), ("0.3%", "pass"), ("0.29%", "fail")]
)
def test_the_tolerance_is_inclusive(run, tolerance, status):
    result = run("FROM range(1000) AS r(a)", c.accepted_range("a", 3, tolerance=tolerance))
    assert counts(result) == (status, 1000, 3, 0)


def test_the_tolerance_applies_to_each_group(run):
    check = c.accepted_range("a", 3, tolerance=1, group_by_columns=[c.expr("a % 2")])
    assert failing_groups(run("FROM range(10) AS r(a)", check)) == ["0"]


@pytest.mark.parametrize("tolerance", [5, "100%"])
def test_a_verdict_on_the_whole_has_no_tolerance(con, run, tolerance):
    con.execute("ATTACH ':memory:' AS previous; CREATE TABLE previous.t AS FROM range(100)")
    rows = "SELECT DATE '2024-01-01' + 7 * a::INT AS day, NULL AS b, a // 3 AS a FROM range(4) AS r(a)"
    for check in (
        c.row_count(100, tolerance=tolerance),
        c.row_count(100, tolerance=tolerance, group_by_columns=["a"]),
        c.aggregate_between("sum(a)", 100, tolerance=tolerance),
        c.at_least_one("b", tolerance=tolerance),
        c.changed_at_most("10%", tolerance=tolerance),
        c.as_usual("sum(a)", by="day", tolerance=tolerance),
    ):
        result = run(rows, check, has_previous=True)
        assert result.status == "fail" and "tolerance" not in result.detail, check.name


def test_a_boolean_among_the_values_matches_its_text(run):
    rows = column("'true'", "'True'", "'TRUE'", "'false'")
    assert run(rows, c.not_accepted_values("a", [True])).failed == 3
    assert run(rows, c.accepted_values("a", [True])).failed == 1
    assert run(rows, c.accepted_values("a", ["True"])).failed == 3


def test_strict_turns_warnings_into_failures(run):
    checks = [c.accepted_range("a", 2, severity="warn"), c.not_null("a", where="FALSE"), c.not_null("a")]
    assert [run(column(1), check).status for check in checks] == ["warn", "empty", "pass"]
    strict = Options(strict=True)
    assert [run(column(1), check).under(strict).status for check in checks] == ["fail", "fail", "pass"]


def test_changed_at_most_needs_something_to_compare_with(con, run):
    check = c.changed_at_most(0, "sum(a)")
    con.execute("ATTACH ':memory:' AS previous")
    assert run(column(1), check, has_previous=True).status == "empty"
    con.execute("CREATE TABLE previous.t AS SELECT 5 AS b")
    assert run(column(1), check, has_previous=True).status == "empty"
    con.execute("ALTER TABLE previous.t RENAME b TO a")
    assert run(column(1), check, has_previous=False).status == "empty"
    assert run(column(1), check, has_previous=True).detail == "1 of 1 row fails: was 5, is 1"
    accepting = Options(accept_changes=True, strict=True)
    assert run(column(1), check, has_previous=True).under(accepting).status == "warn"
