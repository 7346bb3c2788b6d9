"""The files and the rows that this run changed."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import duckdb

from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.layer.diff import Side, TableDiff, compare
from assay.privacy import Mask
from assay.record import Record, published_records
from assay.record.entries import LedgerEntry
from assay.record.kept_builds import Build, builds_before
from assay.record.run_summary import RunSummary
from assay.record.storage import attach_published
from assay.report.summary import is_from
from assay.sources import ledger

MOST_ROWS = 300_000  # in all the tables that are compared, so that the report stays quick


@dataclass
class ChangedRows:
    since: str = ""  # when the build before was published
    tables: list[TableDiff] = field(default_factory=list)
    not_compared: list[str] = field(default_factory=list)


def _last_reported(out: Path, records: dict[str, Record]) -> Build | None:
    """What was published by hand since has had no report, so to the reader it is news."""
    return min(builds_before(out, records), key=lambda build: build.made_by == "by hand", default=None)


def of_files(out: Path, run: RunSummary, records: dict[str, Record]) -> list[LedgerEntry]:
    bronze, build = records.get("bronze"), _last_reported(out, records)
    if not bronze or not is_from(run, bronze):
        return []
    old = build and published_records(build.folder(out), ("bronze",)).get("bronze")
    entries = ledger.judged_against(old, bronze) if old and old.ledger else bronze.ledger
    return [entry for entry in entries if entry["status"] not in ("unchanged", "kept")]


def of_rows(con: Connection, out: Path, run: RunSummary, mask: Mask) -> ChangedRows | None:
    """In silver and gold, against the last run's build. None if there is none to compare with."""
    new = [r for layer, r in reversed(mask.records.items()) if layer != "bronze" and is_from(run, r)]
    if not (new and (build := _last_reported(out, mask.records))):
        return None
    with suppress(AssayError, duckdb.Error):
        found, room = ChangedRows(build.published_at), MOST_ROWS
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
        return found
    return None
