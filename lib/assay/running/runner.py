"""`assay run`: the numbered notebooks in order, stopping at the first failure."""

import json
import sys
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import nbformat
from filelock import FileLock, Timeout

from assay import report
from assay.display import counted
from assay.draft import Draft, sweep
from assay.errors import AssayError, nearest
from assay.files import timestamp, write_json, write_text
from assay.options import Options
from assay.record import LAYERS, describe_source, published_records, require_same_workbook, staleness
from assay.running.kernel import Execution, Failure
from assay.running.parameters import declared, resolve
from assay.running.progress import Progress, list_warnings
from assay.running.redaction import redactor
from assay.settings import Settings
from assay.sources.delivery import Delivery
from assay.workbook import Workbook


def run(
    workbook: Workbook,
    out: Path,
    *,
    source: str | None = None,
    parameters: Sequence[Sequence[str]] = (),
    only: str | None = None,
    options: Options,
) -> int:
    """Run the workbook into `out`, and return the exit status."""
    notebooks = [_named(workbook, only)] if only else workbook.notebooks
    require_same_workbook(published_records(out), workbook.name)
    settings = resolve(workbook, out, source, parameters)
    if source and not any("source" in declared(path) for path in notebooks):
        raise AssayError(
            f"--source would have no effect: {notebooks[0].name} has no parameter called source."
        )
    with _alone_in(out):
        this = Run(workbook, out, settings, replace(options, reuse_downloads=source is None))
        this.announce()
        for path in notebooks:
            this.execute(path)
        if not this.failure and not only:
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
            f"Another run is writing to {_shown(out)}. Wait for it, or use another --out."
        ) from None
    with held:
        try:
            yield
        finally:
            sweep(out)


def _shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _status(checks: list[dict[str, Any]], failure: Failure | None) -> str:
    if failure:
        return "failed"
    return "warned" if any(check["status"] != "pass" for check in checks) else "passed"


@dataclass
class Run:
    workbook: Workbook
    out: Path
    settings: Settings
    options: Options
    notebooks: list[dict[str, Any]] = field(default_factory=list)
    checks: list[dict[str, Any]] = field(default_factory=list)
    failure: Failure | None = None
    failed_in: Path | None = None

    def __post_init__(self) -> None:
        self.started = time.time()
        self.before = published_records(self.out)
        self.redact = redactor(self.workbook, self.out, self.settings.source)

    def announce(self) -> None:
        place = self.settings.location
        source = _shown(Path(place)) if Path(place).is_absolute() else place
        given = ", ".join(f"{name}={value!r}" for name, value in self.settings.parameters.items())
        print(f"Workbook {self.workbook.name}, into {_shown(self.out)}")
        print(f"Source: {source}\nParameters: {given or 'the defaults'}", flush=True)

    def execute(self, path: Path) -> None:
        if self.failure:
            self.notebooks.append({"name": path.stem, "status": "not run", "seconds": 0})
            return
        names = declared(path)
        own = {name: value for name, value in self.settings.parameters.items() if name in names}
        places = {"out": str(self.out), "source": self.settings.source}
        scratch = Draft(self.out, "kernel")
        journal = scratch.folder / "checks.jsonl"
        journal.touch()
        options = replace(self.options, notebook=path.stem, parameters=own, journal=str(journal))
        environment = {**options.environment(), "ASSAY_OUT": str(self.out), "TMPDIR": str(scratch.folder)}
        progress = Progress(path.stem)
        execution = Execution(path, environment, progress.cell, sys.stderr)
        self.failure = execution.run({name: value for name, value in places.items() if name in names} | own)
        self.failed_in = path if self.failure else None

        told = map(json.loads, journal.read_text(encoding="utf-8").splitlines())
        checks = [*{(c["table"], c["name"], c["sql"]): c | {"notebook": path.stem} for c in told}.values()]
        scratch.discard()
        status = _status(checks, self.failure)
        self.checks += checks
        self.notebooks.append({"name": path.stem, "status": status, "seconds": progress.seconds})
        progress.finish(status, len(checks))
        assert execution.notebook
        builds = {layer: record.build_id for layer, record in published_records(self.out).items()}
        execution.notebook.metadata["assay"] = {"status": status, "builds": builds}
        write_text(self.out / "notebooks" / path.name, nbformat.writes(self.redact(execution.notebook)))

    def finish(self) -> int:
        status = _status(self.checks, self.failure)
        delivery = Delivery.current(self.out)
        source = delivery.provenance() if delivery else None
        summary = {
            "status": status,
            "id": str(uuid.uuid4()),
            "workbook": self.workbook.name,
            "title": self.workbook.title,
            "started_at": timestamp(self.started),
            "seconds": round(time.time() - self.started, 2),
            "source": source and {key: value for key, value in source.items() if key != "location"},
            "parameters": self.settings.parameters,
            "failure": self._failure(),
            "notebooks": self.notebooks,
            "checks": self.checks,
        }
        write_json(self.out / "run.json", self.redact(summary))
        page = report.write(self.out, self.redact)
        if self.failure:
            print(f"\n{self.failure.message}\n  {self._where()}\n  Report: {_shown(page)}", file=sys.stderr)
            return 1 if self.failure.is_check else 2
        print()
        list_warnings(self.checks)
        for sentence in staleness(published_records(self.out)):
            print(f"! {sentence}")
        warnings = sum(check["status"] != "pass" for check in self.checks)
        print(
            f"{counted(len(self.checks), 'check')}: {len(self.checks) - warnings} passed, {warnings} warned."
        )
        print(f"{describe_source(source)}\nReport: {_shown(page)}")
        return 0

    def _failure(self) -> dict[str, Any] | None:
        if not self.failure or not self.failed_in:
            return None
        return {
            "notebook": self.failed_in.stem,
            "cell": self.failure.cell,
            "is_check": self.failure.is_check,
            "message": self.failure.message,
            "where": self._where(),
        }

    def _where(self) -> str:
        assert self.failure and self.failed_in
        place = self.failed_in.name + (f", cell {self.failure.cell}." if self.failure.cell else ".")
        layer = next((layer for layer in LAYERS if layer in self.failed_in.stem), None)
        if layer is None or published_records(self.out, (layer,)).get(layer) != self.before.get(layer):
            return place
        kept = "; the last good one is still in place" if layer in self.before else ""
        return f"{place} {layer.capitalize()} was not published{kept}."
