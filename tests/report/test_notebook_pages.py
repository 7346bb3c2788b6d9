"""An executed notebook's page."""

import re

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat import v4

from assay.report import notebook_pages
from assay.runner.kernels.kernel import Kernel
from support import MARKUP


@pytest.fixture
def page(tmp_path):
    def page(*cells):
        (tmp_path / "notebooks").mkdir(exist_ok=True)
        nbformat.write(v4.new_notebook(cells=list(cells)), tmp_path / "notebooks" / "n.ipynb")
        source = {"invented": False, "credit": MARKUP}
        notebook_pages.write(tmp_path, "n", MARKUP, source)
        return BeautifulSoup((tmp_path / "report" / "n.html").read_text(encoding="utf-8"), "html.parser")

    return page


def showing(*data):
    return v4.new_code_cell("x", outputs=[v4.new_output("display_data", each) for each in data])


def test_cells_have_the_numbers_that_a_failure_gives(page, tmp_path):
    cells = [
        v4.new_markdown_cell("# Title"),
        v4.new_code_cell("n = 0", metadata={"tags": ["parameters"]}),
        v4.new_raw_cell("raw"),
        v4.new_code_cell("assert n == 0"),
        v4.new_code_cell("'never'"),
    ]
    nbformat.write(v4.new_notebook(cells=cells), tmp_path / "n.ipynb")
    kernel = Kernel(tmp_path / "n.ipynb", {})
    failure = kernel.run({"n": 1}, lambda *_: None)
    shown = page(*kernel.notebook.cells)
    ids = [cell.get("id") for cell in shown.select(".cell")]
    assert ids == ["cell-1", "cell-2", None, "cell-3", "cell-4", "cell-5"]
    assert [number.text for number in shown.select(".number")] == ["1", "2", "3", "4", "5"]
    assert shown.select_one(".failure a")["href"] == f"#cell-{failure.cell}" == "#cell-4"
    traceback = shown.select_one("#cell-4 .stderr").text
    assert "AssertionError" in traceback and "\x1b" not in traceback


def test_text_stays_text(page):
    outputs = [
        v4.new_output("stream", text=MARKUP),
        v4.new_output("display_data", {"text/plain": MARKUP}),
        v4.new_output("error", ename="E", evalue=MARKUP, traceback=[MARKUP]),
    ]
    shown = page(
        v4.new_code_cell(f"'{MARKUP}'", outputs=outputs),
        v4.new_code_cell(f"%%sql\nSELECT '{MARKUP}'"),
        v4.new_code_cell(f"%%unknown\n{MARKUP}"),
        v4.new_raw_cell(MARKUP),
        v4.new_markdown_cell(f"## `{MARKUP}`\n```sql\n{MARKUP}\n```"),
    )
    assert (shown.body.text.count(MARKUP), shown.select("img")) == (10, [])


def test_html_runs_nothing_fetches_nothing_and_stays_in_its_cell(page):
    html = (
        '</div></section><b onclick="f()">kept</b><script>f()</script><img src="https://example.org/a.png">'
        '<a href="javascript:f()">a</a><a href="data:text/html,x">b</a><meta http-equiv="refresh">'
    )
    shown = page(v4.new_markdown_cell(html), showing({"text/html": html}))
    assert not re.search(r"f\(\)|example\.org|data:text|refresh", str(shown.main))
    assert [bold.text for bold in shown.select(".cell b")] == ["kept", "kept"]


def test_each_output_is_shown_in_its_best_form(page):
    attached = v4.new_markdown_cell("![](attachment:a.png)", attachments={"a.png": {"image/png": "AAAA"}})
    cell = showing(
        {"image/png": "BBBB\n", "text/plain": "A chart"},
        {"image/svg+xml": "<svg/>"},
        {"text/markdown": "**bold**", "text/plain": "no"},
        {"text/html": "<style>#t {color: red}</style><table id='t'><tr><td>1</table>", "text/plain": "no"},
        {"text/html": "<style>p {}</style><div></div><script>draw()</script>", "text/plain": "A widget"},
    )
    cell.outputs += [v4.new_output("stream", text=text) for text in ("one ", "50%\r", "line")]
    shown = page(attached, cell)
    assert [image["src"].removeprefix("data:image/") for image in shown.select("img")] == [
        "png;base64,AAAA",
        "png;base64,BBBB",
        "svg+xml;base64,PHN2Zy8+",
    ]
    assert [output.text.strip() for output in shown.select(".output")][2:] == [
        "bold",
        "1",
        "A widget",
        "one line",
    ]
    assert shown.select_one(".output style") and shown.select_one("#t")
