"""Everything that the record, the profile and the lineage know of each published table."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from assay import database
from assay.database import Connection
from assay.files import as_file_name, read_json
from assay.record import Record

_COLUMNS = """
SELECT table_name, column_name, data_type, comment FROM duckdb_columns()
WHERE database_name = ? AND schema_name = 'main' ORDER BY table_name, column_index"""
_COMMENTS = """
SELECT table_name, comment FROM duckdb_tables() WHERE database_name = $1 AND schema_name = 'main'
UNION ALL
SELECT view_name, comment FROM duckdb_views() WHERE database_name = $1 AND schema_name = 'main'"""


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    comment: str | None
    profile: dict[str, Any] | None
    origin: Any


@dataclass(frozen=True)
class Entry:
    name: str
    layer: str
    kind: str
    comment: str | None
    rows: int | None
    columns: list[Column]
    checks: list[dict[str, Any]]
    statements: list[Any]
    parents: list[str]
    children: list[str]
    page: str | None

    @property
    def key(self) -> list[str]:
        """The columns that a check has proven unique in the whole table."""
        whole = re.compile(r"unique(_combination_of_columns)?\([^()\[\]]*\)")
        proven = [c for c in self.checks if whole.fullmatch(c["name"]) and c["examined"] and not c["failed"]]
        return proven[0]["columns"] if proven else []


def anchor(table: str) -> str:
    return as_file_name(table.lower())


def describe(
    con: Connection, out: Path, records: dict[str, Record], checks: list[dict[str, Any]], graph: Any
) -> list[Entry]:
    """Gold first, since that is what a reader will use."""
    profiles = (read_json(out / "profile.json") or {}).get("tables", {})
    entries = []
    for layer, record in reversed(records.items()):
        comments = dict(con.execute(_COMMENTS, [layer]).fetchall())
        columns = con.execute(_COLUMNS, [layer]).fetchall()
        for table, kind in database.relations(con, layer).items():
            name = f"{layer}.{table}"
            profile = profiles.get(name, {})
            is_current = profile.get("build_id") == record.build_id  # else it describes an earlier build
            figures = {column["name"]: column for column in profile["columns"]} if is_current else {}
            page = f"profiles/{as_file_name(name)}.html"
            entries.append(
                Entry(
                    name,
                    layer,
                    kind,
                    comments[table],
                    record.rows.get(table, profile["rows"] if is_current else None),
                    [
                        Column(column, type_, comment, figures.get(column), graph.column(name, column))
                        for owner, column, type_, comment in columns
                        if owner == table
                    ],
                    [check for check in checks if check["table"].lower() == name.lower()],
                    graph.statements(name),
                    graph.parents(name),
                    graph.children(name),
                    page if is_current and (out / "report" / page).exists() else None,
                )
            )
    return entries
