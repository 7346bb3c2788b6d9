"""Folders that a kill neither loses nor leaves behind for ever."""

import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from assay.core.errors import AssayError

_BEGUN = ".assay-scratch"


@contextmanager
def alone_in(lock: Path, if_taken: str) -> Iterator[None]:
    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock).acquire(blocking=False)
    except Timeout:
        raise AssayError(if_taken) from None
    with held:
        yield


@contextmanager
def scratch_folder(home: Path | None = None, prefix: str = "assay-") -> Iterator[Path]:
    """A temporary folder, by default the system's. Those that killed processes left there go first."""
    home = home or Path(tempfile.gettempdir())
    sweep_scratch(home, prefix)
    with (
        tempfile.TemporaryDirectory(prefix=prefix, dir=home, ignore_cleanup_errors=True) as name,
        FileLock(Path(name, ".lock"), thread_local=False),
    ):
        Path(name, _BEGUN).touch()  # only now, or a sweep could take the lock first
        yield Path(name)


def sweep_scratch(home: Path, prefix: str) -> None:
    """The system frees a dead process's lock, however it died."""
    for folder in home.glob(f"{prefix}*"):
        with suppress(OSError):  # it is another user's, or the lock is held
            if not folder.is_symlink() and (folder / _BEGUN).exists():
                with FileLock(folder / ".lock", timeout=0):
                    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """An empty folder for the holder of a lock. Those that killed processes left are removed."""
    for left in folder.glob("draft*/"):
        shutil.rmtree(left, ignore_errors=True)
    (draft := folder / f"draft-{uuid.uuid4().hex[:12]}").mkdir()
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def replace_folder(place: Path, new: Path, aside: Path) -> None:
    """No rename replaces a folder, so it takes two, with the old one `aside` in between."""
    recover_folder(place, aside)
    try:
        if place.exists():
            place.rename(aside)
        new.rename(place)
    finally:
        recover_folder(place, aside)


def recover_folder(place: Path, aside: Path) -> None:
    """Finish a replacement, or undo one that stopped halfway."""
    if aside.exists() and not place.exists():
        aside.rename(place)
    shutil.rmtree(aside, ignore_errors=True)
