"""Reading a file that may be compressed, and refusing one that is damaged."""

import bz2
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any

from assay.core.errors import AssayError

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}


def compression(name: str) -> str:
    """`.gz`, `.bz2`, or nothing for a plain file."""
    suffix = Path(name).suffix.lower()
    return suffix if suffix in OPENERS else ""


def is_7z(name: str) -> bool:
    return name.lower().endswith(".7z")


@contextmanager
def open_bytes(path: Path, name: str) -> Iterator[Any]:
    """The unpacked bytes. `name` tells the compression, as a download is checked before it has that name."""
    try:
        with OPENERS.get(compression(name), open)(path, "rb") as file:
            yield file
    except EOFError:
        raise AssayError(f"{name} is cut short: the archive stops before its end. Get it again.") from None
    except (OSError, zlib.error) as error:
        if reason := getattr(error, "strerror", None):
            raise AssayError(f"Reading {name} failed: {reason}.") from None
        raise AssayError(f"{name} is damaged, or is not a {compression(name)} archive: {error}.") from None


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[io.TextIOWrapper]:
    """Bytes that do not decode come through as surrogates, so that the caller can name their line."""
    codec = "utf-8-sig" if encoding == "utf-8" else encoding
    with open_bytes(path, path.name) as file:
        try:
            yield io.TextIOWrapper(file, codec, errors="surrogateescape", newline="")
        except UnicodeError:
            raise WrongEncoding(path.name, encoding) from None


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
        from assay.sources import sevenzip

        sevenzip.verify(path, name)
    elif compression(name):
        with open_bytes(path, name) as file:
            while file.read(1 << 20) and not (stop and stop.is_set()):
                pass
