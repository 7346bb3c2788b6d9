"""The first edits that people make to a generated silver notebook. The rows are invented."""

import re
from datetime import date

import duckdb
import pytest
from generated import Generated

from assay import AssayError
from assay.privacy.columns import private_columns
from assay.record import published_records
from support import ROOT

ORDERS = """order_id,day,customer_name,qty
1,25.12.2023,Ann Quill,1
2,05.01.2024,Bob Zorbek,-2
3,17.01.2024,Cy Oxlade,30
4,30.01.2024,Di Vanton,4
"""


@pytest.fixture
def book(tmp_path):
    return Generated(tmp_path, {"orders.csv": ORDERS}).edit("20_silver", "= 0.0$", "= 1")


def with_lines(book, *lines):
    return book.edit("20_silver", "raw AS original", ",\n".join([*lines, "raw AS original"]))


def test_rules_of_one_name_all_hold_beside_the_generated_ones(book):
    book.deliver({"orders_2.csv": "order_id,day,customer_name,qty\nTotal,,,\n"})
    with_lines(
        book,
        "CASE WHEN alias.day < '2024-01-01' THEN 'old' END AS row_filter",
        "CASE WHEN alias.qty < 0 THEN 'negative' END AS Row_Fault",
        "CASE WHEN alias.qty > 9 THEN 'many' END AS qty_fault",
        "raw.qty = '4' AS qty_unknown",
    ).run()
    assert book.rows("orders") == [
        (3, date(2024, 1, 17), "Cy Oxlade", None),
        (4, date(2024, 1, 30), "Di Vanton", None),
    ]
    assert book.query("SELECT reason FROM silver.quarantine ORDER BY 1") == [("many",), ("negative",)]
    assert published_records(book.out)["silver"].accounts["orders"]["filtered"] == {"old": 1, "totals row": 1}


@pytest.mark.parametrize(
    "test", ["day < '2024-01-01'", "day = '2023-12-25'", "qty BETWEEN '2' AND '5'", "qty = max(qty) OVER ()"]
)
def test_a_comparison_of_the_text_that_means_the_typed_value_is_refused(book, test):
    with pytest.raises(AssayError, match=rf"is bronze's text.*Write alias\.{test.split()[0]} "):
        with_lines(book, f"CASE WHEN {test} THEN 'out' END AS row_filter").run()


@pytest.mark.parametrize("test", ["day LIKE '%2023'", "day = '25.12.2023'", "qty IN ('1')", "raw.qty = '1'"])
def test_one_that_can_mean_only_the_text_or_comes_to_the_same_stands(book, test):
    with_lines(book, f"CASE WHEN {test} THEN 'out' END AS row_filter").run()
    assert [row[0] for row in book.rows("orders")] == [2, 3, 4]


def test_a_name_that_a_cte_has_typed_is_not_bronzes(book):
    view = """%%sql
    CREATE TEMP VIEW staged_orders AS
    WITH typed AS (SELECT as_date(day, '%d.%m.%Y') AS day, raw AS original FROM bronze.orders AS raw)
    SELECT original.order_id::INT AS order_id, day::DATE AS day, original.customer_name,
        original.qty::INT AS qty,
        CASE WHEN day < '2024-01-01' THEN 'old' END AS row_filter, original
    FROM typed"""
    book.edit("20_silver", r"(?s)%%sql\nCREATE OR REPLACE TEMP VIEW.*", view).run()
    assert [row[0] for row in book.rows("orders")] == [2, 3, 4]


def test_one_that_duckdb_refuses_says_how_to_name_the_typed_value(book):
    with pytest.raises(duckdb.BinderException, match=r"write alias\.qty\.$"):
        with_lines(book, "CASE WHEN qty < 0 THEN 'negative' END AS qty_fault").run()


def test_the_manuals_first_staged_view_runs(tmp_path):
    view = re.findall(r"%%sql\n(.*?)```", (ROOT / "docs/cleansing.md").read_text(), re.DOTALL)[0]
    with duckdb.connect() as con:
        con.execute((ROOT / "sql/macros.sql").read_text())
        con.execute(
            "CREATE SCHEMA bronze; CREATE TABLE bronze.orders AS SELECT '1' AS OrderId, '-2' AS Price"
        )
        assert con.execute(f"{view}; SELECT price_fault FROM staged_orders").fetchall() == [("negative",)]


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        (r".* AS qty,.*\n", "", "qty_unknown .* Rename or delete it"),
        ("raw AS original", "'x' AS custmer_name_fault, raw AS original", "Call it customer_name_fault"),
        ("raw AS original", "'x' AS date_fault, raw AS original", "date_fault is named like a rule"),
        ("raw AS original", "'x' AS row_filters, raw AS original", "Call it row_filter"),
    ],
)
def test_a_rule_that_applies_to_nothing_is_refused(book, old, new, advice):
    with pytest.raises(AssayError, match=advice):
        book.edit("20_silver", old, new).run()


def test_a_derived_column_needs_no_word_to_cleanse(book):
    with_lines(book, "alias.qty > 9 AS is_bulk", "false AS is_unknown").run()
    assert book.query("SELECT order_id FROM silver.orders WHERE is_bulk AND NOT is_unknown") == [(3,)]


def test_a_private_column_that_silver_drops_stays_private_in_bronze(book):
    book.edit("20_silver", "AS FROM clean_orders", "AS SELECT * EXCLUDE (customer_name) FROM clean_orders")
    book.edit("20_silver", r'not_null\("customer_name".*', "").run()
    private = private_columns(published_records(book.out), {}, {})
    assert [*private.why["bronze.orders"]] == ["customer_name"]


def test_a_second_reason_that_quotes_a_private_value_is_private_too(book):
    reasons = ("'never'", "alias.customer_name")
    with_lines(book, *(f"CASE WHEN alias.qty > 99 THEN {reason} END AS row_fault" for reason in reasons))
    private = private_columns(published_records(book.run().out), {}, {})
    assert private.reason("orders", "Bob Zorbek") == "[private]"


def test_a_renamed_table_is_told_how_to_keep_its_accounting(book):
    book.edit("20_silver", r"silver\.orders", "silver.sales")
    book.edit("20_silver", r'(check|private)\((\s*)"orders"', r'\1(\2"sales"').edit(
        "20_silver", "silver.private.*", ""
    )
    [warning] = [c for c in published_records(book.run().out)["silver"].checks if c["status"] == "warn"]
    assert 'staged_sales and clean_sales, and write cleanse("sales", source="orders"' in warning["detail"]
