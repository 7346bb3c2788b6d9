"""Which columns are private, and what is masked, on invented layers that are made in this process."""

from dataclasses import replace

import duckdb
import matplotlib.pyplot as plt
import pytest
from nbformat import v4

import assay
from assay.checks import accepted_range, expression_is_true, no_rows, row_count
from assay.core import database
from assay.core.formatting import Table
from assay.privacy import MASKED, Mask
from assay.privacy.aliases import Aliases
from assay.privacy.columns import written_in
from assay.privacy.figures import mask_labels
from assay.privacy.notebooks import WITHHELD, masked_notebook
from assay.profiling import profile
from assay.record import Record
from assay.sources import Layout
from assay.sources.csv import delimited, header
from assay.sources.files.archives import File
from assay.sources.target import Target
from support import write_notebook

LONG = "Flat 2, 14 Larkspur Crescent, Upper Nowhere"
MODELS = {
    "bronze": {
        "people": f"""FROM (VALUES ('1', 'Will', 'w@example.org', '51234', '{LONG}', 'Leeds'),
            ('2', 'Zoë O''Hara', 'z@example.org', '7', NULL, 'York'))
            AS _(id, "Who", mail, pay, home, town)""",
        "stores": "SELECT 'Corner' AS name, 'corner@example.org' AS mail",
    },
    "silver": {
        "people": "SELECT id::INT AS id, Who AS name, mail, pay::INT AS pay, home, town FROM bronze.people",
        "stores": "FROM bronze.stores",
    },
    "gold": {
        "town": "SELECT town, count(DISTINCT mail) AS n, list(upper(name)) AS names,"
        " min(split_part(mail, '@', 2)) AS host FROM silver.people GROUP BY 1",
        "store": "SELECT name, mail FROM silver.stores",
    },
}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    out = tmp_path_factory.mktemp("masking")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(out)
        for name, models in MODELS.items():
            layer = assay.open_layer(name, out)
            for table, select in models.items():
                layer.execute(f"CREATE TABLE {name}.{table} AS {select}")
                layer.check(table, row_count(min_value=1))
            if name == "silver":
                layer.private("people", "name", "pay", "home")
                layer.public("stores", "mail")
            if name == "gold":
                layer.public("town", "host")
            layer.publish()
        yield out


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


def shown(out, *cells):
    """What the last cell shows in a shared copy. Each is its code, and perhaps an output's forms and tags."""
    made = [v4.new_code_cell("import assay, pandas as pd\ndb = assay.connect()\nplace = n = t = column = 1")]
    for code, data, *tags in cells:
        if isinstance(data, Table):
            data = {"text/plain": repr(data), "text/html": data._repr_html_()}
        outputs = [v4.new_output("display_data", data)] if data else []
        made.append(v4.new_code_cell(code, outputs=outputs, metadata={"tags": tags}))
    return masked_notebook(v4.new_notebook(cells=made), Mask(out)).cells[-1].outputs[0].data["text/plain"]


def test_a_result_is_masked_through_a_view_of_the_notebook(out):
    view = "%%sql\nCREATE TEMP VIEW v AS SELECT town AS a, pay + 1 AS b FROM silver.people"
    assert (
        shown(out, (view, None), ("%%sql\nFROM v", Table(["a", "b"], [["York", 8]])))
        == f"a  b\nYork  {MASKED}"
    )
    assert "Corner" in shown(out, ("%%sql\nSELECT name FROM gold.store", Table(["name"], [["Corner"]])))
    limited = "%%sql\nSELECT id + 1 AS b FROM silver.people WHERE town = {{ place }} LIMIT {{ n }}"
    assert MASKED not in shown(out, (limited, Table(["b"], [[2]])))
    assert MASKED in shown(out, ("%%sql\nSELECT pay AS b FROM silver.{{ t }}", Table(["b"], [[7]])))
    jinja = "%%sql\nSELECT town, {{ column }} AS b FROM silver.people"
    assert shown(out, (jinja, Table(["town", "b"], [["York", 7]]))) == f"town  b\nYork  {MASKED}"


