"""Each check passes on good rows, fails on bad ones, and counts the bad ones."""

import datetime as dt

import duckdb
import pytest

from assay import AssayError
from assay import checks as c
from assay.checks import each, expr
from assay.checks.run import evaluate

DAYS = "DATE '2024-01-01'), ('2024-01-02'), ('2024-01-03'"
WEEKS = "DATE '2024-01-01', 9), ('2024-01-08', 10), ('2024-01-15', 11), ('2024-01-22'"

# check, columns, good rows, bad rows, how many of them fail
CASES = [
    (c.unique("a"), "a", "1), (2", "1), (1), (2", 2),
    (c.unique(expr("lower(a)")), "a", "'x'), ('y'", "'x'), ('X'", 2),
    (c.unique(each("a")), "a", "[1, 2]), ([1, NULL, NULL]", "[1, 1]), ([1]", 1),
    (c.unique_combination_of_columns(["a", "b"]), "a, b", "1, 1), (1, 2", "1, NULL), (1, NULL", 2),
    (c.not_null("a"), "a", "1", "1), (NULL", 1),
    (c.not_null(each("a", "id")), "a", "[{'id': 1}]", "[{'id': 1}, {'id': NULL}]", 1),
    (c.accepted_values("a", {"x", "y"}), "a", "'x'", "'x'), ('z'", 1),
    (c.accepted_values("a", [1, 2]), "a", "'1'", "'x'), ('01'", 2),
    (c.accepted_values("a", ["1 + 1", "NULL"], quote=False), "a", "2", "1", 1),
    (c.accepted_values(each("a"), (v for v in "xy")), "a", "['x', NULL]", "['x', 'z', 'z']", 1),
    (c.not_accepted_values("a", ["x"]), "a", "'y'", "'x'), ('y'", 1),
    (c.accepted_range("a", 1, 2), "a", "1), (2", "0), (1), (3", 2),
    (c.accepted_range("a", 1, 3, inclusive=False), "a", "2", "1), (2), (3", 2),
    (c.accepted_range("a", max_value=expr("b")), "a, b", "1, 1", "2, 1", 1),
    (c.accepted_range("a", max_value="b"), "a, b", "'a', 'a'", "'c', 'z'", 1),
    (c.accepted_range("a", dt.date(2024, 1, 1)), "a", DAYS, "DATE '2023-12-31'", 1),
    (c.accepted_range(each("a"), 0), "a", "[0.5::DOUBLE]", "[1, 'nan'::DOUBLE]", 1),
    (c.not_empty_string("a"), "a", "'x'", "''), (' '), (chr(9)), (chr(160)), ('x'", 4),
    (c.not_empty_string("a", trim_whitespace=False), "a", "' '", "''), (' '", 1),
    (c.not_empty_list("a"), "a", "[1]", "[1]), ([]", 1),
    (c.matches("a", r"tt\d+"), "a", "'tt1'", "'tt1'), ('tt1x'), ('xtt1'", 2),
    (c.expression_is_true("a < b -- a comment"), "a, b", "1, 2", "2, 1", 1),
    (c.expression_is_true(each("a"), "> 0"), "a", "[1]", "[1, 0]", 1),
    (c.expression_is_true("a = max(a) OVER ()", where="a < 9"), "a", "1), (9", "1), (2), (9", 1),
    (c.relationships("a", to="other", field="id"), "a", "1), (2", "1), (3", 1),
    (c.relationships(["id", "kind"], "other"), "id, kind", "1, 'x'), (9, NULL", "1, 'y'), (2, 'y'", 1),
    (c.relationships(each("a"), "other", "id"), "a", "[1, NULL]), ([]", "[1, 3, 4, NULL]), ([2, NULL]", 1),
    (c.relationships(each("a", "id"), "other"), "a", "[{'id': 1}]", "[{'id': 1}, {'id': 3}]", 1),
    (c.relationships_where("id", "other", "id", "id < 9", "kind = 'x'"), "id", "1), (9", "2), (9", 1),
    (
        c.acyclic("up", field="id"),
        "id, up",
        "1, NULL), (2, 1), (3, 2), (4, 9",
        "1, 2), (2, 1), (3, 1), (4, 4",
        3,
    ),
    (c.acyclic("up", field="id"), "id, up", "1, 2), (1, 3), (2, 3", "1, 2), (1, 3), (2, 1", 2),
    (c.equal_rowcount("other"), "a", "1), (1", "1), (1), (1", 1),
    (c.fewer_rows_than("other"), "a", "1", "1), (1", 1),
    (c.equality("other"), "kind, id", "'y', 2), ('x', 1", "'x', 1), ('z', 2", 2),
    (c.equality("other", compare_columns=["id"], precision=1), "id", "1.01), (2.0", "1.1), (2.0", 2),
    (c.cardinality_equality("a", to="other", field="id"), "a", "2), (1", "1), (2), (2", 1),
    (c.at_least_one("a"), "a", "1), (NULL", "NULL), (NULL", 2),
    (c.not_constant("a"), "a", "1), (2", "1), (1), (NULL", 2),
    (c.not_null_proportion("a", at_least=0.5), "a", "1), (NULL", "1), (NULL), (NULL", 3),
    (c.row_count(2, 2), "a", "1), (2", "1", 1),
    (c.aggregate_between("sum(a) / count(*)", 1, 2), "a", "1), (3", "1), (4", 2),
    (c.aggregate_between("avg(a)", min_value=0), "a", "1", "'nan'::DOUBLE", 1),
    (c.has_columns({"A": "int", "b": "text"}), "a, b", "1, 'x'", "1.5, 'x'", 1),
    (c.increasing("a", order_by="b"), "a, b", "5, 2), (5, 1), (6, 3", "5, 1), (NULL, 2), (4, 3", 1),
    (c.increasing("a", order_by="b", strictly=True), "a, b", "5, 1), (6, 2", "5, 1), (5, 2", 1),
    (c.sequential_values("a", interval=2), "a", "3), (1", "1), (3), (4", 1),
    (c.sequential_values("a", datepart="day"), "a", DAYS, f"{DAYS}), ('2024-01-05'", 1),
    (c.mutually_exclusive_ranges("a", "b"), "a, b", "1, 2), (2, 3", "1, 3), (2, 4), (5, 5), (6, NULL", 3),
    (c.mutually_exclusive_ranges("a", "b", gaps="not_allowed"), "a, b", "1, 2), (2, 3", "1, 2), (3, 4", 1),
    (c.mutually_exclusive_ranges("a", "b", gaps="required"), "a, b", "1, 2), (3, 4", "1, 2), (2, 3", 1),
    (c.recency("a", "day", 2, as_of="2024-01-05"), "a", DAYS, "DATE '2024-01-02'", 1),
    (c.no_missing_periods("a"), "a", DAYS, f"{DAYS}), ('2024-01-06'", 2),
    (c.no_missing_periods("a", end="2024-01-03"), "a", DAYS, "DATE '2024-01-01'), ('2024-02-01'", 2),
    (c.no_missing_periods("a", "month"), "a", f"{DAYS}), ('2024-02-29'", f"{DAYS}), ('2024-03-01'", 1),
    (c.no_missing_periods("a", "week", start="2023-12-30"), "a", DAYS, "DATE '2024-01-06'", 1),
    (c.no_missing_periods("a", "month", start="2023-12-15"), "a", DAYS, "DATE '2024-01-15'", 1),
    (c.no_missing_periods("a", "year", start=expr("min(a)")), "a", DAYS, f"{DAYS}), ('2026-01-01'", 1),
    (c.recency("a", "hour", as_of="2024-01-02T00:00+05:00"), "a", DAYS, "DATE '2023-12-31'", 1),
    (c.as_usual("sum(b)", by="a"), "a, b", f"{WEEKS}, 12", f"{WEEKS}, 30", 1),
    (c.changed_at_most("50%"), "id", "1), (2), (3", "1), (2), (3), (4", 4),
    (c.changed_at_most(1, "sum(id)"), "id", "4", "5", 2),
    (c.no_rows("SELECT * FROM t WHERE a < 0; -- why"), "a", "1", "1), (-1", 1),
]


