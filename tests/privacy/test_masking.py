"""Which columns are private, and how their values are masked in checks, profiles and charts."""

from dataclasses import replace

import matplotlib.pyplot as plt
import pytest

import assay
from assay.checks import (
    GroupRule,
    accepted_range,
    aggregate_between,
    define,
    expr,
    expression_is_true,
    no_rows,
    row_count,
)
from assay.privacy import MASKED, Mask
from assay.privacy.aliases import Aliases
from assay.privacy.columns import written_in
from assay.privacy.figures import mask_labels
from assay.profiling import profile
from support import write_notebook

LONG = "Flat 2, 14 Larkspur Crescent, Upper Nowhere"


def test_privacy_follows_lineage_both_ways_and_stops_at_counts_and_public_columns(out):
    why = Mask(out).columns.why
    assert {table: sorted(names) for table, names in why.items()} == {
        "bronze.people": ["home", "mail", "pay", "who"],
        "bronze.stores": ["mail"],
        "silver.people": ["home", "mail", "name", "pay"],
        "silver.quarantine": ["original", "value"],
        "gold.town": ["names"],
    }
    assert why["bronze.people"]["who"] == "it goes into silver.people.name"


def test_a_variable_that_a_query_has_set_may_hold_a_private_value(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bronze = assay.open_layer("bronze", tmp_path)
    bronze.execute(
        """CREATE TABLE bronze.people AS SELECT 51234 AS pay;
        SET VARIABLE most = (SELECT max(pay) FROM bronze.people);
        SET VARIABLE twice = 2 * getvariable('most');
        SET VARIABLE rate = 2;
        CREATE MACRO top() AS getvariable('most');
        CREATE TABLE bronze.facts AS
        SELECT getvariable('Most') AS a, getvariable('twice') + 1 AS b, getvariable('rate') AS c,
            $most AS d, $rate AS e, top() AS f, getvariable(/* or */ 'mo' || 'st') AS g, '$most' AS h"""
    )
    bronze.private("people", "pay")
    for table in ("people", "facts"):
        bronze.check(table, row_count(min_value=1))
    bronze.publish()
    assert sorted(Mask(tmp_path).columns.why["bronze.facts"]) == ["a", "b", "d", "f", "g"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Will will ask zoë o'hara.", "* will ask *."),
        (f"at {LONG[:30]}… and {LONG}", "at *… and *"),
        ("7 rows, 51234, 512345 and Willow", "7 rows, *, 512345 and Willow"),
        ("new@example.org, w@exam…, corner@example.org", "*, *, corner@example.org"),
        ("call +1 202 555 0143 on 2024-01-03", "call * on 2024-01-03"),
    ],
)
def test_values_are_found_in_text(out, text, shown):
    assert Mask(out).text(text) == shown.replace("*", MASKED)


def test_failing_rows_and_groups_keep_their_counts(out):
    checks = [
        accepted_range("pay", max_value=5, severity="warn", group_by_columns=["name", "town"]),
        no_rows("SELECT id, pay * 2 AS twice FROM silver.people", severity="warn"),
    ]
    results = assay.check("silver.people", *checks, con=assay.connect(out))
    ranged, twice = Mask(out).checks([result.summary() for result in results])
    assert sorted(ranged["groups"]["rows"]) == [[MASKED, "Leeds", "1", "1"], [MASKED, "York", "1", "1"]]
    assert twice["sample"]["rows"] == [["1", MASKED], ["2", MASKED]]
    assert results[1].sample.rows == [("1", "102468"), ("2", "14")]


@pytest.mark.parametrize(
    ("group", "labels"),
    [
        ("pay", [MASKED] * 2),
        (expr("pay + 1"), [MASKED] * 2),
        (expr("id + 1"), ["2", "3"]),
        ("id", ["1", "2"]),
    ],
)
def test_groups_are_masked_by_what_their_labels_are_made_of(out, group, labels):
    check = row_count(min_value=2, severity="warn", group_by_columns=[group])
    (result,) = assay.check("silver.people", check, con=assay.connect(out))
    (shared,) = Mask(out).checks([result.summary()])
    assert [row[0] for row in shared["groups"]["rows"]] == labels


