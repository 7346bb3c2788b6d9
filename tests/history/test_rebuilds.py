"""A rebuild never drops, unasked, rows that the source no longer has."""

import pytest

import assay
from assay import CheckFailed
from assay.checks import row_count, unique
from assay.core.workbook import Workbook
from assay.layer.history.incremental import ModelTexts, basis_of, model_of, model_texts
from support import Shop, query, write_notebook

pytestmark = pytest.mark.slow

MERGE = """CREATE OR REPLACE TEMP VIEW arrived AS {model};
CREATE TABLE IF NOT EXISTS gold.orders AS FROM arrived LIMIT 0;
MERGE INTO gold.orders AS kept USING arrived ON kept.id = arrived.id
WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT {ending}"""


def export(inbox, rows):
    inbox.deliver("orders.csv", rows)
    inbox.bronze()
    inbox.silver()


def merged(inbox, model="FROM silver.orders", ending="", check=None):
    gold = assay.open_layer("gold", inbox.out, keep=True)
    gold.merge_or_rebuild(model=model)
    gold.execute(MERGE.format(model=model, ending=ending))
    gold.check("orders", check or unique("id"))
    return gold


@pytest.mark.parametrize("check", [unique("id"), row_count(min_value=1)], ids=["by key", "by whole rows"])
def test_a_rebuild_that_would_lose_rows_is_refused_with_their_count(inbox, check):
    for rows in ({1: 10, 2: 20, 3: 30, 4: 40}, {3: 30, 4: 40, 5: 50, 6: 60}):
        export(inbox, rows)
        merged(inbox, check=check).publish()
    gold = merged(inbox, "SELECT CAST(id AS DOUBLE) AS id, amount, 1 AS one FROM silver.orders", check=check)
    assert gold.changes(orders="id").rows == [["orders", "0", "0", "2"]]
    with pytest.raises(CheckFailed, match="would lose 2 of its 6 rows, which the source no longer has"):
        gold.publish()
    assert len(inbox.rows("gold.orders")) == 6
    gold.publish(accept_changes=True)
    assert len(inbox.rows("gold.orders")) == 4


@pytest.mark.parametrize("keep", [False, True])
def test_so_is_replacing_the_table_by_hand_though_deleting_from_it_is_not(inbox, keep):
    for rows in ({1: 10, 2: 20, 3: 30}, {2: 20, 3: 30, 4: 40}):
        export(inbox, rows)
        merged(inbox).publish()
    gold = assay.open_layer("gold", inbox.out, keep=keep)
    gold.execute("CREATE OR REPLACE TABLE gold.orders AS FROM silver.orders")
    gold.check("orders", unique("id"))
    with pytest.raises(CheckFailed, match="would lose 1 of its 4 rows"):
        gold.publish()
    export(inbox, {2: 20, 3: 30, 4: 41})
    gold = merged(inbox)
    gold.execute("DELETE FROM gold.orders WHERE id < 2")
    gold.publish()
    assert inbox.rows("gold.orders") == [(2, 20), (3, 30), (4, 41)]


def test_a_table_that_was_once_replaced_is_guarded_from_its_first_merge(inbox):
    def gold(sql, keep):
        layer = assay.open_layer("gold", inbox.out, keep=keep)
        layer.execute(sql)
        layer.check("orders", unique("id"))
        layer.publish()

    export(inbox, {1: 10, 2: 20, 3: 30})
    gold(plain := "CREATE OR REPLACE TABLE gold.orders AS FROM silver.orders", keep=True)
    export(inbox, {2: 20, 3: 30, 4: 40})
    gold(MERGE.format(model="FROM silver.orders", ending=""), keep=True)
    gold("SELECT 1", keep=True)
    with pytest.raises(CheckFailed, match="would lose 1 of its 4 rows"):
        gold(plain, keep=False)


@pytest.mark.parametrize("check", [unique("id"), row_count(min_value=1)], ids=["by key", "by whole rows"])
def test_a_new_name_for_the_key_hides_no_loss(inbox, check):
    for rows in ({1: 5, 2: 5, 3: 5}, {2: 5, 3: 5, 4: 5}):
        export(inbox, rows)
        merged(inbox, check=check).publish()
    gold = assay.open_layer("gold", inbox.out)
    gold.execute("CREATE TABLE gold.orders AS SELECT id AS order_id, amount FROM silver.orders")
    gold.check("orders", unique("order_id"))
    with pytest.raises(CheckFailed, match="would lose 1 of its 4 rows"):
        gold.publish()


