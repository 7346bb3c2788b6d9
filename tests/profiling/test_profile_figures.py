import json
import math

import duckdb
import pytest
from profiled import assert_table_equals_pandas, publish, subway_weeks

import assay
from assay.core.files import read_json
from assay.core.sql_text import literal
from assay.profiling import profile, profile_table
from assay.profiling.summary import Profile
from support import MARKUP


@pytest.fixture
def con():
    with duckdb.connect() as con:
        yield con


def column_of(con, values, **options):
    con.execute(f'CREATE OR REPLACE TABLE t AS SELECT unnest({values}) AS "a ""b"".c"')
    [column] = profile_table(con, "t", **options)["columns"]
    return json.loads(json.dumps(column, allow_nan=False))


def test_every_kind_equals_pandas(con):
    con.execute("""CREATE TABLE t AS SELECT range AS rowid, nullif(range % 7, 3) AS _n, sin(range) AS _value,
        repeat('é', range % 300) AS "order", range % 3 = 0 AS flag,
        DATE '2024-01-01' + (range % 45)::INT AS day,
        TIMESTAMP '1969-12-31' + to_minutes(range * 7) AS moment, range(range % 4) AS list,
        [{'a': range % 5, 'b': ['x']}] AS structs, {'x': nullif(range % 2, 0)} AS struct, NULL::INT AS nothing
        FROM range(500)""")
    assert_table_equals_pandas(con, "t", profile_table(con, "t"))


def test_nan_and_infinity_are_counted_and_left_out_of_the_rest(con):
    column = column_of(con, "[1e0, 3, 'nan', 'inf', '-inf', NULL]::DOUBLE[]")
    expected = {
        "missing": 1,
        "nan": 1,
        "infinite": 2,
        "distinct": 2,
        "min": 1,
        "max": 3,
        "mean": 2,
        "variance": 2,
    }
    assert {name: column[name] for name in expected} == expected
    assert column["quantiles"]["0.5"] == 2 and sum(column["histogram"]["counts"]) == 2


def test_figures_without_a_value_are_absent(con):
    always = {"name", "type", "kind", "missing", "distinct", "approximate"}
    for kind in ("INT", "TEXT", "BOOLEAN", "INT[]"):
        assert set(column_of(con, f"[NULL::{kind}]")) == set(column_of(con, f"[]::{kind}[]")) == always
    assert set(column_of(con, "['nan'::DOUBLE]")) == always | {"nan", "infinite"}
    assert "stddev" not in column_of(con, "[1]")


def test_only_a_figure_that_no_double_holds_is_lost(con):
    column = column_of(con, "[1e308, 1.5e308]")
    assert (column["mean"], column["stddev"]) == pytest.approx((1.25e308, 0.5e308 / math.sqrt(2)))
    assert not {"sum", "variance"} & set(column)
    assert column_of(con, f"[{2**63 - 1}, {2**63 - 1}]")["sum"] == 2**64 - 2


def test_the_time_zone_of_the_machine_changes_nothing(con):
    con.execute("SET TimeZone = 'Asia/Tokyo'")
    assert column_of(con, "[TIMESTAMPTZ '2024-01-01 10:00+02']")["min"] == "2024-01-01 08:00:00+00"


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (f"[{2**127 - 1}, {2**127 - 2}]::HUGEINT[]", "number"),
        (f"[{2**128 - 1}::UHUGEINT, 0::UHUGEINT]", "number"),
        (f"[{'9' * 38}, {'8' * 38}]::DECIMAL(38, 0)[]", "number"),
        ("[127, -128]::TINYINT[]", "number"),
        ("[-1.7e308, 1.7e308]", "number"),
        ("['5877642-06-25 (BC)', '5881580-07-10', 'infinity']::DATE[]", "date"),
        ("['2024-01-01', '294247-01-10 04:00:54']::TIMESTAMP[]", "date"),
        ("['2024-01-01', '2024-01-01 00:00:00.000000001']::TIMESTAMP_NS[]", "date"),
        ("['{}', '[1]']::JSON[]", "text"),
        (f"['{'a' * 32}', '{'b' * 32}']::UUID[]", "text"),
        ("['a', 'b']::ENUM('b', 'a')[]", "text"),
        ("[[[1], []], [[NULL]]]", "list"),
        ("[[1, 2], [2, 1]]::INT[2][]", "list"),
        ("[{'a b': [{'c': 1}]}, {'a b': NULL}, NULL]", "struct"),
        (r"['\xFF', '']::BLOB[]", "other"),
        ("[MAP {1: 2}, MAP {1: 3}]", "other"),
        ("[INTERVAL 1 DAY, INTERVAL 1 HOUR]", "other"),
    ],
)
def test_no_type_breaks_it(con, values, kind):
    exact, sampled = column_of(con, values), column_of(con, values, exact_up_to=1)
    assert (exact["kind"], exact["distinct"]) == (kind, 2)
    assert (sampled.get("min"), sampled["missing"]) == (exact.get("min"), exact["missing"])


