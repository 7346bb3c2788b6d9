"""What the OpenLineage specification and Marquez demand of a run's events."""

import json
import re
from collections import defaultdict
from functools import cache

from jsonschema import Draft202012Validator
from referencing import Registry, Resource

from assay.lineage import trace
from assay.record import published_records
from support import ROOT

SCHEMAS = ROOT.parent / "shared" / "data" / "openlineage"
MARQUEZ_NAMESPACE = re.compile(r"[a-zA-Z0-9:;=/_\-.@+]{1,1024}")
# The client names a version of this facet that is newer than the official schemas at hand.
NEWER = {"1-2-0/DataQualityAssertionsDatasetFacet": "1-1-0/DataQualityAssertionsDatasetFacet"}


@cache
def registry():
    schemas = [json.loads(path.read_text(encoding="utf-8")) for path in SCHEMAS.rglob("*.json")]
    return Registry().with_resources((schema["$id"], Resource.from_contents(schema)) for schema in schemas)


def validate(event):
    """Against the official schema that the event names, and each facet against the one that it names."""

    def against(url, value):
        for newer, known in NEWER.items():
            url = url.replace(newer, known)
        formats = Draft202012Validator.FORMAT_CHECKER
        Draft202012Validator({"$ref": url}, registry=registry(), format_checker=formats).validate(value)
        return registry().contents(url.partition("#")[0])

    against(event["schemaURL"], event)
    for owner in [event["run"], event["job"], *event["inputs"], *event["outputs"]]:
        for kind in ("facets", "inputFacets", "outputFacets"):
            for key, facet in owner.get(kind, {}).items():
                assert key in against(facet["_schemaURL"], facet)["properties"]


def assert_marquez_keeps(event):
    """It keeps a column's edge only if the schema of an input has the column that the edge comes from."""
    named = [event["job"], *event["inputs"], *event["outputs"]]
    assert all(MARQUEZ_NAMESPACE.fullmatch(thing["namespace"]) and thing["name"] for thing in named)
    known = {
        (dataset["namespace"], dataset["name"], field["name"])
        for dataset in event["inputs"]
        for field in dataset["facets"].get("schema", {}).get("fields", [])
    }
    for output in event["outputs"]:
        for column in output["facets"].get("columnLineage", {}).get("fields", {}).values():
            assert {(f["namespace"], f["name"], f["field"]) for f in column["inputFields"]} <= known


def valid_runs(out):
    """Each job's (START, end) events, having checked every event of the output folder."""
    runs = defaultdict(list)
    for line in (out / "lineage.jsonl").read_text(encoding="utf-8").splitlines():
        event = json.loads(line)
        if SCHEMAS.exists():  # one test says so where they do not
            validate(event)
        assert_marquez_keeps(event)
        runs[event["run"]["runId"]].append(event)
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


def assert_gold_is_traced(out):
    records = published_records(out)
    graph = trace(records)
    origins = {
        (table, column): graph.column(f"gold.{table}", column)
        for table, columns in records["gold"].columns.items()
        for column in columns
    }
    lost = [name for name, origin in origins.items() if origin.untraced or not origin.sources]
    assert len(lost) <= 0.05 * len(origins), lost
