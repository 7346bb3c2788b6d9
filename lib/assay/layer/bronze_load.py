"""Loading one bronze table by its ledger: which files to read, and whose rows to take from the last build."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from assay.checks.results import Result
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.files import digest
from assay.core.formatting import as_text
from assay.core.sql_text import literal, quote
from assay.layer.history import history_rows
from assay.layer.reuse import Reuse
from assay.record import Record, seals
from assay.record.entries import LedgerEntry, Load, LoadedFile, SkippedLine
from assay.sources import forgetting, ledger, loading
from assay.sources.csv.header import bind
from assay.sources.delivery import Delivery
from assay.sources.structured.outer_values import with_differences
from assay.sources.target import Loaded


def file_column(columns: Sequence[str], options: Mapping[str, Any]) -> str | None:
    """History goes by each row's file, so it has a column for that even if none was asked for."""
    if options.get("file_column") or not options.get("history"):
        return options.get("file_column")
    return "source_file" if "file" in map(str.lower, columns) else "file"


@dataclass(frozen=True)
class LoadRequest:
    """The arguments of `load`."""

    table: str
    columns: Sequence[str]
    layout: loading.Format
    options: Mapping[str, Any]

    @classmethod
    def of(
        cls, table: str, columns: Sequence[str], layout: loading.Format, options: Mapping[str, Any]
    ) -> "LoadRequest":
        if options.get("history") not in (None, True, False):
            raise AssayError(f"history is True or False, not {options['history']!r}.")
        if options.get("history"):
            options = {**options, "file_column": file_column(columns, options)}
        return cls(table, columns, layout, options)

    @property
    def has_history(self) -> bool:
        return bool(self.options.get("history"))

    @property
    def recipe(self) -> str:
        return digest([self.columns, asdict(self.layout), self.options])

    def is_as(self, load: Load) -> bool:
        return self.recipe == digest([load["columns"], load["layout"], load["options"]])


@dataclass(frozen=True)
class Intake:
    loaded: Loaded
    entries: list[LedgerEntry]
    fingerprint: str
    missing: str | None  # the optional file for want of which the table is empty
    is_reused: bool = False


def take_in(
    con: Connection,
    request: LoadRequest,
    delivery: Delivery,
    out: Path,
    scratch: Path,
    previous: Record | None,
    reuse: Reuse,
) -> Intake:
    """Make the table. `previous` is the published bronze, if this one continues it."""
    table = request.table
    found = _reconciled(request, delivery, out, previous)
    with_rows = [entry for entry in found.entries if entry["status"] in ledger.WITH_ROWS]
    load = previous.loads.get(table) if previous and request.has_history else None
    is_as_read = bool(load and request.is_as(load) and not seals.is_broken(out, "bronze"))
    held = _to_take_over(found, ledger.entries_of(previous, table), is_as_read) if previous and load else {}
    taken_over = set(held.values())
    to_read = [entry for entry in with_rows if entry["name"] not in taken_over]
    fingerprint = digest([request.recipe, [(entry["name"], ledger.content(entry)) for entry in with_rows]])
    is_reused = False
    if previous and table in previous.loads and to_read and not held:
        is_reused = reuse.take(f"bronze.{table}".lower(), reuse.recipe(fingerprint))
    if previous and is_reused:
        loaded = _as_before(previous, table)
    else:
        if not held:
            reuse.free(table)
        loaded = _read(con, request, delivery, out, scratch, to_read, held)
    counts, names = Counter[str](), {entry["name"] for entry in with_rows}
    for file in (file for file in loaded.files if "rows" in file):
        counts[ledger.file_of(file["name"], names)] += file["rows"]
    for entry in (entry for entry in to_read if entry["name"] in counts):
        entry["rows"] = counts[entry["name"]]
    if previous and table in previous.loads:
        every = _with_held_files(loaded, with_rows, load, held) if load and held else loaded
        _require_none_hidden(every, previous.loads[table])
    if not (previous and load and held):
        loaded = with_differences(f"bronze.{table}", loaded)
        return Intake(loaded, found.entries, fingerprint, delivery.missing.get(table), is_reused)

    values = held_values(load, request.columns, request.options)
    history_rows.add(con, table, values, request.options["file_column"], held)
    # What held rows are depends on how they were once read, so the fingerprint goes on from the last one.
    was = previous.fingerprints.get(f"bronze.{table}".lower()) or previous.build_id
    had = (e["name"] for e in ledger.entries_of(previous, table) if e["status"] in ledger.WITH_ROWS)
    is_same = is_as_read and not to_read and held == {name: name for name in had}
    loaded = with_differences(f"bronze.{table}", _with_held_files(loaded, with_rows, load, held))
    return Intake(loaded, found.entries, was if is_same else digest([fingerprint, was]), None)