@pytest.fixture(scope="module")
def con():
    with duckdb.connect() as con:
        con.execute("CREATE TABLE other AS FROM (VALUES (1, 'x'), (2, 'y')) AS v(id, kind)")
        con.execute("ATTACH ':memory:' AS previous; CREATE TABLE previous.t AS FROM other")
        yield con


def run(con, check, columns, rows):
    con.execute(f"CREATE OR REPLACE TABLE t AS FROM (VALUES ({rows})) AS v({columns})")
    return evaluate(con, "t", [check], has_previous=True)[0]


@pytest.mark.parametrize(
    ("check", "columns", "good", "bad", "failed"), CASES, ids=[row[0].name for row in CASES]
)
def test_passes_and_fails(con, check, columns, good, bad, failed):
    result = run(con, check, columns, good)
    assert (result.status, result.failed, len(result.rows())) == ("pass", 0, 0)
    result = run(con, check, columns, bad)
    assert (result.status, result.failed) == ("fail", failed)
    assert not result.rows().empty


def test_the_cases_cover_the_catalogue():
    catalogue = {name for name in c.__all__ if hasattr(getattr(c, name), "__wrapped__")}
    assert {row[0].rule.function.__name__ for row in CASES} == catalogue


def test_has_columns_says_what_is_wrong_with_each(con):
    result = run(con, c.has_columns({"nam": None, "id": "BIGINT"}, exactly=True), "id, name", "1, 'x'")
    assert dict(result.rows().values) == {
        "nam": "is missing. Did you mean 'name'?",
        "id": "is INTEGER, not BIGINT",
        "name": "is not expected",
    }


