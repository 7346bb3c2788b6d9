"""The ledger of bronze's files: which are new, changed, gone or copies, told by their content."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from assay.core.errors import AssayError
from assay.core.files import checksum, state_of, timestamp
from assay.core.formatting import counted
from assay.record import Record
from assay.record.entries import FileStatus, LedgerEntry, SourceFile
from assay.sources.delivery import Delivery
from assay.sources.files import archives
from assay.sources.files.archives import File
from assay.sources.files.listing import plain_name
from assay.sources.ordering import file_order, is_next_in_series, issue_of

WITH_ROWS = ("new", "changed", "unchanged", "renamed", "kept")
NO_NEWS = "No file is new, changed or gone."
_SHOWN_NAMES = 5


@dataclass(frozen=True)
class Reconciled:
    entries: list[LedgerEntry]
    held: dict[str, str]  # files whose rows the last build has: the name that they had, and the one they have


def is_by_name(options: Mapping[str, Any]) -> bool:
    """Of the options of `load`: whether a file that equals another day's is no copy of it."""
    return bool(options.get("by_name"))


def reading_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `load` that are about reading a file, and not about the ledger."""
    return {name: value for name, value in options.items() if name not in ("history", "by_name")}


def entries_of(bronze: Record, table: str | None = None) -> list[LedgerEntry]:
    """A bronze from before the ledger knows its files by name, size and date."""
    entries = bronze.ledger or [
        LedgerEntry(
            table=f["table"],
            name=f["name"],
            status="new",
            size=f["size"],
            date=f["date"],
            checksums=[],
            state="",
        )
        for f in (bronze.source["files"] if bronze.source else [])
        if f["table"] in bronze.loads
    ]
    return [entry for entry in entries if table in (None, entry["table"])]


def files_read(bronze: Record) -> list[SourceFile]:
    """Those whose rows bronze has, in their order. For a table not yet loaded, those delivered."""
    if not bronze.source:
        return []
    origins = {file["name"]: file["origin"] for file in bronze.source["files"]}
    read = [
        SourceFile(
            table=entry["table"],
            name=entry["name"],
            size=entry["size"],
            date=entry["date"],
            origin=origins.get(entry["name"], "an earlier delivery"),
        )
        for entry in entries_of(bronze)
        if entry["status"] in WITH_ROWS
    ]
    waiting = [file for file in bronze.source["files"] if file["table"] not in bronze.loads]
    tables = [*dict.fromkeys(file["table"] for file in bronze.source["files"]), *sorted(bronze.loads)]
    return sorted([*read, *waiting], key=lambda file: tables.index(file["table"]))


def file_names(bronze: Record) -> list[str]:
    """As a `file_column` has them."""
    labels, files = defaultdict(list), files_read(bronze)
    names = {file["name"] for file in files}
    for table, load in bronze.loads.items():
        for label in (file["name"] for file in load["files"] if load["file_column"]):
            labels[table, file_of(label, names)].append(label)
    return [label for file in files for label in labels.get((file["table"], file["name"]), [file["name"]])]


def file_of(label: str, names: Container[str] = ()) -> str:
    """The file of a row. A spreadsheet's label has its sheet too, as in `sales.xlsx [March]`.

    `names` are known to be files, though one may end like a sheet.
    """
    file, bracket, _ = label.rpartition(" [")
    return file if bracket and label.endswith("]") and label not in names else label


def identified(
    table: str, files: Sequence[File], known: Iterable[LedgerEntry], *, keeps_rows: bool = False
) -> list[LedgerEntry]:
    """An entry for each file. One that has not been touched since it was `known` is not read for that."""
    by_state, entries = {entry["state"]: entry["checksums"] for entry in known}, []
    for path, name in files:
        state, on_disk = state_of(path), path.stat()
        checksums = by_state.get(state) or [_checksum(path)]
        # A table's only file has nothing to be compared with, and unpacking a large one is slow.
        if archives.compression(path.name) and len(checksums) == 1 and (keeps_rows or len(files) > 1):
            checksums = [*checksums, _unpacked_checksum(path)]
        date = timestamp(on_disk.st_mtime_ns // 10**9)
        entries.append(
            LedgerEntry(
                table=table,
                name=name,
                status="new",
                size=on_disk.st_size,
                date=date,
                modified_ns=on_disk.st_mtime_ns,
                checksums=checksums,
                state=state,
            )
        )
    return entries


def without_copies(
    delivery: Delivery, identify: Callable[[str], list[LedgerEntry]], by_name: Collection[str] = ()
) -> Delivery:
    """As a first run reads it: a second download of a file is left out. `identify` is given a table."""
    tables = {file.table for file in delivery.files}
    entries = (e for t in tables for e in reconcile([], identify(t), by_name=t in by_name).entries)
    copies = {(entry["table"], entry["name"]) for entry in entries if entry["status"] == "copy"}
    return replace(delivery, files=[f for f in delivery.files if (f.table, f.name) not in copies])


def _checksum(path: Path) -> str:
    try:
        return checksum(path)
    except OSError as error:
        raise AssayError(f"Reading {path.name} failed: {error.strerror}.") from None


def _unpacked_checksum(path: Path) -> str:
    with archives.open_bytes(path, path.name) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content(entry: LedgerEntry) -> str:
    return entry["checksums"][-1] if entry["checksums"] else entry["name"]


def _named_content(entry: LedgerEntry) -> str:
    return f"{content(entry)} {issue_of(entry['name'])}"


def reconcile(
    before: Sequence[LedgerEntry],
    delivered: Sequence[LedgerEntry],
    forgotten: Collection[str] = (),
    *,
    keeps_rows: bool = False,
    by_name: bool = False,
) -> Reconciled:
    """One table's ledger, from the one `before`, the files that are there now, and the names to forget.

    With `by_name`, a file's name is part of what it says: an equal file of another day is no copy.
    """
    says = _named_content if by_name else content
    before = _with_checksums_of(delivered, before)
    dropped = _forgotten(before, delivered, forgotten)
    left_lying = {entry["state"] for entry in dropped}
    present = {_identity(entry): entry for entry in delivered if entry["state"] not in left_lying}
    known = {
        _identity(entry): entry
        for entry in before
        if entry["status"] in (*WITH_ROWS, "copy") and entry["name"] not in forgotten
    }
    absent = [entry for identity, entry in known.items() if identity not in present]
    holders = {says(entry): entry for entry in known.values() if entry["status"] in WITH_ROWS}
    remembered = [e for e in absent if keeps_rows and says(e) in holders and _outlasts_its_file(e)]
    files = {entry["name"]: entry for entry in [*present.values(), *remembered]}
    ordered = [files[name] for name in file_order(files)]
    originals = _originals(ordered, holders, says)
    entries = []
    for file in ordered:
        was, holder = known.get(_identity(file)), holders.get(says(file))
        entries.append(_judged(file, was, holder, originals[says(file)], _identity(file) in present))
    gone = [e for e in absent if e["status"] in WITH_ROWS and says(e) not in originals]
    return Reconciled(
        [*entries, *(_as(entry, "gone", entry.get("rows")) for entry in gone), *dropped],
        {holder["name"]: originals[same] for same, holder in holders.items() if same in originals},
    )


def _identity(entry: LedgerEntry) -> str:
    """A file stays the same one when it is compressed where it lies."""
    return _plain(entry["name"])


@cache
def _plain(name: str) -> str:
    return plain_name(name)


def _as(entry: LedgerEntry, status: FileStatus, rows: int | None) -> LedgerEntry:
    entry = entry.copy()
    entry["status"] = status
    entry.pop("rows", None)
    entry.pop("rows_before", None)
    entry.pop("same_as", None)
    if rows is not None:
        entry["rows"] = rows
    return entry


def _with_checksums_of(delivered: Sequence[LedgerEntry], before: Sequence[LedgerEntry]) -> list[LedgerEntry]:
    """The last build may have taken fewer checksums of the same bytes, or none."""

    def marks(entry: LedgerEntry) -> list[object]:
        return [*entry["checksums"][:1], (entry["name"], entry["size"], entry["date"])]

    now = {mark: entry["checksums"] for entry in delivered for mark in marks(entry)}
    return [{**entry, "checksums": now.get(marks(entry)[0], entry["checksums"])} for entry in before]


def _forgotten(
    before: Sequence[LedgerEntry], delivered: Sequence[LedgerEntry], names: Collection[str]
) -> list[LedgerEntry]:
    """A forgotten file that is left in the folder stays forgotten, until it is delivered again."""
    lying = {mark: entry["state"] for entry in delivered for mark in (entry["state"], _delivery(entry))}
    found = []
    for entry in before:
        state = lying.get(entry["state"]) or (entry["state"] and lying.get(_delivery(entry), ""))
        if entry["name"] in names or (entry["status"] == "forgotten" and state):
            rows = 0 if entry["status"] == "forgotten" else entry.get("rows")
            found.append(_as({**entry, "state": state}, "forgotten", rows))
    return found


def _delivery(entry: LedgerEntry) -> object:
    """Unlike a file's state, it outlasts a new owner or mode, and a backup's hard link."""
    return entry["name"], content(entry), entry.get("modified_ns")


def _outlasts_its_file(entry: LedgerEntry) -> bool:
    """Tuesday's file tells of Tuesday even if it equals Monday's. A second download tells nothing."""
    return entry["status"] != "copy" or is_next_in_series(entry["same_as"], entry["name"])


def _originals(
    ordered: Sequence[LedgerEntry], holders: dict[str, LedgerEntry], says: Callable[[LedgerEntry], str]
) -> dict[str, str]:
    """For each content, the one name under which it is read."""
    alike = defaultdict(list)
    for place, entry in enumerate(ordered):
        alike[says(entry)].append(place)
    originals = {}
    for same, places in alike.items():
        held = [p for p in places if same in holders and _identity(ordered[p]) == _identity(holders[same])]
        # A copy's name is its original's with something added.
        chosen = held[0] if held else min(places, key=lambda place: len(_identity(ordered[place])))
        for place in places:
            # Where a series comes back to what it was, that is news, and must outrank the files between.
            is_return = any(says(entry) != same for entry in ordered[chosen:place])
            if is_return and is_next_in_series(ordered[chosen]["name"], ordered[place]["name"]):
                chosen = place
        originals[same] = ordered[chosen]["name"]
    return originals


def _judged(
    file: LedgerEntry, was: LedgerEntry | None, holder: LedgerEntry | None, original: str, is_present: bool
) -> LedgerEntry:
    """`was` had this file's name in the last build, and `holder` had its content."""
    rows = holder.get("rows") if holder else None
    had_other_rows = bool(was and was["status"] in WITH_ROWS and content(was) != content(file))
    if file["name"] != original:
        entry = _as(file, "copy", None)
        entry["same_as"] = original
    elif not is_present:
        entry = _as(file, "kept", rows)
    elif had_other_rows:
        entry = _as(file, "changed", rows)
    elif holder and _identity(holder) != _identity(file):
        entry = _as(file, "renamed", rows)
        entry["same_as"] = holder["name"]
    else:
        entry = _as(file, "unchanged" if holder else "new", rows)
    if was and had_other_rows and "rows" in was:
        entry["rows_before"] = was["rows"]
    return entry


