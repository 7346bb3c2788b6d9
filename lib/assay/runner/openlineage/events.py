"""A run and its models as OpenLineage events, in plain JSON: the client is slow to import."""

import os
import re
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from assay.core.urls import short_id
from assay.core.workbook import Workbook
from assay.lineage.graph import Graph, trace
from assay.record import LAYERS, QUARANTINE, Record
from assay.record.column_sources.known import KnownInputs
from assay.record.entries import CheckResult
from assay.record.journal import Attempt
from assay.record.storage import layer_file

PRODUCER = f"urn:assay-workbook:{version('assay-workbook')}"
_SPEC = "https://openlineage.io/spec"
# Each facet's schema, with the version of it that is written here.
FACETS = {
    "columnLineage": ("ColumnLineageDatasetFacet", "1-2-0"),
    "dataQualityAssertions": ("DataQualityAssertionsDatasetFacet", "1-2-0"),
    "documentation": ("DocumentationDatasetFacet", "1-1-0"),
    "errorMessage": ("ErrorMessageRunFacet", "1-0-1"),
    "jobType": ("JobTypeJobFacet", "2-0-4"),
    "outputStatistics": ("OutputStatisticsOutputDatasetFacet", "1-0-2"),
    "parent": ("ParentRunFacet", "1-2-0"),
    "schema": ("SchemaDatasetFacet", "1-2-0"),
    "sql": ("SQLJobFacet", "1-1-0"),
}
Json = dict[str, Any]


def as_namespace(text: str) -> str:
    """Marquez stores any namespace, but one with other characters, `%` too, then breaks its listing."""
    plain = re.sub(r"[^a-zA-Z0-9:;=/_.@+-]+", "_", text)
    if plain == text and len(text) <= 1024:
        return text
    return f"{plain[:1000]}-{short_id(text)}"  # so that `café` and `cafè` stay apart


def _given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _facet(key: str, **fields: object) -> Json:
    name, edition = FACETS[key]
    schema = f"{_SPEC}/facets/{edition}/{name}.json#/$defs/{name}"
    return {key: {"_producer": PRODUCER, "_schemaURL": schema, **fields}}


def _kind(job_type: str) -> Json:
    return _facet("jobType", processingType="BATCH", integration="ASSAY", jobType=job_type)


def _error(message: str | None) -> Json:
    return _facet("errorMessage", message=message, programmingLanguage="SQL") if message else {}


def _event(
    state: str,
    seconds: float,
    run: Json,
    job: Json,
    inputs: Sequence[Json] = (),
    outputs: Sequence[Json] = (),
) -> Json:
    return {
        "eventType": state,
        "eventTime": datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds"),
        "run": run,
        "job": job,
        "inputs": [*inputs],
        "outputs": [*outputs],
        "producer": PRODUCER,
        "schemaURL": f"{_SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent",
    }


@dataclass(frozen=True)
class WorkbookRun:
    """The parent of every model's run."""

    workbook: Workbook
    out: Path
    id: str
    started: float

    @property
    def namespace(self) -> str:
        return as_namespace(os.environ.get("OPENLINEAGE_NAMESPACE") or "assay")

    @property
    def job(self) -> Json:
        return {"namespace": self.namespace, "name": self.workbook.name}

    def event(self, state: str, seconds: float, error: str | None = None) -> Json:
        run = {"runId": self.id, "facets": _error(error)}
        return _event(state, seconds, run, self.job | {"facets": _kind("WORKBOOK")})