def test_rows_that_one_of_several_notebooks_collects_outlast_its_name_and_are_guarded(tmp_path):
    def write(name, keep, sql, table):
        opening = f'import assay\ngold = assay.open_layer("gold", out, keep={keep})'
        opening += "\ngold.merge_or_rebuild()" * (table == "orders" and keep)
        closing = f'gold.check("{table}", assay.checks.unique("id"))\ngold.publish()'
        write_notebook(shop.notebooks / f"{name}.ipynb", "out = None", opening, f"%%sql\n{sql}", closing)

    shop, merge = (
        Shop(tmp_path),
        """CREATE SEQUENCE IF NOT EXISTS gold.ticket;
    CREATE TABLE IF NOT EXISTS gold.orders (id INTEGER, ticket BIGINT);
    INSERT INTO gold.orders SELECT id, nextval('gold.ticket') FROM silver.orders
    WHERE id NOT IN (SELECT id FROM gold.orders)""",
    )
    newest = "CREATE TABLE gold.newest AS SELECT max(id) AS id FROM silver.orders"
    write("30_gold", False, newest, "newest")
    write("35_more", True, merge, "orders")
    shop.run("--source", shop.deliver("1,tea,2", "2,tea,2"))
    (shop.notebooks / "35_more.ipynb").rename(shop.notebooks / "35_orders.ipynb")
    shop.deliver("2,tea,2", "3,tea,2")
    shop.run()
    assert query(shop.out, "FROM gold.orders ORDER BY id") == [(1, 1), (2, 2), (3, 3)]
    write("30_gold", False, merge, "orders")
    write("35_orders", True, newest.replace("CREATE", "CREATE OR REPLACE"), "newest")
    assert "would lose 1 of its 3 rows" in shop.run(expect=1)


def collected(inbox, rows, sql):
    export(inbox, rows)
    gold = assay.open_layer("gold", inbox.out, keep=True)
    gold.execute(f"CREATE TABLE IF NOT EXISTS gold.orders AS FROM silver.orders LIMIT 0; {sql}")
    gold.check("orders", unique("id"))
    gold.publish()


@pytest.mark.parametrize(
    "rebuild",
    [
        "DELETE FROM gold.orders; INSERT INTO gold.orders FROM silver.orders",
        "CREATE TABLE gold.fresh AS FROM silver.orders; ALTER TABLE gold.orders RENAME TO old;"
        " ALTER TABLE gold.fresh RENAME TO orders; DROP TABLE gold.old",
    ],
    ids=["emptied", "swapped"],
)
def test_a_table_that_is_replaced_by_a_query_of_itself_collects_rows(inbox, rebuild):
    sql = """CREATE TEMP VIEW every AS FROM gold.orders UNION FROM silver.orders;
    CREATE OR REPLACE TABLE gold.orders AS FROM every WHERE id > {}"""
    collected(inbox, {1: 10, 2: 20, 3: 30}, sql.format(0))
    collected(inbox, {3: 30, 4: 40}, sql.format(1))
    assert inbox.rows("gold.orders", "id") == [(2,), (3,), (4,)]
    with pytest.raises(CheckFailed, match="would lose 1 of its 3 rows"):
        collected(inbox, {3: 30, 4: 40}, rebuild)


def test_the_first_time_it_may_be_a_rebuild(inbox):
    for rows in ({1: 10, 2: 20}, {2: 20, 3: 30}):
        collected(inbox, rows, MERGE.format(model="FROM silver.orders", ending=""))
    sql = "CREATE OR REPLACE TABLE gold.orders AS FROM silver.orders SEMI JOIN gold.orders AS old USING (id)"
    with pytest.raises(CheckFailed, match="would lose 1 of its 3 rows"):
        collected(inbox, {2: 20, 3: 30}, sql)


def test_any_edit_of_a_seed_is_a_change_of_model():
    seeds = ["from,to\nus,Usa\n", "from,to\nus,USA\n", "from,to\nus,USA -- or so\n"]
    assert len({model_of([], [seed]) for seed in seeds}) == 3


def test_a_rebuild_may_leave_out_rows_that_the_source_still_has(inbox):
    export(inbox, {1: 10, 2: 20, 3: 30})
    merged(inbox).publish()
    merged(inbox, "FROM silver.orders WHERE amount > 10").publish()
    assert inbox.rows("gold.orders") == [(2, 20), (3, 30)]


def test_a_table_that_mirrors_its_source_is_rebuilt_freely(inbox):
    ending = "WHEN NOT MATCHED BY SOURCE THEN DELETE"
    export(inbox, {1: 10, 2: 20})
    merged(inbox, ending=ending).publish()
    export(inbox, {2: 21, 3: 30})
    gold = merged(inbox, "SELECT id, amount FROM silver.orders", ending)
    assert gold.changes(orders="id").rows == [["orders", "1", "1", "1"]]
    gold.publish()


