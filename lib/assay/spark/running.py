"""`assay spark`: translate the whole plan, then build and publish one layer after another."""

import time
import uuid
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from assay.checks.results import CheckFailed
from assay.core.errors import AssayError
from assay.core.files import timestamp
from assay.core.formatting import counted
from assay.core.options import Options
from assay.core.workbook import Workbook
from assay.record import LAYERS, Record
from assay.record.run_summary import RunCheck, RunFailure
from assay.runner.lineage_events import LayerRun, WorkbookRun
from assay.runner.openlineage import EventLog
from assay.runner.outcome import UNFINISHED, Outcome, failure_in, status_of
from assay.runner.progress import MARKS, shown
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
    with destination.held() as draft, session.started(master) as spark:
        if any(destination.record(layer.record.layer) != layer.previous for layer in plans):
            raise AssayError(f"Another run has just published to {to}. Run this again.")
        from assay.spark.engine import Engine

        with closing(Engine(spark, draft)) as engine:
            names = ", ".join(string(file.name) for file in delivery.files)
            spark.sql(f"DECLARE {plan.FILE_NAMES} ARRAY<STRING> = array({names})")
            plan.refuse(engine.unfit(query for layer in plans for query in layer.queries))
            return Run(workbook, destination, delivery, engine, options).execute(plans)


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
    options: Options
    records: dict[str, Record] = field(default_factory=dict)

    def execute(self, plans: list[LayerPlan]) -> int:
        folder, redact = self.to.folder, redactor(self.workbook, self.to.folder, self.delivery.location)
        self.redact = redact
        outcome = self.outcome = Outcome(
            self.workbook, folder, plans[-1].record.parameters, redact, self.delivery.provenance()
        )
        outcome.engine, outcome.left_out = (
            f"Spark {self.engine.spark.version}",
            [n for layer in plans for n in layer.notes],
        )
        self.event_log = EventLog(WorkbookRun(self.workbook, folder, outcome.id, outcome.started))
        for layer in plans:
            if outcome.failure:
                outcome.add(str(layer.record.notebook), "not run")
            else:
                outcome.write(_failure(layer, layer.place, UNFINISHED))
                self._layer(layer)
        outcome.write()
        self.event_log.close(outcome.failure and redact(outcome.failure["message"]))
        return outcome.tell()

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

        outcome, record, begun = self.outcome, self._new_record(layer.record), time.time()
        build = Build(layer, record, self.engine, self.delivery, self.options)
        try:
            build.run()
            record.published_at = timestamp()
            folders = {table: self.engine.folder(stored) for table, stored in layer.published.items()}
            self.to.publish(record, folders, self.engine.draft)
            self.engine.clear()
        except CheckFailed as error:
            outcome.failure = _failure(layer, build.place, str(error), is_check=True)
        except (AssayError, OSError) as error:
            outcome.failure = _failure(
                layer, error.place if isinstance(error, Stop) else build.place, str(error)
            )
        except KeyboardInterrupt:
            outcome.failure = _failure(layer, build.place, "Interrupted.")
        checks = [RunCheck(**result.summary(), notebook=record.notebook) for result in build.results.values()]
        self.redact.see(self.records, record)
        if outcome.failure:
            outcome.failure["message"] = self.redact.message(outcome.failure["message"], checks)
        checks = self.redact(checks)
        status, seconds = status_of(checks, outcome.failure), round(time.time() - begun, 2)
        outcome.add(str(record.notebook), status, seconds, checks)
        done = f"{counted(len(layer.published), 'table')}, {counted(len(checks), 'check')}"
        print(f"{MARKS[status]} {record.notebook:<14} {seconds:6.1f} s  {done}", flush=True)
        self.records[record.layer] = record
        files = {file.name: Path(self.delivery.folder, file.name) for file in self.delivery.files}
        message = outcome.redact(outcome.failure["message"]) if outcome.failure else None
        self.event_log.emit(
            _ParquetRun(self.event_log.run, dict(self.records), checks, files, time.time(), message).events()
        )


def _failure(layer: LayerPlan, place: Place, message: str, *, is_check: bool = False) -> RunFailure:
    record, had_one = layer.record, bool(layer.previous)
    return failure_in(
        str(record.notebook),
        message,
        str(place),
        cell=place.cell,
        is_check=is_check,
        unpublished=record.layer,
        had_one=had_one,
    )
