"""The pages in Chromium, from `file://`, for a run that passed and one that failed."""

import gzip
import shutil

import pytest
from playwright.sync_api import expect

from browsing import browser_page
from support import MARKUP, ROOT, assay, copy_project, edit_notebook

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def passed(tmp_path_factory):
    """IMDb's sample, with markup for every title, name, region and genre."""
    folder = tmp_path_factory.mktemp("pages")
    assay("run", "--out", folder / "first", "--only", "download", "-p", "scale", "0.0002")
    files = shutil.copytree(folder / "first" / "sample", folder / "files")
    for name, places in {"title.basics": [2, 3], "name.basics": [1], "title.akas": [2, 3]}.items():
        path = files / f"{name}.tsv.gz"
        header, *rows = gzip.decompress(path.read_bytes()).decode().splitlines()
        rows = [[MARKUP if n in places else value for n, value in enumerate(row.split("\t"))] for row in rows]
        path.write_bytes(gzip.compress("\n".join([header, *map("\t".join, rows), ""]).encode()))
    assay("run", "--out", folder / "out", "--source", files)
    return folder / "out"


@pytest.fixture(scope="module")
def failed(passed, tmp_path_factory):
    project = copy_project(tmp_path_factory.mktemp("failed"))
    planted = 'matches("primary_title", r"[^<]*")'
    edit_notebook(project / "notebooks" / "20_silver.ipynb", r'matches("tconst", r"^tt\d{7,9}$")', planted)
    out = shutil.copytree(passed, project / "out")
    assay("run", project, "--out", out, "--force", expect=1)
    return out


@pytest.mark.parametrize("run", ["passed", "failed"])
def test_every_page_is_quiet_shows_data_as_text_and_leads_back(run, request):
    out = request.getfixturevalue(run)
    index, showing = out / "report" / "index.html", set()
    with browser_page() as (page, troubles):
        page.goto(index.as_uri())
        linked = set(
            page.eval_on_selector_all("a[href*='.html']", "all => all.map(a => a.href.split('#')[0])")
        )
        files = sorted(out.glob("report/**/*.html"))
        assert linked == {file.as_uri() for file in files if file != index}
        for file in files:
            page.goto(file.as_uri())
            text = page.locator("body").text_content()
            assert page.locator("img[src=x]").count() == 0, file.name
            assert "invented" in text.lower(), file.name
            assert not [path for path in (out.parent, ROOT) if str(path) in file.read_text()], file.name
            if MARKUP in text:
                showing.add(file.stem)
            if file != index:
                back = page.get_by_role("link", name="← Report")  # ydata-profiling opens it in a new tab
                expect(back).to_be_visible()
                assert back.evaluate("link => link.href") == index.as_uri()
        assert troubles == []
    assert showing >= {"index", "20_silver", "30_gold", "silver.title_basics"}


def test_the_report_works_alone_with_search_and_lineage(passed, tmp_path):
    mailed = shutil.copy(passed / "report" / "index.html", tmp_path)
    with browser_page() as (page, troubles):
        page.goto(f"file://{mailed}")
        expect(page.locator(".verdict")).to_contain_text("No check failed")
        assert (
            page.eval_on_selector_all("figure img", "all => all.map(i => i.naturalWidth > 0)") == [True] * 2
        )
        expect(page.get_by_text("(no rows to draw)")).to_have_count(2)  # in so small a sample

        page.fill("#search", "billing")
        expect(page.locator("details.table:visible b")).to_have_text(["gold.business_title", "gold.credit"])
        expect(page.locator("details.column:visible summary code")).to_have_text(["cast", "billing", "roles"])

        page.click("#lineage a[data-table='gold.title']")
        title = page.locator("[id='gold.title']")
        expect(title).to_be_in_viewport()
        title.locator("details.column", has_text="series_id").locator("summary").click()
        expect(title.get_by_text("parentTconst in title.episode.tsv.gz")).to_be_visible()
        title.get_by_role("link", name="silver.title_episode.parent_tconst").click()
        expect(page.locator("[id='silver.title_episode~parent_tconst'] .facts").first).to_be_in_viewport()
        assert page.locator("a[href]:not([href^='#'], [href^='http'])").count() == 0
        assert troubles == []


@pytest.mark.parametrize("run", ["passed", "failed"])
def test_nothing_is_wider_than_a_phone(run, request):
    with browser_page(width=375) as (page, _):
        page.goto((request.getfixturevalue(run) / "report" / "index.html").as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        charts = page.eval_on_selector_all("figure img", "all => all.map(i => [i.naturalWidth, i.width])")
        assert charts == [[660, 343]] * 2


def test_a_failed_run_leads_with_the_failure(failed):
    with browser_page() as (page, _):
        page.goto((failed / "report" / "index.html").as_uri())
        expect(page.locator(".verdict")).to_contain_text("1 check failed, on silver.title_basics")
        expect(page.locator("header")).to_contain_text("Silver is older than its input")
        expect(page.locator(".problem.fail td").first).to_have_text(MARKUP)
