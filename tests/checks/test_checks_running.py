"""Finding the table, sharing queries, and showing the results."""

import json
import subprocess
import sys
from decimal import Decimal

import duckdb
import pandas as pd
import pytest

from assay import AssayError, CheckFailed, check
from assay import checks as c
from assay.checks.run import evaluate
from assay.core.options import VARIABLE, Options
from assay.record.journal import Told


@pytest.fixture
def con():
    with duckdb.connect() as con:
        con.execute(
            "CREATE TABLE t AS SELECT n AS id, n % 20 AS g, '<b>' || n AS text FROM range(100) AS r(n)"
        )
        yield con


@pytest.fixture
def layers(con):
    con.execute(
        "CREATE SCHEMA seeds; CREATE TABLE seeds.codes AS SELECT 1 AS id;"
        " ATTACH ':memory:' AS bronze; CREATE TABLE bronze.raw AS SELECT 1 AS id;"
        " ATTACH ':memory:' AS silver; CREATE TABLE silver.Orders AS SELECT 1 AS id;"
        " CREATE TEMP VIEW staged AS FROM silver.orders JOIN bronze.raw USING (id);"
        " SET search_path = 'silver,bronze,memory'"
    )
    return con


class Spy:
    """A connection that notes the queries that read data."""

    def __init__(self, con):
        self.con, self.queries = con, []

    def execute(self, sql, *parameters):
        if sql.startswith("SELECT") and "json_serialize_sql" not in sql and '"t"' in sql:
            self.queries.append(sql)
        return self.con.execute(sql, *parameters)


def test_every_check_runs_and_is_shown_before_the_failure_is_raised(con, capsys):
    with pytest.raises(CheckFailed, match=r"✗ t: unique\(g\)\n  100 of 100 rows fail") as caught:
        check("t", c.not_null("id"), c.unique("g"), c.unique("text"), con=con)
    assert [result.status for result in caught.value.results] == ["pass", "fail", "pass"]
    shown = capsys.readouterr().out
    assert shown.index("unique(g)") < shown.index("not_null(id)")


def test_the_runner_hears_of_failures(con, tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, Options(journal=str(tmp_path / "journal")).environment()[VARIABLE])
    with pytest.raises(CheckFailed):
        check("t", c.unique("g"), con=con)
    assert [told["failed"] for told in Told.read(tmp_path / "journal").checks] == [100]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["t"], "at least one check"),
        (["t", c.unique], "unique is not a check"),
        (["t", [c.unique("id")]], "before a list"),
        (["tt", c.unique("id")], "Did you mean 't'"),
        ([7, c.unique("id")], "name or as a DataFrame"),
    ],
)
def test_a_wrong_call_is_explained(con, arguments, message):
    with pytest.raises(AssayError, match=message):
        check(*arguments, con=con)


def test_row_checks_share_one_query_and_each_set_of_groups_another(con):
    spy, by = Spy(con), {"group_by_columns": ["g"]}
    plain = [c.not_null("id"), c.accepted_range("id", 5, where="id > 9"), c.relationships("g", "t", "id")]
    grouped = [c.not_constant("id", **by), c.row_count(5, **by), c.increasing("id", "id", **by)]
    assert {result.status for result in evaluate(spy, "t", [*plain, c.row_count(), *grouped])} == {"pass"}
    assert len(spy.queries) == 2


def test_each_where_keeps_to_its_own_check(con):
    checks = [
        c.row_count(where="id < 10"),
        c.not_null("id", where="id < 20"),
        c.sequential_values("id", 20, where="g = 0"),
        c.not_null("id"),
    ]
    found = [(result.examined, result.failed) for result in evaluate(con, "t", checks)]
    assert found == [(10, 0), (20, 0), (5, 0), (100, 0)]


def test_an_error_in_a_shared_query_names_its_check(con):
    with pytest.raises(AssayError, match="t: culprit cannot run. Conversion Error"):
        evaluate(con, "t", [c.not_null("id"), c.expression_is_true("text::INT > 0", name="culprit")])


def test_a_dataframe_needs_no_connection_and_keeps_its_rows():
    [result] = check(pd.DataFrame({"id": [1, 1, 2]}), c.unique("id", severity="warn"))
    assert (result.table, list(result.rows().id), len(result.rows(limit=1))) == ("dataframe", [1, 1], 1)


@pytest.mark.parametrize(("usual", "odd"), [(Decimal("19.9"), Decimal("-0.04")), (1, -0.4)])
def test_one_value_among_thousands_of_objects_is_not_rounded(con, usual, odd):
    frame = pd.DataFrame({"n": [usual] * 1234 + [odd] + [usual] * 4000}, dtype=object)
    [result] = evaluate(con, frame, [c.accepted_range("n", min_value=0)])
    assert result.failed == 1


def test_periods_and_bins_are_text(con):
    months = pd.PeriodIndex(["2024-01", None], freq="M")
    frame = pd.DataFrame({"month": months, "bin": pd.cut([1, 9], [0, 5])})
    checks = [
        c.accepted_values("month", ["2024-01"]),
        c.accepted_values("bin", ["(0, 5]"]),
        c.not_null("bin"),
    ]
    assert [result.failed for result in evaluate(con, frame, checks)] == [0, 0, 1]