@pytest.mark.parametrize(
    ("query", "is_masked"),
    [
        ("SELECT {% if n %} id {% else %} pay {% endif %} FROM silver.people", True),
        ("SELECT {% if n %} count {% endif %} (pay) FROM silver.people", True),
        ("SELECT * {% if n %}REPLACE (0 AS pay){% endif %} FROM (SELECT pay FROM silver.people)", True),
        (
            "SELECT {% if n % 2 %}{% if t %} id {%- elif n %} pay {% endif %}{% endif %} FROM silver.people",
            True,
        ),
        ("SELECT id FROM silver.people {% if n %} WHERE pay > 5 {% else %} LIMIT 1 {% endif %}", False),
    ],
)
def test_a_result_is_masked_for_each_way_through_its_jinja(out, query, is_masked):
    rows, view = Table(["pay"], [[7]]), f"%%sql\nCREATE TEMP VIEW v AS {query}"
    assert (MASKED in shown(out, (f"%%sql\n{query}", rows))) == is_masked
    assert (MASKED in shown(out, (view, None), ("%%sql\nFROM v", rows))) == is_masked


def test_python_that_has_had_private_values_shows_no_text_or_picture(out):
    loose, safe = (f'rows = db.sql("SELECT {column} FROM silver.people").df()' for column in ("pay", "town"))
    picture = {"image/png": "AAAA", "text/plain": "<Figure>"}
    assert shown(out, (loose, None), ("rows.plot()", picture)) == WITHHELD
    assert shown(out, (loose, None), ("rows.plot()", picture, "public")) == "<Figure>"
    assert shown(out, (loose, None), (safe, None), ("rows.plot()", picture)) == "<Figure>"
    assert shown(out, ("1", {"text/plain": "1"}, "private")) == WITHHELD
    assert (
        shown(out, ("rows = %sql FROM silver.people", None), ("rows[0][3]", {"text/plain": "7"})) == WITHHELD
    )


PAY, TOWN = (f'db.sql("SELECT {column} FROM silver.people").df()' for column in ("pay", "town"))
CHART = 'from assay.charts import chart\nwith chart(db, "c", "T", x="", y="") as axes:\n    axes.plot({})'


@pytest.mark.parametrize(
    "cells",
    [
        [CHART.format(PAY)],
        [CHART.format('db.sql("SELECT sum(pay) FROM silver.people GROUP BY town").df()')],
        ["import helpers", "helpers.first_letters()"],
        ["from helpers import *", "first_letters(db)"],
        ["import duckdb", "duckdb.connect(place)"],
        ["%run helpers.py", "letters"],
        ['sql = "SELECT pay" + " FROM silver." + "people"', "db.sql(sql).fetchall()"],
        ['sql = "SELECT pay FROM silver.people"', "pd.read_sql(sql, db)"],
        ['db.sql(f"SELECT {column} FROM silver.people").fetchall()'],
        ["%%sql\n{{ place }}"],
        ['pd.read_csv("people.csv").Who.str[:2]'],
        ["!head people.csv"],
        ["""db.sql("SELECT Who[:2] FROM 'people.csv'").fetchall()"""],
        ["%%sql\nFROM silver.people", "_.DataFrame().plot()"],
        ["rows = []", f"rows.append({PAY})", "rows"],
        ["rows = {}", f"rows[0] = {PAY}", "if n > 1:\n    rows = {}", "rows"],
        [f"def pays():\n    return {PAY}", "pays()"],
        ['db.execute("SELECT pay FROM silver.people")', "db.fetchall()"],
        ["import helpers\nhelpers.make_view(db)", 'db.table("its_view").df()'],
        [
            "%%sql\nCREATE TEMP TABLE a AS SELECT 1; INSERT INTO a SELECT pay FROM silver.people",
            "%sql FROM a",
        ],
        ["%%sql\nSET VARIABLE v = (SELECT max(pay) FROM silver.people)", "%sql SELECT getvariable('v')"],
        ["""db.sql("FROM histogram(silver.people, pay)").df()"""],
        ["""db.sql("FROM query('SELECT pay' || ' FROM silver.people')").df()"""],
        ["%%sql\nUSE silver", 'db.sql("SELECT pay FROM people").df()'],
        ["from assay.profiling import profile\nfound = profile(db)", "found.tables"],
        ["%%sql\nCREATE TEMP VIEW v AS SELECT pay AS p FROM silver.people", "%sqlplot histogram -t v -c p"],
    ],
)
def test_what_python_may_have_made_of_private_values_is_withheld(out, cells):
    *above, last = cells
    picture = {"image/png": "AAAA", "text/plain": "Chart: T"}
    assert shown(out, *((code, None) for code in above), (last, picture)) == WITHHELD


