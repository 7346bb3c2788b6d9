"""The local run that the plan comes from: whether it still holds, and which files and cells it had."""

from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from assay.core.cells import code_cells
from assay.core.errors import AssayError
from assay.core.workbook import Workbook
from assay.layer.notebooks import code_behind
from assay.notebook.cell_code import calls_across
from assay.record import Record, published_records, staleness
from assay.record.entries import Statement, Trial
from assay.record.layer_record import require_same_workbook
from assay.record.run_summary import last_run
from assay.sources import OneOf, fetch
from assay.sources.delivery import Delivery
from assay.spark.hadoop import Location
from assay.spark.replay import Place
from assay.spark.slice_dependence import PythonReader
from assay.spark.source_files import SourceFiles, Stubs


def require_finished(workbook: Workbook, out: Path) -> None:
    records = published_records(out)
    require_same_workbook(records, workbook.name)
    again = "Run the workbook with `assay run` first: Spark follows the record of that run."
    if not records:
        raise AssayError(f"Nothing is published in {out} yet. {again}")
    if (run := last_run(out)) and run["failure"]:
        raise AssayError(f"The last run in {out} failed, or is still going. {again}")
    for sentence in staleness(records):
        raise AssayError(f"{sentence} {again}")
    for layer, record in records.items():
        if not record.notebook:
            raise AssayError(f"{layer.capitalize()} was published by hand, or by an older Assay. {again}")
        now = code_behind(workbook, record.notebook)
        if changed := sorted(name for name in now | record.code if now.get(name) != record.code.get(name)):
            raise AssayError(f"{changed[0]} has changed since {layer} was published. {again}")
    ran = {trial["notebook"] for record in records.values() for trial in record.trials}
    for path in workbook.notebooks:
        if path.stem not in ran and any(calls_across([path], "open_layer")):
            raise AssayError(f"{path.name} opens a layer, but none that is published came from it. {again}")


def records_of(out: Path) -> dict[str, Record]:
    """Without the parameters that only chose the slice, such as the sample's scale."""
    sliced = Delivery.current(out)
    found = published_records(out)
    for record in found.values():
        for name in sliced.parameters if sliced else ():
            record.parameters.pop(name, None)
    return found


def slice_of(out: Path) -> Delivery:
    """The local run's own files."""
    sliced = Delivery.current(out)
    if not sliced or not sliced.asked:
        raise AssayError(f"{out} does not say which files the workbook reads. Run it with `assay run` again.")
    return _anchored(sliced, out)


def _anchored(delivery: Delivery, out: Path) -> Delivery:
    """With absolute paths, so that it needs no output folder."""
    files = [replace(file, elsewhere=file.elsewhere and str(out / file.elsewhere)) for file in delivery.files]
    return replace(delivery, folder=str(out / delivery.folder), files=files)


def delivered(out: Path, source: Location, scratch: Path) -> SourceFiles:
    """The source's files, found as the download notebook found the slice's."""
    sliced = slice_of(out)
    files = {table: OneOf(p) if table in sliced.one_of else p for table, p in sliced.asked["files"].items()}
    asked: dict[str, Any] = sliced.asked | {"files": files}

    def found_in(path: Path) -> Delivery:
        delivery = fetch(path, scratch / "fetched", publisher=sliced.publisher, **asked)
        return _anchored(delivery, scratch / "fetched")

    if isinstance(source, Path):
        return SourceFiles(found_in(source), shared=source)
    stubs, path = Stubs.of(source, scratch)
    delivery, url = found_in(path), str(source)
    listed = [replace(file, origin=url) for file in delivery.files]
    return SourceFiles(replace(delivery, location=url, label=url, files=listed), stubs=stubs)


def place_of(step: Statement | Trial) -> Place:
    if test := cast(Trial, step).get("checking", {}).get("test"):
        return Place(f"tests/{test}")
    return Place(f"{step['notebook']}.ipynb", step["cell"])


class NotebookPython:
    """Of a layer's notebooks: the Python that Spark cannot repeat, and what compares two builds."""

    def __init__(self, workbook: Workbook, record: Record) -> None:
        steps: list[Statement | Trial] = [*record.statements, *record.trials]
        recorded = {place_of(step) for step in steps}
        self.problems: list[tuple[Place, str]] = []
        self.comparisons: set[Place] = set()
        for path in (
            path for path in workbook.notebooks if path.stem in {step["notebook"] for step in steps}
        ):
            reader = PythonReader()
            for cell in code_cells(path):
                reader.read(cell.number or 0, cell.source, Place(path.name, cell.number) in recorded)
            self.problems += [(Place(path.name, cell), problem) for cell, problem in reader.problems]
            self.comparisons |= {Place(path.name, cell) for cell in reader.comparisons}
        self.not_run = sorted(self.comparisons - recorded)
