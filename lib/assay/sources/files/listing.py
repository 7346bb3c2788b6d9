"""The files of a source, in its subfolders and zip archives too, and the patterns that match them."""

import os
import re
import shutil
import unicodedata
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from assay.core.errors import AssayError
from assay.core.files import digest
from assay.core.formatting import as_text
from assay.sources.files import archives, limits
from assay.sources.files.archives import File

JSON = (".json", ".jsonl", ".ndjson", ".geojson")
SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
READABLE = (".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".data", *JSON, ".parquet", *SPREADSHEETS)
UNPACKED = "unpacked"  # in the output folder
_UNREADABLE = (".xml", ".zip", ".7z", ".zst", ".xz", ".tar", ".tgz")
_ABOUT = re.compile(r"(read[ _-]?me.*|licen[cs]e|source|notes?|changelog|requirements|citation)\.txt")
# Hidden files, the lock that Excel keeps beside an open file, and what the system adds to a zip or a disk.
_UNSEEN = (".", "~$", "__MACOSX", "lost+found")
# A folder with one of these is a workbook, an output folder or a Python environment.
_NO_SOURCE = ("workbook.toml", "notebooks/workbook.toml", "pyvenv.cfg", "bronze.duckdb")


@dataclass(frozen=True, order=True)
class Entry:
    """`name` starts at the source, as in `2024/feed.zip/stops.txt`. For a `member`, `path` is its archive."""

    name: str
    path: Path
    member: str = ""
    checksum: int = 0  # of a member

    @property
    def modified_ns(self) -> int:
        if self.path.is_symlink() and not self.path.exists():
            raise AssayError(f"{self.name} is a link to {self.path.readlink()}, which is not there.")
        return self.path.stat().st_mtime_ns

    def file(self, out: Path) -> File:
        """A member is unpacked to a folder that is named here, so its own name cannot lead elsewhere."""
        if re.search("[\udc80-\udcff]", self.name):
            raise AssayError(f"The name {ascii(self.name)} is not UTF-8. Rename that file.")
        if not self.member:
            return File(self.path, self.name)
        folder = out / UNPACKED / digest([self.name, self.checksum, self.modified_ns])[:16]
        target = folder / self.name.rpartition("/")[2]
        if not os.path.exists(target):  # noqa: PTH110, never raises
            with _zip(self.path) as archive:
                folder.mkdir(parents=True, exist_ok=True)
                with archive.open(self.member) as packed, (partial := folder / ".part").open("wb") as copy:
                    shutil.copyfileobj(packed, copy)
                os.utime(partial, ns=(self.modified_ns, self.modified_ns))
                partial.replace(target)
        return File(target, self.name)


def entries(
    source: Path, ignore: Sequence[str] = (), *, deep: bool = True, out: Path | None = None
) -> list[Entry]:
    """Unless `deep`, only what lies in the folder itself. What is to be ignored is not even opened."""
    if not source.is_dir():
        found = _members(source, "") if is_zip(source.name) else [Entry(source.name, source)]
    else:
        found = list(_walk(source, "", ignore, deep, {source.resolve(), *([out.resolve()] if out else [])}))
    return sorted(entry for entry in found if not (entry.member and is_ignored(entry.name, ignore)))


def _walk(folder: Path, prefix: str, ignore: Sequence[str], deep: bool, seen: set[Path]) -> Iterator[Entry]:
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith(_UNSEEN))
    except OSError as error:
        raise AssayError(f"The folder {prefix or folder.name} cannot be read: {error.strerror}.") from None
    for path in paths:
        name = prefix + path.name
        is_closed = not deep or (not path.is_file() or is_zip(name)) and is_ignored(name, ignore)
        if path.is_file():
            yield from _members(path, f"{name}/") if is_zip(name) and not is_closed else [Entry(name, path)]
        elif path.is_symlink() and not path.exists() and is_data(name):
            yield Entry(name, path)  # to be refused if it is wanted
        elif path.is_dir() and not is_closed and path.resolve() not in seen:  # a link may lead in a circle
            seen.add(path.resolve())
            if not any(os.path.exists(path / mark) for mark in _NO_SOURCE):  # noqa: PTH110, never raises
                yield from _walk(path, f"{name}/", ignore, deep, seen)


