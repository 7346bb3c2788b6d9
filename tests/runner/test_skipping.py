"""No needless work, and no stale result taken for a current one."""

import json
import os

import duckdb
import nbformat
import pandas as pd
import pytest

from assay import check
from assay.checks import no_rows, recency
from assay.core.files import state_of
from assay.core.workbook import Workbook
from assay.notebook.cell_code import python_of
from assay.notebook.inputs import InputWatcher, note_inputs
from assay.record.fingerprints import State
from assay.record.journal import Told
from assay.runner.steps import Steps
from support import assay, edit_notebook, last_run, write_notebook

pytestmark = pytest.mark.slow

NOTHING_READ = Told(inputs={"files": {}, "unseen": []})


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

    def run(self, only=None):
        steps, ran = Steps(Workbook.at(self.shop.root), self.shop.out, str(self.shop.data)), []
        for path in [only] if only else (self.bronze, self.silver):
            if only or not steps.current(path, self.key(steps, path)):
                ran.append(path.stem[3:])
                steps.begin(path)
                with (self.shop.out / f"{ran[-1]}.duckdb").open("a") as file:
                    file.write("more")
                steps.complete(path, self.key(steps, path), NOTHING_READ)
        return ran


def swap_in_secret(folder):
    """Another file of the same size and date."""
    file = folder.shop.data / "orders.csv"
    was = file.stat()
    folder.shop.deliver("1,tea,3")
    os.utime(file, ns=(was.st_atime_ns, was.st_mtime_ns))


def singular_test(sql):
    def write(folder):
        (folder.shop.root / "sql" / "tests").mkdir(exist_ok=True)
        (folder.shop.root / "sql" / "tests" / "own.sql").write_text(sql)

    return write


