"""A run and its models as OpenLineage events."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from openlineage.client import event_v2 as spec
from openlineage.client import facet_v2 as facets
from openlineage.client.uuid import generate_new_uuid

from assay.core.urls import short_id
from assay.core.workbook import Workbook
from assay.lineage.graph import Graph, trace
from assay.record import LAYERS, QUARANTINE, Record
from assay.record.entries import CheckResult
from assay.record.journal import Attempt
from assay.record.storage import layer_file

PRODUCER = f"urn:assay-workbook:{version('assay-workbook')}"
spec.set_producer(PRODUCER)


def as_namespace(text: str) -> str:
    """Marquez stores any namespace, but one with other characters, `%` too, then breaks its listing."""
    plain = re.sub(r"[^a-zA-Z0-9:;=/_.@+-]+", "_", text)
    if plain == text and len(text) <= 1024:
        return text
    return f"{plain[:1000]}-{short_id(text)}"  # so that `café` and `cafè` stay apart


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def _kind(job_type: str) -> dict[str, Any]:
    return {"jobType": facets.job_type_job.JobTypeJobFacet("BATCH", "ASSAY", job_type)}


def _error(message: str | None) -> dict[str, Any]:
    return {"errorMessage": facets.error_message_run.ErrorMessageRunFacet(message, "SQL")} if message else {}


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

    def event(self, state: str, seconds: float, error: str | None = None) -> spec.RunEvent:
        return spec.RunEvent(
            eventType=spec.RunState[state],
            eventTime=_time(seconds),
            run=spec.Run(self.id, _error(error)),
            job=spec.Job(self.namespace, self.workbook.name, _kind("WORKBOOK")),
        )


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

    @cached_property
    def graph(self) -> Graph:
        return trace(self.records)

    def events(self) -> Iterator[spec.RunEvent]:
        layer, record = [*self.records.items()][-1]
        written = [s["target"] for s in record.statements if s["target"].startswith(f"{layer}.")]
        tables = [table for table in self.graph.tables if table.startswith(f"{layer}.")]
        for table in dict.fromkeys([*(table for table in written if table in tables), *tables]):
            yield from self._of_model(table, record)
        if (broken := self.unfinished) and broken["target"] and broken["target"] not in tables:
            # If it was making a temporary view, that is told as a model too.
            yield from self._of_model(f"{layer}.{broken['target'].rpartition('.')[2]}", record, broken)

    def _of_model(
        self, table: str, record: Record, attempt: Attempt | None = None
    ) -> Iterator[spec.RunEvent]:
        statements = [attempt["sql"]] if attempt else [step.sql for step in self.graph.statements(table)]
        own = [s for s in record.statements if s["sql"] in statements or s["target"] == table]
        times = [*(s["started"] for s in own), *([attempt["started"]] if attempt else [])]
        started = min((at for at in times if at >= self.parent.started), default=self.ended)
        home, run_id = self.parent, str(generate_new_uuid())
        parent = facets.parent_run.ParentRunFacet(
            facets.parent_run.Run(home.id), facets.parent_run.Job(home.namespace, home.workbook.name)
        )
        about = _kind("MODEL") | {"sql": facets.sql_job.SQLJobFacet(";\n\n".join(statements), "duckdb")}
        job = spec.Job(home.namespace, f"{home.workbook.name}.{table}", about)
        inputs = [
            spec.InputDataset(*self._name(name), facets=self._described(name))
            for name in self.graph.parents(table)
        ]
        output = spec.OutputDataset(
            *self._name(table), facets=self._described(table) | self._column_lineage(table)
        )

        def event(
            state: str, seconds: float, output: spec.OutputDataset, error: str | None = None
        ) -> spec.RunEvent:
            run = spec.Run(run_id, {"parent": parent} | _error(error))
            return spec.RunEvent(
                eventType=spec.RunState[state],
                eventTime=_time(seconds),
                run=run,
                job=job,
                inputs=inputs,
                outputs=[output],
            )

        yield event("START", started, output)
        rows = None if self.error else record.rows.get(table.partition(".")[2])
        counted = facets.output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet(rows)
        result = spec.OutputDataset(
            *self._name(table),
            facets={**(output.facets or {}), **self._assertions(table)},
            outputFacets={} if rows is None else {"outputStatistics": counted},
        )
        yield event("FAIL" if self.error else "COMPLETE", self.ended, result, self.error)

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

    def _described(self, name: str) -> dict[str, Any]:
        layer, _, table = name.partition(".")
        record = self.records.get(layer)
        known = {key.lower(): key for key in record.columns} if record else {}
        if not record or table not in known:
            # Marquez drops a column's edge unless the input's schema has that column.
            read = [*map(facets.schema_dataset.SchemaDatasetFacetFields, self._columns_read.get(name, ()))]
            return {"schema": facets.schema_dataset.SchemaDatasetFacet(read)} if read else {}
        comments = record.comments.get(known[table], {})
        fields = [
            facets.schema_dataset.SchemaDatasetFacetFields(column, type_, comments.get(column))
            for column, type_ in record.columns[known[table]].items()
        ]
        described: dict[str, Any] = {"schema": facets.schema_dataset.SchemaDatasetFacet(fields)}
        if "" in comments:
            described["documentation"] = facets.documentation_dataset.DocumentationDatasetFacet(comments[""])
        return described

    def _column_lineage(self, table: str) -> dict[str, Any]:
        lineage, fields = facets.column_lineage_dataset, {}
        for column in self.graph.columns(table):
            origin = self.graph.column(table, column)
            if not origin.untraced:  # a part of the origin would pass for the whole
                inputs = [lineage.InputField(*self._name(parent), name) for parent, name in origin.parents]
                fields[column] = lineage.Fields(inputs)
        return {"columnLineage": lineage.ColumnLineageDatasetFacet(fields)} if fields else {}

    def _assertions(self, table: str) -> dict[str, Any]:
        """Silver runs the row accounting on bronze's tables, so that goes with the quarantine."""
        quality = facets.data_quality_assertions_dataset
        assertions = [
            quality.Assertion(
                check["name"] if check["table"].lower() == table else f"{check['table']}: {check['name']}",
                check["status"] == "pass",
                column=check["columns"][0] if len(check["columns"]) == 1 else None,
                severity={"fail": "error", "warn": "warn", "empty": "warn"}.get(check["status"]),
                actual=f"{check['failed']} of {check['examined']} failed, {check['skipped']} skipped",
            )
            for check in self.checks
            if check["table"].lower() == table
            or (table == QUARANTINE and check["table"].startswith("bronze."))
        ]
        return (
            {"dataQualityAssertions": quality.DataQualityAssertionsDatasetFacet(assertions)}
            if assertions
            else {}
        )
