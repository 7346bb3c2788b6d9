"""A layer over several notebooks, a draft left lying, and leniency that must not linger."""

import json

import pytest

from support import assay, edit_notebook, last_run, query, write_notebook

pytestmark = pytest.mark.slow

OPEN = 'import assay\nfrom assay.checks import *\ngold = assay.open_layer("gold", out)'
ORDERS = (
    "%%sql\nCREATE OR REPLACE TABLE gold.orders AS SELECT id, item, price * 1 AS price FROM silver.orders"
)
ITEMS = "%%sql\nCREATE OR REPLACE TABLE gold.items AS SELECT sum(price) AS total FROM gold.orders"


def with_two_gold_notebooks(shop):
    first, second = shop.notebooks / "30_gold.ipynb", shop.notebooks / "35_gold_marts.ipynb"
    write_notebook(first, "out = None", OPEN, ORDERS, 'gold.check("orders", unique("id"))', "gold.publish()")
    limit = 'gold.check("items", accepted_range("total", max_value=50))'
    write_notebook(second, "out = None", OPEN, ITEMS, limit, "gold.publish()")
    shop.run("--source", shop.deliver("1,tea,2", "2,tea,3"))
    return first, second


def gold(shop):
    return query(shop.out, "SELECT (SELECT sum(price) FROM gold.orders), total FROM gold.items")


def test_two_notebooks_share_a_draft_that_only_the_last_publishes(shop):
    first, second = with_two_gold_notebooks(shop)
    assert gold(shop) == [(5, 5)]

    edit_notebook(first, "* 1", "* 100")
    assert "Gold was not published" in shop.run(expect=1)
    assert gold(shop) == [(5, 5)]

    edit_notebook(first, "* 100", "* 2")
    assert "a draft of gold unpublished" in shop.run("--only", "30", expect=2)
    assert gold(shop) == [(5, 5)]

    shop.run()
    assert gold(shop) == [(10, 10)]
    assert {check["table"] for check in last_run(shop.out)["checks"]} >= {"gold.orders", "gold.items"}

    edit_notebook(second, "CREATE OR", "UPDATE gold.orders SET id = 1; CREATE OR")
    assert "unique(id)" in shop.run(expect=1)
    assert shop.statuses()[-2:] == ["skipped", "failed"]


def test_a_notebook_that_never_publishes_fails(shop):
    edit_notebook(shop.notebooks / "20_silver.ipynb", "silver.publish()", "")
    assert "End it with silver.publish()" in shop.run("--source", shop.deliver("1,tea,2"), expect=2)
    assert last_run(shop.out)["status"] == "failed"


def test_a_loosened_limit_does_not_let_a_later_delivery_pass_in_silence(shop):
    shop.run("--source", shop.deliver("1,tea,2", "2,tea,x"), "-p", "max_rejected", "0.9")
    shop.deliver("1,tea,2", "2,tea,x", "3,tea,y")
    assert "max_rejected" in shop.run()
    assert last_run(shop.out)["status"] == "warned"
    shop.run("--strict", expect=1)


def test_an_export_after_a_failed_run_says_that_gold_is_older(shop, tmp_path):
    with_two_gold_notebooks(shop)
    shop.deliver("1,tea,2", "2,tea,300")
    shop.run(expect=1)
    assay("export", shop.root, "--out", shop.out, "--to", tmp_path / "export")
    schema = json.loads((tmp_path / "export" / "schema-parquet.json").read_text())
    assert "Gold is older than" in " ".join(schema["outdated"])
