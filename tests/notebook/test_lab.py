"""JupyterLab in a browser, as `assay lab` starts it. The tests share one server and one page."""

import pytest
import requests
from labs import PATIENCE, Lab, lab_server
from playwright.sync_api import expect

from browsing import browser_page
from support import CHECK, STAGE, Shop, query

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("lab"))
    (shop.root / "ideas").mkdir()
    shop.run()
    return shop


@pytest.fixture(scope="module")
def address(shop):
    with lab_server(shop.root.parent, shop.root, "--out", shop.out) as address:
        yield address


@pytest.fixture(scope="module")
def lab(address):
    with browser_page(address) as (page, troubles):
        page.set_viewport_size({"width": 1280, "height": 3000})  # Lab draws only the cells in view
        yield Lab(page, address)
        assert [trouble for trouble in troubles if not trouble.startswith("console")] == []


@pytest.fixture(scope="class")
def new(lab):
    lab.new_notebook("ideas")
    return lab


class TestANewNotebook:
    def test_its_first_query_needs_no_import(self, new):
        output = new.run("%%sql\nSELECT item, price // 2 AS half FROM silver.orders", "3 rows.")
        assert output.locator("td").all_inner_texts() == ["tea", "1.25"] * 3

    def test_200_rows_scroll_in_place(self, new):
        output = new.run("%%sql\nSELECT 'row ' || range AS label FROM range(200)", "200 rows.")
        box, last = output.locator(".assay-rows"), output.get_by_text("row 199")
        assert box.bounding_box()["height"] < 600
        expect(last).not_to_be_in_viewport()
        box.hover()
        new.page.mouse.wheel(0, 10_000)
        expect(last).to_be_in_viewport()
        expect(output.locator("th")).to_be_in_viewport()

    def test_tab_completes_tables_and_columns(self, new):
        new.type("%%sql\nFROM silver.")
        assert new.complete() == ["orders", "quarantine"]
        new.page.keyboard.press("Enter")
        new.page.keyboard.type(" SELECT pri")
        assert new.complete()[0] == "price"
        new.page.keyboard.press("Enter")
        expect(new.last_cell).to_contain_text("FROM silver.orders SELECT price")
        new.type("assay.c")
        assert new.complete() == ["check", "connect"]

    def test_nothing_offers_to_format_sql_or_to_fetch_news(self, new, address):
        expect(new.page.get_by_text("Format SQL")).to_have_count(0)
        assert not new.page.evaluate("jupyterapp.hasPlugin('@jupyterlab/apputils-extension:announcements')")
        session = requests.Session()
        session.trust_env = False
        assert session.get(f"{address}/lab/api/news?token=t", timeout=30).json() == {"news": []}


def test_notebooks_publish_from_lab_twice_over_and_never_block_a_run(shop, lab):
    build = "SELECT value FROM silver._assay.record WHERE field = 'build_id'"
    lab.open("notebooks/10_bronze.ipynb")
    lab.run_all("Published bronze")
    lab.open("notebooks/20_silver.ipynb")
    lab.run_all("Published silver")
    rows, from_lab = shop.orders(), query(shop.out, build)

    shop.run("--force")
    headless = query(shop.out, build)
    lab.run_all("Published silver")

    assert len({*from_lab, *headless, *query(shop.out, build)}) == 3
    assert shop.orders() == rows and len(rows) == 3


def test_a_failed_check_is_mended_in_place(shop, lab):
    lab.open("notebooks/20_silver.ipynb")
    lab.run_all("Published silver")
    failed = lab.run(
        CHECK.replace("max_value=100", "max_value=2"), "3 of 3 rows fail", lab.cell("silver.check")
    )
    expect(failed).not_to_contain_text("Traceback")
    lab.run("silver.publish()", "3 of 3 rows fail", lab.cell("silver.publish"))
    assert {price for *_, price in shop.orders()} == {2.5}

    lab.type(STAGE.replace("AS DOUBLE)", "AS DOUBLE) / 2"), lab.cell("staged_orders"))
    lab.do("notebook:run-all-below")
    expect(lab.cell("silver.publish")).to_contain_text("Published silver", timeout=PATIENCE)
    assert {price for *_, price in shop.orders()} == {1.25}
