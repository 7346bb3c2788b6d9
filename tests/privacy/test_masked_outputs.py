"""What a notebook's shared copy shows of its cells and their outputs."""

import pytest
from nbformat import v4

import assay
from assay.checks import row_count
from assay.core.formatting import Table
from assay.privacy import MASKED, Mask
from assay.privacy.notebooks import WITHHELD, masked_notebook


def shown(out, *cells):
    """What the last cell shows in a shared copy. Each is its code, and perhaps an output's forms and tags."""
    made = [v4.new_code_cell("import assay, pandas as pd\ndb = assay.connect()\nplace = n = t = column = 1")]
    for code, data, *tags in cells:
        if isinstance(data, Table):
            data = {"text/plain": repr(data), "text/html": data._repr_html_()}
        outputs = [v4.new_output("display_data", data)] if data else []
        made.append(v4.new_code_cell(code, outputs=outputs, metadata={"tags": tags}))
    return masked_notebook(v4.new_notebook(cells=made), Mask(out)).cells[-1].outputs[0].data["text/plain"]


def test_a_graph_may_hold_anything(out):
    code = "from assay.graph import open_graph\ngraph = open_graph()\ngraph.cypher('MATCH (p) RETURN p.pay')"
    assert "7" not in shown(out, (code, Table(["p.pay"], [[7]])))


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
PYPLOT = "import matplotlib.pyplot as plt"
PRIVATE_TEXT, OPEN_TEXT = (f'q = "SELECT {column} FROM silver.people"' for column in ("pay", "town"))
PRIVATE_VIEW, OPEN_VIEW = (
    f"%%sql\nCREATE OR REPLACE TEMP VIEW v AS SELECT {column} AS x FROM silver.people"
    for column in ("pay", "id")
)
KEPT = "CREATE TEMP TABLE t AS FROM v"


