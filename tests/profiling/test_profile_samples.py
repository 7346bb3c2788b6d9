import re

import duckdb
import nbformat
import pytest
from nbclient import NotebookClient
from profiled import publish

import assay
from assay import AssayError
from assay.checks import row_count
from assay.core.sql_text import literal
from assay.profiling import sample, ydata_reports
from support import MARKUP, write_notebook


@pytest.mark.parametrize("rows", [10, 5000])  # the first is few enough for the table to be thinned
def test_a_sample_depends_on_its_seed_alone(rows):
    db = duckdb.connect()
    db.execute("CREATE TABLE t AS SELECT range AS n, [range] AS list, 'nan'::DOUBLE AS x FROM range(300000)")

    def drawn(seed, threads):
        db.execute(f"SET threads = {threads}")
        return [row[0] for row in db.execute(sample(db, "memory.t", rows, seed)).fetchall()]

    assert drawn(1, threads=1) == drawn(1, threads=4) != drawn(2, threads=4)
    assert len(set(drawn(1, 2))) == rows and min(drawn(1, 2)) < 150_000 < max(drawn(1, 2))


def test_a_small_view_is_taken_whole():
    db = duckdb.connect()
    db.execute('CREATE VIEW "my view" AS FROM range(3)')
    assert sorted(db.execute(sample(db, "my view", 10)).fetchall()) == [(0,), (1,), (2,)]
    with pytest.raises(AssayError, match="at least one row"):
        sample(db, "my view", 0)


@pytest.fixture(scope="module")
def kernel_run(tmp_path_factory):
    """One kernel for all, since importing ydata-profiling takes seconds."""
    out = publish(
        tmp_path_factory.mktemp("ydata"),
        f"""CREATE TABLE empty (a INT);
        CREATE TABLE odd AS SELECT {literal(MARKUP)} || range % 2 AS "{MARKUP}", '$x^$' || range AS text,
            [range::DOUBLE, 'nan', 'inf'][range % 3 + 1] AS x, range(range % 4) AS tags,
            {{'a': {literal(MARKUP)}}} AS struct FROM range(90)""",
    )
    write_notebook(
        out / "n.ipynb",
        f"import assay\nfrom assay.profiling import ydata_reports\ndb = assay.connect({str(out)!r})",
        "ydata_reports(db, 'silver.odd', 'silver.empty', rows=60)",
        "import matplotlib.pyplot as plt\nplt.plot([1, 2]);",
    )
    notebook = NotebookClient(nbformat.read(out / "n.ipynb", 4)).execute()
    return out / "report" / "profiles", [cell.outputs for cell in notebook.cells]


def test_a_page_states_its_sample_and_shows_markup_as_text(kernel_run):
    page = (kernel_run[0] / "silver.odd.html").read_text(encoding="utf-8")
    assert "a random 60 of 90 rows (seed 1)" in page and 'href="../index.html"' in page
    assert "tags (length)" in page and "default-src 'none'" in page
    assert "&lt;img src=x" in page and not re.search("<img src=.?x", page)


def test_an_empty_table_gets_no_page(kernel_run):
    folder, (_, [listing], _) = kernel_run
    assert [page.name for page in folder.iterdir()] == ["silver.odd.html"]
    assert "the table is empty" in listing.data["text/plain"]


def test_a_plain_chart_still_shows_afterwards(kernel_run):
    assert ["image/png" in output.get("data", {}) for output in kernel_run[1][-1]] == [True]


@pytest.mark.slow
def test_a_page_has_dates_on_its_histogram_and_no_private_value(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bronze = assay.open_layer("bronze", tmp_path)
    bronze.execute(
        "CREATE TABLE bronze.t AS SELECT DATE '2024-01-01' + range::INT AS day, 'Xanthe' || range AS who,"
        " 91370 + range AS pay, if(range = 1, 'only.here@example.org', 'note ' || range) AS note"
        ", if(range = 1, 'infinity', day) AS until FROM range(40)"
    )
    bronze.private("t", "who", "pay")
    bronze.check("t", row_count(min_value=1))
    bronze.publish()
    db = assay.connect(tmp_path)
    db.execute("CREATE TEMP VIEW recent AS FROM bronze.t")
    ydata_reports(db, "bronze.main.t", "recent")
    assert [page.name for page in (tmp_path / "report" / "profiles").iterdir()] == ["bronze.t.html"]
    page = (tmp_path / "report" / "profiles" / "bronze.t.html").read_text(encoding="utf-8")
    assert ">2024-02-09</text>" in page and re.search(r"note \d", page)
    assert not [value for value in ("Xanthe", "9137", "only.here") if value in page]
