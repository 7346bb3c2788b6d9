"""`assay run`: the numbered notebooks in order, stopping at the first failure."""

import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Any

import nbformat
from filelock import FileLock, Timeout

from assay.core.errors import AssayError, nearest
from assay.core.files import read_json, write_json, write_text
from assay.core.options import Options
from assay.core.workbook import Workbook
from assay.layer.draft import Draft, sweep
from assay.record import Record, published_records, require_same_workbook
from assay.runner.kernel import Kernel
from assay.runner.outcome import UNFINISHED, Checks, Outcome, status_of
from assay.runner.parameters import declared, resolve
from assay.runner.progress import Progress, shown
from assay.runner.redaction import redactor
from assay.runner.steps import Step, Steps
from assay.sources.delivery import Delivery
from assay.sources.settings import Settings

if TYPE_CHECKING:
    from assay.runner.openlineage import EventLog


def run(
    workbook: Workbook,
    out: Path,
    *,
    source: str | None = None,
    parameters: Sequence[Sequence[str]] = (),
    only: str | None = None,
    force: bool = False,
    options: Options,
) -> int:
    """Run the workbook into `out`, and return the exit status."""
    notebooks = [_named(workbook, only)] if only else workbook.notebooks
    require_same_workbook(published_records(out), workbook.name)
    settings = resolve(workbook, out, source, parameters)
    fetches = any("source" in declared(path) for path in notebooks)
    if source and not fetches:
        raise AssayError(
            f"--source would have no effect: {notebooks[0].name} has no parameter called source."
        )
    if not fetches and (delivery := Delivery.current(out)):  # it will read whatever was fetched last
        settings = replace(settings, source=delivery.location)
    with _alone_in(out):
        outcome = Outcome(workbook, out, settings)
        outcome.announce()
        options = replace(options, reuse_downloads=source is None, in_terminal=sys.stderr.isatty())
        this = Run(workbook, out, settings, options, outcome)
        this.execute(notebooks, force=force or bool(only))
        if not outcome.failure and not only:
            settings.remember(out)
        return this.finish()


def _named(workbook: Workbook, name: str) -> Path:
    """`20_silver.ipynb`, `20_silver`, `20` and `silver` all name the same notebook."""
    for path in workbook.all_notebooks:
        if Path(name).name in (path.name, path.stem, *path.stem.split("_", 1)):
            return path
    known = [path.stem for path in workbook.all_notebooks]
    raise AssayError(f"The {workbook.name} workbook has no notebook {name!r}. {nearest(name, known)}")


