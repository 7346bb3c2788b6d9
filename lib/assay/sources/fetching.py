"""From the name of a source to a folder, and from that folder to each table's files."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from assay.core import urls
from assay.core.errors import AssayError, nearest
from assay.core.formatting import as_text
from assay.core.options import Options
from assay.core.workbook import Workbook
from assay.sources import archives, copies, history, samples
from assay.sources.delivery import DeliveredFile, Delivery, Publisher
from assay.sources.download import download_all
from assay.sources.ordering import file_order
from assay.sources.settings import SAMPLE, Settings, location_of

Patterns = Mapping[str, str | Sequence[str]]
READABLE = (".csv", ".tsv", ".tab", ".psv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")
_UNREADABLE = (".xls", ".xlsm", ".xlsb", ".ods", ".xml", ".zip", ".7z", ".zst", ".xz", ".tar", ".tgz")
_ABOUT = re.compile(r"(readme|licen[cs]e|source|notes?|changelog|requirements)\.txt")


class OneOf(list[str]):
    """Patterns for a table that is whole in one file, the best first. The first that matches decides."""

    def choose(self, matches: list[Path], table: str, label: str) -> list[Path]:
        best = next(filter(None, ([p for p in matches if is_wanted(p, [pattern])] for pattern in self)), [])
        if len({plain_name(path) for path in best}) > 1:
            names = ", ".join(path.name for path in best)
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
    files: Patterns,
    optional: Collection[str] = (),
    left_out: Collection[str] = (),
    ignore: Sequence[str] | None = None,
    downloads: Mapping[str, str | urls.Paged] | None = None,
    sample: Mapping[str, Any] | None = None,
    parameters: Mapping[str, Any] | None = None,
) -> Delivery:
    """Make a source's files available to bronze, and record in `source.json` what they are.

    `source` is "sample", "download", a URL, a database, a folder, a file, or None for what the output folder
    had last. `files` gives each table's glob patterns, `downloads` each file's address at the publisher,
    `sample` the variables of the sample's SQL, and `parameters` whatever else decided what was fetched.
    The tables in `optional` may have no file, and are then loaded empty, with a warning. So are those in
    `left_out`, whose files are neither downloaded nor looked for. With `ignore`, every data file in a folder
    must match a table's pattern or one of these.
    """
    for table in [optional] if isinstance(optional, str) else optional:
        if table not in files or isinstance(optional, str):
            raise AssayError(f"optional is a list of tables in files, not {table!r}. {nearest(table, files)}")
    unwanted = {table: _patterns(files, table) for table in left_out}
    files = {table: patterns for table, patterns in files.items() if table not in unwanted}
    skipped = [pattern for patterns in unwanted.values() for pattern in patterns]
    downloads = {name: url for name, url in (downloads or {}).items() if not is_wanted(Path(name), skipped)}
    workbook = Workbook.here()
    out = workbook.output(out)
    options = Options.current()
    reuse = not source or options.reuse_downloads
    source = source or _last_source(out, workbook)
    location, settings, origins = location_of(source), dict(parameters or {}), {}
    held: dict[str, str] = {}
    if location == "sample":
        folder, label = (
            samples.generate(workbook, out, sample or {}, options.memory_limit),
            "the invented sample",
        )
        found = _match(files, optional, listing(folder), label)
        settings = {**(sample or {}), **settings}
    elif location == "download" or (downloads and urls.is_http(location)):
        addresses = _addresses(str(source), downloads)
        origins = {name: address.shown for name, address in addresses.items()}
        label = publisher.name if location == "download" else location
        folder = out / "downloads" / urls.folder_name(location)
        needed = [pattern for table in files if table not in optional for pattern in _patterns(files, table)]
        spare = [name for name in addresses if optional and not is_wanted(Path(name), needed)]
        paths = download_all(addresses, folder, reuse=reuse, optional=spare)
        found = _match(files, optional, paths, f"the download from {label}")
    else:
        known = [pattern for table in files for pattern in _patterns(files, table)]
        unread = None if ignore is None else [*skipped, *([ignore] if isinstance(ignore, str) else ignore)]
        copy = _copy(source, out, known, unread, is_named=not reuse)
        place = copy.path if copy else Path(location)
        held = history.held_tables(workbook, out, files)
        folder, label, found = _local(place, files, [*optional, *held], copy.label if copy else None)
        if unread is not None and place.is_dir():
            _require_claimed(folder, [*known, *unread])
    without_file = [table for table in files if table not in dict(found)]
    delivery = Delivery(
        location=location,
        label=label,
        folder=str(folder.relative_to(out) if folder.is_relative_to(out) else folder),
        invented=samples.is_sample(folder),
        verified=bool(origins) or location == "sample",
        publisher=publisher,
        files=[
            DeliveredFile(
                table, path.name, path.stat().st_size, path.stat().st_mtime_ns, origins.get(path.name, label)
            )
            for table, path in found
        ],
        parameters=settings,
        missing={table: " or ".join(_patterns(files, table)) for table in without_file if table not in held}
        | {table: " or ".join(patterns) for table, patterns in unwanted.items()},
        left_out=sorted(unwanted),
        asked={
            "files": {table: list(_patterns(files, table)) for table in files} | unwanted,
            "optional": list(optional),
            "left_out": sorted(unwanted),
            "ignore": ignore,
        },
        one_of=[table for table, patterns in files.items() if isinstance(patterns, OneOf)],
        quiet={table: held[table] for table in without_file if table in held},
    )
    delivery.save(out)
    return delivery


def _last_source(out: Path, workbook: Workbook) -> str:
    if last := Settings.of(out):
        return last.source
    delivery = Delivery.current(out)
    return delivery.location if delivery else workbook.source or SAMPLE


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
        return is_wanted(path, known)

    def is_needed(path: Path) -> bool:
        """A data file that no table claims comes too, so that the run stops at it."""
        return is_known(path) or (unread is not None and is_data(path) and not is_wanted(path, unread))

    return copies.copy_of(source, out, files=is_needed, tables=is_known, is_named=is_named)


def _local(
    path: Path, files: Patterns, optional: Collection[str], label: str | None = None
) -> tuple[Path, str, list[tuple[str, Path]]]:
    if path.is_dir():
        label = label or f"the folder {path.name}"
        return path, label, _match(files, optional, listing(path), label)
    if not path.is_file():
        raise AssayError(
            f"There is no folder {path}. A source is sample, download, a URL, a folder or a file."
        )
    label = label or f"the file {path.name}"
    # With one table there is no doubt what the file is for, whatever it is called.
    found = [(table, path) for table in files] if len(files) == 1 else _match(files, optional, [path], label)
    return path.parent, label, found


def _require_claimed(folder: Path, patterns: Sequence[str]) -> None:
    if strays := [path.name for path in listing(folder) if is_data(path) and not is_wanted(path, patterns)]:
        raise AssayError(
            f"In the folder {folder.name}, no table's pattern matches {as_text(', '.join(strays), 400)}.\n"
            "To read such a file, give it the name and format of its table's others, or add its pattern to"
            " files in the download notebook. To leave it out, add its pattern to ignore there."
        )


def is_data(path: Path) -> bool:
    """Whether a file is named as one that holds rows, even in a format that Assay does not read."""
    name = plain_name(path)
    return not path.is_dir() and name.endswith((*READABLE, *_UNREADABLE)) and not _ABOUT.fullmatch(name)


def listing(folder: Path) -> list[Path]:
    """Without hidden files, and the lock that Excel keeps beside an open file."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    except OSError as error:
        raise AssayError(f"The folder {folder.name} cannot be read: {error.strerror}.") from None