@pytest.mark.parametrize("name", ["v", "temp.v", "store", None])
def test_a_check_of_what_has_no_lineage_shows_only_counts(out, name):
    db = assay.connect(out)
    rows = db.sql("SELECT id, pay + 1 AS more FROM silver.people")
    db.execute(f"CREATE TEMP VIEW {(name or 'v').removeprefix('temp.')} AS {rows.sql_query()}")
    checks = [
        accepted_range("id", max_value=0, severity="warn"),
        aggregate_between("max(more)", max_value=1, severity="warn"),
        row_count(min_value=2, group_by_columns=["more"], severity="warn"),
    ]
    real = [result.summary() for result in assay.check(name or rows.df(), *checks, con=db)]
    assert all("51235" in str(check).replace(",", "") for check in real)
    shared = Mask(out).checks(real)
    assert "51235" not in str(shared).replace(",", "") and [check["failed"] for check in shared] == [2, 2, 2]


def private_after(folder, sql, functions=()):
    bronze = assay.open_layer("bronze", folder)
    for name in functions:
        bronze.con.create_function(name, lambda _: 51234, ["INTEGER"], "INTEGER")
    bronze.execute(f"CREATE TABLE bronze.people AS SELECT 1 AS id, 'York' AS town, 51234 AS pay; {sql}")
    bronze.private("people", "pay")
    for table in ("people", "t"):
        bronze.check(table, row_count(min_value=1))
    bronze.publish()
    return Mask(folder).columns


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE TABLE bronze.t AS SELECT abs(id) AS a, pay_of(id) AS b FROM bronze.people",
        "CREATE MACRO m(x) AS pay_of(x); CREATE TABLE bronze.t AS SELECT 1 AS a, m(1) AS b",
        "CREATE TABLE bronze.t AS SELECT id AS a, soundex(id) AS b FROM bronze.people",
        "CREATE TABLE bronze.t AS SELECT 1 AS a, 1 AS b; MERGE INTO bronze.t USING (SELECT 1 AS a) s"
        " ON (t.a = s.a) WHEN MATCHED THEN UPDATE SET b = pay_of(s.a)",
    ],
)
def test_a_function_of_python_may_give_a_private_value(tmp_path, monkeypatch, sql):
    monkeypatch.chdir(tmp_path)
    assert [*private_after(tmp_path, sql, ["pay_of", "soundex"]).why["bronze.t"]] == ["b"]


@pytest.mark.parametrize(("key", "aliases"), [("town", []), ("pay", ["51234"])])
def test_a_stored_pivot_keeps_the_names_from_an_open_column(tmp_path, monkeypatch, key, aliases):
    monkeypatch.chdir(tmp_path)
    sql = f"CREATE TABLE bronze.t AS PIVOT bronze.people ON {key} USING count(*) GROUP BY id"
    assert [*private_after(tmp_path, sql).aliases.by_name] == aliases


def test_a_check_on_a_private_column_does_not_quote_its_bounds(out):
    checks = [accepted_range(name, min_value=0, max_value=51234 * 2) for name in ("pay", "id")]
    results = assay.check("silver.people", *checks, con=assay.connect(out))
    shared = Mask(out).checks([result.summary() for result in results])
    assert [("102468" in check["sql"], ">= 0" in check["sql"]) for check in shared] == [
        (False, True),
        (True, True),
    ]


def test_nor_does_its_name_nor_a_check_of_another_table(out):
    checks = [
        expression_is_true("pay <= 102468"),
        no_rows("SELECT 1 FROM silver.people HAVING sum(pay) > 102468", name="adds up"),
    ]
    results = assay.check("silver.people", *checks, con=assay.connect(out))
    ranged, summed = (result.summary() for result in results)
    summed |= {"table": "gold.store", "fingerprints": {"silver.people": "1"}}
    shared = Mask(out).checks([ranged, summed])
    assert "102468" not in str(shared) and shared[0]["name"] == f"expression_is_true(pay <= {MASKED})"


def test_nor_does_a_finding_that_a_note_or_a_bound_takes_from_a_private_column(tmp_path, monkeypatch):
    @define
    def few(table):
        return GroupRule("count(*) = 0", note="concat('lowest ', min(pay) + 1)")

    monkeypatch.chdir(tmp_path)
    bronze = assay.open_layer("bronze", tmp_path)
    bronze.execute(
        "CREATE TABLE bronze.people AS SELECT 51234 AS pay; CREATE TABLE bronze.t AS SELECT 1 AS n"
    )
    bronze.private("people", "pay")
    bound = expr("(SELECT max(pay) + 1 FROM bronze.people)")
    results = [*bronze.check("people", few(severity="warn"))]
    results += bronze.check("t", aggregate_between("max(n)", bound, severity="warn"))
    bronze.publish()
    summaries = [result.summary() for result in results]
    assert str(summaries).count("51235") == 2 and "51235" not in str(Mask(tmp_path).checks(summaries))


