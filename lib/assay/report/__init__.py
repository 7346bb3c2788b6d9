"""The HTML in an output folder's `report/`. It is made from the record alone, and needs no network."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from assay.files import read_json, write_text
from assay.report import notebook_pages
from assay.report.templating import template


def write(out: Path, redact: Callable[[Any], Any]) -> Path:
    """Write the pages for the last run, and return the one to open."""
    run = read_json(out / "run.json")
    notebook_pages.write(out, run)
    index = out / "report" / "index.html"
    write_text(index, template("index.html.j2").render(run=run))
    return index
