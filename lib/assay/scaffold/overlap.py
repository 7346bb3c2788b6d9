"""Whether a source that is added is one that the workbook reads already, lies in one, or holds one."""

import glob
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from assay.core import urls
from assay.core.added_sources import AddedSource
from assay.core.errors import AssayError
from assay.core.formatting import as_text
from assay.core.workbook import Workbook
from assay.scaffold import existing
from assay.scaffold.surveying.file_options import is_named
from assay.scaffold.surveying.parts import ending
from assay.sources import copies
from assay.sources.files import listing
from assay.sources.files.archives import File
from assay.sources.settings import location_of
from assay.sources.spreadsheets import cells
from assay.sources.spreadsheets.sheets import is_among


class Overlap(NamedTuple):
    home: AddedSource | None  # the workbook's source that the added one is, or is a part of
    claimed: list[str]  # patterns for all else in that
    shared: Sequence[str] = ()  # those of the files that are read already, and have a sheet to add
    is_in_all: bool = True  # whether each of those files has it


def overlap(workbook: Workbook, out: Path, source: str | Path, sheets: Sequence[str]) -> Overlap:
    location = location_of(source)
    for home in existing.sources(workbook, out):
        named = name_of(workbook, out, home)
        own = location_of(named)
        if Path(own).is_absolute() and Path(location).is_relative_to(own):
            if found := _on_disk(workbook, home, own, source, sheets):
                return found
        elif own == location and (not urls.is_http(own) or _is_same_file(named, str(source))):
            return Overlap(home, _claimed_at_url(workbook, home, str(source)))
    return Overlap(None, [])


def read_inside(workbook: Workbook, out: Path, source: str | Path) -> list[str]:
    """Patterns for the workbook's sources that lie within this one."""
    folder = Path(location_of(source))
    named = (name_of(workbook, out, home) for home in existing.sources(workbook, out))
    inside = (path for path in map(Path, map(location_of, named)) if folder in path.parents)
    return [f"/{glob.escape(path.relative_to(folder).as_posix())}" for path in inside if path.is_absolute()]


def name_of(workbook: Workbook, out: Path, home: AddedSource) -> str:
    """The workbook's own source has no name in its entry, since a run may give another."""
    return home["source"] or existing.own_source(workbook, out)


def is_one_file(location: str) -> bool:
    return Path(location).is_file() and listing.is_data(location) and not listing.is_zip(location)


def _is_same_file(known: str, url: str) -> bool:
    """Of two URLs that differ in no more than their logins and queries."""
    return urlsplit(known).query in (urlsplit(url).query, urlsplit(urls.storable(url)).query)


def _claimed_at_url(workbook: Workbook, home: AddedSource, url: str) -> list[str]:
    read = list(chain(*home["files"].values()))
    if urls.is_http(url) and listing.matches(copies.file_name(url), read):
        raise AssayError(
            f"{workbook.name} already reads {urls.storable(url)}. If the query names another"
            " file, write what differs as a variable of its own, as in ?year=${YEAR}."
        )
    return [*read, *home["ignore"]]


def _on_disk(
    workbook: Workbook, home: AddedSource, own: str, source: str | Path, sheets: Sequence[str]
) -> Overlap | None:
    """None if a run of `home`, which is at `own`, sees no file of this source."""
    root, added = Path(own), Path(location_of(source))
    folder = added.parent if added.is_file() else added
    if root in folder.parents and listing.is_ignored(folder.relative_to(root).as_posix(), home["ignore"]):
        return None
    entries, read = listing.entries(root), list(chain(*home["files"].values()))
    names = [entry.name for entry in entries if entry.path.is_relative_to(added)]
    if not names:
        return None
    ignored = home["ignore"] if root == added else []  # those are added only if they are named
    new = {name for name in names if not (listing.matches(name, read) or listing.is_ignored(name, ignored))}
    having = {entry.name for entry in entries if sheets and _has_sheet(entry, sheets)}
    shared = [each for each in read if any(listing.matches(name, [each]) for name in having & {*names})]
    reread = {entry.name for entry in entries if listing.matches(entry.name, shared)}
    if not shared and (not new or is_one_file(own)):  # one file is read whatever it is called
        raise _nothing_new(workbook, home, source, names)
    _require_unread(workbook, home, shared, sheets)
    others = (glob.escape(entry.name) for entry in entries if entry.name not in new | (reread & having))
    old = [*(pattern for pattern in read if pattern not in shared), *others]
    is_folder = root.is_dir() or listing.is_zip(own)
    claimed = [*(f"/{pattern}" if is_folder else pattern for pattern in old), *ignored]
    return Overlap(home, claimed, [*dict.fromkeys(shared)], reread <= having)


def _require_unread(workbook: Workbook, home: AddedSource, shared: list[str], sheets: Sequence[str]) -> None:
    for table, name in existing.sheets_read(workbook) if shared else ():
        is_asked_for = listing.matches(name, sheets) or any(is_among(each, [name]) for each in sheets)
        if is_asked_for and {*shared} <= {*home["files"].get(table, ())}:
            raise AssayError(f"{workbook.name} already reads the sheet {as_text(name)}, into {table}.")


def _has_sheet(entry: listing.Entry, sheets: Sequence[str]) -> bool:
    if entry.member or ending(entry.name) not in listing.SPREADSHEETS:
        return False
    with suppress(AssayError), cells.opened(File(entry.path, entry.name)) as book:  # it may be text
        return any(is_named(each, entry.name, name) for each in sheets for name in book.sheets)
    return False


def _nothing_new(workbook: Workbook, home: AddedSource, source: str | Path, names: list[str]) -> AssayError:
    takers = [
        f"\n{table} takes {as_text(', '.join(taken), 200)}, by {as_text(', '.join(patterns))}."
        for table, patterns in home["files"].items()
        if (taken := [name for name in names if listing.matches(name, patterns)])
    ]
    advice = (
        "\nTo make one of these a table of its own, first narrow that pattern, in the download notebook or in"
        " workbook.toml. To add a sheet of one, name it with --sheet."
    )
    told = "".join(takers) + advice if takers else ""
    return AssayError(f"{workbook.name} already reads or ignores every file of {as_text(source)}.{told}")
