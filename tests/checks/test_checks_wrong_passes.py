"""SQL that looks right, and that DuckDB by itself would let pass on bad rows."""

import duckdb
import pytest

from assay import AssayError
from assay.checks import (
    accepted_range,
    accepted_values,
    aggregate_between,
    cardinality_equality,
    changed_at_most,
    equality,
    expr,
    expression_is_true,
    mutually_exclusive_ranges,
    not_null,
    relationships,
)
from assay.checks.run import evaluate


@pytest.fixture
def db():
    con = duckdb.connect()
    con.execute("""
        SET TimeZone = 'UTC';
        CREATE TABLE t AS FROM (VALUES
            (1, ['a'], 5, 1, 'paid', DATE '2024-01-01', '2024-01-01T12:00:00+05:00', 1),
            (NULL, [], 5, -1, NULL, DATE '2024-01-02', '2024-01-01T12:00:00Z', 0)
        ) AS v(id, tags, net_amount, tax_amount, status, day, seen, flag);
        CREATE TABLE cents AS SELECT sum(100.00) AS total;
        CREATE TABLE finer AS SELECT sum(100.004) AS total;
    """)
    return con


@pytest.mark.parametrize(
    ("check", "problem"),
    [
        (accepted_values(expr("unnest(tags)"), ["a"]), "use each"),
        (not_null("day", group_by_columns=[expr("UNNEST(tags)")]), "use each"),
        (expression_is_true("COLUMNS('_amount$') >= 0"), "COLUMNS makes several"),
        (not_null("day", where="COLUMNS('_amount$') >= 0"), "COLUMNS makes several"),
        (expression_is_true("2 * COLUMNS('_amount$') >= 0"), "COLUMNS makes several"),
        (expression_is_true("net_amount", "- tax_amount"), "gives a number"),
        (expression_is_true("net_amount - tax_amount"), "gives a number"),
    ],
)
def test_what_is_not_one_truth_for_a_row_is_refused(db, check, problem):
    with pytest.raises(AssayError, match=problem):
        evaluate(db, "t", [not_null("id"), check])


@pytest.mark.parametrize(
    "check",
    [
        expression_is_true("'a' IN (SELECT unnest(tags))"),
        aggregate_between("count_if(status = 'paid')", 1, group_by_columns=["day"]),
        aggregate_between("countif(status = 'paid') / count(*)", 0.5, group_by_columns=["day"]),
        expression_is_true('t."flag"'),
        accepted_range(expr("if(flag, 'low', 'high')::ENUM('low', 'medium', 'high')"), max_value="medium"),
        accepted_range(expr("if(flag, seen, '')"), min_value="2024-01-01T00:00:00Z"),
        mutually_exclusive_ranges("seen", "if(flag, '2024-01-01T12:00:30Z', '2024-01-01T13:00:00Z')"),
        accepted_range("day", min_value="2024-01-01 12:00:00"),
        accepted_range("seen", min_value="2024-01-01T11:30:00Z"),
    ],
    ids=lambda check: check.name,
)
def test_one_of_the_two_rows_fails(db, check):
    (result,) = evaluate(db, "t", [check])
    assert (result.status, result.examined, result.failed) == ("fail", 2, 1)


def test_sums_are_compared_to_their_last_place(db):
    checks = [equality("finer"), cardinality_equality("total", "finer"), equality("finer", precision=2)]
    assert [result.status for result in evaluate(db, "cents", checks)] == ["fail", "fail", "pass"]
    assert evaluate(db, "finer", [relationships("total", "cents")])[0].status == "fail"


def test_another_layers_table_is_not_held_against_this_ones_last(db):
    db.execute("ATTACH ':memory:' AS silver; CREATE TABLE silver.t AS FROM t")
    with pytest.raises(AssayError, match="Put it in the notebook of silver"):
        evaluate(db, "silver.t", [changed_at_most("10%")], "gold")
