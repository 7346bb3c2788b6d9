"""`assay run`: the numbered notebooks in order, stopping at the first failure."""

import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from assay.builds.preparing import after_good_run, before_run, require_no_earlier_name
from assay.core import secrets
from assay.core.cells import code_cells
from assay.core.errors import AssayError
from assay.core.files import read_json, write_text
from assay.core.formatting import counted
from assay.core.options import Options
from assay.core.workbook import NUMBERED, Workbook
from assay.layer.drafts import failing_rows
from assay.layer.drafts.draft import alone_in_output, sweep
from assay.layer.notebooks import part_folder, share_of
from assay.notebook.cell_code import calls_across, opens
from assay.record import LAYERS, published_records, staleness
from assay.record.entries import Source
from assay.record.journal import Told
from assay.record.kept_builds import build_ids
from assay.record.layer_record import require_same_workbook
from assay.record.run_summary import RunFailure, last_run
from assay.record.saved_steps import Step
from assay.record.storage import UNMENDED, layer_file, published_folder
from assay.runner.chores import Chores
from assay.runner.outcome import UNFINISHED, Outcome, failure_in, status_of
from assay.runner.parameters import declared, require_secrets, resolve
from assay.runner.progress import Progress, shown
from assay.runner.redaction import HidingStream, redactor, without_secrets
from assay.runner.starting import Starter
from assay.runner.steps import Steps
from assay.runner.stopping import Stopping, mark_report, mark_unmended
from assay.sources import forgetting
from assay.sources.delivery import Delivery
from assay.sources.history import has_history
from assay.sources.settings import Settings, place_of

if TYPE_CHECKING:
    from assay.runner.kernels.kernel import Failure, Kernel

_BEGIN, _END = (
    f"__import__('assay.layer.opening').layer.opening.{name}()" for name in ("begin_notebook", "end_notebook")
)


def run(
    workbook: Workbook,
    out: Path,
    *,
    source: str | None = None,
    parameters: Sequence[Sequence[str]] = (),
    only: str | None = None,
    force: bool = False,
    start_from: Path | None = None,
    junit: Path | None = None,
    options: Options,
) -> int:
    """Run the workbook into `out`, and return the exit status."""
    require_no_earlier_name(workbook, out)  # before there is a folder of the new name
    redact = without_secrets(workbook, out, source or "", {pair[0]: pair[1] for pair in parameters})
    with Stopping(Outcome(workbook, out, {}, redact, junit=junit), is_whole=not only) as stopping:
        notebooks = [workbook.notebook(only)] if only else workbook.notebooks
        require_same_workbook(published_records(out), workbook.name)
        settings = _settings(workbook, published_folder(start_from or out), notebooks, source, parameters)
        named = [name for name, _ in parameters]
        with _alone_in(out):
            before_run(workbook, out, start_from)
            options = replace(
                options, reuse_downloads=source is None, in_terminal=sys.stderr.isatty(), named=named
            )
            this = Run(workbook, out, settings, replace(options, reuse=not force))
            stopping.outcome, this.outcome.junit = this.outcome, junit
            this.outcome.begin(notebooks[0].stem)
            this.announce()
            this.execute(notebooks, force=force or bool(only))
            if not this.outcome.failure and not only:
                (out / UNMENDED).unlink(missing_ok=True)
                settings.remember(out, workbook.root)
            status = this.finish()
            if not status:
                after_good_run(workbook, out, has_new_report=not this.outcome.did_nothing)
            return status


def _settings(
    workbook: Workbook,
    last: Path,
    notebooks: list[Path],
    source: str | None,
    parameters: Sequence[Sequence[str]],
) -> Settings:
    """What the command asks for, over what the folder `last` remembers."""
    settings = resolve(workbook, last, source, parameters)
    fetches = any("source" in declared(path) for path in notebooks)
    if source and not fetches:
        raise AssayError(
            f"--source would have no effect: {notebooks[0].name} has no parameter called source."
        )
    if not fetches and (delivery := Delivery.current(last)):  # it will read whatever was fetched last
        return replace(settings, source=delivery.location)
    return settings


@contextmanager
def _alone_in(out: Path) -> Iterator[None]:
    with alone_in_output(out):
        sweep(out)
        try:
            yield
        finally:
            sweep(out)


