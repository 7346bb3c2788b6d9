"""Private values in the names of tables, in comments and in the bounds of checks. All of it is invented."""

import json

import pytest
from test_values_in_sql import ANALYSIS, GOLD, leaks, make, mark

from assay.notebook.fetched import fetched
from support import assay, edit_notebook, last_run, query, write_notebook

CELLS = [
    GOLD[0] + "\nfrom assay.checks import accepted_range, expression_is_true",
    """rows = gold.con.sql("SELECT lower(item), (price * 2000)::INT FROM silver.orders ORDER BY id")
rows = rows.fetchall()
who, top = rows[0]""",
    """%%sql
{% for name, _ in rows[:2] %}
CREATE TABLE gold.{{ ("for " ~ name) | identifier }} AS SELECT id, price, DATE '2020-01-01' AS day
FROM silver.orders;
CREATE TEMP VIEW {{ name.split()[0] }}_ids AS SELECT id FROM silver.orders;
CREATE TABLE gold.{{ name.split()[0] }} AS FROM {{ name.split()[0] }}_ids;
{% endfor %}""",
    """%%sql
-- The best of the orders.
CREATE TABLE gold.best AS SELECT id,  -- Not {{ top }}.
    {{ who | literal }} AS who, {{ who | literal }} AS again
FROM silver.orders""",
    "%%sql\n-- Every order of the shop.\nCREATE TABLE gold.every AS SELECT id FROM silver.orders",
    GOLD[-3],
    """gold.check(
    "every",
    accepted_range("id", max_value=top),
    expression_is_true(f"id < {top}"),
    row_count(min_value=top, severity="warn"),
)""",
    'gold.check("every", expression_is_true("id < 5000"))',
    "gold.publish()",
]
LOOKS = [
    ANALYSIS[0],
    "from assay.lineage import draw\ndraw(db)",
    "%%sql\nSHOW TABLES",
    """from assay.checks import expression_is_true
top = db.sql("SELECT (max(price) * 2000)::INT FROM silver.orders").fetchall()[0][0]""",
    'assay.check("gold.every", expression_is_true(f"id < {top}"), con=db)',
]


def workbook(folder, **options):
    shop = make(folder, **options)
    write_notebook(shop.notebooks / "30_gold.ipynb", "out = None", *CELLS)
    write_notebook(shop.notebooks / "50_analysis.ipynb", "out = None", *LOOKS)
    shop.deliver("1,Xanthe of the Quill,73.125", "2,Yorick & O'Kciroy,2", "3,tea,3")
    return shop


def test_a_table_has_an_alias_and_a_check_no_fetched_bound(tmp_path):
    shop = workbook(tmp_path)
    assert leaks(shop, shop.run("--source", shop.data)) == []
    assert query(shop.out, "SELECT count(*) FROM gold.xanthe") == [(3,)]
    run, report = last_run(shop.out), (shop.out / "report" / "index.html").read_text()
    assert run["private"]["gold.[private 1]"] == {"price": "it is made from silver.orders.price"}
    assert "gold.[private 1]" in json.loads((shop.out / "profile.json").read_text())["tables"]
    assert "expression_is_true(id < 5000)" in [check["name"] for check in run["checks"]]
    events = (shop.out / "lineage.jsonl").read_text()
    assert "-- The best of the orders." in events and "Every order of the shop." in report


@pytest.mark.slow
def test_nor_is_a_table_named_that_fails_or_has_gone(tmp_path):
    shop = workbook(tmp_path)
    shop.run("--source", shop.data)
    shop.deliver("1,Xanthe of the Quill,73.125", "2,Zebedee,2", "3,tea,3")
    assert leaks(shop, shop.run(expect=1)) == []
    said = shop.run("--accept-changes") + assay("diff", shop.root, "--out", shop.out)
    assert leaks(shop, said) == [] and "which is gone" in said

    failing = 'gold.check(who.split()[0], expression_is_true(f"id > {top}"))'
    misspelt = 'gold.check("every", expression_is_true(f"idd > {top}"))'
    broken = "%%sql\nCREATE TABLE gold.{{ who.split()[-1] }} AS FROM nowhere"
    for cell, status in ((failing, 1), (misspelt, 2), (broken, 2)):
        write_notebook(shop.notebooks / "30_gold.ipynb", "out = None", *CELLS[:-1], cell)
        assert leaks(shop, shop.run(expect=status)) == []


@pytest.mark.slow
def test_a_table_gets_its_alias_when_its_column_becomes_private(tmp_path):
    shop = workbook(tmp_path, is_private=False)
    shop.run("--source", shop.data)
    mark(shop)
    shop.deliver("1,Xanthe of the Quill,73.125", "2,Zebedee,2", "3,tea,3")
    assert leaks(shop, shop.run("--accept-changes")) == []
    assay("restore", shop.root, "--out", shop.out)
    (shop.out / "lineage.jsonl").touch()  # it could not be masked, and so is gone
    assert leaks(shop, "") == []


@pytest.mark.slow
def test_a_run_that_fails_before_a_loop_of_private_calls_shares_no_value(tmp_path):
    shop = make(tmp_path, is_private=False)
    loop = 'for table in ["orders"]:\n    silver.private(table, "item", "price")\nsilver.publish()'
    edit_notebook(shop.notebooks / "20_silver.ipynb", "silver.publish()", loop)
    shop.deliver("x,Xanthe O Quill,73.125", "2,Yorick,2")
    assert leaks(shop, shop.run("--source", shop.data, expect=1)) == []


def test_a_statement_carries_the_lines_behind_its_values_and_no_earlier_step_of_its_layer():
    steps = [f'gold.check("t{n}", row_count(min_value=top))' for n in range(3)]
    cells = ["gold = open_layer('gold')", "tops = []", "tops.append(9)", "top = tops[0]", *steps]
    assert fetched("9", cells)["code"] == [*cells[:4], steps[-1], "gold, row_count, top"]


@pytest.mark.parametrize(
    "lines",
    [
        ["other = box", "other.append(top)"],
        ["fill(box, top)"],
        ["def keep(value):\n    box.append(value)", "keep(top)"],
        ["from assay.checks import *"],
    ],
)
def test_it_carries_the_lines_that_change_its_values_under_another_name(lines):
    assert fetched("9", ["box = []", *lines, "run(box[0])"])["code"][1:-2] == lines
