"""`assay spark`: translate the whole plan, then build and publish one layer after another."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from assay.checks.results import CheckFailed
from assay.core import urls
from assay.core.errors import AssayError
from assay.core.files import as_file_name, write_text
from assay.core.formatting import counted
from assay.core.options import Options
from assay.core.workbook import Workbook
from assay.layer.drafts import failing_rows
from assay.privacy import Mask
from assay.privacy.errors import WITHHELD
from assay.record import LAYERS, Record
from assay.record.run_summary import RunCheck, RunFailure
from assay.runner.openlineage.event_log import EventLog
from assay.runner.openlineage.events import LayerRun, WorkbookRun, as_namespace
from assay.runner.outcome import UNFINISHED, Outcome, failure_in, status_of
from assay.runner.progress import MARKS, shown
from assay.runner.redaction import redactor
from assay.spark import local_run, permissions, plan, session, verifying
from assay.spark.destination import Destination
from assay.spark.hadoop import HadoopPath, Location, path_of
from assay.spark.numbered_builds import NumberedBuilds
from assay.spark.plan import LayerPlan, To
from assay.spark.replay import Place
from assay.spark.session import Session
from assay.spark.source_files import SourceFiles
from assay.spark.sql.values import string

if TYPE_CHECKING:
    from assay.spark.engine import Engine


def run(
    workbook: Workbook, out: Path, source: str, to: str, *, master: str | None, verify: bool, options: Options
) -> int:
    """Return the exit status."""
    session.require_classic(master)
    _require_usable("--source", source)
    _require_usable("--to", to)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="assay-")))

        @cache
        def spark() -> Session:
            """With folders on a disk, all that can be refused is refused before Spark starts."""
            session.require_installed()
            return stack.enter_context(session.started(master))

        local_run.require_finished(workbook, out)
        destination = _destination(_located(to, spark), scratch / "summaries")
        destination.require_ours(workbook.name)
        files = local_run.delivered(out, _located(source, spark), scratch)
        plans = plan.make(workbook, out, destination, files.delivery.location)
        files = files.without_copies(out)
        spark()
        print(f"Workbook {workbook.name}, on Spark, into {_shown(destination.folder)}")
        print(f"Plan: {shown(out)}\nSource: {source}", flush=True)
        draft = stack.enter_context(_held(destination, spark()))
        if any(destination.record(layer.record.layer) != layer.previous for layer in plans):
            raise AssayError(f"Another run has just published to {to}. Run this again.")
        if verify and not _verify(workbook, out, spark(), _destination(draft / "verify", scratch / "verify")):
            return 1
        engine = stack.enter_context(_engine(spark(), draft, plans, files))
        return SparkRun(workbook, out, destination, files, engine, options).execute(plans)


def _require_usable(option: str, place: str) -> None:
    if not place or urls.is_http(place) or urls.is_database(place):
        raise AssayError(f"Give {option} a shared folder, or a URL of Hadoop's, such as hdfs:// or s3a://.")
    if re.match(r"[^:/]+://[^@]*:[^@]*@", place):
        raise AssayError(f"Give {option} no password or key. Those go in Spark's or Hadoop's own settings.")


def _located(place: str, spark: Callable[[], Session]) -> Location:
    place = urls.as_path(place)
    return (
        HadoopPath(place.removesuffix("/"), spark())
        if urls.is_url(place)
        else Path(place).expanduser().resolve()
    )


def _shown(location: Location) -> str:
    return shown(location) if isinstance(location, Path) else str(location)


def _destination(folder: Location, summaries: Path) -> To:
    return Destination(folder) if isinstance(folder, Path) else NumberedBuilds(folder, summaries)


@contextmanager
def _held(to: To, spark: Session) -> Iterator[Location]:
    is_new = not to.folder.exists()
    with to.held() as draft:
        if isinstance(draft, Path) and permissions.has_other_users(spark):
            if is_new:  # one that was there has the access that its owner chose
                permissions.let_read(draft.parents[1])
            permissions.let_through(draft.parent)
            permissions.let_through(draft)
        yield draft


@contextmanager
def _engine(
    spark: Session, draft: Location, plans: list[LayerPlan], files: SourceFiles
) -> Iterator["Engine"]:
    from assay.spark.engine import Engine

    with closing(Engine(spark, draft)) as engine:
        names = ", ".join(string(file.name) for file in files.delivery.files)
        spark.sql(f"DECLARE OR REPLACE {plan.FILE_NAMES} ARRAY<STRING> = array({names})")
        plan.refuse(engine.unfit(query for layer in plans for query in layer.queries))
        yield engine


def _verify(workbook: Workbook, out: Path, spark: Session, to: To) -> bool:
    """Build the local slice in `to`, up to the first layer that differs from the local one."""
    from assay.spark.building import LayerBuild
    from assay.spark.engine import Stop

    files, records = SourceFiles(local_run.slice_of(out)).without_copies(out), dict[str, Record]()
    plans = plan.make(workbook, out, to, files.delivery.location)
    with _held(to, spark) as draft, _engine(spark, draft, plans, files) as engine:
        for layer in plans:
            name = layer.record.layer
            build = LayerBuild(layer, records, engine, files, Options())
            records[name] = build.record
            try:
                build.run()
                build.publish(to)
                found = verifying.differences(out, layer.record, records[name], to.layer(name))
            except CheckFailed:
                failed = (result for result in build.results.values() if result.status == "fail")
                found = [f"{result.table}: {result.name} fails only on Spark." for result in failed]
            except Stop as stop:
                raise AssayError(
                    f"{stop}\n  {stop.place}, on the local slice. Nothing was published."
                ) from None
            if found:
                lines = [f"✗ On the local slice, Spark's {name} is not DuckDB's.", *found]
                print(
                    *lines,
                    "Nothing was published. See 'What can still differ' in docs/spark.md.",
                    sep="\n  ",
                    file=sys.stderr,
                )
                return False
            print(f"✓ {name} of the local slice is the same on both engines", flush=True)
    return True


@dataclass(frozen=True, kw_only=True)
class _ParquetRun(LayerRun):
    to: To
    source: SourceFiles

    def _name(self, name: str) -> tuple[str, str]:
        """A table is named without its build's number, so that it is one data set from run to run."""
        layer, _, table = name.partition(".")
        kind = self.graph.kinds.get(name)
        if kind == "file" and self.source.stubs:
            return _data_set(self.source.stubs.remote / name)
        if layer in LAYERS and kind not in ("file", "seed"):
            spelled = next((own for own in self.records[layer].columns if own.lower() == table), table)
            return _data_set(self.to.folder / layer / as_file_name(spelled))
        return super()._name(name)


