"""One notebook in its kernel."""

import pytest

from assay.runner.kernel import Failure, Kernel
from support import write_notebook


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


@pytest.mark.parametrize("when", ["before", "after"])
def test_an_error_outside_the_cells_is_a_failure_without_a_cell(run, when):
    failure, _ = run("1", **{when: "import assay; raise assay.AssayError('Not so.')"})
    assert failure == Failure("Not so.")


def test_a_death_after_the_cells_is_a_failure_without_a_cell(run):
    failure, _ = run("1", after="import os; os._exit(1)")
    assert (failure.message.startswith("The kernel died"), failure.cell) == (True, None)


def test_nothing_runs_after_a_failed_cell(run, tmp_path):
    failure, _ = run("1", "assert n == 0", after="open('ran', 'w')")
    assert (failure, (tmp_path / "ran").exists()) == (Failure("AssertionError", 3, True), False)


def test_a_file_that_a_cell_left_open_is_written(run, tmp_path):
    run("file = open('left', 'w'); file.write('whole')")
    assert (tmp_path / "left").read_text() == "whole"
