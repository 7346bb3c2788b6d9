"""When the last run's ydata-profiling page stands for this run's."""

import shutil

import pytest

import assay
from assay.checks import not_null
from assay.core import secrets
from assay.core.options import VARIABLE, Options
from assay.profiling import ydata, ydata_reports


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Builds a table and its page, and returns the page and whether the table was read for it."""
    out, earlier, scans = tmp_path / "out", tmp_path / "earlier", []
    options = Options(installed="1", reuse=True, earlier_pages=str(earlier))
    monkeypatch.setenv(VARIABLE, options.environment()[VARIABLE])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(secrets, "known", set())
    monkeypatch.setattr(secrets, "in_environment", set)
    monkeypatch.setattr(ydata, "_render", lambda frame, _: f"<meta charset=utf-8><body>{frame.to_csv()}")
    flat = ydata._flat
    monkeypatch.setattr(ydata, "_flat", lambda *given: scans.append(given) or flat(*given))

    def build(word="plum", rows=10, is_private=False):
        bronze = assay.open_layer("bronze", out)
        bronze.execute(f"CREATE TABLE bronze.t AS SELECT '{word}-' || range AS word FROM range(5)")
        bronze.check("t", not_null("word"))
        if is_private:
            bronze.private("t", "word")
        bronze.publish()
        scans.clear()
        ydata_reports(assay.connect(out), "bronze.t", rows=rows)
        shutil.copytree(out / "report", earlier, dirs_exist_ok=True)
        return (earlier / "profiles" / "bronze.t.html").read_text(encoding="utf-8"), bool(scans)

    return build


def test_an_unchanged_table_is_not_read_again(run):
    page, was_read = run()
    assert was_read and page.count("plum-") == 5
    assert run() == (page, False)
    assert run(rows=2)[0].count("plum-") == 2
    assert run("pear", rows=2)[0].count("pear-") == 2


def test_a_page_is_not_reused_once_it_has_something_to_hide(run):
    assert "plum-" in run()[0]
    assert "plum-" not in run(is_private=True)[0]

    assert "greengage-1" in run("greengage")[0]
    secrets.known.add("greengage-1")
    assert "greengage-1" not in run("greengage")[0]
