"""What the OpenLineage specification demands of a run's events.

The client ships no JSON Schema, but its classes are generated from one, with every field's type and whether
it is required. So the schema is read back from them. It is stricter in one way: an unknown field is an error.
"""

import json
import pkgutil
from collections import defaultdict
from enum import Enum
from functools import cache
from importlib import import_module
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import attr
from jsonschema import Draft202012Validator
from openlineage.client import generated
from openlineage.client.generated import base

from assay.lineage import trace
from assay.record import published_records

TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}
FORMATS = {"eventTime": "date-time", "runId": "uuid"}
FORMATS |= dict.fromkeys(["producer", "schemaURL", "_producer", "_schemaURL"], "uri")
# The key of each standard facet that Assay writes.
FACETS = {
    "parent": "ParentRunFacet",
    "errorMessage": "ErrorMessageRunFacet",
    "jobType": "JobTypeJobFacet",
    "sql": "SQLJobFacet",
    "schema": "SchemaDatasetFacet",
    "documentation": "DocumentationDatasetFacet",
    "columnLineage": "ColumnLineageDatasetFacet",
    "dataQualityAssertions": "DataQualityAssertionsDatasetFacet",
    "outputStatistics": "OutputStatisticsOutputDatasetFacet",
}


@cache
def validator():
    modules = [
        import_module(f"{generated.__name__}.{m.name}") for m in pkgutil.iter_modules(generated.__path__)
    ]
    classes = {name: kind for module in modules for name, kind in vars(module).items()}
    definitions = {}

    def of_type(kind):
        if isinstance(kind, UnionType):  # None means that the field may be left out, not that it may be null
            return {"anyOf": [of_type(option) for option in get_args(kind) if option is not type(None)]}
        if get_origin(kind) is list:
            return {"type": "array", "items": of_type(get_args(kind)[0])}
        if get_origin(kind) is dict:
            return of_mapping(get_args(kind)[1])
        if kind in TYPES or kind is Any:
            return {"type": TYPES[kind]} if kind in TYPES else {}
        if issubclass(kind, Enum):
            return {"enum": [member.value for member in kind]}
        name = f"{kind.__module__}.{kind.__name__}"
        if name not in definitions:
            definitions[name] = {}  # a schema's fields have fields
            definitions[name] = of_class(kind)
        return {"$ref": f"#/$defs/{name}"}

    def of_mapping(kind):
        if not (attr.has(kind) and issubclass(kind, base.BaseFacet)):
            return {"type": "object", "additionalProperties": of_type(kind)}
        fitting = {key: classes[name] for key, name in FACETS.items() if issubclass(classes[name], kind)}
        if kind is base.DatasetFacet:  # which may be any facet; see docs/lineage.md
            fitting["dataQualityAssertions"] = classes[FACETS["dataQualityAssertions"]]
        return closed({key: of_type(facet) for key, facet in fitting.items()}, [])

    def of_class(kind):
        hints, fields = get_type_hints(kind), attr.fields(kind)
        properties = {field.name: of_type(hints[field.name]) for field in fields}
        for name in FORMATS.keys() & properties.keys():
            properties[name] |= {"format": FORMATS[name]}
            properties[name] |= {"const": kind._get_schema()} if name.endswith("schemaURL") else {}
        return closed(properties, [f.name for f in fields if f.default is attr.NOTHING or f.name in FORMATS])

    def closed(properties, required):
        return {
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": False,
        }

    schema = of_type(base.RunEvent) | {"$defs": definitions}
    return Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)


def valid_runs(out):
    """Each job's (START, end) events, having checked every event of the output folder."""
    runs = defaultdict(list)
    for line in (out / "lineage.jsonl").read_text(encoding="utf-8").splitlines():
        event = json.loads(line)
        validator().validate(event)
        named = [event["job"], *event["inputs"], *event["outputs"]]
        assert all(thing["namespace"] and thing["name"] for thing in named)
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
