"""`assay forget`: ask the next run to take some files' rows out of bronze."""

from collections.abc import Sequence
from pathlib import Path

from assay.core.cells import code_cells
from assay.core.errors import AssayError
from assay.core.workbook import Workbook
from assay.layer.draft import alone_in_output
from assay.notebook.cell_code import opens
from assay.record import published_records
from assay.record.layer_record import require_same_workbook
from assay.runner.progress import shown
from assay.runner.steps import Steps
from assay.sources import forgetting, ledger


def forget(workbook: Workbook, out: Path, files: Sequence[str]) -> None:
    if not out.is_dir():
        raise AssayError(f"There is no output folder {shown(out)}.")
    with alone_in_output(out):
        records = published_records(out, ("bronze",))
        require_same_workbook(records, workbook.name)
        chosen = forgetting.request(out, records.get("bronze"), files)
        steps = Steps(workbook, out, "")
        for notebook in workbook.notebooks:
            if any(opens(cell.source, "bronze") for cell in code_cells(notebook)):
                steps.begin(notebook)  # so that it is not skipped
    print(f"To be forgotten: {ledger.listed(chosen)}.")
    print("The next run takes their rows out of bronze, and builds silver and gold without them.")
