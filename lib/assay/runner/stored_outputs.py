"""`assay refresh`: rewrite the outputs that a workbook's notebooks carry in git, from its sample."""

import tempfile
from pathlib import Path
from typing import Any

import nbformat

from assay.core.errors import AssayError
from assay.core.files import write_text
from assay.core.workbook import Workbook
from assay.report.notebook_pages import joined_streams
from assay.runner.kernels.kernel import Kernel, read_notebook
from assay.runner.progress import Progress
from assay.runner.redaction import redactor


def refresh(workbook: Workbook) -> None:
    """Run every notebook with its defaults in an empty output folder, just as nbval will."""
    if workbook.source not in (None, "sample"):
        raise AssayError(
            f"The {workbook.name} workbook reads your own files, and stored outputs would put their rows"
            " in git. Use `assay run`: it keeps the executed notebooks in the output folder."
        )
    workbook.require_editable()
    with tempfile.TemporaryDirectory() as out:
        redact = redactor(workbook, Path(out).resolve(), "sample")
        for path in workbook.all_notebooks:
            progress = Progress(path.stem)
            kernel = Kernel(path, {"ASSAY_OUT": out})
            failure = kernel.run({}, progress.cell)
            progress.finish("failed" if failure else "passed", 0)
            if failure:
                raise AssayError(
                    f"{failure.message}\n  {path.name}, cell {failure.cell}. It is left as it was."
                )
            stored = read_notebook(path)
            for cell, executed in zip(stored.cells, redact(kernel.notebook).cells, strict=True):
                if cell.cell_type == "code":
                    cell.outputs, cell.execution_count = _steady(executed.outputs), executed.execution_count
            write_text(path, nbformat.writes(stored) + "\n")


def _steady(outputs: list[dict[str, Any]]) -> Any:
    """Without what only masking needs, and the same however the kernel cut up what was printed."""
    for output in outputs:
        output.get("metadata", {}).pop("assay", None)
    return nbformat.from_dict(joined_streams(outputs))
