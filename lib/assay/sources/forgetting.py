"""`forget.json`: the files whose rows the next build of bronze is to leave out."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from assay.core.errors import AssayError, nearest
from assay.core.files import write_json
from assay.record import Record
from assay.record.entries import LedgerEntry
from assay.record.validation import read_as
from assay.sources import ledger
from assay.sources.files.listing import plain_name

FILE = "forget.json"


def pending(out: Path, bronze: Record | None) -> list[LedgerEntry]:
    """The entries of this bronze that are to be forgotten."""
    asked = read_as(list[LedgerEntry], out / FILE) or []
    marks = {(entry["table"], entry["name"], ledger.content(entry)) for entry in asked}
    return [e for e in _known(bronze) if (e["table"], e["name"], ledger.content(e)) in marks]


def request(out: Path, bronze: Record | None, files: Sequence[str]) -> list[LedgerEntry]:
    """Note these files, given by name, path or pattern, and their copies. If one is unknown, note none."""
    known = _known(bronze)
    if not known:
        raise AssayError("Bronze holds no file in this output folder, so there is nothing to forget.")
    named = [entry for file in files for entry in _named(known, file)]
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
