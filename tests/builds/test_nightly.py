"""Runs that nobody watches: beside an open client, refused or killed, and with `--junit` or `--from`."""

import errno
import json
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from unittest.mock import Mock
from xml.etree import ElementTree

import duckdb
import pytest

import assay
from assay.cli import main
from assay.notebook.looking import look_at
from assay.record.kept_builds import kept_builds
from assay.runner import junit
from handmade import files_in, publish_gold
from support import MARKUP, Shop, edit_notebook, last_run, query
from support import assay as run_command

CLIENT = """import duckdb, sys
con = duckdb.connect(sys.argv[1])
for line in sys.stdin:
    con.execute(line)
    print(flush=True)
"""


@contextmanager
def client_of(file):
    """Another program with the file open for writing. It runs each statement that it is sent."""
    arguments = [sys.executable, "-c", CLIENT, file]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:

        def send(sql):
            print(sql, file=client.stdin, flush=True)
            assert client.stdout.readline()

        send("SELECT 1")
        yield send


def cases(file):
    """Each case's name, with what it holds."""
    found = ElementTree.parse(file).findall("testsuite/testcase")
    return {case.get("name"): [part.tag for part in case] for case in found}


def verdict(shop):
    page = (shop.out / "report" / "index.html").read_text()
    return page.partition('<p class="verdict')[2].partition("</p>")[0]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("nightly"))
    shop.run("--source", shop.deliver("1,tea,2", "2,bun,3"), "--junit", shop.root / "first.xml")
    shutil.copytree(shop.root, saved := tmp_path_factory.mktemp("saved") / "copy")
    return shop, saved


@pytest.fixture
def shop(built):
    shop, saved = built
    shutil.rmtree(shop.root)
    shutil.copytree(saved, shop.root)
    return shop


def test_a_reader_is_not_blocked_by_a_writer_and_does_not_see_its_unfinished_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    out = publish_gold(tmp_path / "out", "CREATE TABLE t AS SELECT 1 AS a")
    with client_of(out / "gold.duckdb") as send:
        with look_at(assay.connect(out)) as look:
            assert look.out == out
        send("UPDATE t SET a = 2")
        assert assay.connect(out).sql("FROM gold.t").fetchall() == [(1,)]
        assert main(["export", "--out", str(out), "--to", str(tmp_path / "files")]) == 0
    with duckdb.connect(out / "gold.duckdb"):  # in this very process
        assert assay.connect(out).sql("FROM gold.t").fetchall() == [(2,)]


@pytest.mark.slow
def test_a_run_goes_on_beside_a_writer_whose_later_writes_reach_no_build(shop):
    shop.deliver("1,tea,2", "2,bun,3", "3,tea,4")
    with client_of(shop.out / "silver.duckdb") as send:
        assert "Another program has silver.duckdb open for writing" in shop.run()
        send("DELETE FROM orders")
    assert len(shop.orders()) == 3
    run_command("restore", shop.root, "--out", shop.out)
    assert (len(shop.orders()), last_run(shop.out)["status"]) == (2, "warned")

    assert "A restore took back" in shop.run(expect=2)
    assert len(shop.orders()) == 2


def test_junit_has_a_case_for_each_check(shop):
    found, checks = cases(shop.root / "first.xml"), last_run(shop.out)["checks"]
    assert list(found) == [check["name"] for check in checks]
    assert (found["unique(id)"], found["accepted_values(item)"]) == ([], ["system-out"])


def test_junit_tells_failures_from_errors_and_keeps_text_as_text(shop, tmp_path):
    run, file = last_run(shop.out), tmp_path / "new folder" / "junit.xml"
    run["checks"][0] |= {"name": "odd", "status": "fail", "detail": f"{MARKUP}\x1b\x00]]>"}
    run["checks"][1] |= {"name": "nothing", "status": "empty"}
    run["failure"] = {"notebook": "20_silver", "message": "No.", "where": "Here.", "is_check": True}
    junit.write(file, run)
    assert (cases(file)["odd"], cases(file)["nothing"]) == (["failure"], ["skipped"])
    assert MARKUP in ElementTree.parse(file).find(".//failure").text and "20_silver" not in cases(file)
    junit.write(file, run | {"checks": []})  # an `assert` has failed
    assert cases(file) == {"20_silver": ["failure"]}
    junit.write(file, run | {"failure": run["failure"] | {"is_check": False}})
    totals = ElementTree.parse(file).getroot().attrib
    assert totals == {"tests": str(len(run["checks"]) + 1), "failures": "1", "errors": "1", "skipped": "1"}


@pytest.mark.parametrize(
    ("name", "problem"),
    [("folder", "is not a file. Give it one, such as"), ("file/junit.xml", "cannot be written")],
)
def test_a_place_that_cannot_take_the_junit_file_is_named(tmp_path, capsys, name, problem):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    assert main(["run", str(tmp_path), "--junit", str(tmp_path / name)]) == 2
    assert capsys.readouterr().err.startswith(f"--junit: {tmp_path / name} {problem}")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "folder"]


