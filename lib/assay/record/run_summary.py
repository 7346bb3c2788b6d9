"""`run.json`: how the last run went."""

from pathlib import Path
from typing import Literal, NotRequired, TypedDict

from assay.core.files import read_json
from assay.record import format_1
from assay.record.entries import CheckResult, Parameters, Source
from assay.record.validation import validated

FILE = "run.json"
RunStatus = Literal["passed", "warned", "failed"]
NotebookStatus = Literal[RunStatus, "skipped", "not run"]


class RunFailure(TypedDict):
    notebook: str
    cell: int | None
    message: str
    is_check: bool
    where: str  # the place as a sentence, with what was and was not published


class NotebookRun(TypedDict):
    name: str
    status: NotebookStatus
    seconds: float


class RunCheck(CheckResult):
    layer: NotRequired[str | None]  # the one whose gate it belongs to


class RunSummary(TypedDict):
    status: RunStatus  # "failed" while it is going, so that a killed run never reads as passed
    id: str
    workbook: str
    title: str
    started_at: str
    seconds: float
    source: Source | None
    parameters: Parameters
    failure: RunFailure | None
    notebooks: list[NotebookRun]
    checks: list[RunCheck]
    private: NotRequired[dict[str, dict[str, str]]]  # by table and column, why its values are masked
    engine: NotRequired[str]  # on Spark, its version
    left_out: NotRequired[list[str]]  # on Spark, what was not run


def last_run(out: Path) -> RunSummary | None:
    if (saved := read_json(out / FILE)) is None:
        return None
    return validated(RunSummary, format_1.upgraded_run(saved), out / FILE)
