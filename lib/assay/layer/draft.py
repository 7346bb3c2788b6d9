"""The file in which a layer is built, and the rename that publishes it."""

import os
import shutil
import uuid
import weakref
from pathlib import Path

from filelock import FileLock, Timeout

from assay.record import layer_file


def folder_lock(out: Path) -> FileLock:
    """Held for the moment that it takes to add, sweep or publish a draft."""
    (out / ".drafts").mkdir(parents=True, exist_ok=True)
    return FileLock(out / ".drafts" / "lock", is_singleton=True)


def sweep(out: Path) -> None:
    """Remove the drafts of dead processes. The system frees a dead process's lock, however it died."""
    with folder_lock(out):
        for folder in (out / ".drafts").glob("*/"):
            owner = FileLock(folder / "owner")
            try:
                owner.acquire(blocking=False)
            except Timeout:
                continue
            _remove(folder, owner)


def _remove(folder: Path, owner: FileLock) -> None:
    owner.release()
    shutil.rmtree(folder, ignore_errors=True)


class Draft:
    """A private folder inside the output folder, for one layer's file and DuckDB's spill."""

    def __init__(self, out: Path, layer: str) -> None:
        self.folder = out / ".drafts" / f"{layer}-{uuid.uuid4().hex[:12]}"
        self.file = layer_file(self.folder, layer)
        self.target = layer_file(out, layer)
        with folder_lock(out):
            sweep(out)
            self.folder.mkdir()
            owner = FileLock(self.folder / "owner", thread_local=False)
            owner.acquire()
        self.discard = weakref.finalize(self, _remove, self.folder, owner)

    def copy_published(self) -> None:
        shutil.copyfile(self.target, self.file)

    def publish(self) -> None:
        """Rename the file into place. DuckDB must have closed it, or its last writes would be lost."""
        with self.file.open("rb+") as file:
            os.fsync(file.fileno())
        # A log left by a program that wrote to the old file would make the new one unopenable.
        self.target.with_name(f"{self.target.name}.wal").unlink(missing_ok=True)
        self.file.replace(self.target)
