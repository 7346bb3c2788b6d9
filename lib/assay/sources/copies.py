"""A database, or a file at a URL, copied into the output folder. From there it is read as any file is."""

import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import parse_qsl, unquote, urlsplit

from filelock import FileLock

from assay.checks.results import Result, Results
from assay.checks.run import show_and_raise
from assay.core import urls
from assay.core.errors import AssayError
from assay.core.options import Options
from assay.notebook.inputs import note_unseen
from assay.sources.databases.extracting import extract, kind_of
from assay.sources.databases.tables import SourceTable
from assay.sources.downloads import arrival, s3
from assay.sources.downloads.downloaded_file import DownloadedFile
from assay.sources.files import listing
from assay.sources.settings import location_of

Wanted = Callable[[Path], bool]


@dataclass(frozen=True)
class Copy:
    """`path` is a file or a folder. If the source is a database, `tables` has the table of each file."""

    path: Path
    label: str
    tables: Mapping[str, SourceTable] | None = None
    identity: str = ""  # of a file's URL, with its query


def copy_of(
    source: str | Path, out: Path, *, files: Wanted, tables: Wanted | None = None, is_named: bool = True
) -> Copy | None:
    """None for files that are read where they are.

    `files` and `tables` say which are wanted, by a file's name; by default all tables are. A source that
    `is_named` comes from the user, and one that is not from what was remembered, without its secrets.
    """
    location = location_of(source)
    is_remote = urls.is_url(location)
    file = None if is_remote else _database_at(Path(location), tables or files)
    if not is_remote and not file:
        return None
    note_unseen("a database" if file or urls.is_database(location) else "a URL")
    origin = location
    if urls.is_http(location):  # two sheets of one document differ only in their queries
        origin = urls.storable(str(source)) if is_named else str(source)
    home = out / "downloads" / urls.folder_name(origin)
    (home / "files").mkdir(parents=True, exist_ok=True)
    with FileLock(home / ".lock"):
        if urls.is_database(location):
            url = urls.DatabaseUrl.parse(str(source))
            found = extract(url, home / "tables", tables)
            return Copy(home / "tables", f"the PostgreSQL database {url.name}".strip(), found)
        if not file:
            if urls.is_s3(location):
                path, identity = s3.mirror(location, home / "files", files), ""
            else:
                download = DownloadedFile.at(_download(str(source), home, is_named))
                path, identity = _with_suffix(download.path), download.identity
            if not (file := _database_at(path, tables or files)):
                return Copy(path, location, identity=identity)
        found = extract(file, home / "tables", tables)
        return Copy(home / "tables", f"the {kind_of(file)} database {file.name}", found)


def _database_at(path: Path, is_wanted: Wanted) -> Path | None:
    """The file itself, or the one database in a folder that has no other data."""
    if not path.is_dir():
        return path if kind_of(path) else None
    databases = []
    for file in path.rglob("[!.]*"):
        if file.parent == path and kind_of(file):
            databases.append(file)
        elif file.is_file() and is_wanted(file.relative_to(path)):
            return None
    if len(databases) > 1:
        names = ", ".join(sorted(file.name for file in databases))
        raise AssayError(f"{path.name} holds several databases: {names}. Give one as the source.")
    return databases[0] if databases else None


def _download(url: str, home: Path, is_named: bool) -> Path:
    """Ask the server on each run, unless that takes a secret which is not at hand."""
    address = urls.Address.parse(urls.with_environment(url))
    name = file_name(url)
    path = home / "files" / name
    if unset := [variable for variable in urls.variables(url) if variable not in os.environ]:
        advice = f"set {' and '.join(unset)}, or give the whole URL with --source."
        if is_named or not path.exists():
            raise AssayError(f"Assay stores no secret part of a URL. To read {address.shown}, {advice}")
        detail = f"Reusing the {name} that was downloaded before. To ask for a newer one, {advice}"
        warning = Result(name, "the server was asked for a newer file", "warn", 1, 1, detail=detail)
        show_and_raise(Results([warning]), Options.current())
        return path
    from assay.sources.downloads.download import download_all  # a folder need not wait for requests

    download_all({name: address}, path.parent, reuse=False)
    return path


def _with_suffix(path: Path) -> Path:
    """An archive at a URL such as `/download` is read under a second name."""
    if listing.is_data(path.name) or not (suffix := arrival.archive_suffix(path)):
        return path
    named = path.with_name(path.name + suffix)
    if not named.exists() or DownloadedFile(named, "").state != DownloadedFile(path, "").state:
        shutil.copy2(path, named)
    return named


def file_name(url: str) -> str:
    """The end of its path. To a name such as `export`, a query such as `?format=xlsx` gives the suffix."""
    parts = urlsplit(urls.with_environment(url))
    if not (name := PurePosixPath(unquote(parts.path)).name.lstrip(".")):
        shown = urls.Address.parse(url).shown
        raise AssayError(f"{shown} names no file. Give the URL of one file, or a folder on disk.")
    asked = (
        f"{name}.{value}" for key, value in parse_qsl(parts.query.lower()) if key in ("format", "output")
    )
    return name if listing.is_data(name) else next(filter(listing.is_data, asked), name)
