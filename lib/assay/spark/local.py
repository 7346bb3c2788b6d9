"""The local run that the plan comes from: whether it still holds, and which files and cells it had."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from assay.core.errors import AssayError
from assay.core.files import read_json
from assay.core.workbook import Workbook
from assay.record import Record, published_records, require_same_workbook, staleness
from assay.sources import OneOf, fetch
from assay.sources.delivery import Delivery
from assay.spark.python import Reader
from assay.spark.replay import Place


def require_finished(workbook: Workbook, out: Path) -> None:
    records = published_records(out)
    require_same_workbook(records, workbook.name)
    again = "Run the workbook with `assay run` first: Spark follows the record of that run."
    if not records:
        raise AssayError(f"Nothing is published in {out} yet. {again}")
    if (read_json(out / "run.json") or {}).get("status") == "failed":
        raise AssayError(f"The last run in {out} failed, or is still going. {again}")
    for sentence in staleness(records):
        raise AssayError(f"{sentence} {again}")
    for layer, record in records.items():
        if not record.notebook:
            raise AssayError(f"{layer.capitalize()} was published by hand, or by an older Assay. {again}")
        now = workbook.digests(record.notebook)
        if changed := sorted(name for name in now | record.code if now.get(name) != record.code.get(name)):
            raise AssayError(f"{changed[0]} has changed since {layer} was published. {again}")
    for path in workbook.notebooks:
        if path.stem not in {r.notebook for r in records.values()} and "open_layer(" in path.read_text(
            "utf-8"
        ):
            raise AssayError(f"{path.name} opens a layer, but none that is published came from it. {again}")


def records_of(out: Path) -> dict[str, Record]:
    """Without the parameters that only chose the slice, such as the sample's scale."""
    sliced = Delivery.current(out)
    found = published_records(out)
    for record in found.values():
        for name in sliced.parameters if sliced else ():
            record.parameters.pop(name, None)
    return found


def delivered(out: Path, source: Path) -> Delivery:
    """The source's files, found as the download notebook found the slice's."""
    sliced = Delivery.current(out)
    if not sliced or not sliced.asked:
        raise AssayError(f"{out} does not say which files the workbook reads. Run it with `assay run` again.")
    files = {table: OneOf(p) if table in sliced.one_of else p for table, p in sliced.asked["files"].items()}
    with TemporaryDirectory(prefix="assay-") as scratch:
        asked: dict[str, Any] = sliced.asked | {"files": files}
        return fetch(source, scratch, publisher=sliced.publisher, **asked)


class Cells:
    """The notebook that published a layer, numbered as its reader sees it, with its Python read."""

    def __init__(self, workbook: Workbook, out: Path, record: Record) -> None:
        self.name = f"{record.notebook}.ipynb"
        executed = read_json(out / "notebooks" / self.name)
        if not executed:
            raise AssayError(f"The executed {self.name} is gone from {out}. Run `assay run` again.")
        own = [c for c in executed["cells"] if "injected-parameters" not in c["metadata"].get("tags", [])]
        code = {number: cell for number, cell in enumerate(own, 1) if cell["cell_type"] == "code"}
        self.numbers = {cell["execution_count"]: number for number, cell in code.items()}
        recorded = {self.place(step).cell for step in [*record.statements, *record.trials]}
        # The executed copy has had its paths taken out, so the code is the workbook's.
        sources = [
            c["source"] for c in read_json(workbook.folder / self.name)["cells"] if c["cell_type"] == "code"
        ]
        reader = Reader()
        for number, source in zip(code, sources, strict=True):
            reader.read(number, "".join(source), number in recorded)
        self.problems = [(Place(self.name, cell), problem) for cell, problem in reader.problems]
        self.comparisons = reader.comparisons
        self.not_run = [Place(self.name, cell) for cell in sorted(reader.comparisons - recorded)]

    def place(self, step: Mapping[str, Any]) -> Place:
        if "test" in step:
            return Place(f"tests/{step['test']}")
        return Place(self.name, self.numbers.get(step.get("execution", 0)))
