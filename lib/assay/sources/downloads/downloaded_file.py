"""A download on disk, whole or in part, and the note beside it of where it came from."""

import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from assay.core.files import checksum, read_json, write_json


@dataclass(frozen=True)
class DownloadNote:
    identity: str  # of the address
    modified: str | None = None
    etag: str | None = None
    validator: str | None = None  # lets the server tell whether a part is of its present file
    length: int | None = None  # of the whole file; of a paged one, of its pages so far
    rows: int = 0  # in those pages
    state: list[int] | None = None  # a whole file's size and time, to notice an edit
    checked: float = 0  # when the server last confirmed it
    is_surely_whole: bool = True  # not if only the closing of the connection marked its end


@dataclass(frozen=True)
class DownloadedFile:
    path: Path
    identity: str

    @classmethod
    def at(cls, path: Path) -> "DownloadedFile":
        """Of whichever address it came from."""
        return cls(path, (read_json(cls(path, "")._note_path) or {}).get("identity", ""))

    @property
    def _note_path(self) -> Path:
        return self.path.with_name(f".{self.path.name}.json")

    @property
    def note(self) -> DownloadNote | None:
        """None if there is no file, or if it came from another address."""
        saved = read_json(self._note_path) if self.path.exists() else None
        return DownloadNote(**saved) if saved and saved["identity"] == self.identity else None

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    @property
    def state(self) -> list[int]:
        return [self.size, self.path.stat().st_mtime_ns]

    def describe(self, note: DownloadNote) -> None:
        write_json(self._note_path, asdict(note))

    def append(self, chunks: Iterable[bytes]) -> None:
        with self.path.open("ab") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())

    def take(self, part: "DownloadedFile", modified: float | None) -> None:
        """Without the server's date, it is dated today. Size and date must tell it from the last version."""
        if modified:
            os.utime(part.path, (modified, modified))
        if self.path.exists() and self.state == part.state and checksum(self.path) != checksum(part.path):
            os.utime(part.path)
        part.path.replace(self.path)

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        self._note_path.unlink(missing_ok=True)
