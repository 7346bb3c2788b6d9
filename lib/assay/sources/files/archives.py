"""Reading a file that may be compressed, and refusing one that is damaged."""

import bz2
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from assay.core.errors import AssayError
from assay.sources.files import limits

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}


class File(NamedTuple):
    """Where a file's bytes are, and its name in the source, as in `2024/feed.zip/stops.txt`."""

    path: Path
    name: str


class _Unpacking(io.RawIOBase):
    """An archive's bytes, up to the limit on their number."""

    def __init__(self, unpacked: Any, file: File) -> None:
        self.unpacked, self.name, self.packed_size = unpacked, file.name, file.path.stat().st_size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        limits.require_unpacked_size(self.name, self.packed_size, self.unpacked.tell())
        return self.unpacked.readinto(buffer)


def compression(name: str) -> str:
    """`.gz`, `.bz2`, or nothing for a plain file."""
    suffix = name[name.rfind(".") :].lower()
    return suffix if suffix in OPENERS else ""


def is_7z(name: str) -> bool:
    return name.lower().endswith(".7z")


@contextmanager
def open_bytes(path: Path, name: str) -> Iterator[Any]:
    """The unpacked bytes. `name` tells the compression, as a download is checked before it has that name."""
    try:
        with OPENERS.get(compression(name), open)(path, "rb") as file:
            yield (
                io.BufferedReader(_Unpacking(file, File(path, name)), 1 << 16) if compression(name) else file
            )
    except EOFError:
        raise AssayError(f"{name} is cut short: the archive stops before its end. Get it again.") from None
    except (OSError, zlib.error) as error:
        if reason := getattr(error, "strerror", None):
            raise AssayError(f"Reading {name} failed: {reason}.") from None
        raise AssayError(f"{name} is damaged, or is not a {compression(name)} archive: {error}.") from None


class WrongEncoding(AssayError):
    """`cause` is the message without its advice, which differs on a command line."""

    def __init__(self, place: str, encoding: str, layout: str = "Layout") -> None:
        self.cause = f"{place}: the text is not {encoding.upper()}."
        super().__init__(
            f"{self.cause} Save the file as {encoding.upper()},"
            f' or name its encoding, as in {layout}(encoding="cp1252").'
        )


def verify(path: Path, name: str, stop: Event | None = None) -> None:
    """Read an archive to its end, where its checksum is."""
    if is_7z(name):
        from assay.sources.files import sevenzip

        sevenzip.verify(path, name)
    elif compression(name):
        with open_bytes(path, name) as file:
            while file.read(1 << 20) and not (stop and stop.is_set()):
                pass
