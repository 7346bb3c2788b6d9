"""Building a folder aside, and putting it in another's place so that a kill loses neither."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from assay.core.errors import AssayError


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
