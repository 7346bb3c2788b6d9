"""Private values that become part of a statement, or a column's name. All of it is invented."""

import json
import re

import nbformat
import pytest
from test_shared_files import shareable

from assay.privacy import Mask
from live_notebook import LiveNotebook
from support import Shop, assay, edit_notebook, last_run, query, write_notebook

PLANTED = ("xanthe", "quill", "ehtnax", "yorick", "kciroy", "zebedee", "eedebez", "73125", "73.125", "146250")
FETCH = """rows = {0}.sql("SELECT reverse(item), (price * 2000)::INT FROM silver.orders ORDER BY id")
who, top = rows.fetchall()[0]
first = {0}.sql("SELECT min(id) + 4320 FROM silver.orders").fetchall()[0][0]
ids = [n for (n,) in {0}.sql("SELECT 'no' || id FROM silver.orders ORDER BY id").fetchall()]
factor = 1234
wide = {0}.sql("SELECT id, reverse(item) AS item, 1 AS n FROM silver.orders").df()
wide = wide.pivot(index="id", columns="item", values="n")"""
GOLD = [
    'import assay\nfrom assay.checks import row_count, not_null\ngold = assay.open_layer("gold", out)',
    FETCH.format("gold.con"),
    """%%sql
CREATE TABLE gold.jinja AS
SELECT
    id,
    {{ who | literal }} AS who,  -- Such as {{ who }}.
    'Dear {{ who }}' AS greeting, {{ top }} AS top, 7 AS seven, 1 AS {{ (who ~ " too") | identifier }}
FROM silver.orders WHERE price < {{ top }}""",
    "%%sql\nCREATE TABLE gold.open AS SELECT {{ first }} AS first, {{ factor * 2 }} AS twice"
    "{% for n in ids %}, '{{ n }}' AS {{ n }}{% endfor %}",
    """gold.execute(f"CREATE TABLE gold.string AS SELECT '{who}' AS who, 7 AS seven")
gold.execute("CREATE TABLE gold.given AS SELECT ? AS who", [who])
gold.con.execute(f"CREATE TABLE gold.direct AS SELECT {top} AS top");""",
    """%%sql
SET VARIABLE who = {{ who | literal }};
CREATE MACRO top() AS {{ top }};
CREATE TEMP VIEW passing AS SELECT {{ top }} AS top;
ALTER TABLE gold.string ADD COLUMN late INT DEFAULT {{ top }};
COMMENT ON TABLE gold.string IS 'For {{ who }}'""",
    """%%sql
CREATE MACRO whom() AS getvariable('who');
CREATE TABLE gold.indirect AS
SELECT whom() AS who, top() AS top, passing.top AS more, 7 AS seven FROM passing;
FROM passing""",
    """%%sql
CREATE TYPE person AS ENUM (SELECT reverse(item) FROM silver.orders);
CREATE TABLE gold.typed AS SELECT reverse(item)::person AS who FROM silver.orders;
CREATE TABLE gold.listed AS SELECT enum_range(NULL::person)::TEXT[] AS everyone;
FROM gold.typed""",
    """%%sql
CREATE TABLE gold.wide AS PIVOT silver.orders ON item USING sum(id) AS total, count(*) AS n GROUP BY id;
CREATE TABLE gold.copied AS FROM gold.wide;
CREATE TABLE gold.by_id AS
WITH named AS (SELECT 'order' || id AS label, price FROM silver.orders) PIVOT named ON label USING sum(price);
CREATE TABLE gold.framed AS FROM wide;
FROM gold.wide""",
    """for (table,) in gold.con.sql("SHOW TABLES FROM gold.main").fetchall():
    gold.check(table, row_count(min_value=1))""",
    'gold.check("wide", not_null(gold.con.table("gold.wide").columns[1], severity="warn"))',
    "gold.publish()",
]
ANALYSIS = [
    "import assay\nfrom assay.profiling import profile\ndb = assay.connect(out)\nprofile(db)",
    FETCH.format("db"),
    "%%sql\nSELECT id FROM silver.orders WHERE reverse(item) = {{ who | literal }}",
    "%%sql\nPIVOT (SELECT 'order' || id AS label, price FROM silver.orders) ON label USING sum(price)",
    "%%sql\nSELECT {{ who | literal }}, {{ top }} id",
    "%%sql\nSELECT id FROM silver.orders UNION ALL SELECT {{ top }}",
    "%%sql\nCREATE TEMP VIEW v AS SELECT '{{ who }}' AS id; SET VARIABLE top = {{ top }}",
    "%%sql\nFROM v",
    "%%sql\nSELECT $top AS id",
    'db.execute(f"CREATE TEMP VIEW w AS SELECT {top} AS id");',
    "%%sql\nFROM w",
    "%%sql\nCREATE TEMP MACRO most() AS (SELECT (max(price) * 2000)::INT FROM silver.orders)",
    "%%sql\nSELECT most() AS id",
    "%%sql\nPIVOT silver.orders ON lower(reverse(item)) USING count(*) GROUP BY id LIMIT 0",
    "%%sql\nCREATE TEMP TABLE p AS PIVOT silver.orders ON (price * 2000)::INT USING count(*) GROUP BY id",
    *(
        f"%%sql\n{verb} {table}"
        for verb in ("FROM", "DESCRIBE", "SUMMARIZE")
        for table in ("p", "gold.copied")
    ),
    "%%sql\nDESCRIBE gold.typed",
    "%%sql\nSHOW ALL TABLES",
    "%%sql\nFROM gold._assay.record",
    "%sqlcmd columns --table gold.jinja",
    "%sqlcmd columns --table p",
    "wide",
    "wide.T",
]


