"""Everything that the record, the profile and the lineage know of each published table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from assay.core.files import as_file_name, read_json
from assay.lineage import Graph, Origin, Statement
from assay.record import Record
from assay.record.entries import CheckResult


@dataclass(frozen=True)
class DescribedColumn:
    name: str
    type: str
    comment: str | None
    profile: dict[str, Any] | None
    origin: Origin


@dataclass(frozen=True)
class Entry:
    name: str
    layer: str
    kind: str
    comment: str | None
    rows: int | None
    columns: list[DescribedColumn]
    checks: list[CheckResult]
    statements: list[Statement]
    parents: list[str]
    children: list[str]
    page: str | None

    @property
    def key(self) -> list[str]:
        """The columns that a check has proven unique in the whole table."""
        return next((check["key"] for check in self.checks if check["key"]), [])


def anchor(table: str) -> str:
    return as_file_name(table.lower())


def describe(out: Path, records: dict[str, Record], checks: list[CheckResult], graph: Graph) -> list[Entry]:
    """Gold first, since that is what a reader will use."""
    profiles = (read_json(out / "profile.json") or {}).get("tables", {})
    entries = []
    for layer, record in reversed(records.items()):
        for table, types in record.columns.items():
            name, comments = f"{layer}.{table}", record.comments.get(table, {})
            profile = profiles.get(name, {})
            is_current = profile.get("build_id") == record.build_id  # else it describes an earlier build
            figures = {column["name"]: column for column in profile["columns"]} if is_current else {}
            page = f"profiles/{as_file_name(name)}.html"
            entries.append(
                Entry(
                    name,
                    layer,
                    "table" if table in record.rows else "view",
                    comments.get(""),
                    record.rows.get(table, profile["rows"] if is_current else None),
                    [
                        DescribedColumn(
                            column,
                            type_,
                            comments.get(column),
                            figures.get(column),
                            graph.column(name, column),
                        )
                        for column, type_ in types.items()
                    ],
                    [check for check in checks if check["table"].lower() == name.lower()],
                    graph.statements(name),
                    graph.parents(name),
                    graph.children(name),
                    page if is_current and (out / "report" / page).exists() else None,
                )
            )
    return entries
