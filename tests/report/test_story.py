"""One folder over three runs of an invented shop: two that pass, then one that fails."""

import re
import shutil

import duckdb
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from browsing import browser_page
from support import CHECK, STAGE, Shop, edit_notebook, write_notebook

pytestmark = pytest.mark.slow
GOOD = [f"{n},tea,2.5" for n in range(1, 41)]
DATED = (
    "DATE '2024-01-01' + TRY_CAST(id AS INTEGER) AS day, CASE item WHEN 'air' THEN 'free' END AS row_filter,"
)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A copy of the report after the second run, and the output folder after the third."""
    shop = Shop(tmp_path_factory.mktemp("story"))
    silver = shop.notebooks / "20_silver.ipynb"
    edit_notebook(silver, STAGE, STAGE.replace("raw AS original", f"{DATED} raw AS original"))
    edit_notebook(silver, CHECK, CHECK.replace("max_value=100", "max_value=100, tolerance=1"))
    write_notebook(shop.notebooks / "50_analysis.ipynb", "out = None", "print('Tea sells.')")
    shop.run("--source", shop.deliver(*GOOD))
    shop.deliver(*GOOD[2:], "1,tea,3", "41,cake,400", "x,tea,7.75", "42,air,0.01")
    shop.run()
    good = shutil.copytree(shop.out / "report", shop.root / "good" / "report")
    shop.deliver(*GOOD, "41,cake,400", "42,cake,500")
    shop.run(expect=1)
    return good, shop.out


def text_of(page, selector):
    return " ".join(" ".join(part.get_text(" ") for part in page.select(selector)).split())


def test_a_good_run_gives_its_period_and_the_cause_of_each_number(runs):
    page = BeautifulSoup((runs[0] / "index.html").read_text(encoding="utf-8"), "html.parser")
    assert "covers 2024-01-02 to 2024-02-11" in text_of(page, "header")
    assert "The file was last modified on" in text_of(page, "header")
    assert "Row dropped: invalid key id item price x tea 7.75" in text_of(page, "#flow")
    assert "left out on purpose: free id item price 42 air 0.01" in text_of(page, "#flow")
    assert "1 of 40 rows fails (the tolerance is 1)" in text_of(page, "#catalogue")
    assert "orders.csv changed 40 → 42" in text_of(page, ".files")
    assert "silver.orders 1 1 1 price" in text_of(page, ".rows-changed")
    assert "Rows in each run: 40, 42" in [trend["aria-label"] for trend in page.select(".trend")]
    ids = {part["id"] for part in page.select("[id]")}
    assert {link["href"].removeprefix("#") for link in page.select("a[href]")} <= ids


def test_a_failed_run_after_a_good_one_tells_one_story(runs, monkeypatch):
    report = runs[1] / "report"
    with browser_page() as (page, troubles):
        page.goto((report / "index.html").as_uri())
        expect(page.locator("header")).to_contain_text("Silver is from an earlier run")
        expect(page.locator("header")).not_to_contain_text("rows dropped")
        expect(page.locator("#flow .banner")).to_contain_text("Not from this run")

        monkeypatch.chdir(runs[1])
        rows = duckdb.sql(page.locator(".problem.fail pre.sql").text_content())
        assert sorted(rows.select("price").fetchall()) == [(400,), (500,)]

        page.locator(".problem.fail").get_by_role("link", name="silver.orders").click()
        entry = page.locator("[id='silver.orders']")
        expect(entry.locator(".problem")).to_contain_text(
            "In this run, accepted_range(price): 2 of 42 rows fail"
        )
        assert (
            entry.locator(".mark.pass").count(),
            entry.locator("td", has_text="accepted_range").count(),
        ) == (0, 0)

        page.get_by_role("link", name="20_silver.ipynb, cell 6").first.click()
        expect(page.locator(".cell.failed:target")).to_be_in_viewport()
        assert page.locator(".earlier").count() == 0
        page.goto((report / "50_analysis.html").as_uri())
        expect(page.locator(".earlier")).to_contain_text("from an earlier run")
        assert troubles == []


def test_search_finds_a_file_or_a_column_opens_it_and_survives_back(runs):
    with browser_page(width=390) as (page, troubles):
        page.goto((runs[0] / "index.html").as_uri())
        assert page.evaluate(
            "[...document.querySelectorAll('nav a')].every(a => a.offsetLeft + a.offsetWidth <= 390)"
        )
        page.fill("#search", "orders.csv")
        expect(page.locator("[id='bronze.orders'] > .facts")).to_contain_text(
            "orders.csv", use_inner_text=True
        )
        page.fill("#search", "silver.orders.price")
        origin = page.get_by_role("link", name="price in orders.csv")
        for leave in (origin, page.locator("footer a").first):
            leave.click()
            page.go_back()
            expect(page.locator("#search")).to_have_value("silver.orders.price")
            expect(page.locator("details.column:visible")).to_have_count(1)
            expect(origin).to_be_visible()
        assert troubles == []


def test_a_mailed_report_reads_without_scripts(runs, tmp_path):
    mailed = tmp_path / "index.html"
    page = (runs[1] / "report" / "index.html").read_text(encoding="utf-8")
    mailed.write_text(re.sub("<script>.*</script>", "", page, flags=re.DOTALL), encoding="utf-8")
    with browser_page() as (page, _):
        page.goto(mailed.as_uri())
        assert page.locator("a[href]:not([href^='#']), input:visible, button:visible").count() == 0
        page.get_by_text("Cell 6", exact=True).click()
        expect(page.locator("#problems .source")).to_contain_text("silver.check(", use_inner_text=True)
        page.click("[id='silver.orders'] > summary")
        expect(page.locator("[id='silver.orders~price']")).to_be_visible()