def leaks(shop, said):
    texts = {str(f.relative_to(shop.out)): f.read_text(errors="replace") for f in shareable(shop.out)}
    assert {"report/index.html", "run.json", "history.json", "lineage.jsonl"} <= texts.keys()
    anything = re.compile(rf"(?<![\d.])(?:{'|'.join(map(re.escape, PLANTED))})", re.I)
    every = (texts | {"said": said}).items()
    return [
        (name, text[max(0, it.start() - 80) : it.end() + 20])
        for name, text in every
        for it in anything.finditer(text)
    ]


def make(folder, *, is_private=True):
    shop = Shop(folder)
    edit_notebook(
        shop.notebooks / "20_silver.ipynb", ', severity="warn"', ', severity="warn", where="id = 3"'
    )
    if is_private:
        mark(shop)
    write_notebook(shop.notebooks / "30_gold.ipynb", "out = None", *GOLD)
    write_notebook(shop.notebooks / "50_analysis.ipynb", "out = None", *ANALYSIS)
    shop.deliver("1,Xanthe O Quill,73.125", "2,Yorick,2", "3,tea,3")
    return shop


def mark(shop):
    private = 'silver.private("orders", "item", "price")\nsilver.publish()'
    edit_notebook(shop.notebooks / "20_silver.ipynb", "silver.publish()", private)


@pytest.mark.slow
def test_no_value_is_shared_as_sql_or_as_a_name(tmp_path):
    shop, junit, page = make(tmp_path), tmp_path / "junit.xml", tmp_path / "page.html"
    said = shop.run("--source", shop.data, "--junit", junit)
    said += assay(
        "share", shop.notebooks / "50_analysis.ipynb", "--out", shop.out, "--to", page, cwd=shop.root
    )
    assert leaks(shop, said + junit.read_text() + page.read_text()) == []
    assert query(shop.out, "SELECT top FROM gold.jinja LIMIT 1") == [(146250,)]

    private = last_run(shop.out)["private"]
    assert sorted(private["gold.jinja"]) == ["[private 1]", "greeting", "top", "who"]
    assert sorted(private["gold.indirect"]) == ["more", "top", "who"] and "gold.open" not in private
    profiled = json.loads((shop.out / "profile.json").read_text())["tables"]
    assert [column["name"] for column in profiled["gold.by_id"]["columns"]] == ["order1", "order2", "order3"]
    assert all(word in (shop.out / "lineage.jsonl").read_text() for word in ("4321", "2468", "'no1' AS no1"))
    cells = nbformat.read(shop.out / "notebooks" / "50_analysis.ipynb", 4).cells
    chosen, pivoted = (cell.outputs[0].data["text/plain"].split() for cell in cells[4:6])
    assert (chosen[-1], pivoted[:3]) == ("1", ["order1", "order2", "order3"])

    shop.deliver("1,Xanthe O Quill,73.125", "2,Zebedee,2", "3,tea,3")
    assert leaks(shop, shop.run() + assay("diff", shop.root, "--out", shop.out)) == []

    broken = (
        "%%sql\nCREATE TABLE gold.broken AS SELECT {{ top }} AS top, {{ who | literal }} AS who FROM nowhere"
    )
    edit_notebook(shop.notebooks / "30_gold.ipynb", "gold.publish()", broken)
    assert leaks(shop, shop.run(expect=2)) == []
    assert "gold.broken" in (shop.out / "lineage.jsonl").read_text()