@pytest.mark.parametrize("is_view", [False, True])
def test_above_the_limit_all_that_differs_is_marked(con, is_view):
    con.execute("""CREATE TABLE t AS SELECT range AS id, 'k' || range % 7 AS kind,
        if(range % 13 = 0, [range % 9, 1], NULL) AS list, if(range = 7, 'rare', NULL) AS sparse
        FROM range(60000)""")
    exact = profile_table(con, "t")["columns"]
    rough = profile_table(con, "t", exact_up_to=10_000, is_view=is_view)["columns"]
    cheap = {"missing", "min", "max", "mean", "sum", "stddev", "variance", "length"}
    for truth, found in zip([*exact, exact[2]["elements"]], [*rough, rough[2]["elements"]], strict=True):
        assert not cheap & set(found["approximate"])
        for name in set(found) - {*found["approximate"], "approximate", "elements"}:
            assert found[name] == (
                pytest.approx(truth[name]) if name in ("stddev", "variance") else truth[name]
            )
    assert [column["distinct"] for column in rough] == [60_000, 7, 9, 1]
    assert rough[0]["quantiles"]["0.5"] == pytest.approx(30_000, rel=0.05)
    assert rough[0]["histogram"]["counts"] == pytest.approx([3000] * 20, rel=0.2)
    assert rough[0]["smallest"][0] == 0 and "frequent" not in rough[0]
    assert rough[1]["frequent"][0]["count"] == pytest.approx(60_000 / 7, rel=0.1)
    assert con.execute("SELECT table_name FROM duckdb_tables()").fetchall() == [("t",)]


def test_many_elements_are_described_from_the_sample_and_few_from_the_table(con):
    con.execute("""CREATE TABLE t AS SELECT
        [{'n': range % 20000, 'kind': range % 3, 'inner': [1, 2]}, NULL] AS many,
        CASE WHEN range = 7 THEN [5, 6] END AS few FROM range(60000)""")
    many, few = profile_table(con, "t", exact_up_to=10_000)["columns"]
    elements = many["elements"]
    n, kind, inner = elements["fields"]
    assert (elements["rows"], elements["missing"], many["length"]["mean"]) == (120_000, 60_000, 2)
    assert n["sum"] == pytest.approx(3 * sum(range(20000)), rel=0.05)
    assert ("distinct" in n, kind["distinct"], inner["elements"]["rows"]) == (False, 3, 120_000)
    assert set(n) - set(n["approximate"]) == {"name", "type", "kind", "approximate"}
    assert (few["elements"]["sum"], few["elements"]["approximate"]) == (11, ["distinct"])
    shown = repr(Profile({"t": {"rows": 60_000, "columns": [many, few]}}))
    assert "≈50%" in shown and "≈ marks an estimate" in shown


def test_a_view_is_profiled_as_the_notebook_sees_it(tmp_path):
    view = "CREATE VIEW late AS FROM t WHERE n >= coalesce(getvariable('cutoff'), 0)"
    db = assay.connect(publish(tmp_path, f"CREATE TABLE t AS FROM range(4) AS _(n); {view}"))
    db.execute("SET VARIABLE cutoff = 3")
    profile(db, "silver")
    tables = json.loads((tmp_path / "profile.json").read_text())["tables"]
    assert {name: table["rows"] for name, table in tables.items()} == {"silver.late": 1, "silver.t": 4}


def test_a_layer_is_written_and_shown_as_text(tmp_path):
    sql = f"""CREATE TABLE "{MARKUP}" AS SELECT {literal(MARKUP)} AS "{MARKUP}";
        CREATE TABLE empty (a INT, b TEXT[]); CREATE VIEW "a.view" AS SELECT [{{'n': 1}}] AS items"""
    db = assay.connect(publish(tmp_path, sql))
    shown = profile(db, "silver", "silver.empty")
    tables = json.loads((tmp_path / "profile.json").read_text())["tables"]
    assert {name: (table["build_id"], table["rows"]) for name, table in tables.items()} == {
        f"silver.{MARKUP}": ("build-1", 1),
        "silver.a.view": ("build-1", 1),
        "silver.empty": ("build-1", 0),
    }
    assert "<img" not in shown._repr_html_() and "&lt;img" in shown._repr_html_()
    assert "items[].n" in repr(shown["silver.a.view"])
    for name, message in [
        ("gold", "not published"),
        ("silver.emty", "silver.empty"),
        ("seeds.genres", "not a layer"),
    ]:
        with pytest.raises(assay.AssayError, match=message):
            profile(db, name)


@pytest.mark.slow
@pytest.mark.parametrize("workbook", ["imdb", "subway"])
def test_real_silver_and_gold_equal_pandas(workbook, real_build):
    out = real_build(workbook)
    db = assay.connect(out)
    tables = read_json(out / "profile.json")["tables"]
    assert {name.split(".")[0] for name in tables} == {"silver", "gold"}
    for name, table in tables.items():
        assert_table_equals_pandas(db, name, table)


def test_a_real_subway_week_equals_pandas(con):
    con.execute(f"CREATE TABLE t AS {subway_weeks('240106.csv.gz')}")
    assert_table_equals_pandas(con, "t", profile_table(con, "t"))


@pytest.mark.parametrize("relation", ["v", "(FROM range(20000))"])
def test_what_is_not_stored_can_be_sampled(con, relation):
    con.execute("CREATE VIEW v AS FROM range(20000)")
    assert profile_table(con, relation, exact_up_to=10_000)["rows"] == 20_000


def test_a_zoned_time_may_have_nanoseconds(con):
    [column] = profile_table(con, "(SELECT '2024-01-01 10:00+02'::TIMESTAMPTZ_NS AS at)")["columns"]
    assert (column["min"], column["infinite"]) == ("2024-01-01 08:00:00+00", 0)