def test_a_refused_run_says_so_everywhere(shop, tmp_path, capsys):
    file = shop.root / "first.xml"
    arguments = ["--out", str(shop.out), "--junit", str(file)]
    assert main(["run", str(shop.root), *arguments, "--source", str(tmp_path / "gone")]) == 2

    run = last_run(shop.out)
    assert (run["status"], "is no folder or file" in run["failure"]["message"]) == ("failed", True)
    assert "Do not rely on this report" in verdict(shop) and "is no folder or file" in verdict(shop)
    assert cases(file) == {"10_bronze": ["error"]}
    assert str(tmp_path) not in verdict(shop) + file.read_text() + json.dumps(run)
    assert (shop.out / "failed.json").exists()
    assert json.loads((shop.out / ".builds/1/run.json").read_text())["status"] == "warned"
    assert main(["diff", str(shop.root), "--out", str(shop.out), "--against", "1"]) == 0
    assert "! Silver is older than the run of" in capsys.readouterr().out

    assert main(["run", str(shop.root), *arguments, "-p", "<b>", "1"]) == 2
    assert "&lt;b&gt;" in verdict(shop) and "no folder" not in verdict(shop)
    assert main(["run", "no such workbook", *arguments]) == 2
    assert cases(file) == {"run": ["error"]}


@pytest.mark.parametrize("damaged", ["notebooks/20_silver.ipynb", "o ut/silver.duckdb", "o ut/steps.json"])
def test_so_does_one_that_finds_a_damaged_file(shop, damaged):
    (shop.root / damaged).write_text("<<<<<<< HEAD")
    assert main(["run", str(shop.root), "--out", str(shop.out), "--junit", str(shop.root / "j.xml")]) == 2
    for text in (last_run(shop.out)["failure"]["message"], verdict(shop), (shop.root / "j.xml").read_text()):
        assert damaged.partition("/")[2] in text


def test_a_refused_run_leaves_another_workbooks_folder_alone(shop):
    before = files_in(shop.out), verdict(shop)
    assert main(["run", "imdb", "--out", str(shop.out)]) == 2
    assert (files_in(shop.out), verdict(shop)) == before


def test_run_json_has_failed_from_before_the_first_notebook(shop, monkeypatch):
    def killed(*_):
        seen.append(last_run(shop.out)["status"])
        raise assay.AssayError("Stopped.")

    seen = []
    monkeypatch.setattr("assay.runner.running.Run.announce", killed)
    assert main(["run", str(shop.root), "--out", str(shop.out)]) == 2
    assert seen == ["failed"]


def test_a_disk_that_fills_between_notebooks_is_named_with_the_way_out(shop, monkeypatch, capsys):
    full = OSError(errno.ENOSPC, "No space left on device")
    monkeypatch.setattr("assay.runner.running.Run.announce", Mock(side_effect=full))
    assert main(["run", str(shop.root), "--out", str(shop.out)]) == 2
    for message in capsys.readouterr().err, last_run(shop.out)["failure"]["message"]:
        assert message.startswith("The disk is full. Free some space")


@pytest.mark.slow
def test_so_does_a_killed_one_until_the_next_has_passed(shop):
    killing = "import os\nif os.environ.get('RUNNER'): os.kill(int(open('pid').read()), 9)\nimport assay"
    edit_notebook(shop.notebooks / "10_bronze.ipynb", "import assay\n", f"{killing}\n")
    file = shop.root / "first.xml"
    command = ["env", "RUNNER=1", sys.executable, "-m", "assay", "run", shop.root, "--out", shop.out]
    with subprocess.Popen([*command, "--junit", file]) as runner:
        (shop.notebooks / "pid").write_text(str(runner.pid))
    assert runner.returncode == -signal.SIGKILL
    assert "was killed, or is still going" in verdict(shop)
    assert (last_run(shop.out)["status"], cases(file)) == ("failed", {"10_bronze": ["error"]})
    shop.run()
    assert "No check failed" in verdict(shop)


@pytest.mark.slow
def test_a_change_is_tried_in_a_folder_of_ones_own(shop):
    shop.run()
    production, own = files_in(shop.out), shop.root / "own"
    edit_notebook(shop.notebooks / "20_silver.ipynb", "AS DOUBLE) AS price", "AS DOUBLE) * 2 AS price")
    for _ in range(2):
        run_command("run", shop.root, "--out", own, "--from", shop.out)
        assert [notebook["status"] for notebook in last_run(own)["notebooks"]] == ["skipped", "warned"]
    for against in ([], ["--against", shop.out]):
        said = json.loads(run_command("diff", shop.root, "--out", own, "--json", *against))
        assert said["tables"]["silver.orders"]["columns"] == {"price": len(shop.orders())}
    with duckdb.connect(own / "bronze.duckdb") as con:
        con.execute("DELETE FROM orders")
    assert files_in(shop.out) == production
    assert [build.made_by for build in kept_builds(own)] == ["--from", "run", "run"]

    assert "has layers of its own" in shop.run("--from", own, expect=2)
    assert query(shop.out, "SELECT min(price) FROM silver.orders") == [(2,)]