@pytest.mark.parametrize(
    ("first", "then", "is_masked"),
    [
        (PRIVATE_VIEW, f"{KEPT}; CREATE OR REPLACE TEMP TABLE t AS FROM t WHERE x > 1; FROM t", True),
        (OPEN_VIEW, f"{KEPT}; CREATE OR REPLACE TEMP TABLE t AS FROM t WHERE x > 1; FROM t", False),
        (PRIVATE_VIEW, f"{KEPT}; {OPEN_VIEW[6:]}; FROM t", True),
        (OPEN_VIEW, f"{KEPT}; {PRIVATE_VIEW[6:]}; FROM t", False),
        (OPEN_VIEW, f"CREATE TEMP VIEW w AS FROM v; {PRIVATE_VIEW[6:]}; FROM w", True),
        (PRIVATE_VIEW, f"CREATE TEMP VIEW w AS FROM v; {KEPT}; {OPEN_VIEW[6:]}; FROM w", False),
        (PRIVATE_VIEW, f"{KEPT}; CREATE TEMP TABLE IF NOT EXISTS t AS SELECT 1 AS x; FROM t", True),
        (PRIVATE_VIEW, f"{KEPT}; ALTER TABLE t RENAME TO n; FROM n", True),
        (PRIVATE_VIEW, "CREATE TEMP TABLE t AS SELECT 1 AS x; INSERT INTO t FROM v; FROM t", True),
        (PRIVATE_VIEW, "FROM temp.v", True),
        (OPEN_VIEW, "WITH RECURSIVE r(x) USING KEY (x) AS (SELECT 1 UNION FROM recurring.r) FROM r", False),
        (PRIVATE_VIEW, "CREATE SCHEMA s; CREATE TABLE s.t AS FROM v; FROM s.t", True),
        (OPEN_VIEW, "SELECT pay_of(x) AS x FROM v", True),
        (OPEN_VIEW, "CREATE TEMP MACRO twice(a) AS 2 * a; SELECT twice(x) AS x FROM v", False),
        (OPEN_VIEW, "CREATE TEMP MACRO twice(a) AS 2 * pay_of(a); SELECT twice(x) AS x FROM v", True),
    ],
)
def test_a_table_keeps_the_rows_it_was_made_of_and_a_view_follows_its_sources(out, first, then, is_masked):
    assert (MASKED in shown(out, (first, None), (f"%%sql\n{then}", Table(["x"], [[7]])))) == is_masked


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
        [f"with pd.option_context('a', 1):\n    a = {PAY}", "a"],
        [OPEN_TEXT, CHART.format(f"1)\n    {PRIVATE_TEXT}\n    axes.plot(db.sql(q).df()")],
        [OPEN_TEXT, 'for q in ["SELECT pay FROM silver.people"]:\n    display(db.sql(q).df())'],
        [OPEN_TEXT, '[db.sql(q).df() for q in ["SELECT pay FROM silver.people"]]'],
        [OPEN_TEXT, "def show(q):\n    return db.sql(q).df()", 'show("SELECT pay FROM silver.people")'],
        [OPEN_TEXT, f"if n:\n    {PRIVATE_TEXT}\n    db.sql(q).show()"],
        [OPEN_TEXT, f"def switch():\n    global q\n    {PRIVATE_TEXT}", OPEN_TEXT, "switch()", "db.sql(q)"],
        [OPEN_TEXT, "def show():\n    return db.sql(q).df()", PRIVATE_TEXT, "show()"],
        [PYPLOT, f"fig, ax = plt.subplots()\nax.bar(1, {PAY})", "fig"],
        [PYPLOT, "fig, ax = plt.subplots()", f"bars = ax.bar(1, {PAY})", "fig"],
        [PYPLOT, "fig = plt.figure()\nax = fig.add_subplot()", f"{PAY}.plot(ax=ax)", "fig"],
        [PYPLOT, f"fig = plt.figure()\nplt.plot({PAY})", "fig"],
        [f"a = {TOWN}", f"def add(rows):\n    rows['p'] = {PAY}", "add(a)", "a"],
        [f"a = {TOWN}", "def add(rows, p):\n    rows['p'] = p", f"done = add(a, {PAY})", "a"],
        [f"a = {TOWN}", "import helpers\nhelpers.add_pay(a)", "a"],
        [f"a = {TOWN}\nb = a\nb['p'] = {PAY}", "a"],
        [f"a = {TOWN}\nbox = []\nbox.append(a)", f"a['p'] = {PAY}", "box"],
        [f"a = {TOWN}", f"for each in [a]:\n    each['p'] = {PAY}", "a"],
        ["top = 1", "%sql top << SELECT pay FROM silver.people", "top"],
        ["import collections\na = collections.deque()", f"done = a.appendleft({PAY})", "a"],
        ["import io\na = io.StringIO()", f"_ = {PAY}.to_csv(a)", "a.getvalue()"],
        ["import io\na = io.StringIO()", f"{PAY}.to_csv(path_or_buf=a)", "a.getvalue()"],
        ["import io, json\na = io.StringIO()", f"json.dump({PAY}.to_dict(), a)", "a.getvalue()"],
        ["import sklearn\na = sklearn.SGD()", f"model = a.partial_fit({PAY})", "a.coef_"],
        ["class A:\n    def keep(self, p):\n        self.p = p\na = A()", f"done = a.keep({PAY})", "a.p"],
        ["a = b = []", f"b += {PAY}", "a"],
        ["a = []", f"[a.append(p) for p in {PAY}.pay]", "a"],
        ["a = []\ndef keep(p):\n    a.append(p)", f"keep({PAY})", "a"],
        ["a = 0\ndef keep(p):\n    global a\n    a = p", "a = 0", f"keep({PAY})", "a"],
        ["from assay.checks import *\nunique = []", f"unique.append({PAY})", "unique"],
        [f"a = {TOWN}\ndef top():\n    return a.head()", f"a = {PAY}", "top()"],
        [f"a = {TOWN}\ntop = lambda: a\nboth = [top]", f"a = {PAY}", "both[0]()"],
        [f"a = {TOWN}\ndef top():\n    return a\ndef outer():\n    return top()", f"a = {PAY}", "outer()"],
        [f"a = {TOWN}\nclass A:\n    def top(self):\n        return a\nit = A()", f"a = {PAY}", "it.top()"],
        [OPEN_VIEW, "def look():\n    return db.table('v').df()", PRIVATE_VIEW, "look()"],
        [OPEN_VIEW, "rows = db.sql('FROM v')", PRIVATE_VIEW, "rows.df()"],
        [PRIVATE_VIEW, f"def reset():\n    db.execute('{OPEN_VIEW[6:]}')", "db.table('v').df()"],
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
        [PRIVATE_TEXT, CHART.format(f"1)\n    {OPEN_TEXT}\n    axes.plot(db.sql(q).df()")],
        [OPEN_TEXT, "def show(q):\n    return db.sql(q).df()", "db.sql(q).df()"],
        [f"a = {TOWN}", f"b = a.merge({PAY})\nc = a.copy()\nc['p'] = b\nprint(a, b)", "a"],
        [f"a = {TOWN}\nb = a\nb = {PAY}\nb['p'] = 1", "a"],
        [f"a = {TOWN}", CHART.format(f"a.town, {PAY}"), CHART.format("a")],
        [PYPLOT, f"fig, ax = plt.subplots()\nax.plot({PAY})", f"fig, ax = plt.subplots()\nax.plot({TOWN})"],
        ["def first(con, n):\n    return con.sql('FROM silver.people')", "first(db, n)", f"{TOWN}[:n]"],
        [f"a = {TOWN}\ndef top():\n    return a.head()\nb = top()", f"a = {PAY}", "b"],
        ["from datetime import date\nday = date(2024, 1, 1)", f"late = {PAY}.gt(day)", "day"],
        ["from assay.checks import *", "unique('id')"],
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


@pytest.mark.parametrize("made", ["TEMP VIEW t", "TABLE bronze.t"])
def test_a_layer_s_result_is_not_traced_by_what_replaces_its_table_later(tmp_path, monkeypatch, made):
    monkeypatch.chdir(tmp_path)
    bronze, name = assay.open_layer("bronze", tmp_path), made.split()[-1]
    steps = [f"CREATE OR REPLACE {made} AS SELECT {x} AS x FROM bronze.people" for x in ("pay + 1", "id")]
    bronze.execute(";".join(["CREATE TABLE bronze.people AS SELECT 1 AS id, 7 AS pay", *steps]))
    bronze.private("people", "pay")
    for table in ("people", "t"):
        bronze.check(table, row_count(min_value=1))
    bronze.publish()
    cells = [('assay.open_layer("bronze")', None), *((f"%%sql\n{sql}", None) for sql in steps)]
    result = (f"%%sql\nFROM {name}", Table(["x"], [[8]]))
    assert [MASKED in shown(tmp_path, *cells[:end], result) for end in (2, 3)] == [True, False]


def test_a_value_that_is_typed_into_a_notebook_is_masked(out):
    cells = [
        v4.new_markdown_cell("Zoë O'Hara lives in York."),
        v4.new_code_cell("%%sql\nFROM silver.people WHERE pay = 51234 LIMIT 1000  -- That is Will."),
    ]
    assert [cell.source for cell in masked_notebook(v4.new_notebook(cells=cells), Mask(out)).cells] == [
        f"{MASKED} lives in York.",
        f"%%sql\nFROM silver.people WHERE pay = {MASKED} LIMIT 1000  -- That is {MASKED}.",
    ]