@pytest.mark.parametrize(
    "cells",
    [
        [CHART.format(PAY), CHART.format(TOWN)],
        [CHART.format('db.sql("SELECT count(pay) FROM silver.people GROUP BY town").df()')],
        ["import helpers\nhelpers.first_letters(db)", TOWN],
        [
            'sql = f"SELECT town FROM silver.people WHERE pay > {n}"',
            "[row for row in db.execute(sql).fetchall()]",
        ],
        ["%%sql\nCREATE TEMP VIEW v AS SELECT town FROM silver.people", 'db.table("v").df()'],
        [f"towns = {TOWN}\ndef first(rows):\n    return rows[:n]", 'first(db.sql("FROM towns").df())'],
        ['db.sql("FROM silver.people")', "%%sql\nFROM gold.store", "_.DataFrame().plot()"],
        ['people = len(db.table("silver.people"))', "people"],
        ["%sqlplot histogram --table silver.people --column id --binwidth 1"],
    ],
)
def test_what_it_made_of_other_columns_is_shared(out, cells):
    *above, last = cells
    picture = {"image/png": "AAAA", "text/plain": "Chart: T"}
    assert shown(out, *((code, None) for code in above), (last, picture)) == "Chart: T"


@pytest.mark.parametrize(
    "code",
    [
        'db.sql("SELECT town, sum(pay) AS id FROM silver.people GROUP BY 1").df()',
        f'rows = {PAY}\nrows["id"] = rows.pay + 1\nrows',
        f"rows = {PAY}\nrows.assign(id=rows.pay + 1)",
        'db.sql("SELECT town, pay id FROM silver.people").df()',
        'db.sql("SELECT town, id FROM silver.people UNION SELECT town, pay FROM silver.people").df()',
        f'{PAY}.rename(columns={{"pay": "id"}})',
        f'rows = {PAY}\nrows.columns = ["id"]\nrows',
        f'pd.DataFrame({{"id": {PAY}.pay}})',
    ],
)
def test_a_private_value_does_not_pass_under_the_name_of_an_open_column(out, code):
    table = Table(["town", "id"], [["York", 8]])
    assert shown(out, (code, table)) == f"town  id\nYork  {MASKED}"
    assert MASKED not in shown(out, ('db.sql("FROM silver.people").df().sort_values(by="id")', table))


@pytest.mark.parametrize(
    ("code", "kind", "message", "is_shared"),
    [
        ("%%sql\nSELECT name[2:]::INT FROM silver.people", "AssayError", "Conversion Error: 'ill'", False),
        (
            "%%sql\nCREATE TEMP TABLE t AS SELECT pay * pay FROM silver.people",
            "AssayError",
            "Out of Range Error: 102468 * 102468",
            False,
        ),
        ("%%sql\nSELECT nmae FROM silver.people", "AssayError", "Binder Error: no nmae", True),
        ("%%sql\nSELECT name::INT FROM gold.store", "AssayError", "Conversion Error: 'Corner'", True),
        ('silver.cleanse("people")', "ConversionException", "Conversion Error: 'ill'", False),
        ('silver.check("people", rule)', "AssayError", "x cannot run. Conversion Error: 'ill'", False),
        ('silver.check("people", *[])', "AssayError", "x cannot run. There is no column 'nmae'", True),
        (
            'db.sql("SELECT count(*) FROM silver.people WHERE name[2:]::INT > 0").df()',
            "ConversionException",
            "Conversion Error: 'ill'",
            False,
        ),
        (
            f"""db.sql("FROM t WHERE name = '" + {PAY}.name[1] + "'")""",
            "ParserException",
            "Parser Error: at Hara\n\nLINE 1: ... = 'Zoë O'Hara'\n   ^",
            False,
        ),
        ('db.sql("SELEC pay")', "ParserException", "Parser Error: at pay\n\nLINE 1: SELEC pay\n   ^", True),
        (f"assert {PAY}.pay.max() < 5, {PAY}.pay.sum()", "AssertionError", "51241", False),
        (f'{PAY}["pya"]', "KeyError", "'pya'", True),
        (f"{PAY}.pay + bonus", "NameError", "name 'bonus' is not defined", True),
        (f"int({TOWN}.town[0])", "ValueError", "invalid literal: 'York'", True),
    ],
)
def test_an_error_is_shared_only_if_it_can_quote_no_part_of_a_private_value(
    out, code, kind, message, is_shared
):
    error = v4.new_output("error", ename=kind, evalue=message, traceback=[message])
    cells = [v4.new_code_cell("import assay\ndb = assay.connect()"), v4.new_code_cell(code, outputs=[error])]
    (shared,) = masked_notebook(v4.new_notebook(cells=cells), Mask(out)).cells[-1].outputs
    assert [message in text for text in (shared.evalue, *shared.traceback)] == [is_shared, is_shared]
    assert "'ill'" not in shared.evalue and "Hara" not in shared.evalue


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("SELECT nmae FROM silver.people WHERE name = '{{ who }}'", 'Referenced column "nmae"'),
        ("SELECT p.nmae FROM silver.people AS p WHERE name = '{{ who }}'", 'a column named "nmae"'),
        ("SELECT '{{ who }}' FROM silver.poeple", "poeple"),
        ("SELECT id FROM silver.people WHERE name = {{ who }}", "is not shared"),
        ("FROM silver.{{ who }}", "is not shared"),
    ],
)
def test_a_misspelt_name_is_told_beside_a_fetched_value(out, sql, said):
    with assay.connect(out) as db, pytest.raises(duckdb.Error) as raised:
        db.execute(sql.replace("{{ who }}", "lliW"))
    error = v4.new_output("error", ename="AssayError", evalue=str(raised.value), traceback=[])
    cells = [v4.new_code_cell(f"who = {PAY}"), v4.new_code_cell(f"%%sql\n{sql}", outputs=[error])]
    (shared,) = masked_notebook(v4.new_notebook(cells=cells), Mask(out)).cells[-1].outputs
    assert said in shared.evalue and "lliW" not in str(shared)