def test_dataframes_leave_nothing_on_the_connection(con):
    con.execute("CREATE TEMP TABLE dataframe AS SELECT 7 AS mine")
    before = con.execute("SHOW ALL TABLES").fetchall()
    frame, parents = pd.DataFrame({"id": [1, 200]}), pd.DataFrame({"id": [200]})
    results = evaluate(con, frame, [c.relationships("id", "t"), c.relationships("id", parents)])
    con.execute("FROM t")  # a result that the user leaves unread
    assert [list(result.rows().id) for result in results] == [[200], [1]]
    with pytest.raises(AssayError):
        evaluate(con, frame, [c.unique("absent")])
    assert con.execute("SHOW ALL TABLES").fetchall() == before


def test_an_open_transaction_survives(layers):
    layers.execute("BEGIN; INSERT INTO silver.orders VALUES (1)")
    assert evaluate(layers, "staged", [c.unique("id")])[0].failed == 2
    layers.execute("COMMIT")
    assert layers.execute("SELECT count(*) FROM silver.orders").fetchall() == [(2,)]


def test_a_table_name_may_hold_a_dot_or_be_quoted(con):
    con.execute('CREATE TABLE "title.basics" AS FROM t')
    for name in "title.basics", '"title.basics"', 'main."Title.Basics"', 'memory.main."title.basics"':
        assert evaluate(con, name, [c.unique("id")])[0].examined == 100


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("orders", "silver.Orders"),
        ("staged", "temp.staged"),
        *((n, n) for n in ("bronze.raw", "seeds.codes")),
    ],
)
def test_in_a_layer_results_carry_the_full_name(layers, name, table):
    [result] = evaluate(layers, name, [c.unique("id")], layer="silver")
    assert result.table == table
    assert evaluate(layers, result.table, [result.check], layer="silver")[0].identity == result.identity


@pytest.mark.parametrize(
    ("table", "rule"), [("raw", c.unique("id")), ("orders", c.relationships("id", "raw"))]
)
def test_in_a_layer_a_bare_name_never_means_an_earlier_layer(layers, table, rule):
    with pytest.raises(AssayError, match="'raw' in silver. Did you mean 'bronze.raw'"):
        evaluate(layers, table, [rule], layer="silver")


def test_identity_is_what_was_asked(con):
    def identities(*checks):
        return {result.identity for result in evaluate(con, "t", checks)}

    same = (
        c.accepted_range("id", 1),
        c.accepted_range("id", min_value=1, severity="warn", tolerance=1, name="x"),
    )
    different = [c.accepted_range("id", 1, **o) for o in ({"where": "g > 1"}, {"group_by_columns": "g"})]
    assert len(identities(*same)) == 1
    assert len(identities(*same, *different, c.accepted_range("id", 2))) == 4


def test_default_names_tell_checks_apart(con):
    checks = [
        c.not_null("id"),
        c.not_null("id"),
        c.not_null("id", where="g > 1"),
        c.row_count(group_by_columns="g"),
    ]
    names = ["not_null(id)", "not_null(id) #2", "not_null(id) where g > 1", "row_count() by g"]
    assert [result.name for result in evaluate(con, "t", checks)] == names


def test_a_failure_is_summarised_briefly(con):
    [result] = evaluate(con, "t", [c.increasing(c.expr("-id"), "id", group_by_columns=["g"])])
    summary = json.loads(json.dumps(result.summary()))
    assert result.explain().startswith(
        "✗ t: increasing(-id) by g\n  80 of 100 rows fail, in 20 of 20 groups\n"
    )
    assert summary["columns"] == ["id"]
    assert summary["sample"]["columns"] == ["g", "id", "previous", "text"]
    assert summary["sample"]["rows"][0] == ["0", "20", "0", "<b>20"]
    assert [row[0] for row in summary["groups"]["rows"]] == [str(group) for group in range(10)]
    assert (len(summary["sample"]["rows"]), len(con.execute(summary["sql"]).fetchall())) == (5, 80)


def test_html_shows_data_as_text(con):
    html = evaluate(con, "t", [c.matches("text", "<i>", name="<u>", group_by_columns=["text"])])._repr_html_()
    assert "&lt;b&gt;0" in html
    assert not any(markup in html for markup in ("<b>0", "<i>", "<u>"))


NOTEBOOK = """
import duckdb
from IPython.core.interactiveshell import InteractiveShell
from assay import check
from assay.notebook import magic
from assay.checks import unique

shell = InteractiveShell.instance(user_ns=globals())
con = duckdb.connect()
con.execute("CREATE TABLE t AS SELECT 1 AS a, 2 AS b")
shell.run_cell("check('t', unique('a'))", store_history=True)
magic.bind(shell, con, con.execute, int)
for cell in "check('t', unique('a'))", "kept = check('t', unique('b'))", "kept":
    shell.run_cell(cell, store_history=True)
"""


def test_in_a_notebook_names_are_found_through_the_magic_and_results_show_once():
    output = subprocess.run(
        [sys.executable, "-c", NOTEBOOK], capture_output=True, text=True, check=True
    ).stdout
    assert "Say where 't' is" in output
    assert (output.count("unique(a)"), output.count("unique(b)")) == (1, 2)