BOTH = ["bronze", "silver"]
CHANGES = {
    "a file, in secret": (swap_in_secret, BOTH),
    "a new file": (lambda f: (f.shop.data / "more.csv").touch(), BOTH),
    "the first notebook": (lambda f: edit_notebook(f.bronze, "min_value=0", "min_value=1"), BOTH),
    "a macro": (lambda f: (f.shop.root / "sql" / "macros.sql").write_text("-- new"), BOTH),
    "the sample": (lambda f: (f.shop.root / "sql" / "sample.sql").write_text("-- new"), BOTH),
    "a test of bronze": (singular_test("FROM bronze.orders LIMIT 0"), BOTH),
    "a test of silver": (singular_test("FROM bronze.orders ANTI JOIN Silver.orders ON true"), ["silver"]),
    "a test that is no query": (singular_test("SELEC FROM silver.orders"), BOTH),
    "a file that nothing reads": (lambda f: (f.shop.notebooks / "rates.csv").touch(), []),
    "bronze, by hand": (lambda f: (f.shop.out / "bronze.duckdb").write_text("from JupyterLab"), BOTH),
    "bronze alone": (lambda f: f.run(only=f.bronze), ["silver"]),
    "a parameter": (lambda f: f.parameters.update(max_rejected=1), ["silver"]),
    "a deleted layer": (lambda f: (f.shop.out / "silver.duckdb").unlink(), ["silver"]),
    "the title": (
        lambda f: (f.shop.notebooks / "workbook.toml").write_text('name="shop"\ntitle="New"'),
        BOTH,
    ),
    "a scratch notebook": (lambda f: write_notebook(f.shop.notebooks / "scratch.ipynb", ""), []),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_reruns_its_notebook_and_those_after_it(shop, name):
    folder, (change, expected) = Folder(shop), CHANGES[name]
    assert (folder.run(), folder.run()) == (BOTH, [])
    change(folder)
    assert (folder.run(), folder.run()) == (expected, [])


def append(path, *cells, tags=()):
    notebook = nbformat.read(path, 4)
    notebook.cells += [nbformat.v4.new_code_cell(cell, metadata={"tags": list(tags)}) for cell in cells]
    nbformat.write(notebook, path)


READS = {
    "lazy.csv": "r = silver.con.sql(\"FROM '../in/lazy.csv'\")\nsilver.con.execute('FROM r').fetchall()",
    "named.csv": "silver.con.register('named', silver.con.sql(\"FROM '../in/named.csv'\"));",
    "helper.py": "import sys; sys.path.append('../in'); import helper",
    "opened.csv": "from pathlib import Path; getattr(Path('../in/opened.csv'), 'read_' + 'text')()",
    "pandas.csv": "from pandas import read_csv as fetch; fetch('../in/pandas.csv')",
    "cell.csv": "%%sql\n-- the age (in years), as of now()\nFROM '../in/cell.csv'",
    "quoted.csv": '%%sql\nFROM silver.orders, "../in/quoted.csv"',
    "pattern1.csv": "%%sql\nFROM read_csv('../in/pattern*.csv')",
    "con.csv": "silver.con.execute(\"FROM '../in/con.csv'\").fetchall()",
}


def test_a_notebook_runs_again_when_any_file_that_it_was_seen_to_read_has_changed(shop):
    folder = shop.root / "in"
    folder.mkdir()
    for name in READS:
        (folder / name).write_text("1\n")
    append(shop.notebooks / "20_silver.ipynb", *READS.values())
    shop.run("--source", shop.deliver("1,tea,2"))
    shop.run()
    assert shop.statuses() == ["skipped", "skipped"]

    files = json.loads((shop.out / "steps.json").read_text())["20_silver"]["inputs"]["files"]
    for name in [*READS, "pattern2.csv"]:
        before = [*map(state_of, files)]
        (folder / name).write_text("22\n")
        assert [*map(state_of, files)] != before, name
    shop.run()
    assert shop.statuses() == ["skipped", "passed"]


@pytest.mark.parametrize(
    ("rows", "is_unseen"),
    [
        ("con.read_csv('a.csv').filter('n > 1')", True),
        ("con.sql(query)", True),
        ("con.sql(query).df()", False),
        ("pd.read_csv('a.csv').dropna()", False),
    ],
)
def test_a_relation_inside_a_function_may_have_read_any_file(rows, is_unseen):
    watcher = InputWatcher()
    watcher.note_code(python_of(f"def load(con):\n    Rows = {rows}\n    con.execute('FROM Rows')"))
    note_inputs(State().effect("FROM Rows").reading)
    assert bool(watcher.unseen) == is_unseen


@pytest.mark.parametrize(
    ("code", "unseen"),
    [
        ("import time", ["the clock"]),
        ("from datetime import date; date.today()", ["the clock"]),
        ("import os; os.environ['RATE']", ["the environment"]),
        ("rate = %env RATE", ["the environment"]),
        ("%env RATE=2", []),
        ("%%time\nimport os\nos.getenv('RATE')", ["the environment"]),
        ("%time day = date.today()", ["the clock"]),
        ("%run helper.py", ["code that cannot be watched"]),
        ("%sql duckdb:///other.duckdb", ["another engine"]),
        ("%sql orders.today", []),
        ("%%sql\nFROM t WHERE n > {{ os.environ['MIN'] }}", ["the environment"]),
        ("%sql SELECT {{ datetime.now() | literal }}", ["the clock"]),
        ("%%sql\nSELECT t.now, 'today', {{ today }} FROM t", []),
        ("pd.date_range(end='today', periods=7)", ["the clock"]),
        ("frame.sample(5)", ["chance"]),
        ("frame.sample(5, random_state=1)  # not today, nor at random", []),
    ],
)
def test_python_that_cannot_be_compared_with_the_next_run_is_named(code, unseen, monkeypatch):
    watcher = InputWatcher()
    monkeypatch.setattr(watcher, "take_files", dict)  # the tests' own modules do use the clock
    watcher.note_code(python_of(code))
    assert watcher.seen()["unseen"] == unseen


@pytest.mark.parametrize(
    ("sql", "is_outside"),
    [
        ("SELECT current_date", True),
        ("SELECT 1 WHERE random() < 2", True),
        ("SELECT age(TIMESTAMP '2020-01-01')", True),
        ("SELECT stamp()", True),
        ("FROM sqlite_scan('shop.db', 'orders')", True),
        ("FROM range(9) USING SAMPLE 2", True),
        ("SELECT 'now()' AS age -- the age (in years)", False),
    ],
)
def test_sql_that_reads_the_clock_or_chance_is_known_from_its_parse(sql, is_outside):
    state = State()
    state.define(["CREATE MACRO stamp() AS now()"])
    assert state.effect(sql).reading.is_outside == is_outside


def test_a_check_against_the_clock_is_never_skipped(shop):
    recent = 'silver.check("orders", recency(expr("DATE \'2999-01-01\'"), "day", 2))'
    append(shop.notebooks / "20_silver.ipynb", f"from assay.checks import expr, recency\n{recent}")
    shop.run("--source", shop.deliver("1,tea,2"))
    assert "It runs every time, since it uses the clock" in shop.run()
    assert shop.statuses() == ["skipped", "passed"]


def test_what_the_checks_of_a_dataframe_read_is_noted(tmp_path):
    (banned := tmp_path / "banned.csv").write_text("day\n2024-01-01\n")
    watcher, frame = InputWatcher(), pd.DataFrame({"day": [pd.Timestamp("2999-01-01")]})
    check(frame, recency("day", as_of="2024-01-01"), no_rows(f"FROM dataframe JOIN '{banned}' USING (day)"))
    assert (watcher.opened.get(str(banned)), watcher.unseen) == (state_of(banned), set())
    check(frame, recency("day"))
    assert watcher.unseen == {"the clock, chance or outside data, in SQL"}


def test_another_environment_with_the_same_packages_outdates_nothing(shop, tmp_path, monkeypatch):
    record = tmp_path / "site" / "rules-1.dist-info" / "RECORD"
    record.parent.mkdir(parents=True)
    record.write_text("rules.py,sha256=one")
    monkeypatch.syspath_prepend(tmp_path / "site")
    folder = Folder(shop)
    assert folder.run() == BOTH

    (tmp_path / "elsewhere").hardlink_to(record)  # as uv installs
    assert folder.run() == []

    record.write_text("rules.py,sha256=two")
    assert folder.run() == BOTH


def test_a_tag_makes_a_notebook_run_every_time(shop):
    folder = Folder(shop)
    append(folder.silver, "", tags=["always-run"])
    assert (folder.run(), folder.run()) == (BOTH, ["silver"])


@pytest.mark.parametrize(("fetched", "expected"), [("old files", []), ("new files", ["silver"])])
def test_asking_the_server_again_rebuilds_only_if_it_had_something_new(shop, fetched, expected):
    folder = Folder(shop)

    def download(files):
        steps = Steps(Workbook.at(shop.root), shop.out, str(shop.data))
        steps.begin(folder.bronze)
        (shop.out / "source.json").write_text(json.dumps(files))
        steps.complete(folder.bronze, folder.key(steps, folder.bronze), NOTHING_READ)

    download("old files")
    assert folder.run() == ["silver"]
    download(fetched)
    assert folder.run() == expected


def test_what_the_macro_file_reads_is_read_by_each_notebook(shop):
    (shop.notebooks / "rate.csv").write_text("rate\n2\n")
    (shop.root / "sql" / "macros.sql").write_text("SET VARIABLE rate = (FROM 'rate.csv')")
    edit_notebook(shop.notebooks / "20_silver.ipynb", "AS DOUBLE)", "AS DOUBLE) * getvariable('rate')")
    shop.run("--source", shop.deliver("1,tea,2"))
    (shop.notebooks / "rate.csv").write_text("rate\n3\n")
    shop.run()
    assert shop.orders() == [(1, "tea", 6)]


def test_another_time_zone_reruns_every_notebook(shop, monkeypatch):
    folder = Folder(shop)
    for zone in ("UTC", "Asia/Tokyo"):
        monkeypatch.setenv("TZ", zone)
        assert (folder.run(), folder.run()) == (BOTH, [])


def test_a_pattern_covers_the_hidden_files_that_duckdb_reads(tmp_path):
    hidden, pattern = tmp_path / ".a.csv", tmp_path / "*.csv"
    hidden.write_text("n\n1\n")
    before = state_of(pattern)
    hidden.write_text("n\n12\n")
    assert duckdb.read_csv(str(pattern)).fetchall() == [(12,)] and state_of(pattern) != before


def test_a_notebook_whose_copy_could_not_be_written_runs_again(shop):
    shop.run("--source", shop.deliver("1,tea,2"))
    edit_notebook(shop.notebooks / "20_silver.ipynb", "silver.publish()", "silver.publish()  # at last")
    (copy := shop.out / "notebooks" / "20_silver.ipynb").unlink()
    copy.mkdir()
    shop.run(expect=2)
    copy.rmdir()
    (shop.out / ".traced.json").write_text("")
    shop.run()
    assert "# at last" in (shop.out / "report" / "20_silver.html").read_text()


def test_another_folders_layers_are_watched_and_a_written_file_is_not_left_in_it(shop):
    other = shop.root / "other"
    assay("run", shop.root, "--out", other, "--source", shop.deliver("1,tea,2"))
    counting = f"assay.connect({str(other)!r}).sql('SELECT count(*) FROM silver.orders').fetchall()[0][0]"
    writing = f"from pathlib import Path; Path(out, 'n.txt').write_text(str({counting}))"
    write_notebook(shop.notebooks / "30_count.ipynb", "out = None", "import assay", writing)
    shop.run("--source", "sample")
    assay("run", shop.root, "--out", shop.root / "try", "--from", shop.out)
    assert (shop.out / "n.txt").read_text() == (shop.root / "try" / "n.txt").read_text() == "1"
    shop.deliver("1,tea,2", "2,tea,3")
    assay("run", shop.root, "--out", other)
    shop.run()
    assert (shop.out / "n.txt").read_text() == "2"


def test_a_restore_holds_back_an_edited_module(shop):
    (helper := shop.notebooks / "rates.py").write_text("RATE = 1")
    edit_notebook(shop.notebooks / "20_silver.ipynb", "silver.publish()", "import rates; silver.publish()")
    shop.run()
    helper.write_text("RATE = 100")
    shop.run()
    assert "rates.py are held back" in assay("restore", shop.root, "--out", shop.out)
    assert "rates.py as they are now" in shop.run(expect=2)
    helper.write_text("RATE = 10")
    shop.run()
