"""Models that move between a plain notebook and a kept one, or are retired, and a workbook's new name."""

import pytest

from support import Shop, assay, edit_notebook, query, write_notebook

pytestmark = pytest.mark.slow

NEWEST = [
    "%%sql\nCREATE OR REPLACE TABLE gold.newest AS SELECT max(id) AS id FROM silver.orders",
    'gold.check("newest", unique("id"))',
]
LOG = ["%%sql\nCREATE TABLE IF NOT EXISTS gold.log AS FROM silver.orders", 'gold.check("log", unique("id"))']
COPY = [
    "%%sql\nCREATE OR REPLACE TABLE gold.copy AS FROM silver.orders",
    'gold.check("copy", unique("id"), equal_rowcount("silver.orders"))',
]


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path)
    shop.deliver("1,tea,2", "2,tea,2")
    return shop


def run(shop, plain, kept):
    for name, cells in {"30_gold": plain, "35_kept": kept}.items():
        opening = f'gold = assay.open_layer("gold", out, keep={cells is kept})'
        opening = f"import assay\nfrom assay.checks import *\n{opening}"
        write_notebook(shop.notebooks / f"{name}.ipynb", "out = None", opening, *cells, "gold.publish()")
    return shop.run("--source", shop.data)


def test_a_table_that_has_left_the_kept_notebook_goes_with_its_cells(shop):
    run(shop, NEWEST, LOG + COPY)
    run(shop, NEWEST + COPY, LOG)
    run(shop, NEWEST, LOG)
    tables = "SELECT table_name FROM duckdb_tables() WHERE database_name = 'gold' AND schema_name = 'main'"
    assert sorted(query(shop.out, tables)) == [("log",), ("newest",)]


def test_one_that_has_entered_it_stays_but_its_deleted_check_does_not(shop):
    run(shop, NEWEST + COPY, LOG)
    run(shop, NEWEST, LOG + COPY)
    shop.deliver("1,tea,2", "2,tea,2", "3,tea,2")
    assert "No cell makes gold.copy any more" in run(shop, NEWEST, LOG)
    assert query(shop.out, "SELECT count(*) FROM gold.copy") == [(2,)]


@pytest.mark.parametrize(
    "kind", ["TABLE gold.orders AS FROM silver.orders", "VIEW gold.orders AS FROM gold.log"]
)
def test_a_retired_one_stays_though_its_only_check_reads_another(shop, kind):
    check = 'gold.check("orders", relationships("id", to="silver.orders", field="id"))'
    run(shop, NEWEST, [*LOG, f"%%sql\nCREATE OR REPLACE {kind}", check])
    for rows in (3, 4):
        shop.deliver(*(f"{n},tea,2" for n in range(1, rows + 1)))
        assert "No cell makes gold.orders any more" in run(shop, NEWEST, LOG)
    assert query(shop.out, "SELECT count(*) FROM gold.orders") == [(2,)]


def test_a_later_kept_notebooks_table_may_move_on_and_be_retired(shop):
    opening = 'import assay\nfrom assay.checks import *\ngold = assay.open_layer("gold", out, keep=True)'
    for home in ("35_kept", "38_last", None):
        for name in ("30_gold", "35_kept", "38_last"):
            cells = [cell.replace("newest", f"newest_{name}") for cell in NEWEST] + LOG * (name == home)
            write_notebook(shop.notebooks / f"{name}.ipynb", "out = None", opening, *cells, "gold.publish()")
        shop.deliver(f"1,for {home},2", "2,tea,2")
        said = shop.run("--source", shop.data)
    assert "No cell makes gold.log any more" in said
    assert query(shop.out, "SELECT count(*) FROM gold.log") == [(2,)]


def test_the_checks_of_a_table_that_is_made_only_on_some_nights_stand(shop):
    write = "gold.execute('CREATE OR REPLACE TABLE gold.copy AS FROM silver.orders')"
    cell = f"if gold.con.sql('FROM silver.orders').shape[0] == 2:\n    {write}\n    {COPY[1]}"
    run(shop, NEWEST, [*LOG, cell])
    shop.deliver("1,tea,2", "2,tea,2", "3,tea,2")
    said = shop.run(expect=1)
    assert "equal_rowcount" in said and "No cell makes" not in said


def test_a_new_name_does_not_leave_the_history_behind_unsaid(shop):
    edit_notebook(shop.notebooks / "10_bronze.ipynb", "Layout()", "Layout(), history=True")
    assay("run", shop.root, "--source", shop.data)
    (shop.notebooks / "workbook.toml").write_text('name = "store"')
    assert 'write name = "shop"' in assay("run", shop.root, "--source", shop.data, expect=2)
    assert not (shop.root / "build" / "store").exists()
    (shop.root / "build" / "shop").rename(shop.root / "archive")
    assay("run", shop.root, "--source", shop.data)
