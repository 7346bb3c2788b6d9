"""A layer over several notebooks, a draft left lying, and leniency that must not linger."""

import json

import pytest

from assay.lineage import trace
from assay.record import published_records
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


@pytest.mark.parametrize(
    ("strict", "lenient"),
    [("max_value=9", "min_value=0"), ("max_value=9", "max_value=9, tolerance=5")],
    ids=["another bound", "another tolerance"],
)
def test_checks_of_one_name_all_stand_in_the_next_notebook(shop, strict, lenient):
    first, second = with_two_gold_notebooks(shop)
    checks = (f'gold.check("orders", accepted_range("price", {terms}))' for terms in (strict, lenient))
    write_notebook(first, "out = None", OPEN, ORDERS, *checks, "gold.publish()")
    edit_notebook(second, "CREATE OR", "UPDATE gold.orders SET price = 10; CREATE OR")
    assert "gold.orders: accepted_range(price)" in shop.run(expect=1)
    edit_notebook(first, "max_value=9))", "max_value=9, severity='warn'))")
    shop.run()
    checks = (check for check in last_run(shop.out)["checks"] if check["table"] == "gold.orders")
    assert sorted(check["status"] for check in checks) == ["pass", "warn"]


MERGED = """%%sql
CREATE OR REPLACE TEMP VIEW arrived AS FROM silver.orders;
CREATE TABLE IF NOT EXISTS gold.orders AS FROM arrived LIMIT 0;
MERGE INTO gold.orders AS kept USING arrived ON kept.id = arrived.id WHEN NOT MATCHED THEN INSERT"""


def test_beside_a_kept_table_a_plain_one_can_be_renamed_or_removed(shop):
    first, second = with_two_gold_notebooks(shop)
    kept = OPEN.replace("out)", "out, keep=True)\ngold.merge_or_rebuild()")
    write_notebook(first, "out = None", kept, MERGED, 'gold.check("orders", unique("id"))', "gold.publish()")
    shop.run()
    shop.deliver("2,tea,3", "3,tea,4")
    second.write_text(second.read_text().replace("items", "sums"))
    (shop.root / "sql" / "seeds").mkdir()
    (shop.root / "sql" / "seeds" / "unread.csv").write_text("a\n1\n")
    assert "Merging into the published gold" in shop.run()
    assert [*published_records(shop.out)["gold"].rows.items()] == [("orders", 3), ("sums", 1)]
    origin = trace(published_records(shop.out)).column("gold.orders", "price")
    assert (origin.parents, origin.untraced) == ([("silver.orders", "price")], None)
    second.unlink()
    assert "Dropped gold.sums" in shop.run()
    assert published_records(shop.out)["gold"].rows == {"orders": 3}


@pytest.mark.parametrize("is_first_kept", [False, True])
def test_what_a_kept_notebook_made_once_never_goes_unasked(shop, is_first_kept):
    first, second = with_two_gold_notebooks(shop)
    for notebook in [second, first][: 1 + is_first_kept]:
        edit_notebook(notebook, "out)", "out, keep=True)")
    shop.run()
    second.unlink()
    assert "items" in shop.run(expect=1 + is_first_kept)
    assert gold(shop) == [(5, 5)]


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
