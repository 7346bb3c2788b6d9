"""No needless work, and no stale result taken for a current one."""

import os

import nbformat
import pandas as pd
import pytest

import assay
from assay.checks import recency
from assay.core.workbook import Workbook
from assay.runner.steps import Steps
from support import edit_notebook, last_run, write_notebook


def test_a_run_skips_what_is_unchanged_and_resumes_where_it_failed(shop):
    shop.run("--source", shop.deliver("1,jam,2"))

    said = shop.run()
    assert "Nothing has changed" in said and "accepted_values(item)" in said
    assert (shop.statuses(), last_run(shop.out)["status"]) == (["skipped", "skipped"], "warned")

    shop.run("--strict", expect=1)
    assert shop.statuses() == ["skipped", "failed"]

    edit_notebook(shop.notebooks / "20_silver.ipynb", '"cake"', '"jam"')
    shop.run()
    assert shop.statuses() == ["skipped", "passed"]
    assert "passed every check" in (shop.out / "report" / "index.html").read_text()

    (shop.notebooks / "20_silver.ipynb").unlink()
    shop.run("--force")
    assert shop.statuses() == ["passed"]
    assert not list(shop.out.glob("*/20_silver.*"))


class Folder:
    """Steps as the runner keeps them, with a written file standing in for each notebook's work."""

    def __init__(self, shop):
        self.shop, self.parameters = shop, {"max_rejected": 0.05}
        self.bronze, self.silver = Workbook.at(shop.root).notebooks
        shop.deliver("1,tea,2")
        shop.out.mkdir()

    def key(self, steps, path):
        return steps.key(path, {"source": "folder"} if path == self.bronze else self.parameters)

    def run(self, checks=(), only=None):
        steps, ran = Steps(Workbook.at(self.shop.root), self.shop.out, str(self.shop.data)), []
        for path in [only] if only else (self.bronze, self.silver):
            if only or not steps.current(path, self.key(steps, path)):
                ran.append(path.stem[3:])
                steps.begin(path)
                with (self.shop.out / f"{ran[-1]}.duckdb").open("a") as file:
                    file.write("more")
                steps.complete(path, self.key(steps, path), list(checks) if path == self.silver else [])
        return ran


def swap_in_secret(folder):
    """Another file of the same size and date."""
    file = folder.shop.data / "orders.csv"
    was = file.stat()
    folder.shop.deliver("1,tea,3")
    os.utime(file, ns=(was.st_atime_ns, was.st_mtime_ns))


BOTH = ["bronze", "silver"]
CHANGES = {
    "a file, in secret": (swap_in_secret, BOTH),
    "a new file": (lambda f: (f.shop.data / "more.csv").touch(), BOTH),
    "the first notebook": (lambda f: edit_notebook(f.bronze, "min_value=0", "min_value=1"), BOTH),
    "a macro": (lambda f: (f.shop.root / "sql" / "macros.sql").write_text("-- new"), BOTH),
    "the sample": (lambda f: (f.shop.root / "sql" / "sample.sql").write_text("-- new"), BOTH),
    "a file beside the notebooks": (lambda f: (f.shop.notebooks / "rates.csv").touch(), BOTH),
    "a module": (lambda f: (f.shop.notebooks / "helpers.py").touch(), BOTH),
    "bronze, by hand": (lambda f: (f.shop.out / "bronze.duckdb").write_text("from JupyterLab"), BOTH),
    "bronze alone": (lambda f: f.run(only=f.bronze), ["silver"]),
    "a parameter": (lambda f: f.parameters.update(max_rejected=1), ["silver"]),
    "a deleted layer": (lambda f: (f.shop.out / "silver.duckdb").unlink(), ["silver"]),
    "a scratch notebook": (lambda f: write_notebook(f.shop.notebooks / "scratch.ipynb", ""), []),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_reruns_its_notebook_and_those_after_it(shop, name):
    folder, (change, expected) = Folder(shop), CHANGES[name]
    assert (folder.run(), folder.run()) == (BOTH, [])
    change(folder)
    assert (folder.run(), folder.run()) == (expected, [])


@pytest.mark.parametrize(
    "code",
    [
        "%%sql\nSELECT current_date",
        "%%sql\nFROM 'rates.csv'",
        "pd.read_csv(x)",
        "time.time()",
        '%%sql\nFROM t, "r.csv"',
        "tag",
    ],
)
def test_a_notebook_that_looks_outside_always_runs(shop, code):
    folder = Folder(shop)
    notebook = nbformat.read(folder.silver, 4)
    notebook.cells.append(
        nbformat.v4.new_code_cell(code, metadata={"tags": ["always-run"] * (code == "tag")})
    )
    nbformat.write(notebook, folder.silver)
    assert (folder.run(), folder.run()) == (BOTH, ["silver"])


def test_a_check_against_the_clock_is_never_skipped(shop):
    frame = pd.DataFrame({"day": [pd.Timestamp.now()]})
    checks = [result.summary() for result in assay.check(frame, recency("day", "day", 2))]
    folder = Folder(shop)
    assert (folder.run(checks), folder.run(checks)) == (BOTH, ["silver"])


@pytest.mark.parametrize(("fetched", "expected"), [("old files", []), ("new files", ["silver"])])
def test_asking_the_server_again_rebuilds_only_if_it_had_something_new(shop, fetched, expected):
    folder = Folder(shop)

    def download(files):
        steps = Steps(Workbook.at(shop.root), shop.out, str(shop.data))
        steps.begin(folder.bronze)
        (shop.out / "source.json").write_text(files)
        steps.complete(folder.bronze, folder.key(steps, folder.bronze), [])

    download("old files")
    assert folder.run() == ["silver"]
    download(fetched)
    assert folder.run() == expected
