"""`forget.json`: the files whose rows the next build of bronze is to leave out."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from assay.core.errors import AssayError, nearest
from assay.core.files import write_json
from assay.record import Record
from assay.record.entries import LedgerEntry
from assay.record.validation import read_as
from assay.sources import ledger
from assay.sources.delivery import Delivery
from assay.sources.files.listing import plain_name

FILE = "forget.json"


def pending(out: Path, bronze: Record | None) -> list[LedgerEntry]:
    """The entries of this bronze that are to be forgotten."""
    asked = read_as(list[LedgerEntry], out / FILE) or []
    marks = {(entry["table"], entry["name"], ledger.content(entry)) for entry in asked}
    return [e for e in _known(bronze) if (e["table"], e["name"], ledger.content(e)) in marks]


def request(
    out: Path, bronze: Record | None, files: Sequence[str], table: str | None = None
) -> list[LedgerEntry]:
    """Note these files, given by name, path or pattern, and their copies. If one is unknown, note none."""
    known = _known(bronze)
    if not bronze or not known:
        raise AssayError("Bronze holds no file in this output folder, so there is nothing to forget.")
    homes = _homes(bronze, Delivery.current(out))
    if table and table not in homes:
        raise AssayError(f"Bronze has no table {table!r}. {nearest(table, homes)}")
    known = [entry for entry in known if table in (None, entry["table"])]
    named = [entry for file in files for entry in _of_one_source(known, file, homes)]
    originals = {(entry["table"], entry["name"]) for entry in named}
    chosen = [
        entry
        for entry in known
        if entry in named or (entry["status"] == "copy" and (entry["table"], entry["same_as"]) in originals)
    ]
    write_json(out / FILE, [*(entry for entry in pending(out, bronze) if entry not in chosen), *chosen])
    return chosen


def settle(out: Path, bronze: Record) -> None:
    """Keep only what this newly published bronze has yet to forget."""
    if left := pending(out, bronze):
        write_json(out / FILE, left)
    else:
        (out / FILE).unlink(missing_ok=True)


def _known(bronze: Record | None) -> list[LedgerEntry]:
    entries = ledger.entries_of(bronze) if bronze else []
    return [entry for entry in entries if entry["status"] in (*ledger.WITH_ROWS, "copy")]


def _homes(bronze: Record, delivery: Delivery | None) -> dict[str, str]:
    """The source of each table."""
    added = delivery.asked.get("added", []) if delivery else []
    homes = {table: more["source"] for more in added for table in more["files"]}
    return {entry["table"]: homes.get(entry["table"], bronze.location or "") for entry in _known(bronze)}


def _of_one_source(known: Sequence[LedgerEntry], name: str, homes: Mapping[str, str]) -> list[LedgerEntry]:
    """Two sources may well give their files the same names. A path into one of them tells which is meant."""
    path = Path(name).resolve()
    around = [home for home in homes.values() if Path(name).parent.parts and path.is_relative_to(home)]
    home = max(around, key=len, default=None)
    found = _named([entry for entry in known if home in (None, homes[entry["table"]])], name)
    tables = {homes[entry["table"]]: entry["table"] for entry in found}
    if len(tables) > 1:
        raise AssayError(
            f"{name!r} names files from several sources, of the tables {' and '.join(tables.values())}."
            " Give its path, or its table with --table."
        )
    return found


def _named(known: Sequence[LedgerEntry], name: str) -> list[LedgerEntry]:
    """`name` may have more folders before it than the ledger has, as a path has."""
    parts = plain_name(Path(name).as_posix()).split("/")
    found: list[LedgerEntry] = []
    for plain in ("/".join(parts[start:]) for start in range(len(parts))):
        found = found or [entry for entry in known if plain_name(entry["name"]) == plain]
    # A pattern keeps its folders: without them, `2023/*` would match every file.
    found = found or [entry for entry in known if fnmatchcase(plain_name(entry["name"]), "/".join(parts))]
    if not found:
        raise AssayError(f"Bronze holds no file {name!r}. {nearest(name, [e['name'] for e in known])}")
    return found