def _patterns(files: Patterns, table: str) -> Sequence[str]:
    given = files[table]
    return [given] if isinstance(given, str) else given


def _match(
    files: Patterns, optional: Collection[str], present: list[Path], label: str
) -> list[tuple[str, Path]]:
    found: list[tuple[str, Path]] = []
    missing = []
    for table in files:
        patterns = _patterns(files, table)
        matches = [path for path in present if path.is_file() and is_wanted(path, patterns)]
        if isinstance(patterns, OneOf):
            matches = patterns.choose(matches, table, label)
        # Of a file and its compressed twin, the newer comes later and so takes the place.
        newest = {plain_name(path): path for path in sorted(matches, key=lambda p: p.stat().st_mtime_ns)}
        by_name = {path.name: path for path in newest.values()}
        found += [(table, by_name[name]) for name in file_order(by_name)]
        if not matches and table not in optional:
            missing.append(" or ".join(patterns))
    if missing:
        names = [path.name + ("/" if path.is_dir() else "") for path in present]
        held = ", ".join(names[:20]) + (f" and {len(names) - 20:,} more" if len(names) > 20 else "")
        raise AssayError(
            f"Missing from {label}: {', '.join(missing)} (plain, .gz or .bz2).\nIt holds {held or 'nothing'}."
        )
    return found


def _comparable(name: str) -> str:
    """macOS writes an accent in a file's name as a character of its own."""
    return unicodedata.normalize("NFC", name).lower()


def plain_name(path: Path) -> str:
    return _comparable(path.name).removesuffix(archives.compression(path.name))


def is_wanted(path: Path, patterns: Sequence[str]) -> bool:
    names = (_comparable(path.name), plain_name(path))
    return any(name == p or fnmatchcase(name, p) for name in names for p in map(_comparable, patterns))
