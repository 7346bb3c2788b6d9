"""A run that is refused, interrupted or killed says so in `run.json` and at the top of the report."""

import re
import time
from contextlib import suppress
from html import escape

import duckdb

from assay.core.database import Unreadable
from assay.core.errors import AssayError, explained
from assay.core.files import read_json, timestamp, write_json, write_text
from assay.layer.drafts.draft import alone_in_output, folder_lock
from assay.layer.drafts.keeping_builds import finish_putting_back, keep_if_good
from assay.record import Record, published_records, run_summary
from assay.record.kept_builds import build_ids
from assay.record.layer_record import require_same_workbook
from assay.record.storage import UNMENDED
from assay.runner.outcome import NONE_RUN, Outcome, failure_in

_VERDICT = re.compile(r'<p class="verdict[ "].*?</p>', re.DOTALL)


class Stopping:
    """Around a whole run. It needs no notebook and no layer, since one of those may be what is broken."""

    def __init__(self, outcome: Outcome, *, is_whole: bool) -> None:
        """`outcome` stands in until the run has its own. `is_whole`: it is to run all the notebooks."""
        self.outcome, self.is_whole, self._without_secrets = outcome, is_whole, outcome.redact

    def __enter__(self) -> "Stopping":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            return
        outcome = self.outcome
        notebook = outcome.running or outcome.workbook.notebooks[0].stem
        place = f"{notebook}.ipynb" if outcome.running else NONE_RUN
        outcome.failure = outcome.failure or failure_in(notebook, _message(error), place)
        try:
            summary = outcome.summary()
        except (AssayError, OSError, duckdb.Error):  # private values cannot be masked without the layers
            outcome.redact, outcome.checks, outcome.parameters = self._without_secrets, [], {}
            summary = outcome.summary()
        # The error that stopped the run is the one to show, not that a full disk takes no note of it.
        with suppress(OSError):
            outcome.write_junit(summary)
        with suppress(AssayError, OSError):
            if self._is_own_folder():
                with alone_in_output(outcome.out), folder_lock(outcome.out):
                    self._write(summary)

    def _is_own_folder(self) -> bool:
        """Not another workbook's, nor a stranger's, nor one that a mistyped command would make."""
        out, name = self.outcome.out, self.outcome.workbook.name
        if isinstance(run := read_json(out / run_summary.FILE), dict):
            return run.get("workbook") == name
        with suppress(Unreadable):
            require_same_workbook(published_records(out), name)
        return out.exists() and not (out / "report" / "index.html").exists()

    def _write(self, summary: run_summary.RunSummary) -> None:
        outcome, out = self.outcome, self.outcome.out
        assert outcome.failure
        finish_putting_back(out)
        if not outcome.running:
            with suppress(AssayError):
                keep_if_good(out, outcome.workbook)  # while its report is still its own
                if self.is_whole:
                    mark_unmended(outcome, outcome.failure["notebook"], published_records(out))
        write_json(out / run_summary.FILE, summary)
        mark_report(outcome, f"stopped. {outcome.redact(outcome.failure['message'])}")


def _message(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    return explained(error) if isinstance(error, AssayError | OSError) else f"{type(error).__name__}: {error}"


def mark_unmended(outcome: Outcome, notebook: str, records: dict[str, Record]) -> None:
    """Until this notebook has passed, what is exported says that the layers are older than this run."""
    started, builds = timestamp(outcome.started), build_ids(records)
    write_json(outcome.out / UNMENDED, {"notebook": notebook, "started_at": started, "builds": builds})


def mark_report(outcome: Outcome, what_happened: str) -> None:
    """Replace the report's verdict. A whole report takes a second to make, and needs layers that open."""
    index = outcome.out / "report" / "index.html"
    started = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(outcome.started))
    sentence = escape(f"Do not rely on this report: the run of {started} {what_happened}")
    page = index.read_text(encoding="utf-8") if index.exists() else ""
    rest = " What follows is from before that run." if "<main" in page else ""
    verdict = f'<p class="verdict failed"><span class="mark fail">✗</span> <span>{sentence}{rest}</span></p>'
    page, found = _VERDICT.subn(lambda _: verdict, page, count=1)
    if not found:
        title = escape(outcome.workbook.title)
        page = (
            f'<!DOCTYPE html>\n<meta charset="utf-8">\n<title>{title}</title>\n<h1>{title}</h1>\n{verdict}\n'
        )
    write_text(index, page)