@dataclass
class Run:
    workbook: Workbook
    out: Path
    settings: Settings
    options: Options

    def __post_init__(self) -> None:
        self.redact = redactor(
            self.workbook, self.out, self.settings.source, *self.settings.parameters.values()
        )
        self.outcome = Outcome(self.workbook, self.out, self.settings.parameters, self.redact)
        self.steps = Steps(self.workbook, self.out, self.settings.location)
        self.last = None if self.steps.forget_deleted() else last_run(self.out)
        self.records = published_records(self.out)
        self.redact.see(self.records)
        self.chores = Chores(self.outcome, self.redact, self.steps.installed, reuse=self.options.reuse)

    def announce(self) -> None:
        place, bronze = self.settings.location, self.records.get("bronze")
        source = shown(Path(place)) if Path(place).is_absolute() else place
        given = ", ".join(f"{name}={value!r}" for name, value in self.settings.shown.items())
        print(f"Workbook {self.workbook.name}, into {shown(self.out)}")
        print(f"Source: {source}\nParameters: {given or 'the defaults'}", flush=True)
        for copy in (path for path in self.workbook.copies if path.match(NUMBERED)):
            print(f"{copy.name} is a copy, and is not run. To make it a step, rename it.", flush=True)
        for test in self.workbook.misplaced_tests:
            print(f"{shown(test)} is not run. A singular test belongs in {shown(self.workbook.sql)}/tests/.")
        if bronze and bronze.source and place not in (bronze.location, place_of(bronze, self.out)):
            how = "goes on from" if any(map(has_history, bronze.loads.values())) else "replaces"
            print(f"This {how} what bronze holds, which is from {bronze.source['label']}.", flush=True)

    def execute(self, notebooks: list[Path], *, force: bool) -> None:
        self.starter = Starter(self.steps, self.settings, self.options)
        with closing(self.starter), self.chores:
            for place, path in enumerate(notebooks):
                if self.outcome.failure:
                    self.outcome.add(path.stem, "not run")
                elif not force and (step := self._unchanged(path)):
                    self.outcome.add(path.stem, "skipped", 0, step["checks"], step["final"])
                    print(f"· {path.stem:<14} unchanged", flush=True)
                else:
                    require_secrets(notebooks[place:], self.settings)
                    self._run(path, notebooks[place + 1 :])
        self.chores.wait()
        self._require_published(notebooks[-1])

    def _require_published(self, last: Path) -> None:
        for layer in LAYERS:
            later = share_of(self.workbook, layer, last).later
            if later and layer_file(part_folder(self.out, last), layer).exists() and not self.outcome.failure:
                message = (
                    f"The run has ended with a draft of {layer} unpublished:"
                    f" {later[-1].stem} publishes it. Run without --only."
                )
                self.outcome.failure = failure_in(
                    last.stem, message, last.name, unpublished=layer, had_one=layer in self.records
                )

    def _unchanged(self, path: Path) -> Step | None:
        if self.settings.is_remote and not self.options.reuse_downloads and "source" in declared(path):
            return None  # only the server knows
        if set(secrets.secret_parameters(self.settings.parameters)) & declared(path).keys():
            return None  # the last one is not kept to compare with
        if forgetting.pending(self.out, self.records.get("bronze")):
            return None
        step = self.steps.current(path, self.starter.key(path))
        if not step or (self.options.strict and status_of(step["checks"]) != "passed"):
            return None
        return step if self._page_of(path).exists() else None

    def _page_of(self, path: Path) -> Path:
        return self.out / "report" / f"{path.stem}.html"

    def _run(self, path: Path, following: list[Path]) -> None:
        def on_cell(number: int, total: int) -> None:
            progress.cell(number, total)
            self.starter.start_ahead(following, len(self.outcome.notebooks))
            self.chores.begin()

        progress, unseen = Progress(path.stem), self.steps.why_always(path)
        self._begin(path)
        kernel, key = self.starter.take(path)
        self.chores.before_notebook()
        parameters = self.starter.parameters(path, self.settings.source)
        failure = kernel.run(parameters, on_cell, HidingStream(self.redact, kernel), _BEGIN, _END)
        sweep(self.out)  # on a full disk, this makes the room to say so

        told, before = Told.read(self.starter.journal(path)), build_ids(self.records)
        status, self.records = status_of(told.checks, failure), published_records(self.out)
        self.redact.see(self.records, told.draft if failure else None)
        self.outcome.add(path.stem, status, progress.seconds, told.checks, sorted(told.final))
        progress.finish(status, len(told.checks))
        if unseen and told.inputs and told.inputs["unseen"] == unseen:
            told.notes.append(f"It runs every time, since it uses {' and '.join(unseen)}.")
        notes = secrets.hidden(self.redact.mask.with_aliases(told.notes))
        print(*(f"  {note}\n" for note in notes), sep="", end="")
        builds = build_ids(self.records)
        kernel.notebook.metadata["assay"] = {"status": status, "builds": builds}
        self.chores.after_notebook(path.stem, kernel.notebook, self._source())
        published = [layer for layer in builds if before.get(layer) != builds[layer]]
        if failure:
            self._fail(path, self._without_values(failure, kernel), told, published)
        else:
            self.steps.complete(path, key, replace(told, checks=secrets.hidden(told.checks)))
        if not failure and (read_json(self.out / UNMENDED) or {}).get("notebook") == path.stem:
            (self.out / UNMENDED).unlink()
        self.chores.tell_of_layers(published, self.records, told)

    def _begin(self, path: Path) -> None:
        """From now on, the folder says that this notebook has not passed, however the run ends."""
        is_first = not self.outcome.running
        self._write_summary(failure_in(path.stem, UNFINISHED, path.name))
        if is_first:
            mark_report(self.outcome, "was killed, or is still going.")
        self.steps.begin(path, self.starter.scratch.folder)
        self._page_of(path).unlink(missing_ok=True)  # the new one is written after the step is complete
        shutil.rmtree(self.out / failing_rows.FOLDER, ignore_errors=True)
        later = [
            other for other in self.workbook.notebooks if other >= path and path in self.workbook.notebooks
        ]
        if any(calls_across(later, "open_layer")):
            mark_unmended(self.outcome, path.stem, self.records)

    def _without_values(self, failure: "Failure", kernel: "Kernel") -> "Failure":
        if not (rest := self.redact.withheld_error(kernel.notebook)):
            return failure
        file = self.out / failing_rows.FOLDER / "error.txt"
        write_text(file, secrets.hidden(failure.message))
        return replace(failure, message=f"{rest}\n  All of it is in {shown(file)}.")

    def _fail(self, path: Path, failure: "Failure", told: Told, published: list[str]) -> None:
        cells = code_cells(path)
        opened = [
            layer for layer in LAYERS if layer not in published and any(opens(c.source, layer) for c in cells)
        ]
        layer = told.draft.layer if told.draft else next(iter(opened), None)
        self.outcome.failure = failure_in(
            path.stem,
            self.redact.message(failure.message, told.checks),
            path.name + (f", cell {failure.cell}" if failure.cell else ""),
            cell=failure.cell,
            is_check=failure.is_check,
            unpublished=layer,
            had_one=layer in self.records,
        )

    def _source(self) -> Source | None:
        """None if this run's fetch failed, and what the folder has is an earlier one's."""
        delivery = Delivery.current(self.out)
        return delivery.provenance() if delivery and delivery.location == self.settings.location else None

    def _write_summary(self, unfinished: RunFailure | None = None) -> None:
        self.outcome.source = self._source()
        self.outcome.write(unfinished)

    def _tell(self) -> int:
        remarks = [f"! {sentence}" for sentence in staleness(self.records)]
        remarks += (f"! {sentence}" for sentence in self.chores.copies.not_shared())
        if self.outcome.did_nothing:
            remarks.append("Nothing has changed since the last run, so nothing was run. --force runs it all.")
        status, source = self.outcome.tell(remarks), self.outcome.source
        if status and (last := Settings.of(self.out)) and last.location != self.settings.location:
            again = shlex.quote(self.settings.location)
            print(f"  To try this source again, name it again: --source {again}", file=sys.stderr)
        elif not status and source and source["date"] and self._keeps_downloads():
            age = counted(max(0, (date.today() - date.fromisoformat(source["date"])).days), "day")
            print(f"The downloaded files are {age} old. To ask for newer ones, name the source.")
        return status

    def _keeps_downloads(self) -> bool:
        """A publisher's dump is asked for again only on request, but a database or one URL on every run."""
        fetching = [path for path in self.workbook.notebooks if "source" in declared(path)]
        return self.settings.is_remote and not any(map(self.steps.why_always, fetching))

    def _is_reported(self, index: Path) -> bool:
        """Whether the report tells of a run like this one, which did nothing."""
        last, names = self.last, [notebook["name"] for notebook in self.outcome.notebooks]
        if (
            not last
            or last["status"] == "failed"
            or [notebook["name"] for notebook in last["notebooks"]] != names
        ):
            return False
        return index.exists() and all(
            p.stat().st_mtime <= index.stat().st_mtime for p in self.out.glob("notebooks/*")
        )

    def _settle_privacy(self) -> None:
        """Only now is it known which columns are private."""
        if self.outcome.did_nothing and self.last and self.last["status"] != "failed":
            self.outcome.is_masked = True  # as the last run left its steps
            return
        self.outcome.checks, self.outcome.is_masked = self.redact(self.outcome.checks), True
        self.steps.mask_checks(self.redact)
        self.chores.mask_anew(self._source())

    def finish(self) -> int:
        outcome, index = self.outcome, self.out / "report" / "index.html"
        self._settle_privacy()
        self._write_summary()
        status = self._tell()
        if not (outcome.did_nothing and self._is_reported(index)):
            self.chores.write_report()
        if not outcome.did_nothing:
            self.chores.event_log.close(outcome.failure and self.redact(outcome.failure["message"]))
        print(f"{'  ' if status else ''}Report: {shown(index)}", file=sys.stderr if status else sys.stdout)
        return status