def test_comments_descriptions_and_layout_are_no_change_of_model():
    model = "%%sql\nMERGE INTO gold.t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET x = 'a';\n"
    described = model + "COMMENT ON TABLE gold.t IS 'All ordres ; ever.'"
    relaid = "%%sql\n-- Why.\nmerge into gold.t\n using s on t.id=s.id when matched then update set x='a'"
    assert model_of([described]) == model_of([relaid, "%%sql\nFROM gold.t"]) == model_of([model])
    assert model_of([model]) != model_of([model.replace("'a'", "'A'")])


@pytest.mark.parametrize(
    ("added", "is_a_change"),
    [
        ("CREATE TABLE gold.totals AS SELECT 'a b' FROM gold.t; INSERT INTO gold.totals VALUES ('c')", False),
        ("CREATE MACRO half(n) AS n / 2", False),
        ("CREATE OR REPLACE TEMP VIEW s AS SELECT 1", True),
        ("CREATE MACRO upper(n) AS n", True),
        ("DELETE FROM gold.other", True),
        ("SET TimeZone = 'UTC'", True),
        ("CREATE TABLE gold.{{ name }} AS SELECT 1", True),
    ],
)
def test_a_new_statement_that_the_model_does_not_speak_of_is_no_change(added, is_a_change):
    model = "%%sql\nMERGE INTO gold.t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET x = upper(s.x)"
    was, _ = basis_of({}, False, {}, ModelTexts([], [], [model], []))
    _, reasons = basis_of(was, False, {}, ModelTexts([], [], [f"%%sql\n{added}", model], []))
    assert reasons == ["the model has changed"] * is_a_change
    assert basis_of(was, False, {}, ModelTexts([], [], [f"%%sql\n{added}"], []))[1]


def as_sales(inbox, sql, keep=True):
    gold = assay.open_layer("gold", inbox.out, keep=keep)
    gold.execute(sql)
    gold.check("sales", unique("id"))
    gold.publish()


@pytest.fixture
def three_orders(inbox):
    for rows in ({1: 10, 2: 20}, {2: 20, 3: 30}):
        collected(inbox, rows, MERGE.format(model="FROM silver.orders", ending=""))
    return inbox


def test_a_table_that_is_renamed_loses_nothing_and_goes_on_collecting(three_orders):
    as_sales(three_orders, "ALTER TABLE gold.orders RENAME TO sales")
    assert three_orders.rows("gold.sales", "id") == [(1,), (2,), (3,)]
    with pytest.raises(CheckFailed, match=r"gold.sales.*\n.*would lose 1 of its 3 rows"):
        as_sales(three_orders, "CREATE TABLE gold.sales AS FROM silver.orders", keep=False)


def test_nor_does_its_new_name_hide_a_loss(three_orders):
    sql = "ALTER TABLE gold.orders RENAME TO sales; CREATE OR REPLACE TABLE gold.sales AS FROM gold.sales"
    with pytest.raises(CheckFailed, match="would lose 1 of its 3 rows"):
        as_sales(three_orders, f"{sql} WHERE id > 1")


def test_a_row_without_a_key_does_not_stand_in_for_another(inbox):
    rows = "SELECT nullif(id, {}) AS id, amount FROM silver.orders"
    collected(inbox, {1: 10, 2: 20}, f"INSERT INTO gold.orders {rows.format(1)}")
    with pytest.raises(CheckFailed, match="would lose 1 of its 2 rows"):
        collected(inbox, {2: 20, 3: 30}, f"CREATE OR REPLACE TABLE gold.orders AS {rows.format(3)}")


@pytest.mark.parametrize(
    ("cell", "counts"),
    [
        ("%%sql\nFROM seeds.RATES", True),
        ("gold.execute(f'FROM seeds.{name}')", True),
        ("gold.execute('FROM seeds.' + name)", True),
        ("gold.execute('FROM seeds.%s' % name)", True),
        ("gold.execute('FROM seeds.other')", False),
    ],
)
def test_a_seed_is_part_of_the_model_if_a_cell_may_read_it(tmp_path, cell, counts):
    shop = Shop(tmp_path)
    (shop.root / "sql" / "seeds").mkdir()
    (shop.root / "sql" / "seeds" / "rates.csv").write_text("a\n1\n")
    write_notebook(notebook := shop.notebooks / "30_gold.ipynb", "out = None", cell)
    assert model_texts(Workbook.find(str(shop.root)), "gold", notebook).named_seeds == ["a\n1\n"] * counts
