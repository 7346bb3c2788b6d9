import re

import duckdb
import pandas as pd
import pytest
from profiled import publish, subway_weeks

import assay
import support
from assay.core.database import relations
from assay.profiling import suggestions

SHOP = """
CREATE OR REPLACE TABLE customers AS SELECT range AS id, nullif(range // 2, 0) AS parent_id FROM range({n});
CREATE OR REPLACE TABLE tags AS SELECT range AS id FROM range(40);
CREATE OR REPLACE TABLE orders AS SELECT range + {n} AS order_id, range % {n} AS "CustomerId",
    range % 3 + 1 AS quantity, range * 1.5 AS amount, range * 7 AS odometer, range % 9 AS balance,
    ['new', 'paid'][range % 2 + 1] AS status,
    strftime(DATE '2024-01-01' + ({n} + range % 3)::INT, '%x') AS sent,
    range % 5 + 1 AS rating, [range % 40] AS tag_ids, [{{'customer_id': range % 7}}] AS gifts,
    if(range % 2 = 0, 'note ' || range, NULL) AS note
FROM range({n} * 10);
CREATE OR REPLACE TABLE lines AS SELECT order_id, line, order_id * 3 + line AS price
FROM orders, range(3) t(line)
"""


@pytest.fixture
def db():
    with duckdb.connect() as db:
        yield db


def codes(table, con=None, *kinds, **options):
    return [each.code for each in suggestions(table, con, **options) if not kinds or each.name in kinds]


def run_cell(cell, **names):
    """The results of a printed cell, which must bring its own imports."""
    imports, call = cell.split("\n\n", 1)
    exec(imports, names)
    return eval(call, names)


def test_what_is_suggested_for_orders(db):
    db.execute(SHOP.format(n=100))
    found = codes("orders", db)
    assert [code for code in found if not code.startswith("not_null")] == [
        "row_count(min_value=1)",
        'unique("order_id")',
        'relationships("CustomerId", to="customers", field="id")',
        'accepted_range("quantity", min_value=0)',
        'accepted_range("amount", min_value=0)',
        'accepted_range("odometer", min_value=0)',
        'accepted_values("status", ["new", "paid"], severity="warn")',
        'accepted_range("rating", min_value=0, max_value=5)',
        'relationships(each("tag_ids"), to="tags", field="id")',
        'relationships(each("gifts", "customer_id"), to="customers", field="id")',
    ]
    assert 'not_null("status")' in found and not any("note" in code for code in found)
    assert codes("lines", db, "unique", "unique_combination_of_columns", "relationships") == [
        'unique_combination_of_columns(["order_id", "line"])',
        'relationships("order_id", to="orders", field="order_id")',
    ]
    assert codes("customers", db, "relationships") == [
        'relationships("parent_id", to="customers", field="id")'
    ]
    assert codes("orders", db, "relationships", parents=["tags"]) == [found[-2]]


@pytest.mark.parametrize("table", ["customers", "main.orders", "lines"])
def test_the_cell_passes_now_and_on_a_larger_delivery(db, table, capsys):
    db.execute(SHOP.format(n=30))
    assay.suggest(table, db)
    cell = capsys.readouterr().out
    for size in (30, 500):
        db.execute(SHOP.format(n=size))
        assert {result.status for result in run_cell(cell, db=db)} == {"pass"}


def test_the_cell_catches_a_broken_delivery(db, capsys):
    db.execute(SHOP.format(n=100))
    assay.suggest("orders", db)
    db.execute(
        "UPDATE orders SET order_id = 101, CustomerId = -1, amount = -5, status = NULL WHERE order_id = 100"
    )
    with pytest.raises(assay.CheckFailed) as failure:
        run_cell(capsys.readouterr().out, db=db)
    failed = [result.name.split("(")[0] for result in failure.value.results if result.status == "fail"]
    assert failed == ["unique", "not_null", "relationships", "accepted_range"]


def test_a_handful_of_rows_proves_nothing(db):
    db.execute("CREATE TABLE t AS SELECT range AS id, 'a' || range % 2 AS kind FROM range(8)")
    assert codes("t", db) == ["row_count(min_value=1)"]
    db.execute("DELETE FROM t")
    assert codes("t", db) == ['has_columns(["id", "kind"])']


def test_chance_makes_no_key(db):
    db.execute("""CREATE TABLE events AS SELECT TIMESTAMP '2024-01-01' + to_seconds(range * range) AS moment,
        range % 195 AS user_id, range % 2 AS shop_id, range * 3 AS total,
        range AS order_id FROM range(200)""")
    assert codes("events", db, "unique") == []
    db.execute("ALTER TABLE events DROP order_id; ALTER TABLE events DROP moment")
    assert codes("events", db, "unique", "unique_combination_of_columns") == []
    db.execute("CREATE TABLE days AS SELECT DATE '2024-01-01' + range::INT AS day FROM range(60)")
    assert codes("days", db, "unique") == ['unique("day")']


