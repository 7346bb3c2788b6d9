"""From the name of a source to a folder, and from that folder to each table's files."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from assay.core import urls
from assay.core.added_sources import AddedSource
from assay.core.errors import AssayError, nearest
from assay.core.formatting import as_text
from assay.core.options import Options
from assay.core.secrets import shown_parameters
from assay.core.workbook import Workbook
from assay.sources import copies, history, samples
from assay.sources.delivery import DeliveredFile, Delivery, Publisher, as_moved, way_to
from assay.sources.files import listing
from assay.sources.files.listing import Entry
from assay.sources.ordering import file_order
from assay.sources.settings import SAMPLE, Settings, location_of, with_query

Patterns = Mapping[str, Sequence[str]]
_ADDED = "its [[added]] in workbook.toml"


class OneOf(list[str]):
    """Patterns for a table that is whole in one file, the best first. The first that matches decides."""

    def choose(self, matches: list[Entry], table: str, label: str) -> list[Entry]:
        by_pattern = ([entry for entry in matches if listing.matches(entry.name, [each])] for each in self)
        best = next(filter(None, by_pattern), [])
        if len({listing.plain_name(entry.name) for entry in best}) > 1:
            names = ", ".join(entry.name for entry in best)
            raise AssayError(
                f"Several files in {label} could hold {table}: {names}."
                " Give one file as the source, or a folder with one whole delivery."
            )
        return best


def fetch(
    source: str | Path | None,
    out: str | Path | None,
    *,
    publisher: Publisher,
    files: Mapping[str, str | Sequence[str]],
    optional: Collection[str] = (),
    left_out: Collection[str] = (),
    ignore: Sequence[str] | None = None,
    downloads: Mapping[str, str | urls.Paged] | None = None,
    sample: Mapping[str, Any] | None = None,
    parameters: Mapping[str, Any] | None = None,
    added: Sequence[AddedSource] | None = None,
) -> Delivery:
    """Make a source's files available to bronze, and record in `source.json` what they are.

    `source` is "sample", "download", a URL, a database, a folder, a file, or None for what the output folder
    had last. `files` gives each table's glob patterns, `downloads` each file's address at the publisher,
    `sample` the variables of the sample's SQL, and `parameters` whatever else decided what was fetched.
    The tables in `optional` may have no file, and are then loaded empty, with a warning. So are those in
    `left_out`, whose files are neither downloaded nor looked for. With `ignore`, every data file in a folder
    must match a table's pattern or one of these. `added` has more tables; by default, workbook.toml's.
    """
    workbook = Workbook.here()
    added = workbook.added if added is None else added
    patterns = {table: [given] if isinstance(given, str) else given for table, given in files.items()}
    ignore = [ignore] if isinstance(ignore, str) else ignore
    for more in (more for more in added if not more["source"]):
        patterns |= more["files"]
        ignore = None if ignore is None else [*ignore, *more["ignore"]]
    added = [more for more in added if more["source"]]
    for table in [optional] if isinstance(optional, str) else optional:
        if table not in patterns or isinstance(optional, str):
            raise AssayError(
                f"optional is a list of tables in files, not {table!r}. {nearest(table, patterns)}"
            )
    unwanted = {table: list(patterns[table]) for table in left_out}
    wanted = {table: each for table, each in patterns.items() if table not in unwanted}
    skipped = _all(unwanted)
    downloads = {name: url for name, url in (downloads or {}).items() if not listing.matches(name, skipped)}
    out = workbook.output(out)
    options = Options.current()
    reuse = not source or options.reuse_downloads
    source = source or _last_source(out, workbook)
    location, settings, origins = location_of(source), dict(parameters or {}), {}
    held: dict[str, str] = {}
    place: copies.Copy | None = None
    address = identity = ""
    if location == "sample":
        folder, label = (
            samples.generate(workbook, out, sample or {}, options.memory_limit),
            "the invented sample",
        )
        found = _match(wanted, optional, listing.entries(folder), label)
        settings = {**(sample or {}), **settings}
    elif location == "download" or (downloads and urls.is_http(location)):
        from assay.sources.downloads.download import download_all  # a folder need not wait for requests

        addresses = _addresses(str(source), downloads)
        origins = {name: address.shown for name, address in addresses.items()}
        label = publisher.name if location == "download" else location
        folder = out / "downloads" / urls.folder_name(location)
        needed = _all({table: each for table, each in wanted.items() if table not in optional})
        spare = [name for name in addresses if optional and not listing.matches(name, needed)]
        paths = download_all(addresses, folder, reuse=reuse, optional=spare)
        names = {path.name for path in paths}
        present = [e for e in listing.entries(folder, deep=_is_deep(wanted)) if e.path.name in names]
        found = _match(wanted, optional, present, f"the download from {label}")
    else:
        unread = None if ignore is None else [*skipped, *ignore]
        held = history.held_tables(workbook, out, wanted)
        if urls.is_http(location):
            source = with_query(str(source), out, workbook) if reuse else str(source)
            # The workbook's own is not remembered, so that an edit of it counts.
            address = "" if workbook.source in (source, urls.storable(source)) else urls.storable(source)
        place, found = _find(source, out, wanted, optional, held, unread, is_named=not reuse)
        folder, label, identity = place.path, place.label, place.identity
    delivered = [_delivered(t, entry, out, origins.get(entry.name, label), place) for t, entry in found]
    quiet, labels = {table: date for table, date in held.items() if table not in dict(found)}, [label]
    for more in added:
        its_held = history.held_tables(workbook, out, more["files"])
        place, own = _find(
            more["source"], out, more["files"], (), its_held, more["ignore"], is_named=False, asked_in=_ADDED
        )
        labels.append(place.label)
        quiet |= {table: date for table, date in its_held.items() if table not in dict(own)}
        delivered += [_delivered(t, entry, out, place.label, place, is_elsewhere=True) for t, entry in own]
    listing.discard_unpacked(out, [out / file.elsewhere for file in delivered if file.elsewhere])
    missing = {
        table: each for table, each in wanted.items() if table not in dict(found) and table not in held
    }
    delivery = Delivery(
        location=location,
        label=" and ".join(dict.fromkeys(labels)),
        folder=str(folder.relative_to(out) if folder.is_relative_to(out) else folder),
        invented=samples.is_sample(folder),
        verified=(bool(origins) or location == "sample") and not any(file.elsewhere for file in delivered),
        publisher=publisher,
        files=delivered,
        parameters=shown_parameters(settings),
        missing={table: " or ".join(each) for table, each in (missing | unwanted).items()},
        left_out=sorted(unwanted),
        asked={
            "files": {table: list(each) for table, each in wanted.items()} | unwanted,
            "optional": list(optional),
            "left_out": sorted(unwanted),
            "ignore": ignore,
            "added": added,
        },
        one_of=[table for table, each in wanted.items() if isinstance(each, OneOf)],
        quiet=quiet,
        address=address,
        identity=identity,
        nearby=way_to(location, out, workbook.root),
    )
    delivery.save(out)
    return delivery


def _delivered(
    table: str, entry: Entry, out: Path, origin: str, copy: copies.Copy | None, is_elsewhere: bool = False
) -> DeliveredFile:
    path = entry.file(out).path
    place = (path.relative_to(out) if path.is_relative_to(out) else path).as_posix()
    elsewhere = place if is_elsewhere or entry.member else ""
    size, modified_ns = path.stat().st_size, path.stat().st_mtime_ns
    return DeliveredFile(table, entry.name, size, modified_ns, origin, elsewhere, bool(copy and copy.tables))


def _last_source(out: Path, workbook: Workbook) -> str:
    if last := Settings.of(out):
        return last.source
    delivery = Delivery.current(out)
    return as_moved(delivery.location, delivery.nearby, out) if delivery else workbook.source or SAMPLE


def _addresses(source: str, downloads: Mapping[str, str | urls.Paged]) -> dict[str, urls.Address]:
    if not downloads:
        raise AssayError("This workbook names no files to download. Give a folder as its source.")
    if source == "download":
        return {name: urls.Address.parse(url) for name, url in downloads.items()}
    return {name: urls.Address.parse(source).below(name) for name in downloads}


def _copy(
    source: str | Path, out: Path, known: list[str], unread: list[str] | None, *, is_named: bool
) -> copies.Copy | None:
    def is_known(path: Path) -> bool:
        return listing.matches(path.as_posix(), known)

    def is_needed(path: Path) -> bool:
        """A data file that no table claims comes too, so that the run stops at it."""
        name = path.as_posix()
        if unread is None:
            return is_known(path) or listing.is_zip(name) and "/" in "".join(known)
        return is_known(path) or (listing.is_data(name) and not listing.is_ignored(name, unread))

    return copies.copy_of(source, out, files=is_needed, tables=is_known, is_named=is_named)


def _find(
    source: str | Path,
    out: Path,
    files: Patterns,
    optional: Collection[str],
    held: Collection[str],
    unread: list[str] | None,
    *,
    is_named: bool,
    asked_in: str = "the download notebook",
) -> tuple[copies.Copy, list[tuple[str, Entry]]]:
    """The folder of a source that is no sample and no publisher's, and each table's files."""
    copy = _copy(source, out, _all(files), unread, is_named=is_named)
    path = copy.path if copy else Path(location_of(source))
    if not path.is_dir() and not path.is_file():
        raise AssayError(
            f"There is no folder {path}. A source is sample, download, a URL, a folder or a file."
        )
    folder, kind = (path, "folder") if path.is_dir() else (path.parent, "file")
    label = copy.label if copy else f"the {kind} {path.name}"
    place = replace(copy, path=folder) if copy else copies.Copy(folder, label)
    if place.tables is not None:
        _require_tables(
            label, place.tables, {t: each for t, each in files.items() if t not in optional}, asked_in
        )
    present = listing.entries(path, unread or (), deep=unread is not None or _is_deep(files), out=out)
    if path.is_file() and len(files) == len(present) == 1:
        # With one table there is no doubt what the file is for, whatever it is called.
        return place, [(table, present[0]) for table in files]
    found = _match(files, [*optional, *held], present, label, path)
    if unread is not None and (path.is_dir() or listing.is_zip(path.name)):
        _require_claimed(label, present, _all(files), unread, asked_in)
    return place, found


def _require_tables(label: str, copied: Collection[str], files: Patterns, asked_in: str) -> None:
    """A database is no inbox that may be empty for a day, even where bronze keeps a history."""
    gone = [each[0] for each in files.values() if not any(listing.matches(name, each) for name in copied)]
    if names := ", ".join(name.removesuffix(".parquet") for name in gone):
        raise AssayError(
            f"In {label}, there is no table {names} that you may read."
            f" If it was renamed, change its entry of files in {asked_in}."
        )


def arrived_since(delivery: Delivery, out: Path) -> list[str]:
    """The files that a table's pattern matches, and that were not in the folder when it was fetched."""
    folder, asked = Path(delivery.location), delivery.asked
    if not asked or not folder.is_absolute() or not folder.is_dir():
        return []
    files = {t: each for t, each in asked["files"].items() if t not in (*delivery.left_out, *delivery.one_of)}
    present = listing.entries(
        folder, asked["ignore"] or (), deep=_is_deep(files) or asked["ignore"] is not None, out=out
    )
    fetched = {listing.plain_name(file.name) for file in delivery.files}
    matching = (entry.name for entry in present if listing.matches(entry.name, _all(files)))
    return [name for name in matching if listing.plain_name(name) not in fetched]