@dataclass(frozen=True)
class LayerRun:
    """The models of the last of `records`. With an `error` it was not published, so all of them failed."""

    parent: WorkbookRun
    records: dict[str, Record]
    checks: Sequence[CheckResult]
    files: dict[str, Path]
    ended: float
    error: str | None = None
    unfinished: Attempt | None = None  # the statement that broke
    known: KnownInputs | None = None

    @cached_property
    def graph(self) -> Graph:
        return trace(self.records, known=self.known)

    def events(self) -> Iterator[Json]:
        layer, record = [*self.records.items()][-1]
        written = [s["target"] for s in record.statements if s["target"].startswith(f"{layer}.")]
        tables = [table for table in self.graph.tables if table.startswith(f"{layer}.")]
        for table in dict.fromkeys([*(table for table in written if table in tables), *tables]):
            yield from self._of_model(table, record)
        if (broken := self.unfinished) and broken["target"] and broken["target"] not in tables:
            # If it was making a temporary view, that is told as a model too.
            yield from self._of_model(f"{layer}.{broken['target'].rpartition('.')[2]}", record, broken)

    def _of_model(self, table: str, record: Record, attempt: Attempt | None = None) -> Iterator[Json]:
        statements = [attempt["sql"]] if attempt else [step.sql for step in self.graph.statements(table)]
        texts = {*statements}
        own = [s for s in record.statements if s["sql"] in texts or s["target"] == table]
        times = [*(s["started"] for s in own), *([attempt["started"]] if attempt else [])]
        started = min((at for at in times if at >= self.parent.started), default=self.ended)
        home = self.parent
        parent = _facet("parent", run={"runId": home.id}, job=home.job)
        run = {"runId": str(uuid.uuid4()), "facets": parent}
        query = ";\n\n".join(statements)
        about = _kind("MODEL") | (_facet("sql", query=query, dialect="duckdb") if query else {})
        job = home.job | {"name": f"{home.workbook.name}.{table}", "facets": about}
        inputs = [
            self._dataset(name) | {"facets": self._described(name)} for name in self.graph.parents(table)
        ]
        output = self._dataset(table) | {"facets": self._described(table) | self._column_lineage(table)}
        yield _event("START", started, run, job, inputs, [output])
        counts = {f"{record.layer}.{name}".lower(): count for name, count in record.rows.items()}
        rows = None if self.error else counts.get(table)
        result = output | {
            "facets": output["facets"] | self._assertions(table),
            "outputFacets": {} if rows is None else _facet("outputStatistics", rowCount=rows),
        }
        run = run | {"facets": parent | _error(self.error)}
        yield _event("FAIL" if self.error else "COMPLETE", self.ended, run, job, inputs, [result])

    def _dataset(self, name: str) -> Json:
        return dict(zip(("namespace", "name"), self._name(name), strict=True))

    def _name(self, name: str) -> tuple[str, str]:
        """Files as the specification names them; tables as OpenLineage's dbt integration names DuckDB's."""
        layer, _, table = name.partition(".")
        kind = self.graph.kinds.get(name)
        if kind == "file":
            return "file", self.files.get(name, Path(name)).as_posix()
        if kind == "seed" or layer not in LAYERS:
            seed = self.parent.workbook.sql / "seeds" / f"{table}.csv"
            return ("file", seed.as_posix()) if seed.exists() else (self.parent.namespace, name)
        file = layer_file(self.parent.out, layer)
        return as_namespace(f"duckdb://{file.as_posix()}"), f"{layer}.main.{table}"

    @cached_property
    def _columns_read(self) -> dict[str, dict[str, None]]:
        """Of each table, file and seed, the columns that others come from."""
        read: dict[str, dict[str, None]] = {}
        for table in self.graph.tables:
            for column in self.graph.columns(table):
                for parent, name in self.graph.column(table, column).parents:
                    read.setdefault(parent, {})[name] = None
        return read

    def _described(self, name: str) -> Json:
        layer, _, table = name.partition(".")
        record = self.records.get(layer)
        known = {key.lower(): key for key in record.columns} if record else {}
        if not record or table not in known:
            # Marquez drops a column's edge unless the input's schema has that column.
            read = [{"name": column} for column in self._columns_read.get(name, ())]
            return _facet("schema", fields=read) if read else {}
        comments = record.comments.get(known[table], {})
        fields = [
            _given(name=column, type=type_, description=comments.get(column))
            for column, type_ in record.columns[known[table]].items()
        ]
        documentation = _facet("documentation", description=comments[""]) if "" in comments else {}
        return _facet("schema", fields=fields) | documentation

    def _column_lineage(self, table: str) -> Json:
        fields = {}
        for column in self.graph.columns(table):
            origin = self.graph.column(table, column)
            if not origin.untraced:  # a part of the origin would pass for the whole
                inputs = [self._dataset(parent) | {"field": name} for parent, name in origin.parents]
                fields[column] = {"inputFields": inputs}
        return _facet("columnLineage", fields=fields) if fields else {}

    def _assertions(self, table: str) -> Json:
        """Silver runs the row accounting on bronze's tables, so that goes with the quarantine."""
        assertions = [
            _given(
                assertion=("" if check["table"].lower() == table else f"{check['table']}: ") + check["name"],
                success=check["status"] == "pass",
                column=check["columns"][0] if len(check["columns"]) == 1 else None,
                severity={"fail": "error", "warn": "warn", "empty": "warn"}.get(check["status"]),
                actual=f"{check['failed']} of {check['examined']} failed, {check['skipped']} skipped",
            )
            for check in self.checks
            if check["table"].lower() == table
            or (table == QUARANTINE and check["table"].startswith("bronze."))
        ]
        return _facet("dataQualityAssertions", assertions=assertions) if assertions else {}
