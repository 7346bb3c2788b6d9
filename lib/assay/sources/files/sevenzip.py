"""Unpacking one file of a 7z archive piece by piece, and refusing an archive that is damaged."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import py7zr
from py7zr.io import NullIO, NullIOFactory, Py7zIO, WriterFactory

from assay.core.errors import AssayError
from assay.core.formatting import as_text


class _Pipe(NullIO, WriterFactory):
    """py7zr offers no file to read from, but it writes to any that it is given."""

    def __init__(self, consume: Callable[[bytes], None]) -> None:
        self.consume = consume

    def create(self, filename: str) -> Py7zIO:
        return self

    def write(self, data: bytes | bytearray) -> int:
        self.consume(bytes(data))
        return len(data)


@contextmanager
def _opened(path: Path, name: str) -> Iterator[py7zr.SevenZipFile]:
    try:
        # Given a file and not its path, py7zr starts no threads.
        with path.open("rb") as file, py7zr.SevenZipFile(file) as archive:
            if archive.needs_password():
                raise py7zr.PasswordRequired
            yield archive
    except (AssayError, MemoryError):
        raise
    except py7zr.PasswordRequired:
        raise AssayError(f"{name} needs a password. Unpack it, and give the folder as the source.") from None
    except Exception as error:  # each codec has errors of its own, and a broken header can raise any
        if reason := getattr(error, "strerror", None):
            raise AssayError(f"Reading {name} failed: {reason}.") from None
        reason = "wrong checksum" if isinstance(error, py7zr.exceptions.CrcError) else as_text(error)
        raise AssayError(
            f"{name} is damaged, cut short or not a 7z archive ({reason}). Get it again."
        ) from None


def unpack(path: Path, member: str, consume: Callable[[bytes], None]) -> None:
    """Hand over the bytes of the one file called `member`, in any case and any folder of the archive."""
    with _opened(path, path.name) as archive:
        names = archive.getnames()
        found = [name for name in names if PurePosixPath(name).name.lower() == member.lower()]
        if len(found) != 1:
            held = as_text(", ".join(found or names), 400) or "nothing"
            raise AssayError(f"{path.name} must hold one {member}. It holds {held}.")
        archive.extract(targets=found, factory=_Pipe(consume))


def verify(path: Path, name: str) -> None:
    with _opened(path, name) as archive:
        archive.extractall(factory=NullIOFactory())
