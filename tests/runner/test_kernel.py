"""One notebook in its kernel."""

import os
import resource
import shutil
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import nbformat
import psutil
import pytest

from assay.core.folders import scratch_folder
from assay.runner.kernels import fork_server
from assay.runner.kernels.kernel import Failure, Kernel
from support import assay, command, query, wait_for_end, write_notebook


@pytest.fixture
def run(tmp_path):
    def run(*cells, environment=None, **options):
        write_notebook(tmp_path / "n.ipynb", "n = 0", *cells)
        with Kernel(tmp_path / "n.ipynb", environment or {}) as kernel:
            failure = kernel.run({"n": 1}, lambda *_: None, **options)
        return failure, kernel.notebook

    return run


def shown(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return [output.get("text") or output["data"]["text/plain"] for output in outputs]


def test_code_before_and_after_the_cells_leaves_no_trace(run, tmp_path):
    after = "print('after'); open('sum', 'w').write(str(early + late))"
    failure, notebook = run("late = early + n; late", before="early = 20; print('before'); 1", after=after)
    assert (failure, shown(notebook), (tmp_path / "sum").read_text()) == (None, ["21"], "41")
    assert [cell.execution_count for cell in notebook.cells] == [1, 2, 3]


@pytest.mark.skipif(resource.getrlimit(resource.RLIMIT_NOFILE)[0] < 4096, reason="too few files may be open")
def test_a_caller_may_have_many_files_open(run):
    with ExitStack() as files:
        for _ in range(1024):
            files.enter_context(Path(os.devnull).open())
        failure, notebook = run("n + 1")
    assert (failure, shown(notebook)) == (None, ["2"])


@pytest.mark.parametrize("when", ["before", "after"])
def test_an_error_outside_the_cells_is_a_failure_without_a_cell(run, when):
    failure, _ = run("1", **{when: "import assay; raise assay.AssayError('Not so.')"})
    assert failure == Failure("Not so.")


def test_a_refusal_is_told_without_the_name_of_its_class(run):
    failure, _ = run("from assay.sources.csv.header import MissingColumns as E; raise E('Not so.\\nSee?')")
    assert failure == Failure("Not so.\nSee?", 2)


def test_a_death_after_the_cells_is_a_failure_without_a_cell(run):
    failure, _ = run("1", after="import os; os._exit(1)")
    assert (failure.message.startswith("The kernel died"), failure.cell) == (True, None)


def test_so_is_a_death_while_it_waits_for_its_turn(tmp_path):
    write_notebook(tmp_path / "n.ipynb", "", "1")
    with Kernel(tmp_path / "n.ipynb", {}) as kernel:
        kernel.manager.provisioner.process.kill()
        failure = kernel.run({}, lambda *_: None)
    assert (failure.message.startswith("The kernel died"), failure.cell) == (True, None)


def test_nothing_runs_after_a_failed_cell(run, tmp_path):
    failure, _ = run("1", "assert n == 0", after="open('ran', 'w')")
    assert (failure, (tmp_path / "ran").exists()) == (Failure("AssertionError", 3, True), False)


def test_a_file_that_a_cell_left_open_is_written(run, tmp_path):
    run("file = open('left', 'w'); file.write('whole')")
    assert (tmp_path / "left").read_text() == "whole"


def test_files_that_a_module_left_open_are_written(run, tmp_path):
    (tmp_path / "logs.py").write_text("file = open('left', 'w')")
    run("import atexit, logs; logs.file.write('whole'); atexit.register(logs.file.write, ' at exit')")
    assert (tmp_path / "left").read_text() == "whole at exit"


def test_a_kernel_holds_nothing_of_an_earlier_one(run):
    look = "import duckdb, os; print(hasattr(duckdb, 'mark'), 'MARK' in os.environ, 'mark' in globals())"
    chance = [
        "import random; random.random()",
        "import numpy; numpy.random.rand()",
        "duckdb.sql('SELECT random()').fetchall()",
        "duckdb.sql('SELECT uuid()').fetchall()",
    ]
    first = shown(run(look, *chance, "mark = duckdb.mark = 1", environment={"MARK": "1"})[1])
    second = shown(run(look, *chance)[1])
    assert (first[0], second[0]) == ("False True False\n", "False False False\n")
    assert len({*first[1:], *second[1:]}) == 2 * len(chance)


def test_a_forked_kernel_is_like_one_started_on_its_own(run, tmp_path, monkeypatch):
    (tmp_path / "beside.py").write_text("NAME = 'beside'")
    (tmp_path / "matplotlibrc").write_text("lines.linewidth: 7")
    cells = [
        "import beside, gc, os, signal, sys, tempfile; beside.NAME, os.getcwd(), tempfile.gettempdir()",
        "sys.path, sys.flags, sys.stdin.read(), gc.isenabled(), signal.getsignal(signal.SIGCHLD)",
        "os.getsid(0) == os.getpid(), os.environ.get('OPENBLAS_THREAD_TIMEOUT'), os.system('exit 3')",
        "import duckdb; duckdb.sql('SELECT ' + ', '.join(f'{n} AS column_{n}' for n in range(40)))",
        "import pandas; pandas.get_option('display.max_columns')",
        "import matplotlib.pyplot as plt; plt.plot([1, 2])[0].get_linewidth()",
        "import multiprocessing\ndef twice(n): return 2 * n\n"
        "with multiprocessing.Pool(1) as pool: print(pool.map(twice, [1, 2]))",
    ]
    failure, forked = run(*cells, environment={"TMPDIR": str(tmp_path)})
    monkeypatch.setattr(fork_server, "IS_AVAILABLE", False)
    _, alone = run(*cells, environment={"TMPDIR": str(tmp_path)})
    assert (failure, shown(forked)) == (None, shown(alone))


@pytest.mark.skipif(not fork_server.IS_AVAILABLE, reason="kernels are not forked here")
def test_a_server_that_was_killed_is_a_failure_and_is_replaced(run):
    failure, _ = run("import os, time; os.kill(os.getppid(), 9); time.sleep(60)")
    assert (failure.message.startswith("The kernel died"), failure.cell) == (True, 2)
    assert run("1")[0] is None


@pytest.mark.skipif(not fork_server.IS_AVAILABLE, reason="kernels are not forked here")
def test_a_killed_runner_leaves_no_process_and_no_folder_for_long(tmp_path):
    cell = "import subprocess; child = subprocess.Popen(['sleep', '600']); open('busy', 'w'); child.wait()"
    write_notebook(tmp_path / "10_first.ipynb", "", cell)
    write_notebook(tmp_path / "20_next.ipynb", "", "1")
    temp = Path(tempfile.mkdtemp())  # a socket's path has to be short
    runner = psutil.Popen(command("run", tmp_path), env=os.environ | {"TMPDIR": str(temp)})
    while not (tmp_path / "busy").exists():
        assert runner.poll() is None
        time.sleep(0.02)
    family = runner.children(recursive=True)
    runner.kill()
    assert len(family) >= 3  # the server, the kernel and its child
    for process in family:
        wait_for_end(process)
    assert [*temp.glob("assay-*")]
    (own := temp / "assay-of-the-user").mkdir()
    with scratch_folder(temp) as first, scratch_folder(temp) as second:
        assert {*temp.glob("assay-*")} == {own, first, second}
    shutil.rmtree(temp)


def test_the_executed_copy_holds_none_of_the_outputs_that_were_saved(tmp_path):
    write_notebook(path := tmp_path / "n.ipynb", "", "pass")
    notebook = nbformat.read(path, 4)
    notebook.cells[1].outputs = [nbformat.v4.new_output("stream", text="a real row")]
    nbformat.write(notebook, path)
    kernel = Kernel(path, {})
    assert kernel.run({}, lambda *_: None) is None
    assert "a real row" not in nbformat.writes(kernel.notebook)


def test_a_fork_that_outlives_its_kernel_does_not_hold_up_the_run(run, tmp_path):
    cell = "import os, time\nif not (child := os.fork()): time.sleep(600)\nchild"
    failure, notebook = run(cell)
    child = psutil.Process(int(shown(notebook)[0]))
    assert (failure, child.is_running()) == (None, True)
    child.kill()


def test_a_run_imports_jupysql_only_when_a_magic_is_used_even_by_a_module(tmp_path):
    (tmp_path / "asking.py").write_text(
        "from IPython import get_ipython\n"
        "def ask(sql): return get_ipython().run_line_magic('sql', sql).DataFrame().iloc[0, 0]"
    )
    cells = [
        "import asking, assay, sys; from assay.checks import row_count; bronze = assay.open_layer('bronze')",
        "bronze.execute('CREATE TABLE bronze.t AS SELECT 7 AS n'); bronze.check('t', row_count(min_value=1))",
        "assay.check('bronze.t', row_count(min_value=1)); assert 'sql' not in sys.modules",
        "assert asking.ask('FROM bronze.t') == 7; bronze.publish()",
    ]
    write_notebook(tmp_path / "10_bronze.ipynb", "", *cells)
    assay("run", tmp_path, "--out", tmp_path / "out")
    assert query(tmp_path / "out", "FROM bronze.t") == [(7,)]