def test_missing_periods_are_named_and_reach_the_ends_of_the_whole_table(con):
    rows = "'a', TIMESTAMP '2024-01-01 01:00'), ('a', '2024-01-01 05:00'), ('b', '2024-01-01 03:59'"
    result = run(con, c.no_missing_periods("t", "hour", 4, group_by_columns=["g"]), "g, t", rows)
    assert result.summary()["groups"]["rows"] == [["b", "2", "1", "missing 2024-01-01 04:00:00"]]
    assert result.rows().values.tolist() == [["b", dt.datetime(2024, 1, 1, 4)]]


def test_recency_can_be_measured_from_the_newest_row_of_the_table(con):
    check = c.recency("day", "day", 1, as_of=expr("max(day)"), group_by_columns=["g"])
    result = run(con, check, "g, day", "'live', DATE '2020-01-09'), ('dead', '2020-01-02'")
    assert list(result.rows().g) == ["dead"]


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (c.accepted_range("a"), "min_value, max_value or both"),
        (c.accepted_values("a", "abc"), "values is a list"),
        (c.not_null(each("a")), "needs a list"),
        (c.not_null(each("items", "idd")), "Did you mean 'id'"),
        (c.not_constant(each("items")), "cannot stand here"),
        (c.not_empty_list("a"), "not a list"),
        (c.not_null_proportion("a", 95), "from 0 to 1"),
        (c.relationships(["a", "a"], "other", "id"), "2 columns here and 1"),
        (c.relationships("a", "othre", "id"), "Did you mean 'other'"),
        (c.equality("other", exclude_columns=["kinds"]), "Did you mean 'kind'"),
        (c.recency("a", "dya"), "Did you mean 'day'"),
        (c.no_missing_periods("a", interval=0), "whole number"),
        (c.mutually_exclusive_ranges("a", "a", gaps="no"), "gaps cannot be"),
        (c.changed_at_most("much"), "limit is a number"),
        (c.has_columns({"a": "WHOLE"}), "not a DuckDB type"),
        (c.no_rows("DELETE FROM t"), "one query"),
        (c.no_rows("SELECT 1; SELECT 2"), "one query"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_wrong_argument_is_explained(con, check, message):
    with pytest.raises(AssayError, match=message):
        run(con, check, "a, items", "1, [{'id': 1}]")
