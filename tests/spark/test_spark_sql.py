"""All that is translated gives DuckDB's answer on Spark, on awkward values. So do the catalogue's checks."""

import re

import duckdb
import pytest
from awkward import EXPRESSIONS, QUERIES, TABLES
from engines import HERE, Tables, copied, parquet

from assay import AssayError
from assay.checks.recording import described
from assay.checks.run import evaluate
from assay.spark import plan
from assay.spark.replay import Replay, StoredTable
from assay.spark.sql import aggregates, functions
from checks.test_checks_catalogue import CASES
from support import ROOT


def listed(text):
    return [part.strip() for part in re.split(r"; |\n", text) if part.strip()]


@pytest.fixture(scope="module")
def tables():
    return Tables(**TABLES)


def answers(tables, engine, sql):
    """The rows of each engine, as text, and in one order."""
    query = tables.translate(sql)
    assert not query.problems
    types = [str(column.type) for column in query.rows.columns]
    assert types == list(map(str, tables.con.sql(sql).types))
    stored = StoredTable(query.rows.columns, HERE, query)
    engine.store(stored)
    as_text = "SELECT replace(CAST(COLUMNS(*) AS VARCHAR), '-nan', 'nan') FROM {} ORDER BY ALL".format
    return (
        tables.con.execute(as_text(rows)).fetchall() for rows in (parquet(engine.folder(stored)), f"({sql})")
    )


def test_every_listed_function_has_a_case():
    cases = " ".join([*EXPRESSIONS.values(), *QUERIES]).lower()
    names = {*functions.RULES, *aggregates.RULES, *aggregates.RANKS, *aggregates.NEIGHBOURS}
    untried = {name for name in names if f"{name}(" not in cases and f" {name} " not in cases}
    # Written as x[n]; only ever compared with itself; and other names of the same rule.
    assert untried == {"list_extract", "hash", "array_agg", "min_by", "max_by"}


@pytest.mark.slow
@pytest.mark.parametrize("table", EXPRESSIONS)
def test_expressions_give_the_same_values(tables, engine, table):
    expressions = listed(EXPRESSIONS[table])
    spark, duck = answers(tables, engine, f"SELECT x, {', '.join(expressions)} FROM {table}")
    assert len(spark) == len(duck) > 1
    unlike = [
        (sql, ours[0], one, other)
        for ours, theirs in zip(spark, duck, strict=True)
        for sql, one, other in zip(["x", *expressions], ours, theirs, strict=True)
        if one != other
    ]
    assert not unlike, str(unlike)


@pytest.mark.slow
@pytest.mark.parametrize("sql", QUERIES, ids=range(len(QUERIES)))
def test_queries_give_the_same_rows(tables, engine, sql):
    spark, duck = answers(tables, engine, sql)
    assert spark == duck != []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("x + 1 FROM integers", "ARITHMETIC_OVERFLOW"),
        ("1 // x FROM integers", "DIVIDE_BY_ZERO"),
        ("CAST(x AS INTEGER) FROM texts", "Could not convert this text to INTEGER"),
        ("substr('abc', x) FROM integers", "may differ from DuckDB on substr"),
        ("TRY_CAST(x || 'e-100' AS INTEGER) FROM numbers", "may differ from DuckDB on this text"),
        ("TRY_CAST(x AS DATE) FROM dates", "needs try_strptime"),
        ("TRY_CAST(TRY_CAST('[' || x || ']' AS JSON) AS VARCHAR[]) FROM jsons", "not a flat list"),
        ("TRY(CAST(TRY_CAST(x AS JSON) AS BIGINT[])) FROM jsons", "not a flat list of its type"),
    ],
)
def test_a_value_that_fails_or_may_differ_stops_the_run(tables, engine, sql, message):
    with pytest.raises(AssayError, match=message):
        engine.now(tables.translate(f"SELECT {sql}"))


@pytest.mark.slow
def test_the_catalogue_gives_the_same_verdicts(engine):
    from assay.spark.building import judged

    con, trials = duckdb.connect(), []
    con.execute("CREATE TABLE other AS FROM (VALUES (1, 'x'), (2, 'y')) AS v(id, kind)")
    con.execute("ATTACH ':memory:' AS previous; CREATE TABLE previous.t AS FROM other")
    others = dict.fromkeys(["temp.other", "previous.t"], copied(con, "other"))
    for check, columns, good, bad, _ in CASES:
        for rows in (good, bad):
            con.execute(f"CREATE OR REPLACE TABLE t AS FROM (VALUES ({rows})) AS v({columns})")
            results = evaluate(con, "t", [check], has_previous=True)
            replay = Replay("gold", others | {"temp.t": copied(con, "t")}, {}, {})
            trial = plan.trial_of(described(results), HERE, replay, is_comparable=True)
            assert [problem for part in trial.parts for problem in part.problems] == [], check.name
            trials.append((trial, results[0]))
            engine.ask(trial.queries[0])
    ours = [judged(trial, engine)[0].summary() for trial, _ in trials]
    assert ours == [result.summary() for _, result in trials]
    assert [result["status"] for result in ours] == ["pass", "fail"] * len(CASES)


def test_the_docs_list_each_function():
    page = (ROOT / "docs/spark.md").read_text()
    names = {*functions.RULES, *aggregates.RULES, *aggregates.RANKS, *aggregates.NEIGHBOURS}
    unlisted = {name for name in names if name.isidentifier() and f"`{name}`" not in page.lower()}
    assert unlisted == {"array_agg", "min_by", "max_by"}
