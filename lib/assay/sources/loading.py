"""Making an all-text table from a delivery's files, with the reader of their format."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from assay.checks.results import Result
from assay.core.database import Connection
from assay.core.errors import AssayError, nearest
from assay.record.entries import CheckResult, Load
from assay.sources.csv import delimited
from assay.sources.csv.layout import Layout
from assay.sources.delivery import Delivery
from assay.sources.spreadsheets import sheets
from assay.sources.spreadsheets.sheets import Sheets
from assay.sources.structured import jsonfiles, parquet, xmlrows
from assay.sources.structured.jsonrows import Json
from assay.sources.structured.parquet import Parquet
from assay.sources.structured.xmlrows import XmlRows
from assay.sources.target import Loaded, Target

Format = Layout | Json | Parquet | Sheets | XmlRows


def load(
    con: Connection,
    catalog: str,
    table: str,
    columns: Sequence[str],
    layout: Format,
    delivery: Delivery,
    out: Path,
    folder: Path,
    *,
    aliases: Mapping[str, str] | None = None,
    file_column: str | None = None,
    **options: Any,
) -> Loaded:
    """Make `<catalog>.<table>`, copying files to `folder` if need be. An error may leave a part."""
    _require_sound_names(columns, aliases or {}, file_column)
    if not any(file.table == table for file in delivery.files):
        sql = Target(con, catalog, table, columns, [], folder, file_column=file_column).create_empty()
        is_missing = table in delivery.missing
        return Loaded(sql, [], [missing_file(f"{catalog}.{table}", table, delivery)] if is_missing else [])
    with TemporaryDirectory(dir=folder) as scratch:
        files = delivery.files_of(out, table)
        target = Target(
            con, catalog, table, columns, files, Path(scratch), delivery.verified, aliases or {}, file_column
        )
        if isinstance(layout, XmlRows):
            loaded = xmlrows.load(target, layout, **options)
        elif isinstance(layout, Json):
            loaded = jsonfiles.load(target, layout, **options)
        elif isinstance(layout, Parquet):
            loaded = parquet.load(target, layout, **options)
        elif isinstance(layout, Sheets):
            loaded = sheets.load(target, layout, **options)
        else:
            loaded = delimited.load(target, layout, **options)
    delivery.paths(out, table)  # none was replaced while it was being read
    return loaded


def entry(
    loaded: Loaded,
    warnings: list[CheckResult],
    columns: Sequence[str],
    layout: Format,
    options: Mapping[str, Any],
    missing: str | None,
) -> Load:
    """For the record."""
    found: Load = {
        "files": loaded.files,
        "columns": list(columns),
        "file_column": options.get("file_column"),
        "format": type(layout).__name__,
        "layout": asdict(layout),
        "options": dict(options),
        "warnings": warnings,
        "skipped": list(loaded.skipped),
    }
    return {**found, "missing": missing} if missing else found


def missing_file(label: str, table: str, delivery: Delivery) -> Result:
    why = "was left out on request" if table in delivery.left_out else f"is missing from {delivery.label}"
    detail = f"{delivery.missing[table]} {why}, so this table is empty."
    return Result(label, "optional file", "warn", 1, 1, detail=detail)


def _require_sound_names(columns: Sequence[str], aliases: Mapping[str, str], file_column: str | None) -> None:
    names = [name.lower() for name in [*columns, file_column] if name]
    if isinstance(columns, str) or not columns or len(set(names)) < len(names):
        raise AssayError(
            "Give the columns as a list of names that differ from each other and from file_column."
        )
    for alias, column in aliases.items():
        if column not in columns:
            raise AssayError(
                f"The alias {alias!r} is for {column!r}, not a column. {nearest(column, columns)}"
            )