@pytest.mark.slow
def test_kept_rows_ydata_pages_and_a_failed_check_share_none_either(tmp_path):
    shop = make(tmp_path)
    cells = [
        GOLD[0].replace("out)", "out, keep=True)"),
        "%%sql\nCREATE OR REPLACE TABLE gold.wide AS"
        " PIVOT silver.orders ON reverse(item) USING sum(id) GROUP BY id",
        "%%sql rows <<\nSELECT reverse(item) FROM silver.orders WHERE id = 2",
        "%%sql\nCREATE TABLE IF NOT EXISTS gold.log (who TEXT);"
        " INSERT INTO gold.log VALUES ('{{ rows[0][0] }}')",
        'gold.check("log", row_count(min_value=1))\ngold.check("wide", row_count(min_value=1))',
        "gold.publish()",
    ]
    write_notebook(shop.notebooks / "30_gold.ipynb", "out = None", *cells)
    pages = 'from assay.profiling import ydata_reports\nydata_reports(db, "gold.wide", "gold.log")'
    write_notebook(shop.notebooks / "50_analysis.ipynb", "out = None", ANALYSIS[0], pages)
    assert leaks(shop, shop.run("--source", shop.data)) == []
    assert (shop.out / "report" / "profiles" / "gold.wide.html").exists()

    shop.deliver("1,Xanthe O Quill,73.125", "2,Zebedee,2", "3,tea,3")
    assert leaks(shop, shop.run()) == []
    assert query(shop.out, "FROM gold.log") == [("kciroY",), ("eedebeZ",)]

    failing = 'gold.check("wide", not_null(gold.con.table("gold.wide").columns[-1]))'
    edit_notebook(shop.notebooks / "30_gold.ipynb", "gold.publish()", failing)
    junit = tmp_path / "junit.xml"
    assert leaks(shop, shop.run("--junit", junit, expect=1) + junit.read_text()) == []


@pytest.mark.slow
def test_a_layer_that_is_published_by_hand_knows_its_values_from_python_too(tmp_path):
    shop = make(tmp_path)
    for name in ("30_gold", "50_analysis"):
        (shop.notebooks / f"{name}.ipynb").unlink()
    shop.run("--source", shop.data)
    checks = 'gold.check("jinja", row_count(min_value=1))\ngold.check("open", row_count(min_value=1))'
    cells = [f"out = {str(shop.out)!r}", *GOLD[:4], checks, "gold.publish()"]
    notebook = LiveNotebook(shop.notebooks / "30_gold.ipynb", cells)
    try:
        notebook.run_all()
    finally:
        notebook.stop()
    private = Mask(shop.out).columns.why
    assert sorted(private["gold.jinja"]) == ["[private 1]", "greeting", "top", "who"]
    assert "gold.open" not in private


@pytest.mark.slow
def test_names_and_sql_are_masked_anew_when_their_column_becomes_private(tmp_path):
    shop = make(tmp_path, is_private=False)
    assert leaks(shop, shop.run("--source", shop.data)) != []
    mark(shop)
    shop.deliver("1,Xanthe O Quill,73.125", "2,Zebedee,2", "3,tea,3")
    assert leaks(shop, shop.run()) == []
    assay("restore", shop.root, "--out", shop.out)
    texts = (file.read_text(errors="replace").lower() for file in shareable(shop.out))
    assert not any(word in text for text in texts for word in ("yorick", "kciroy", "146250"))


@pytest.mark.slow
def test_headings_that_come_through_the_connection_are_masked(tmp_path):
    rows = "SELECT id, item || '{}' AS h FROM silver.orders"
    wide = f'gold.con.sql("{rows}").df().pivot(columns="h", values="id")'
    cells = [
        f'gold.con.register("passed", {wide.format("a")});',
        "%%sql\nCREATE TABLE gold.a AS FROM passed",
        f'gold.con.from_df({wide.format("b")}).create("gold.b")',
        'gold.con.sql("PIVOT silver.orders ON item USING sum(id) GROUP BY id").create("gold.c")',
        'for table in "abc":\n    gold.check(table, row_count(min_value=1))\ngold.publish()',
    ]
    shop = make(tmp_path)
    (shop.notebooks / "50_analysis.ipynb").unlink()
    write_notebook(shop.notebooks / "30_gold.ipynb", "out = None", GOLD[0], *cells)
    assert leaks(shop, shop.run("--source", shop.data)) == []