def test_a_failed_load_quotes_no_line_of_a_file_with_private_columns(out):
    mask = Mask(out, draft=Record("bronze", "shop", "new"))
    message = (
        "CSV Error on Line: 4\nOriginal Line: 3,Someone New\nIt has: 4, Another, a@example.org\nIt has: id"
    )
    assert (
        mask.error(message) == f"CSV Error on Line: 4\nOriginal Line: {MASKED}\nIt has: {MASKED}\nIt has: id"
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("who,pay\nNew, Jr,8.456\n", f"t.csv, line 2: 3 fields, not 2.\nIt reads: {MASKED}"),
        ('who,pay\nNew,8.456\nNew,"8,4"\n', f"t.csv, column pay: {MASKED} can be read in two ways"),
        ("who;pay\nNew;8.456\n", f"t.csv, column pay: {MASKED} can be read in two ways"),
        ("New,8.456\n", f"It starts: {MASKED}"),
    ],
)
def test_a_refused_file_is_named_without_its_values(out, tmp_path, text, said):
    (file := tmp_path / "t.csv").write_text(text)
    target = Target(
        database.open_connection(), "memory", "t", ["who", "pay"], [File(file, "t.csv")], tmp_path
    )
    with pytest.raises(assay.AssayError) as refusal:
        delimited.load(replace(target, file_column="file"), Layout(), by_locale={"pay": "point"})
    shared = Mask(out, draft=Record("bronze", "shop", "new")).error(str(refusal.value))
    assert said in shared and "New" not in shared and "456" not in shared


def test_a_record_with_a_columns_name_is_not_quoted_as_the_header(tmp_path):
    (file := tmp_path / "t.csv").write_text("New,8456,email\n")
    with pytest.raises(assay.AssayError, match="has no header.*\nIt starts: New"):
        header.find(File(file, "t.csv"), ["who", "pay", "email"], Layout(), {})


def test_a_value_that_is_typed_into_a_notebook_is_masked(out):
    cells = [
        v4.new_markdown_cell("Zoë O'Hara lives in York."),
        v4.new_code_cell("%%sql\nFROM silver.people WHERE pay = 51234 LIMIT 1000  -- That is Will."),
    ]
    assert [cell.source for cell in masked_notebook(v4.new_notebook(cells=cells), Mask(out)).cells] == [
        f"{MASKED} lives in York.",
        f"%%sql\nFROM silver.people WHERE pay = {MASKED} LIMIT 1000  -- That is {MASKED}.",
    ]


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