def _require_none_hidden(loaded: Loaded, before: Load) -> None:
    """People hide last month's sheet to tidy up, not to delete its rows. The file may have a new name."""

    def sheet(label: str) -> str:
        return label.removeprefix(ledger.file_of(label))

    had, has = ({file["name"] for file in files} for files in (before["files"], loaded.files))
    gone = {*map(sheet, had - has)} - {*map(sheet, has - had)}
    if lost := [label for label in loaded.hidden if label in had or sheet(label) in gone]:
        raise AssayError(
            f"{as_text(', '.join(lost))} is hidden now, and the last build has its rows. In the bronze"
            " notebook, give Sheets hidden=True to go on reading it, or name it in ignore=[…] to drop them."
        )


def _as_before(previous: Record, table: str) -> Loaded:
    load, target = previous.loads[table], f"bronze.{table}".lower()
    *_, made = (entry for entry in previous.statements if entry["target"] == target and entry["generated"])
    warnings = [*map(Result.of, load["warnings"])]
    return Loaded(made["sql"], load["files"], warnings, skipped=load.get("skipped", []))


def _reconciled(
    request: LoadRequest, delivery: Delivery, out: Path, previous: Record | None
) -> ledger.Reconciled:
    table = request.table
    before = ledger.entries_of(previous, table) if previous else []
    files = [] if table in delivery.quiet or table in delivery.missing else delivery.files_of(out, table)
    delivered = ledger.identified(table, files, before, keeps_rows=request.has_history)
    folder = delivery.folder_of(table)
    for entry in delivered:
        entry["folder"] = folder
    forgotten = {entry["name"] for entry in forgetting.pending(out, previous) if entry["table"] == table}
    by_name = ledger.is_by_name(request.options)
    return ledger.reconcile(before, delivered, forgotten, keeps_rows=request.has_history, by_name=by_name)


def _to_take_over(
    found: ledger.Reconciled, before: Sequence[LedgerEntry], is_as_read: bool
) -> dict[str, str]:
    """When the way of reading has changed, or the rows were edited, every file that can be read again is.

    So is one that has come back, since that may have happened while it was away.
    """
    absent, was_absent = (
        {e["name"] for e in each if e["status"] == "kept"} for each in (found.entries, before)
    )
    return {
        old: new for old, new in found.held.items() if new in absent or (is_as_read and old not in was_absent)
    }


def _read(
    con: Connection,
    request: LoadRequest,
    delivery: Delivery,
    out: Path,
    scratch: Path,
    entries: Sequence[LedgerEntry],
    held: Mapping[str, str],
) -> Loaded:
    table, names = request.table, {entry["name"] for entry in entries}
    chosen = replace(
        delivery,
        files=[file for file in delivery.files if file.table == table and file.name in names],
        # An archive that was unpacked for its checksum has proved to be whole.
        verified=delivery.verified or all(len(entry["checksums"]) > 1 for entry in entries),
        missing={} if held else delivery.missing,
    )
    options = ledger.reading_options(request.options)
    return loading.load(
        con, "bronze", table, request.columns, request.layout, chosen, out, scratch, **options
    )


def held_values(load: Load, columns: Sequence[str], options: Mapping[str, Any]) -> dict[str, str]:
    """For each column that a table is to have, SQL for its value in the table that `load` made."""
    had = dict(
        zip(bind(load["columns"], columns, options.get("aliases") or {}), load["columns"], strict=True)
    )
    values = {name: quote(had[name]) if name in had else "CAST(NULL AS VARCHAR)" for name in columns}
    if not load["file_column"] and len(load["files"]) > 1:
        raise AssayError(
            "The last build has no file_column, so it cannot tell which rows came from the files"
            " that are gone. Put them back for one run with history=True."
        )
    file = quote(load["file_column"]) if load["file_column"] else literal(load["files"][0]["name"])
    return {**values, options["file_column"]: file}


def _with_held_files(
    loaded: Loaded, entries: Sequence[LedgerEntry], load: Load, held: Mapping[str, str]
) -> Loaded:
    """What the record says of a file stays for as long as its rows do."""
    lines, places = load.get("skipped", []), {entry["name"]: place for place, entry in enumerate(entries)}
    now = history_rows.relabelled(
        [*(f["name"] for f in load["files"]), *(line["file"] for line in lines)], held
    )
    files: list[LoadedFile] = [{**f, "name": now[f["name"]]} for f in load["files"] if f["name"] in now]
    skipped: list[SkippedLine] = [
        {**line, "file": now[line["file"]]} for line in lines if line["file"] in now
    ]
    files = sorted([*files, *loaded.files], key=lambda f: places.get(ledger.file_of(f["name"], places), 0))
    return replace(loaded, files=files, skipped=[*skipped, *loaded.skipped])