def test_a_reference_needs_the_name_and_the_values(db):
    db.execute("""CREATE TABLE users AS SELECT range AS id FROM range(50);
        CREATE TABLE posts AS SELECT range AS id, range AS views, range AS topic_id, range + 40 AS user_id,
            range AS "OwnerUserId" FROM range(30)""")
    assert codes("posts", db, "relationships") == ['relationships("OwnerUserId", to="users", field="id")']


def test_text_does_not_refer_to_a_uuid_which_it_cannot_be_compared_with(db):
    db.execute("""CREATE TABLE users AS SELECT md5(range::TEXT)::UUID AS id FROM range(50);
        CREATE TABLE posts AS SELECT id AS user_id, id::TEXT AS last_user_id FROM users LIMIT 30""")
    assert codes("posts", db, "relationships") == ['relationships("user_id", to="users", field="id")']


def test_of_two_tables_with_one_key_the_lesser_refers_to_the_other(db):
    db.execute("""CREATE TABLE films AS SELECT 'tt' || range AS tconst, 1 AS a, 2 AS b FROM range(30);
        CREATE TABLE crews AS SELECT tconst FROM films;
        CREATE TABLE parts AS SELECT tconst, 'tt29' AS parent_tconst FROM films LIMIT 5""")
    assert codes("films", db, "relationships") == []
    assert codes("crews", db, "relationships") == ['relationships("tconst", to="films", field="tconst")']
    assert (
        codes("parts", db, "relationships")[1] == 'relationships("parent_tconst", to="films", field="tconst")'
    )


def test_text_stays_text_and_a_frame_keeps_its_name(capsys):
    texts = ['"); raise SystemExit #', "it's\n\n{x}\\", support.MARKUP, "é\u2028'\""]
    sales = pd.DataFrame({texts[0]: texts * 25, texts[1]: [float("nan"), float("inf"), 1, 2] * 25})
    assay.suggest(sales)
    results = run_cell(capsys.readouterr().out, sales=sales)
    assert [result.status for result in results] == ["pass"] * 3
    assert suggestions(sales)[-1].arguments == (texts[0], sorted(texts))


def test_in_an_open_layer_the_cell_lets_it_publish(tmp_path, capsys):
    bronze = assay.open_layer("bronze", tmp_path)
    bronze.execute(re.sub("(?<=TABLE )|(?=orders, )", "bronze.", SHOP.format(n=30)))
    for table in relations(bronze.con, "bronze"):
        capsys.readouterr()
        assay.suggest(table, bronze.con)
        cell = capsys.readouterr().out
        assert "\nbronze.check(" in cell and "con=" not in cell
        run_cell(cell, bronze=bronze)
    bronze.publish()
    assert support.query(tmp_path, "SELECT count(*) FROM bronze.orders") == [(300,)]


def test_references_stay_within_the_layer(tmp_path):
    db = assay.connect(publish(tmp_path, SHOP.format(n=30)))
    assert codes("silver.lines", db, "relationships") == [
        'relationships("order_id", to="silver.orders", field="order_id")'
    ]
    with pytest.raises(assay.AssayError, match="silver.lines"):
        assay.suggest("silver.line", db)


def test_one_real_subway_week_foretells_the_next(db, capsys):
    db.execute(f"CREATE TABLE week AS {subway_weeks('240106.csv.gz')}")
    assay.suggest("week", db)
    cell = capsys.readouterr().out
    assert "unique_combination_of_columns" in cell and '"RECOVR AUD"' in cell
    db.execute(f"CREATE OR REPLACE TABLE week AS {subway_weeks('240113.csv.gz')}")
    assert {result.status for result in run_cell(cell, db=db)} == {"pass"}


@pytest.mark.slow
def test_one_imdb_sample_foretells_a_larger_one(tmp_path):
    workbook = support.as_far_as_gold("imdb", tmp_path / "project")
    support.assay("run", workbook, "--out", tmp_path / "first")
    support.assay("run", workbook, "--out", tmp_path / "next", "-p", "seed", 2, "-p", "scale", 0.006)
    first, second = assay.connect(tmp_path / "first"), assay.connect(tmp_path / "next")
    for table in (f"{layer}.{name}" for layer in ("silver", "gold") for name in relations(first, layer)):
        checks = [each.check for each in suggestions(table, first)]
        assert {result.status for result in assay.check(table, *checks, con=first)} == {"pass"}
        assert {result.status for result in assay.check(table, *checks, con=second)} <= {"pass", "warn"}
