"""What a run leaves to be shared, which is written while the next notebook runs."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from assay.record import Record
from assay.record.column_sources.known import KnownInputs
from assay.record.entries import Source
from assay.record.journal import Told
from assay.runner.outcome import Outcome
from assay.runner.redaction import Redactor
from assay.runner.shared_copies import SharedCopies

if TYPE_CHECKING:
    from nbformat import NotebookNode

    from assay.runner.openlineage.event_log import EventLog


class Chores:
    """Executed copies, pages and events. A run with nothing to do imports none of their libraries."""

    def __init__(self, outcome: Outcome, redact: Redactor, installed: str, *, reuse: bool) -> None:
        self.outcome, self.redact, self.installed, self.reuse = outcome, redact, installed, reuse
        self.copies = SharedCopies(outcome.out, redact)
        self._thread = ThreadPoolExecutor(1)
        self._waiting: list[Callable[[], object]] = []
        self._begun: list[Future[object]] = []

    def before_notebook(self) -> None:
        """The first kernel takes a while to start, and meanwhile these import their libraries."""
        if not self._begun:
            self._waiting += [lambda: self.event_log, _prepare_report]
            self.begin()

    def after_notebook(self, name: str, notebook: "NotebookNode", source: Source | None) -> None:
        self._waiting.append(partial(self.copies.write, name, notebook, self.redact.as_now()))
        if self.copies.has_charts_to_save(notebook):  # they are among the step's outputs
            self.wait()
        self._waiting.append(partial(self._write_page, name, source))

    def tell_of_layers(self, published: list[str], records: dict[str, Record], told: Told) -> None:
        """Of those that a notebook has published, and of the draft in which it has failed."""

        def tell(records: dict[str, Record], name: str, **more: Any) -> None:
            how = {key: redact(value) for key, value in {"checks": told.checks, **more}.items()}
            self.event_log.layer(redact.records(records), name, ended=ended, known=self._known, **how)

        redact, ended = self.redact.as_now(), time.time()
        self._waiting += [partial(tell, records, name) for name in published]
        if (failure := self.outcome.failure) and (draft := told.draft):
            how = {"error": failure["message"], "unfinished": told.attempt}
            self._waiting.append(partial(tell, records | {draft.layer: draft}, draft.layer, **how))

    def begin(self) -> None:
        """Not until the next notebook runs: they would hold up the thread that prepares it."""
        self._begun += map(self._thread.submit, self._waiting)
        self._waiting.clear()

    def wait(self) -> None:
        self.begin()
        for chore in self._begun:
            chore.result()

    def __enter__(self) -> None: ...

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """However the run has ended, what its notebooks left is written."""
        if error and self._begun:
            self._waiting.append(lambda: self.event_log.close("The run was stopped."))
        self.begin()
        self._thread.shutdown()

    def mask_anew(self, source: Source | None) -> None:
        """Only after the last notebook is it known which columns are private."""
        for name in self.copies.settle():
            self._write_page(name, source)

    def write_report(self) -> None:
        from assay import report

        report.write(self.outcome.out, self.redact, self.redact.mask, self._known)
        self._known.save()

    @cached_property
    def _known(self) -> KnownInputs:
        return KnownInputs(self.outcome.out, self.installed, reuse=self.reuse)

    @cached_property
    def event_log(self) -> "EventLog":
        from assay.runner.openlineage.event_log import EventLog
        from assay.runner.openlineage.events import WorkbookRun

        run = self.outcome
        return EventLog(WorkbookRun(run.workbook, run.out, run.id, run.started))

    def _write_page(self, name: str, source: Source | None) -> None:
        from assay.report import notebook_pages

        notebook_pages.write(self.outcome.out, name, self.outcome.workbook.title, source)


def _prepare_report() -> None:
    from assay.report.templating import prepare

    prepare()