def _members(path: Path, prefix: str) -> list[Entry]:
    with _zip(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
    limits.require_unpacked_size(path.name, path.stat().st_size, sum(member.file_size for member in members))
    found: dict[str, Entry] = {}
    for member in members:
        parts = [part for part in re.split(r"[/\\]", member.filename) if part not in ("", ".", "..")]
        if (name := prefix + "/".join(parts)) in found:
            raise AssayError(f"{path.name} holds {as_text(name)} twice. Unpack it, and keep one.")
        if parts and not any(part.startswith(_UNSEEN) for part in parts):
            found[name] = Entry(name, path, member.filename, member.CRC)
    return list(found.values())


@contextmanager
def _zip(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except RuntimeError as error:  # a password, or a method such as Deflate64
        cause = "needs a password" if "password" in str(error) else f"cannot be unpacked ({error})"
        raise AssayError(f"{path.name} {cause}. Unpack it, and give the folder as the source.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError) as error:
        if reason := getattr(error, "strerror", None):
            raise AssayError(f"Unpacking {path.name} failed: {reason}.") from None
        raise AssayError(f"{path.name} is damaged, cut short or not a zip archive. Get it again.") from None


def discard_unpacked(out: Path, kept: Collection[Path]) -> None:
    for folder in set((out / UNPACKED).glob("*")) - {path.parent for path in kept}:
        shutil.rmtree(folder, ignore_errors=True)


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def _comparable(name: str) -> str:
    """macOS writes an accent in a file's name as a character of its own."""
    return unicodedata.normalize("NFC", name).lower()


def plain_name(name: str) -> str:
    """What a file and its compressed twin have in common."""
    return _comparable(name).removesuffix(archives.compression(name))


def newest(found: Iterable[Entry]) -> list[Entry]:
    """Of a file and its compressed twin, the newer. Names that differ in letter case alone are refused."""
    chosen: dict[str, Entry] = {}
    for entry in sorted(found, key=lambda entry: entry.modified_ns):
        twin, chosen[plain_name(entry.name)] = chosen.get(plain_name(entry.name), entry), entry
        names = sorted((twin.name, entry.name))
        if (
            is_data(entry.name)
            and len({name[: len(name) - len(archives.compression(name))] for name in names}) > 1
        ):
            raise AssayError(f"{' and '.join(names)} count as one name. Rename one of them, or take it away.")
    return sorted(chosen.values())


def is_data(name: str) -> bool:
    """Whether a file is named as one that holds rows, even in a format that Assay does not read."""
    own = plain_name(name).rpartition("/")[2]
    return own.endswith((*READABLE, *_UNREADABLE)) and not _ABOUT.fullmatch(own)


def matches(name: str, patterns: Iterable[str]) -> bool:
    """`*` stays within one folder or archive, and `**` stands for any number of them."""
    names = {_comparable(name), plain_name(name)}
    return any(
        own == p or _fits(own.split("/"), p.split("/")) for p in map(_comparable, patterns) for own in names
    )


def _fits(parts: list[str], pattern: list[str]) -> bool:
    if pattern[:1] == ["**"]:
        return any(_fits(parts[skip:], pattern[1:]) for skip in range(len(parts) + 1))
    if not parts or not pattern:
        return parts == pattern
    return (parts[0] == pattern[0] or fnmatchcase(parts[0], pattern[0])) and _fits(parts[1:], pattern[1:])


def is_ignored(name: str, patterns: Sequence[str]) -> bool:
    """A pattern with no `/` applies in every folder, and one for a folder or an archive to all it holds."""
    anywhere = [pattern.strip("/") if "/" in pattern else f"**/{pattern}" for pattern in patterns]
    return matches(name, [*patterns, *(f"{pattern}/**" for pattern in anywhere)])
