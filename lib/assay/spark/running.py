"""`assay spark`: translate the whole plan, then build and publish one layer after another."""

import os
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay.checks.results import CheckFailed
from assay.core.errors import AssayError
from assay.core.files import timestamp, write_json
from assay.core.formatting import counted
from assay.core.options import VARIABLE, Options
from assay.core.workbook import Workbook
from assay.record import LAYERS, Record, describe_source
from assay.runner.lineage_events import LayerRun, WorkbookRun
from assay.runner.openlineage import EventLog
from assay.runner.outcome import UNFINISHED, status_of, tally_of
from assay.runner.progress import MARKS, list_warnings, shown
from assay.runner.redaction import redactor
from assay.sources.delivery import Delivery
from assay.spark import local, plan, session
from assay.spark.destination import Destination
from assay.spark.plan import LayerPlan
from assay.spark.replay import Place
from assay.spark.sql.values import string

if TYPE_CHECKING:
    from assay.spark.engine import Engine


def run(workbook: Workbook, out: Path, source: str, to: str, master: str | None, options: Options) -> int:
    """Return the exit status."""
    for option, place in (("--source", source), ("--to", to)):
        if not place or "://" in place:
            raise AssayError(f"Give {option} a folder that the driver and all workers have under one path.")
    destination = Destination(Path(to).expanduser().resolve())
    destination.require_ours(workbook.name)
    local.require_finished(workbook, out)
    delivery = local.delivered(out, Path(source).expanduser().resolve())
    plans = plan.make(workbook, out, destination, delivery.location)
    session.require_installed()
    print(f"Workbook {workbook.name}, on Spark, into {shown(destination.folder)}")
    print(f"Plan: {shown(out)}\nSource: {shown(Path(delivery.location))}", flush=True)
    with _given(options), destination.held() as draft, session.started(master) as spark:
        if any(destination.record(layer.record.layer) != layer.previous for layer in plans):
            raise AssayError(f"Another run has just published to {to}. Run this again.")
        from assay.spark.engine import Engine

        with closing(Engine(spark, draft)) as engine:
            names = ", ".join(string(file.name) for file in delivery.files)
            spark.sql(f"DECLARE {plan.FILE_NAMES} ARRAY<STRING> = array({names})")
            plan.refuse(engine.unfit(query for layer in plans for query in layer.queries))
            return Run(workbook, destination, delivery, engine).execute(plans)


@contextmanager
def _given(options: Options) -> Iterator[None]:
    """Verdicts read --strict from the environment, as they do in a notebook."""
    os.environ.update(options.environment())
    try:
        yield
    finally:
        del os.environ[VARIABLE]


@dataclass(frozen=True)
class _ParquetRun(LayerRun):
    def _name(self, name: str) -> tuple[str, str]:
        layer, _, table = name.partition(".")
        if layer in LAYERS and self.graph.kinds.get(name) not in ("file", "seed"):
            spelled = next((own for own in self.records[layer].columns if own.lower() == table), table)
            return "file", Destination(self.parent.out).table(layer, spelled).as_posix()
        return super()._name(name)


