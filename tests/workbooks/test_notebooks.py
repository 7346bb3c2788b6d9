"""The committed notebooks: their stored outputs come from the sample, and still come out the same."""

import nbformat
import pytest

from assay.core.workbook import Workbook
from support import ROOT, copy_project, edit_notebook, nbval

WORKBOOKS = [Workbook.at(path.parent) for path in sorted(ROOT.glob("notebooks/**/workbook.toml"))]
each_workbook = pytest.mark.parametrize("workbook", WORKBOOKS, ids=lambda workbook: workbook.name)


@each_workbook
def test_stored_outputs_are_what_the_sample_gives(workbook, tmp_path):
    done = nbval(workbook.all_notebooks, tmp_path)
    assert done.returncode == 0, (
        f"{done.stdout}\nIf the change is meant: make refresh WORKBOOK={workbook.name}"
    )


@each_workbook
def test_no_stored_output_escapes_the_comparison(workbook):
    """nbval passes over a cell that was never run, or is marked to be ignored: real rows could hide there."""
    for path in workbook.all_notebooks:
        cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
        assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1)), path.name
        assert "nbval" not in path.read_text(encoding="utf-8").lower(), path.name
        assert "INVENTED" in str([cell.outputs for cell in cells]), path.name


def test_a_changed_model_fails_nbval(tmp_path):
    notebooks = Workbook.at(copy_project(tmp_path)).notebooks[:3]
    edit_notebook(notebooks[2], "WHEN runtime_minutes < 1 THEN", "WHEN runtime_minutes < 0 THEN")
    done = nbval(notebooks, tmp_path / "out")
    assert done.returncode == 1
    assert "20_silver.ipynb" in done.stdout and "Cell outputs differ" in done.stdout