def _is_deep(files: Patterns) -> bool:
    return any("/" in pattern for pattern in _all(files))


def _require_claimed(
    label: str, present: list[Entry], known: list[str], unread: list[str], asked_in: str
) -> None:
    unknown = [entry.name for entry in present if not listing.matches(entry.name, known)]
    if strays := [name for name in unknown if listing.is_data(name) and not listing.is_ignored(name, unread)]:
        raise AssayError(
            f"In {label}, no table's pattern matches {as_text(', '.join(strays), 400)}.\n"
            "To read such a file, save it in its table's format, and name it like the others or add its"
            f" pattern to files in {asked_in}. To leave it out, add its pattern or its folder to ignore"
            " there. To make it a table of its own, use `assay add`."
        )


def _all(files: Patterns) -> list[str]:
    return [pattern for patterns in files.values() for pattern in patterns]


def _match(
    files: Patterns, optional: Collection[str], present: list[Entry], label: str, source: Path | None = None
) -> list[tuple[str, Entry]]:
    found: list[tuple[str, Entry]] = []
    missing = []
    for table, patterns in files.items():
        matches = [entry for entry in present if listing.matches(entry.name, patterns)]
        if isinstance(patterns, OneOf):
            matches = patterns.choose(matches, table, label)
        by_name = {entry.name: entry for entry in listing.newest(matches)}
        found += [(table, by_name[name]) for name in file_order(by_name)]
        if not matches and table not in optional:
            missing.append(" or ".join(patterns))
    if missing:
        folders = [f"{path.name}/" for path in source.glob("[!.]*/") if path.is_dir()] if source else []
        names = sorted([*(entry.name for entry in present), *folders])
        held = ", ".join(names[:20]) + (f" and {len(names) - 20:,} more" if len(names) > 20 else "")
        raise AssayError(
            f"Missing from {label}: {', '.join(missing)} (plain, .gz or .bz2).\nIt holds {held or 'nothing'}."
        )
    return found