@dataclass
class Run:
    workbook: Workbook
    to: Destination
    delivery: Delivery
    engine: "Engine"
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    started: float = field(default_factory=time.time)
    records: dict[str, Record] = field(default_factory=dict)
    notebooks: list[dict[str, Any]] = field(default_factory=list)
    checks: list[dict[str, Any]] = field(default_factory=list)
    failure: dict[str, Any] | None = None

    def execute(self, plans: list[LayerPlan]) -> int:
        self.plans, self.redact = plans, redactor(self.workbook, self.to.folder, self.delivery.location)
        self.event_log = EventLog(WorkbookRun(self.workbook, self.to.folder, self.id, self.started))
        for layer in plans:
            if self.failure:
                self.notebooks.append({"name": layer.record.notebook, "status": "not run", "seconds": 0})
            else:
                # If this process is killed, run.json must not go on telling of the run before.
                self._write(self._failed(layer, layer.place, UNFINISHED))
                self._layer(layer)
        self._write(self.failure)
        self.event_log.close(self.failure and self.redact(self.failure["message"]))
        if self.failure:
            print(f"\n{self.failure['message']}\n  {self.failure['where']}", file=sys.stderr)
            return 1 if self.failure["is_check"] else 2
        print()
        list_warnings(self.checks)
        for note in (note for layer in plans for note in layer.notes):
            print(f"· {note}")
        print(tally_of(self.checks))
        print(describe_source(self.delivery.provenance()))
        return 0

    def _new_record(self, local: Record) -> Record:
        """The model is the local run's. All that was counted is not."""
        return replace(
            local,
            build_id=uuid.uuid4().hex,
            published_at=None,
            inputs={layer: record.build_id for layer, record in self.records.items()},
            source=self.delivery.provenance(),
            starved={table: file for r in self.records.values() for table, file in r.starved.items()},
            checks=[],
            loads={},
            accounts={},
            rows={},
            changes={},
        )

    def _layer(self, layer: LayerPlan) -> None:
        from assay.spark.building import Build
        from assay.spark.engine import Stop

        record, begun = self._new_record(layer.record), time.time()
        build = Build(layer, record, self.engine, self.delivery)
        try:
            build.run()
            record.published_at = timestamp()
            folders = {table: self.engine.folder(stored) for table, stored in layer.published.items()}
            self.to.publish(record, folders, self.engine.draft)
            self.engine.clear()
        except CheckFailed as error:
            self.failure = self._failed(layer, build.place, str(error)) | {"is_check": True}
        except (AssayError, OSError) as error:
            self.failure = self._failed(
                layer, error.place if isinstance(error, Stop) else build.place, str(error)
            )
        except KeyboardInterrupt:
            self.failure = self._failed(layer, build.place, "Interrupted.")
        checks = [result.summary() | {"notebook": record.notebook} for result in build.results.values()]
        status, seconds = status_of(checks, self.failure), round(time.time() - begun, 2)
        self.checks += checks
        self.notebooks.append({"name": record.notebook, "status": status, "seconds": seconds})
        done = f"{counted(len(layer.published), 'table')}, {counted(len(checks), 'check')}"
        print(f"{MARKS[status]} {record.notebook:<14} {seconds:6.1f} s  {done}", flush=True)
        self.records[record.layer] = record
        files = {file.name: Path(self.delivery.folder, file.name) for file in self.delivery.files}
        error_text = self.failure and self.redact(self.failure["message"])
        told = _ParquetRun(
            self.event_log.run, dict(self.records), checks, files, time.time(), error_text or None
        )
        self.event_log.emit(told.events())

    def _failed(self, layer: LayerPlan, place: Place, message: str) -> dict[str, Any]:
        kept = "; the last good one is still in place" if layer.previous else ""
        where = f"{place}. {layer.record.layer.capitalize()} was not published{kept}."
        notebook = layer.record.notebook
        return {
            "notebook": notebook,
            "message": message,
            "cell": place.cell,
            "is_check": False,
            "where": where,
        }

    def _write(self, failure: dict[str, Any] | None) -> None:
        summary = {
            "status": status_of(self.checks, failure),
            "id": self.id,
            "workbook": self.workbook.name,
            "title": self.workbook.title,
            "engine": f"Spark {self.engine.spark.version}",
            "started_at": timestamp(self.started),
            "seconds": round(time.time() - self.started, 2),
            "source": {key: value for key, value in self.delivery.provenance().items() if key != "location"},
            "parameters": self.plans[-1].record.parameters,
            "failure": failure,
            "notebooks": self.notebooks,
            "checks": self.checks,
            "left_out": [note for layer in self.plans for note in layer.notes],
        }
        write_json(self.to.folder / "run.json", self.redact(summary))