def test_the_times_of_a_snapshot_are_as_private_as_the_column_that_dates_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bronze = assay.open_layer("bronze", tmp_path)
    bronze.execute("CREATE TABLE bronze.people AS SELECT 1 AS id, DATE '2021-03-01' AS sick_since")
    bronze.private("people", "sick_since")
    bronze.check("people", row_count())
    bronze.snapshot("dated", "people", key="id", at="sick_since")
    bronze.snapshot("plain", "people", key="id")
    bronze.publish()
    why = Mask(tmp_path).columns.why
    assert (sorted(why["bronze.dated"]), [*why["bronze.plain"]]) == (
        ["sick_since", "valid_from", "valid_to"],
        ["sick_since"],
    )


def test_a_column_that_is_named_by_a_value_leaves_code_as_it_is_and_its_alias_untold(out):
    mask = Mask(out)
    mask.columns = replace(mask.columns, aliases=Aliases().adding([], ["none", "max"]))
    python = "out = None; row_count(max_value=max(totals)); frame['none']"
    assert mask.code(python, is_python=True) == python.replace("'none'", f"'{MASKED}'")
    assert mask.code('SELECT max("none") AS max_n') == 'SELECT max("[private 1]") AS max_n'
    assert mask.text("There is none.") == f"There is {MASKED}."


def test_a_profile_is_real_in_the_kernel_and_has_only_counts_in_its_file(out):
    found = profile(assay.connect(out), "silver")
    real, shared = (
        {c["name"]: c for c in t["silver.people"]["columns"]} for t in (found.tables, found.shared)
    )
    assert (real["pay"]["max"], shared["id"]) == (51234, real["id"])
    assert (shared["pay"]["distinct"], shared["home"]["missing"]) == (2, 1)
    assert not {"min", "max", "mean", "sum", "quantiles", "histogram"} & shared["pay"].keys()
    assert "51234" not in (out / "profile.json").read_text(encoding="utf-8")


def test_names_that_are_computed_make_their_whole_table_private_until_the_call_has_run(out, tmp_path):
    calls = 'silver = assay.open_layer("silver", out)\nsilver.private("people", *names)'
    write_notebook(tmp_path / "20_silver.ipynb", "", calls)
    mask = Mask(out, written=written_in([tmp_path / "20_silver.ipynb"]))
    before = Mask(tmp_path, {"bronze": mask.records["bronze"]}, written=mask.written)
    assert [("bronze.people", "town") in each.columns for each in (before, mask)] == [True, False]


@pytest.mark.parametrize(("columns", "town"), [('"who"', False), ("*names", True)])
def test_a_computed_table_is_any_table_until_its_layer_has_said_which(out, tmp_path, columns, town):
    calls = f'silver = assay.open_layer("silver", out)\nfor t in tables:\n    silver.private(t, {columns})'
    write_notebook(tmp_path / "20_silver.ipynb", "", calls)
    written, records = written_in([tmp_path / "20_silver.ipynb"]), Mask(out).records
    before = Mask(tmp_path, {"bronze": records["bronze"]}, written=written)
    assert [("bronze.people", name) in before.columns for name in ("who", "town")] == [True, town]
    assert Mask(out, written=written).columns.why == Mask(out).columns.why


def test_what_a_script_does_not_spell_out_may_be_private(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bronze = assay.open_layer("bronze", tmp_path)
    bronze.execute("CREATE TABLE bronze.people AS SELECT 51234 AS pay")
    (top,) = bronze.con.sql("SELECT pay * 3 FROM bronze.people").fetchall()[0]
    bronze.execute(f"CREATE TABLE bronze.facts AS SELECT {top} AS top, 2026 AS year")
    bronze.private("people", "pay")
    for table in ("people", "facts"):
        bronze.check(table, row_count(min_value=1, max_value=top))
    bronze.publish()
    profile(assay.connect(tmp_path), "bronze")
    mask = Mask(tmp_path)
    shared = mask.all_records()["bronze"]
    texts = [(tmp_path / "profile.json").read_text(), shared.statements[1]["sql"], str(shared.checks)]
    assert [*mask.columns.why["bronze.facts"]] == ["top"] and not any(str(top) in text for text in texts)


def test_a_chart_has_no_private_label(out):
    figure, panel = plt.subplots()
    panel.barh(["Will", "Leeds"], [1, 2], label="z@example.org")
    legend = panel.legend()
    assert mask_labels(figure, Mask(out))
    figure.canvas.draw()
    assert [text.get_text() for text in [*panel.get_yticklabels(), *legend.texts]] == [
        MASKED,
        "Leeds",
        MASKED,
    ]
    plt.close(figure)
