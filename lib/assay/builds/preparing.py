"""What a run does to its output folder before the first notebook, and after the last."""

from pathlib import Path

from assay.builds.restoring import start_from
from assay.core.workbook import Workbook
from assay.layer.drafts.draft import folder_lock
from assay.layer.drafts.keeping_builds import finish_putting_back, keep_if_good
from assay.layer.drafts.open_clients import free_layers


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


def after_good_run(workbook: Workbook, out: Path, *, has_new_report: bool) -> None:
    with folder_lock(out):
        if note := keep_if_good(out, workbook, has_new_report=has_new_report):
            print(f"! {note}")