def judged_against(old: Record, bronze: Record) -> list[LedgerEntry]:
    """The ledger of `bronze`, in which a file is unchanged only if it is so since an `old` build too."""
    before = {(entry["table"], _identity(entry)): entry for entry in old.ledger}
    entries = []
    for entry in bronze.ledger:
        was = before.get((entry["table"], _identity(entry)))
        is_news = entry["status"] == "unchanged" and not (was and {*was["checksums"]} & {*entry["checksums"]})
        entries.append(_as(entry, "changed" if was else "new", entry.get("rows")) if is_news else entry)
    return entries


def just_forgotten(bronze: Record) -> set[str]:
    """The tables that have lost rows on request since the build before."""
    return {e["table"] for e in bronze.ledger if e["status"] == "forgotten" and e.get("rows") != 0}


def listed(entries: Sequence[LedgerEntry]) -> str:
    """The first few files, each with what there is to say of it."""
    files = [*dict.fromkeys(map(_described, entries))]  # several tables may come from one archive
    more = f" and {len(files) - _SHOWN_NAMES:,} more" if len(files) > _SHOWN_NAMES else ""
    return ", ".join(files[:_SHOWN_NAMES]) + more


def _described(entry: LedgerEntry) -> str:
    facts = [counted(entry["rows"], "row")] if "rows" in entry else []
    if "same_as" in entry:
        facts.append(f"{'a copy of' if entry['status'] == 'copy' else 'was'} {entry['same_as']}")
    if "rows_before" in entry:
        facts.append(f"in the place of {counted(entry['rows_before'], 'row')}")
    return f"{entry['name']} ({', '.join(facts)})" if facts else entry["name"]


def news(bronze: Record, previous: Record | None) -> list[str]:
    """A line for each kind of change among the files since the last build."""
    kept = {(e["table"], e["name"]) for e in (previous.ledger if previous else []) if e["status"] == "kept"}
    headings: dict[FileStatus, str] = {
        "new": "New",
        "changed": "Changed",
        "renamed": "Renamed",
        "copy": "Not read twice",
        "kept": "Gone, rows kept",
        "gone": "Gone, rows dropped",
        "forgotten": "Forgotten",
    }
    told = [e for e in bronze.ledger if e["status"] != "kept" or (e["table"], e["name"]) not in kept]
    groups = {heading: [e for e in told if e["status"] == status] for status, heading in headings.items()}
    lines = [f"{heading}: {listed(entries)}." for heading, entries in groups.items() if entries]
    return lines if lines or not bronze.ledger else [NO_NEWS]
