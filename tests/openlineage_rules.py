"""What the OpenLineage specification demands of a run's events."""

import json
import uuid
from collections import defaultdict
from datetime import datetime
from importlib import import_module
from urllib.parse import urlsplit

from assay.record import published_records

FACETS = {
    "parent": "parent_run",
    "errorMessage": "error_message_run",
    "jobType": "job_type_job",
    "sql": "sql_job",
    "schema": "schema_dataset",
    "documentation": "documentation_dataset",
    "columnLineage": "column_lineage_dataset",
    "dataQualityAssertions": "data_quality_assertions_dataset",
    "outputStatistics": "output_statistics_output_dataset",
}


def assert_facet(name, facet):
    """The client's classes are generated from the schemas, and refuse a missing or unknown field."""
    assert urlsplit(facet["_producer"]).scheme
    kind = getattr(
        import_module(f"openlineage.client.generated.{FACETS[name]}"), facet["_schemaURL"].split("/")[-1]
    )
    kind(**{key: value for key, value in facet.items() if not key.startswith("_")})


def valid_runs(out):
    """Each job's (START, end) events, having checked every event of the output folder."""
    runs = defaultdict(list)
    for line in (out / "lineage.jsonl").read_text(encoding="utf-8").splitlines():
        event = json.loads(line)
        assert event["schemaURL"].endswith("/RunEvent") and urlsplit(event["producer"]).scheme
        assert datetime.fromisoformat(event["eventTime"]).tzinfo
        named = [event["job"], *event["inputs"], *event["outputs"]]
        assert all(thing["namespace"] and thing["name"] for thing in named)
        for thing in [event["run"], *named]:
            for name, facet in (thing.get("facets", {}) | thing.get("outputFacets", {})).items():
                assert_facet(name, facet)
        runs[uuid.UUID(event["run"]["runId"])].append(event)
    for start, end in runs.values():
        assert start["eventType"] == "START" and end["eventType"] in ("COMPLETE", "FAIL")
        assert start["job"]["name"] == end["job"]["name"] and start["eventTime"] <= end["eventTime"]
    return {start["job"]["name"]: (start, end) for start, end in runs.values()}


def assert_every_table_completed(out):
    records = published_records(out)
    workbook = records["gold"].workbook
    tables = [f"{workbook}.{layer}.{table.lower()}" for layer in records for table in records[layer].columns]
    ends = {name: end["eventType"] for name, (_, end) in valid_runs(out).items()}
    assert ends == dict.fromkeys([workbook, *tables], "COMPLETE")
