"""What a run does to its output folder before the first notebook, and after the last."""

from pathlib import Path

from assay.builds.restoring import start_from
from assay.core.errors import AssayError
from assay.core.workbook import Workbook
from assay.layer.drafts.draft import folder_lock
from assay.layer.drafts.keeping_builds import finish_putting_back, keep_if_good
from assay.layer.drafts.open_clients import free_layers
from assay.layer.history.incremental import is_lasting
from assay.record.storage import readable_records


def before_run(workbook: Workbook, out: Path, other: Path | None) -> None:
    """What JupyterLab or an older Assay has published is kept now, before the run replaces it."""
    with folder_lock(out):
        finish_putting_back(out)
        notes = [*free_layers(out), keep_if_good(out, workbook)]
    for note in filter(None, notes):
        print(f"! {note}")
    if other:
        start_from(workbook, out, other)
        print(f"Starting from the layers in {other}")


def require_no_earlier_name(workbook: Workbook, out: Path) -> None:
    """A workbook's name is that of its output folder, so a new one would leave its history behind."""
    if out != workbook.root / "build" / workbook.name or any(out.glob("*.duckdb")):
        return
    names = {each.name for each in Workbook.all_in(workbook.root)}
    for folder in (each for each in sorted(out.parent.glob("*/")) if each.name not in names):
        records = [each for each in readable_records(folder).values() if each.workbook == folder.name]
        if any(is_lasting(each, table) for each in records if not each.is_invented for table in each.rows):
            raise AssayError(
                f"build/{folder.name} has rows that cannot be rebuilt, and no workbook here has that name.\n"
                f'If this one had it, write name = "{folder.name}" in workbook.toml: its title is what'
                " readers see. To start afresh, move that folder out of build/."
            )


def after_good_run(workbook: Workbook, out: Path, *, has_new_report: bool) -> None:
    with folder_lock(out):
        if note := keep_if_good(out, workbook, has_new_report=has_new_report):
            print(f"! {note}")
