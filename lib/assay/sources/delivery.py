"""Which files were fetched, from where and on what terms: the contents of `source.json`."""

import os
from dataclasses import asdict, dataclass, field
from html import escape
from pathlib import Path
from typing import Any

from assay.core.errors import AssayError, nearest
from assay.core.files import digest, timestamp, write_json
from assay.core.formatting import Table, as_size
from assay.record import describe_source
from assay.record.entries import Source
from assay.record.validation import read_as
from assay.sources.files.archives import File

FILE = "source.json"


def way_to(location: str, out: Path, project: Path) -> str:
    """From the output folder to a source that may be moved or copied along with it; or nothing."""
    is_near = out.is_relative_to(project) and Path(location).is_relative_to(project.parent)
    return os.path.relpath(location, out) if is_near else ""


def as_moved(location: str, nearby: str, out: Path) -> str:
    """Where that source is now."""
    moved = Path(os.path.normpath(out / nearby))
    return str(moved) if nearby and moved.exists() else location


@dataclass(frozen=True)
class Publisher:
    """`credit` is the line that the publisher wants on everything made from its data."""

    name: str
    licence: str = ""
    credit: str = ""


@dataclass(frozen=True)
class DeliveredFile:
    table: str
    name: str
    size: int
    modified_ns: int
    origin: str
    elsewhere: str = ""  # its path, if not in the folder: unpacked from a zip, or of an added source
    is_table: bool = False  # it is the copy of a database's table

    @property
    def date(self) -> str:
        return timestamp(self.modified_ns // 10**9)


@dataclass(frozen=True, repr=False)
class Delivery:
    """`folder` is relative if it lies in the output folder. `verified`: Assay wrote or tested each archive.

    `missing` has the optional tables for which there is no file, each with the name that was looked for.
    """

    location: str
    label: str
    folder: str
    invented: bool
    verified: bool
    publisher: Publisher
    files: list[DeliveredFile]
    parameters: dict[str, Any]
    missing: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)  # those of them that nobody asked for
    asked: dict[str, Any] = field(default_factory=dict)  # how `fetch` was told to find files in a folder
    one_of: list[str] = field(default_factory=list)  # the tables whose patterns are a `OneOf`
    quiet: dict[str, str] = field(default_factory=dict)  # tables with history and no file: their last date
    address: str = ""  # a file's URL, with its login and query as they may be stored, unless the workbook's
    identity: str = ""  # a digest of that URL, with the query as it was sent
    nearby: str = ""  # see `way_to`

    @classmethod
    def current(cls, out: Path) -> "Delivery | None":
        return read_as(cls, out / FILE)

    def save(self, out: Path) -> None:
        write_json(out / FILE, asdict(self))

    def provenance(self) -> Source:
        """What a layer records of its source. Only `location` can hold an absolute path."""
        source: Source = {
            "location": self.location,
            "label": self.label,
            "invented": self.invented,
            "publisher": self.publisher.name,
            # The publisher's terms and credit do not apply to what it never published.
            "licence": "" if self.invented else self.publisher.licence,
            "credit": "" if self.invented else self.publisher.credit,
            "date": max(
                (file.date[:10] for file in self.files), default=max(self.quiet.values(), default="")
            ),
            "files": [
                {"table": f.table, "name": f.name, "size": f.size, "date": f.date, "origin": f.origin}
                for f in self.files
            ],
            "missing": self.missing,
        }
        return source | {"nearby": self.nearby} if self.nearby else source

    def folder_of(self, table: str) -> str:
        """A digest of the source that the table's files come from."""
        added = (more["source"] for more in self.asked.get("added", ()) if table in more["files"])
        own = next(added, None)
        return digest(own)[:12] if own else self.identity or digest(self.location)[:12]

    def path_of(self, out: Path, file: DeliveredFile) -> Path:
        return out / file.elsewhere if file.elsewhere else out / self.folder / file.name

    def paths(self, out: Path, table: str) -> list[Path]:
        return [file.path for file in self.files_of(out, table)]

    def files_of(self, out: Path, table: str) -> list[File]:
        """The files of a table, provided that they are still the ones that were fetched."""
        files = {self.path_of(out, file): file for file in self.files if file.table == table}
        if not files:
            hint = nearest(table, (file.table for file in self.files))
            raise AssayError(f"No file was fetched for the table {table!r}. {hint}")
        for path, file in files.items():
            now = path.stat() if path.exists() else None
            if not now or (now.st_size, now.st_mtime_ns) != (file.size, file.modified_ns):
                change = "has changed" if now else "has gone"
                raise AssayError(
                    f"{file.name} {change} since it was fetched. Run the download notebook again."
                )
        return [File(path, file.name) for path, file in files.items()]

    def _table(self) -> Table:
        rows = [
            [file.table, file.name, as_size(file.size), "invented" if self.invented else file.date[:10]]
            for file in self.files
        ]
        rows += [[table, name, "missing", ""] for table, name in self.missing.items()]
        licence = self.provenance()["licence"]
        return Table(["table", "name", "size", "date"], rows, licence and f"Licence: {licence}")

    def __repr__(self) -> str:
        return f"{describe_source(self.provenance())}\n{self._table()!r}"

    def _repr_html_(self) -> str:
        return f"<p>{escape(describe_source(self.provenance()))}</p>\n{self._table()._repr_html_()}"
