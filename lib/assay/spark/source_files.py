"""The files of --source: as the driver sees them, to read their headers, and as the workers do."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import TypeVar, cast

from assay.core.errors import AssayError
from assay.core.files import state_of
from assay.record import published_records
from assay.record.entries import LedgerEntry
from assay.sources import ledger
from assay.sources.delivery import Delivery
from assay.sources.files import archives, text
from assay.sources.files.archives import File
from assay.spark import permissions
from assay.spark.hadoop import HadoopEntry, HadoopPath, Location

T = TypeVar("T")
END = 1 << 19  # bytes at each end of a remote file, in which its header and its footer nearly always are
_LONGEST_HEAD = 8 * text.PIECE  # bytes; more than a local run's first piece of text can have
# Spark passes over names that start with `_` or `.`, takes no colon, and tells compression by the ending.
_ORDINARY = re.compile(r"[^_.][^:]*\.((?i:csv|tsv|tab|psv|txt|parquet)|gz|bz2)")


@dataclass(frozen=True)
class Stubs:
    """A remote folder as local files of the same names, sizes and dates, which are empty until filled.

    So the patterns and the readers of a local run apply to it as they are.
    """

    remote: HadoopPath
    folder: Path
    entries: dict[Path, HadoopEntry] = field(default_factory=dict)
    filled: set[tuple[Path, int]] = field(default_factory=set)  # each piece, by where it starts

    @classmethod
    def of(cls, source: HadoopPath, scratch: Path) -> tuple["Stubs", Path]:
        """Also what stands for the source itself, which may be one file."""
        if not source.exists():
            raise AssayError(f"There is no folder or file {source}.")
        is_folder = source.is_dir()
        stubs = cls(
            source if is_folder else source.with_name(""), scratch / "stubs" / (source.name or "root")
        )
        stubs.folder.mkdir(parents=True)
        for entry in source.files():
            if not any(part.startswith(".") for part in entry.name.split("/")):  # `..` too
                stubs._add(entry)
        return stubs, stubs.folder if is_folder else stubs.folder / source.name

    def _add(self, entry: HadoopEntry) -> None:
        path = self.folder / entry.name
        self.entries[path] = entry
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        os.truncate(path, entry.size)  # a hole, which takes no room
        self._date(path)
        if entry.name.lower().endswith(".zip"):  # its members are listed and unpacked here
            self.fill(path, whole=True)

    def _date(self, path: Path) -> None:
        os.utime(path, ns=(self.entries[path].modified_ms * 10**6,) * 2)

    def fill(self, path: Path, *, whole: bool, head: int = 0) -> None:
        """The whole file, or its end and the piece that starts at `head`."""
        size, remote = self.entries[path].size, self.remote / self.entries[path].name
        starts = range(0, size, END) if whole or size <= 2 * END else [head, size - END]
        with path.open("r+b") as file:
            for start in (start for start in starts if (path, start) not in self.filled):
                self.filled.add((path, start))
                file.seek(start)
                file.write(remote.read_bytes(start, END))
        self._date(path)

    def require_unchanged(self, paths: list[Path]) -> None:
        now = {entry.name: entry for entry in self.remote.files()}
        for entry in (self.entries[path] for path in paths if path in self.entries):
            if now.get(entry.name) != entry:
                raise AssayError(f"{entry.name} has changed while it was being read. Run this again.")


def _start_of(file: File) -> str:
    with archives.open_bytes(*file) as content:
        return sha256(content.read(END // 8)).hexdigest()


@dataclass(frozen=True)
class SourceFiles:
    """The workers can read what is in `shared`, or behind `stubs`. Any other file is copied for them."""

    delivery: Delivery
    shared: Path | None = None
    stubs: Stubs | None = None

    def is_stub(self, path: Path) -> bool:
        return bool(self.stubs and path in self.stubs.entries)

    def peek(self, file: File, look: Callable[[], T]) -> T:
        """Call what reads a file's header on the driver."""
        path = file.path
        if self.stubs and self.is_stub(path):
            self.stubs.fill(path, whole=False)
            try:
                return look()
            except AssayError:  # it may have read into the hole
                self.stubs.fill(path, whole=True)
        return look()

    def ends(self, file: File, lines: int) -> bytes | None:
        """The file without its middle, and with at least so many first lines. None for a large archive."""
        size, head = file.path.stat().st_size, b""
        if archives.compression(file.name) and size > 2 * END:
            return None
        with file.path.open("rb", buffering=0) as data:
            while len(head) < min(size - END, _LONGEST_HEAD) and head.count(b"\n") <= lines:
                if self.stubs and self.is_stub(file.path):
                    self.stubs.fill(file.path, whole=False, head=len(head))
                head += data.read(END)
            data.seek(max(len(head), size - END))
            return head + data.read()

    def without_copies(self, out: Path) -> "SourceFiles":
        """As the local run in `out` would tell them."""
        loads = published_records(out, ("bronze",))["bronze"].loads
        by_name = [table for table, load in loads.items() if ledger.is_by_name(load["options"])]
        return replace(self, delivery=ledger.without_copies(self.delivery, self._identified, by_name))

    def _identified(self, table: str) -> list[LedgerEntry]:
        """Only files that start alike are read to their ends, since the driver alone does this."""
        files = self.delivery.files_of(Path(), table)
        if len(files) == 1:
            return []
        starts = {file.path: self.peek(file, partial(_start_of, file)) for file in files}
        times, known = Counter(starts.values()), []
        for path, start in starts.items():
            if times[start] == 1:
                known.append(cast(LedgerEntry, {"state": state_of(path), "checksums": [start, start]}))
            elif self.stubs and self.is_stub(path):
                self.stubs.fill(path, whole=True)
        return ledger.identified(table, files, known)

    def for_workers(self, file: File, folder: Location, number: int) -> Location:
        """The file itself, or a link or a copy in `folder`, under a name that Spark's readers take."""
        path, spare = file.path, folder / f"{number}.txt{archives.compression(file.name)}"
        is_ordinary = bool(_ORDINARY.fullmatch(path.name))
        if self.stubs and self.is_stub(path):
            remote = self.stubs.remote / self.stubs.entries[path].name
            if is_ordinary:
                return remote
            remote.copy_to(spare)
        elif self.shared and path.is_relative_to(self.shared) and isinstance(spare, Path):
            spare.symlink_to(path)
            return spare
        elif self.shared and path.is_relative_to(self.shared) and is_ordinary and ":" not in str(path):
            return path
        elif isinstance(spare, Path):
            shutil.copyfile(path, spare)
        else:
            spare.upload(path)
        if isinstance(spare, Path):
            permissions.let_read(spare)
        return spare

    def require_unchanged(self, table: str) -> None:
        paths = self.delivery.paths(Path(), table)
        if self.stubs:
            self.stubs.require_unchanged(paths)
