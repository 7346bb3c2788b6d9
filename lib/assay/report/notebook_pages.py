"""Each executed notebook as a page beside the report."""

from functools import cache
from pathlib import Path
from typing import Any

import nbformat
from nbconvert import HTMLExporter

from assay.core.files import write_text
from assay.report.templating import FOLDER


@cache
def _exporter() -> HTMLExporter:
    return HTMLExporter(
        extra_template_paths=[str(FOLDER)],
        template_file="notebook.html.j2",
        exclude_input_prompt=True,
        exclude_output_prompt=True,
    )


def write(out: Path, name: str, run: dict[str, Any]) -> None:
    notebook = nbformat.read(out / "notebooks" / f"{name}.ipynb", as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "code":  # progress bars were for the terminal
            cell.outputs = [output for output in cell.outputs if "\r" not in output.get("text", "")]
    resources = {"metadata": {"name": f"{run['title']}: {name}"}, "source": run["source"]}
    write_text(out / "report" / f"{name}.html", _exporter().from_notebook_node(notebook, resources)[0])