def _data_set(location: Location) -> tuple[str, str]:
    """Its namespace and name in OpenLineage, where a key on S3 has no slash in front."""
    if isinstance(location, Path):
        return "file", location.as_posix()
    scheme, host = urlsplit(location.url)[:2]
    if scheme in ("s3", "s3a", "s3n"):
        return as_namespace(f"s3://{host}"), path_of(location).lstrip("/")
    return as_namespace(f"{scheme}://{host}"), path_of(location)


@dataclass
class SparkRun:
    workbook: Workbook
    out: Path  # of the local run
    to: To
    files: SourceFiles
    engine: "Engine"
    options: Options
    records: dict[str, Record] = field(default_factory=dict)

    def execute(self, plans: list[LayerPlan]) -> int:
        folder, delivery = self.to.summaries, self.files.delivery
        redact = self.redact = redactor(self.workbook, folder, delivery.location)
        outcome = self.outcome = Outcome(
            self.workbook, folder, plans[-1].record.parameters, redact, delivery.provenance()
        )
        outcome.engine = f"Spark {self.engine.spark.version}"
        outcome.left_out = [note for layer in plans for note in layer.notes]
        self.event_log = EventLog(WorkbookRun(self.workbook, folder, outcome.id, outcome.started))
        for layer in plans:
            if outcome.failure:
                outcome.add(str(layer.record.notebook), "not run")
            else:
                outcome.write(_failure(layer, layer.place, UNFINISHED))
                self.to.send_summaries()
                self._layer(layer)
        outcome.write()
        self.event_log.close(outcome.failure and redact(outcome.failure["message"]))
        self.to.send_summaries()
        return outcome.tell()

    def _layer(self, layer: LayerPlan) -> None:
        from assay.spark.building import LayerBuild
        from assay.spark.engine import Stop

        build = LayerBuild(layer, self.records, self.engine, self.files, self.options)
        outcome, record, begun = self.outcome, build.record, time.time()
        try:
            build.run()
            build.publish(self.to)
        except CheckFailed as error:
            outcome.failure = _failure(layer, build.place, str(error), is_check=True)
        except Stop as stop:
            outcome.failure = _failure(
                layer, stop.place, self._shared(stop) if stop.quotes_values else str(stop)
            )
        except (AssayError, OSError) as error:
            outcome.failure = _failure(layer, build.place, str(error))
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
        if not outcome.failure and isinstance(self.to, NumberedBuilds):
            done += f", in {self.to.layer(record.layer)}"
        print(f"{MARKS[status]} {record.notebook:<14} {seconds:6.1f} s  {done}", flush=True)
        self.records[record.layer] = record
        delivery = self.files.delivery
        files = {file.name: Path(delivery.folder, file.name) for file in delivery.files}
        message = outcome.redact(outcome.failure["message"]) if outcome.failure else None
        told = (self.event_log.run, self.redact.records(self.records), checks, files, time.time(), message)
        self.event_log.emit(_ParquetRun(*told, to=self.to, source=self.files).events())

    def _shared(self, error: AssayError) -> str:
        """Its value may be from rows that the local run never had, so it cannot be looked up."""
        if not Mask(self.out).columns:
            return str(error)
        write_text(file := self.out / failing_rows.FOLDER / "error.txt", str(error))
        return f"Spark stopped at a value. {WITHHELD}\n  All of it is in {file}."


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