@contextmanager
def _alone_in(out: Path) -> Iterator[None]:
    (out / ".drafts").mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(out / ".drafts" / "run").acquire(blocking=False)
    except Timeout:
        raise AssayError(
            f"Another run is writing to {shown(out)}. Wait for it, or use another --out."
        ) from None
    with held:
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
    outcome: Outcome

    def __post_init__(self) -> None:
        self.redact = redactor(
            self.workbook, self.out, self.settings.source, *self.settings.parameters.values()
        )
        self.steps = Steps(self.workbook, self.out, self.settings.location)
        self.last = read_json(self.out / "run.json") or {}
        if self.steps.forget_deleted():
            self.last = {}
        self.chores: list[Future[object]] = []
        self.kernels: dict[Path, tuple[Kernel, str]] = {}

    def execute(self, notebooks: list[Path], *, force: bool) -> None:
        with ExitStack() as self.stack, ThreadPoolExecutor(1) as self.background:
            self.scratch = Draft(self.out, "run")
            self.stack.callback(self.scratch.discard)
            for path, following in zip(notebooks, [*notebooks[1:], None], strict=True):
                if self.outcome.failure:
                    self.outcome.add(path, "not run", 0, [])
                elif not force and (step := self._unchanged(path)):
                    self.outcome.add(path, "skipped", 0, step["checks"])
                    print(f"· {path.stem:<14} unchanged", flush=True)
                else:
                    self._run(path, following)
        for chore in self.chores:
            chore.result()

    def _later(self, chore: Callable[[], object]) -> None:
        """Pages and events are made while the next notebook runs. A run with nothing to do loads neither."""
        self.chores.append(self.background.submit(chore))

    @cached_property
    def event_log(self) -> "EventLog":
        from assay.runner.lineage_events import WorkbookRun
        from assay.runner.openlineage import EventLog

        return EventLog(WorkbookRun(self.workbook, self.out, self.outcome.id, self.outcome.started))

    def _parameters(self, path: Path, source: str) -> dict[str, Any]:
        given = {"out": str(self.out), "source": source, **self.settings.parameters}
        names = declared(path)
        return {name: value for name, value in given.items() if name in names}

    def _key(self, path: Path) -> str:
        return self.steps.key(path, self._parameters(path, self.settings.location))

    def _unchanged(self, path: Path) -> Step | None:
        if self.settings.is_remote and not self.options.reuse_downloads and "source" in declared(path):
            return None  # only the server knows
        step = self.steps.current(path, self._key(path))
        if not step or (self.options.strict and status_of(step["checks"]) != "passed"):
            return None
        return step if (self.out / "report" / f"{path.stem}.html").exists() else None

    def _start(self, path: Path) -> tuple[Kernel, str]:
        """The key is taken before the notebook is read, so an edit during the run shows as a change."""
        if path not in self.kernels:
            key = self._key(path)
            own = {name: value for name, value in self.settings.parameters.items() if name in declared(path)}
            options = replace(
                self.options, notebook=path.stem, parameters=own, journal=str(self._journal(path))
            )
            options = replace(options, notes=str(self._journal(path).with_suffix(".txt")))
            folders = {"ASSAY_OUT": str(self.out), "TMPDIR": str(self.scratch.folder)}
            self._journal(path).touch()
            self.kernels[path] = self.stack.enter_context(Kernel(path, options.environment() | folders)), key
        return self.kernels[path]

    def _journal(self, path: Path) -> Path:
        return self.scratch.folder / f"{path.stem}.jsonl"

    def _run(self, path: Path, following: Path | None) -> None:
        progress = Progress(path.stem)
        # If this process is killed, run.json must not go on telling of the run before.
        unfinished = {"notebook": path.stem, "cell": None, "is_check": False, "where": path.name}
        unfinished["message"] = UNFINISHED
        self._write_summary(status="failed", failure=unfinished)
        self.steps.begin(path)
        kernel, key = self._start(path)
        if following:
            self._start(following)
        before = published_records(self.out)
        self._later(lambda: self.event_log)
        failure = kernel.run(self._parameters(path, self.settings.source), progress.cell, sys.stderr)
        sweep(self.out)  # on a full disk, this makes the room to say so

        # A kernel that was killed may have left its last line cut short.
        told = map(json.loads, self._journal(path).read_text(encoding="utf-8").split("\n")[:-1])
        checks = [*{(c["table"], c["name"], c["sql"]): c | {"notebook": path.stem} for c in told}.values()]
        status = status_of(checks, failure)
        self.outcome.add(path, status, progress.seconds, checks)
        progress.finish(status, len(checks))
        if (notes := self._journal(path).with_suffix(".txt")).exists():
            print(indent(notes.read_text(encoding="utf-8"), "  "), end="")
        records = published_records(self.out)
        builds = {layer: record.build_id for layer, record in records.items()}
        kernel.notebook.metadata["assay"] = {"status": status, "builds": builds}
        write_text(self.out / "notebooks" / path.name, nbformat.writes(self.redact(kernel.notebook)))
        if failure:
            self.outcome.fail(path, failure)
        else:
            self.steps.complete(path, key, self.redact(checks))
        self._later(lambda: self._write_page(path))
        self._announce(path, [name for name in records if records[name] != before.get(name)], records, checks)

    def _announce(self, path: Path, published: list[str], records: dict[str, Record], checks: Checks) -> None:
        told: dict[str, Any] = {"checks": checks, "ended": time.time()}
        for name in published:
            self._later(partial(self._tell_layer, records, name, **told))
        if self.outcome.failure and (left := read_json(Path(f"{self._journal(path)}.draft"))):
            draft = Record(**left["record"])
            failed = {"error": self.redact(self.outcome.failure["message"]), "unfinished": left["unfinished"]}
            self._later(
                partial(self._tell_layer, records | {draft.layer: draft}, draft.layer, **told, **failed)
            )

    def _tell_layer(self, *layers: Any, **outcome: Any) -> None:
        self.event_log.layer(*layers, **outcome)

    def _write_page(self, path: Path) -> None:
        from assay.report import notebook_pages

        notebook_pages.write(self.out, path.stem, self.outcome.summary())

    def _write_summary(self, **instead: Any) -> None:
        write_json(self.out / "run.json", self.redact(self.outcome.summary() | instead))

    def finish(self) -> int:
        outcome, index = self.outcome, self.out / "report" / "index.html"
        status = outcome.tell()
        self._write_summary()
        told_already = [n["name"] for n in self.last.get("notebooks", [])] == [
            n["name"] for n in outcome.notebooks
        ]
        is_newest = index.exists() and all(
            p.stat().st_mtime <= index.stat().st_mtime for p in self.out.glob("notebooks/*")
        )
        if not (outcome.did_nothing and told_already and is_newest and self.last["status"] != "failed"):
            from assay import report

            report.write(self.out, self.redact)
        if not outcome.did_nothing:
            self.event_log.close(outcome.failure and self.redact(outcome.failure["message"]))
        print(f"{'  ' if status else ''}Report: {shown(index)}", file=sys.stderr if status else sys.stdout)
        return status
