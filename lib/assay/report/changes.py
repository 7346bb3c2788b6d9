"""The files and the rows that this run changed."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import duckdb

from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.layer.diff import Side, TableDiff, compare
from assay.privacy import Mask
from assay.record import Record
from assay.record.entries import LedgerEntry
from assay.record.kept_builds import build_before
from assay.record.run_summary import RunSummary
from assay.record.storage import attach_published
from assay.report.summary import is_from

MOST_ROWS = 300_000  # in all the tables that are compared, so that the report stays quick


@dataclass
class ChangedRows:
    since: str = ""  # when the build before was published
    tables: list[TableDiff] = field(default_factory=list)
    not_compared: list[str] = field(default_factory=list)


def of_files(run: RunSummary, records: dict[str, Record]) -> list[LedgerEntry]:
    bronze = records.get("bronze")
    if not bronze or not is_from(run, bronze):
        return []
    return [entry for entry in bronze.ledger if entry["status"] not in ("unchanged", "kept")]


def of_rows(con: Connection, out: Path, run: RunSummary, mask: Mask) -> ChangedRows | None:
    """In silver and gold, against the good build before. None if there is none to compare with."""
    new = [r for layer, r in reversed(mask.records.items()) if layer != "bronze" and is_from(run, r)]
    with suppress(AssayError, duckdb.Error):
        build, room = build_before(out, mask.records), MOST_ROWS
        found = ChangedRows(build.published_at)
        for record in new:
            layer, compared = record.layer, []
            if not (old := attach_published(con, build.folder(out), layer, f"old {layer}")):
                continue
            for table in sorted(
                record.rows.keys() & old.rows.keys(), key=lambda name: (record.rows[name], name)
            ):
                key, rows = f"{layer}.{table}".lower(), max(record.rows[table], old.rows[table])
                if table == "quarantine" or record.fingerprints.get(key) == old.fingerprints.get(key, ""):
                    continue
                if rows > room:
                    found.not_compared.append(mask.table(f"{layer}.{table}"))
                else:
                    compared.append(table)
                    room -= rows
            sides = Side(layer, record.checks), Side(f"old {layer}", old.checks)
            diffs = compare(con, layer, *sides, compared, with_examples=False) if compared else ()
            found.tables += (replace(each, name=mask.table(each.name)) for each in diffs)
        return found if new else None
    return None
