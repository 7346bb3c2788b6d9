"""The record that each layer carries in its schema `_assay`: what it read, ran, checked and counted."""

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import duckdb

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.sql_text import literal, quote

FORMAT_VERSION = 1
LAYERS = ("bronze", "silver", "gold")


@dataclass
class Record:
    """docs/output.md describes each field."""

    layer: str
    workbook: str
    build_id: str
    format_version: int = FORMAT_VERSION
    published_at: str | None = None
    notebook: str | None = None
    is_kept: bool = False
    code: dict[str, str] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    source: dict[str, Any] | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    statements: list[dict[str, Any]] = field(default_factory=list)
    checks: list[dict[str, Any]] = field(default_factory=list)
    trials: list[dict[str, Any]] = field(default_factory=list)
    loads: dict[str, dict[str, Any]] = field(default_factory=dict)
    accounts: dict[str, dict[str, Any]] = field(default_factory=dict)
    rows: dict[str, int] = field(default_factory=dict)
    starved: dict[str, str] = field(default_factory=dict)
    columns: dict[str, dict[str, str]] = field(default_factory=dict)
    comments: dict[str, dict[str, str]] = field(default_factory=dict)
    seeds: dict[str, dict[str, str]] = field(default_factory=dict)
    macros: list[dict[str, Any]] = field(default_factory=list)
    basis: dict[str, str | None] = field(default_factory=dict)
    changes: dict[str, dict[str, int]] = field(default_factory=dict)

    @property
    def settings(self) -> tuple[Any, ...]:
        """Two builds with equal settings should give tables of about the same size."""
        return (self.source or {}).get("location"), self.parameters

    def save(self, con: Connection) -> None:
        table = quote(self.layer, "_assay", "record")
        con.execute(f"CREATE SCHEMA IF NOT EXISTS {quote(self.layer, '_assay')}")
        con.execute(f"CREATE OR REPLACE TABLE {table} (field VARCHAR, value JSON)")
        values = [[name, json.dumps(value, default=str)] for name, value in asdict(self).items()]
        con.executemany(f"INSERT INTO {table} VALUES (?, ?)", values)

    @classmethod
    def load(cls, con: Connection, attached_as: str, file: str) -> "Record":
        try:
            rows = con.execute(
                f"SELECT field, value FROM {quote(attached_as, '_assay', 'record')}"
            ).fetchall()
        except duckdb.CatalogException:
            raise AssayError(
                f"{file} was not written by Assay. Move it, or use another output folder."
            ) from None
        return cls.of({name: json.loads(value) for name, value in rows}, file)

    @classmethod
    def of(cls, values: dict[str, Any], file: str) -> "Record":
        if values["format_version"] > FORMAT_VERSION:
            raise AssayError(f"{file} was written by a newer Assay. Upgrade Assay to open it.")
        return cls(**{f.name: values[f.name] for f in fields(cls) if f.name in values})


def columns_in(con: Connection, catalog: str, schema: str = "main") -> dict[str, dict[str, str]]:
    """For each table and view, its columns in order, with their types."""
    tables: dict[str, dict[str, str]] = {}
    for table, column, type_ in con.execute(
        "SELECT table_name, column_name, data_type FROM duckdb_columns()"
        f" WHERE database_name = {literal(catalog)} AND schema_name = {literal(schema)}"
        " ORDER BY table_name, column_index"
    ).fetchall():
        tables.setdefault(table, {})[column] = type_
    return tables


def comments_in(con: Connection, catalog: str) -> dict[str, dict[str, str]]:
    """For each table and view, the comments on its columns, and under "" its own."""
    tables: dict[str, dict[str, str]] = {}
    for table, column, comment in con.execute(
        """SELECT name, part, comment FROM (
            SELECT database_name, schema_name, table_name AS name, '' AS part, comment FROM duckdb_tables()
            UNION ALL SELECT database_name, schema_name, view_name, '', comment FROM duckdb_views()
            UNION ALL SELECT database_name, schema_name, table_name, column_name, comment
            FROM duckdb_columns()
        ) WHERE database_name = ? AND schema_name = 'main' AND comment IS NOT NULL""",
        [catalog],
    ).fetchall():
        tables.setdefault(table, {})[column] = comment
    return tables


def columns_of(con: Connection, target: str) -> dict[str, str]:
    """The columns of a statement's target, with their types; none if it does not exist."""
    return dict(
        con.execute(
            "SELECT column_name, data_type FROM duckdb_columns()"
            " WHERE lower(if(schema_name = 'main', database_name, schema_name) || '.' || table_name)"
            f" = {literal(target)} ORDER BY column_index"
        ).fetchall()
    )


def macros_in(con: Connection) -> list[dict[str, Any]]:
    rows = con.execute(
        "SELECT function_name, parameters, macro_definition FROM duckdb_functions()"
        " WHERE NOT internal AND macro_definition IS NOT NULL ORDER BY ALL"
    ).fetchall()
    return [{"name": name, "parameters": parameters, "sql": sql} for name, parameters, sql in rows]


def layer_file(out: Path, layer: str) -> Path:
    return out / f"{layer}.duckdb"


def attach_published(con: Connection, out: Path, layer: str, name: str | None = None) -> Record | None:
    """Attach a published layer read-only and return its record; None if there is no such layer."""
    path = layer_file(out, layer)
    if not path.exists():
        return None
    database.attach(con, path, name or layer)
    return Record.load(con, name or layer, path.name)


def attach_all(con: Connection, out: Path, layers: tuple[str, ...] = LAYERS) -> dict[str, Record]:
    return {layer: record for layer in layers if (record := attach_published(con, out, layer))}


def published_records(out: Path, layers: tuple[str, ...] = LAYERS) -> dict[str, Record]:
    with database.open_connection() as con:
        return attach_all(con, out, layers)


def require_same_workbook(records: dict[str, Record], workbook: str) -> None:
    if others := {record.workbook for record in records.values()} - {workbook}:
        raise AssayError(
            f"The output folder holds the {min(others)} workbook, which {workbook} would overwrite."
            " Use another output folder."
        )


def staleness(records: dict[str, Record]) -> list[str]:
    """A sentence for each layer that was built from an input which has since been replaced."""
    sentences = []
    for layer, record in records.items():
        newer = [
            name
            for name, built in record.inputs.items()
            if name in records and records[name].build_id != built
        ]
        if newer:
            sentences.append(
                f"{layer.capitalize()} is older than its input: {' and '.join(newer)} changed since."
            )
    return sentences


def describe_source(source: dict[str, Any] | None) -> str:
    """The line that stands above everything made from a source."""
    if source is None:
        return "Source: not recorded."
    if source["invented"]:
        return f"Source: an INVENTED sample shaped like {source['publisher']} data. Nothing in it is real."
    return f"Source: {source['label']}, files dated {source['date']}. {source['credit']}".strip()
