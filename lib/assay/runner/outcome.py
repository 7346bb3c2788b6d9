"""How a run went, on DuckDB or on Spark: `run.json`, and the same in the terminal."""

import re
import sys
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from assay.core.files import timestamp, write_json
from assay.core.formatting import counted
from assay.core.workbook import Workbook
from assay.record import describe_source, run_summary
from assay.record.entries import CheckResult, Parameters, Source
from assay.record.journal import latest
from assay.record.layer_record import without_location
from assay.record.run_summary import NotebookRun, NotebookStatus, RunCheck, RunFailure, RunStatus, RunSummary
from assay.runner import junit
from assay.runner.progress import list_warnings

UNFINISHED = "The run was killed, or is still going."
NONE_RUN = "No notebook was run"


def status_of(checks: Sequence[CheckResult], failure: object = None) -> RunStatus:
    if failure:
        return "failed"
    return "warned" if any(check["status"] != "pass" for check in checks) else "passed"


def failure_in(
    notebook: str,
    message: str,
    place: str,
    *,
    cell: int | None = None,
    is_check: bool = False,
    unpublished: str | None = None,
    had_one: bool = False,
) -> RunFailure:
    """`unpublished` is the layer that it kept back, and `had_one` whether an earlier build of that stands."""
    kept = "; the last good one is still in place" if had_one else ""
    where = f"{place}." + (f" {unpublished.capitalize()} was not published{kept}." if unpublished else "")
    return {"notebook": notebook, "cell": cell, "message": message, "is_check": is_check, "where": where}


def _counts_of(check: RunCheck) -> RunCheck:
    """Without all that may quote the data."""
    shown: Any = {"name": re.sub(r"\(.+\)", "(…)", check["name"]), "columns": [], "key": []}
    return check | shown | {"sql": "", "detail": "", "sample": None, "groups": None}


@dataclass
class Outcome:
    workbook: Workbook
    out: Path
    parameters: Parameters
    redact: Callable[[Any], Any]
    source: Source | None = None
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    started: float = field(default_factory=time.time)
    notebooks: list[NotebookRun] = field(default_factory=list)
    checks: list[RunCheck] = field(default_factory=list)
    is_masked: bool = False  # whether `checks` have been through `redact`
    failure: RunFailure | None = None
    engine: str | None = None  # if it is not DuckDB
    left_out: list[str] = field(default_factory=list)  # what that engine did not run
    junit: Path | None = None
    running: str | None = None  # the notebook that was last begun

    @property
    def did_nothing(self) -> bool:
        return all(notebook["status"] == "skipped" for notebook in self.notebooks)

    def add(
        self,
        name: str,
        status: NotebookStatus,
        seconds: float = 0,
        checks: Sequence[RunCheck] = (),
        final: Sequence[str] = (),
    ) -> None:
        """`final` has the layers whose earlier checks these replace."""
        self.notebooks.append({"name": name, "status": status, "seconds": seconds})
        self.checks = latest(self.checks, list(checks), set(final))

    def begin(self, first: str) -> None:
        """Before it is known whether any notebook has to run, which can take a while."""
        write_json(self.out / run_summary.FILE, self.summary(failure_in(first, UNFINISHED, NONE_RUN)))

    def write(self, unfinished: RunFailure | None = None) -> None:
        """Before each notebook it is `unfinished`, so that a killed run never tells of the one before."""
        if unfinished:
            self.running = unfinished["notebook"]
        summary = self.summary(unfinished)
        write_json(self.out / run_summary.FILE, summary)
        self.write_junit(summary)

    def write_junit(self, summary: RunSummary) -> None:
        if self.junit:
            junit.write(self.junit, summary)

    def summary(self, unfinished: RunFailure | None = None) -> RunSummary:
        failure = unfinished or self.failure
        if unfinished:  # masking takes time, and the next notebook is waiting
            checks = [_counts_of(check) for check in self.checks]
        else:
            checks = self.checks if self.is_masked else self.redact(self.checks)
        summary: RunSummary = {
            "status": status_of(self.checks, failure),
            "id": self.id,
            "workbook": self.workbook.name,
            "title": self.workbook.title,
            "started_at": timestamp(self.started),
            "seconds": round(time.time() - self.started, 2),
            "source": without_location(self.source),
            "parameters": self.parameters,
            "failure": failure,
            "notebooks": self.notebooks,
            "checks": checks,
        }
        if self.engine:
            summary["engine"], summary["left_out"] = self.engine, self.left_out
        return self.redact(summary)

    def tell(self, remarks: Sequence[str] = ()) -> int:
        """Print the verdict, and return the exit status."""
        if self.failure:
            print(f"\n{self.failure['message']}\n  {self.failure['where']}", file=sys.stderr)
            return 1 if self.failure["is_check"] else 2
        print()
        list_warnings(self.checks)
        warnings = sum(check["status"] != "pass" for check in self.checks)
        tally = (
            f"{counted(len(self.checks), 'check')}: {len(self.checks) - warnings} passed, {warnings} warned."
        )
        print(
            *remarks, *(f"· {note}" for note in self.left_out), tally, describe_source(self.source), sep="\n"
        )
        return 0
