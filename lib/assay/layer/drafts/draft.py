"""The file in which a layer is built, and the rename that publishes it."""

import os
import shutil
import uuid
import weakref
from contextlib import AbstractContextManager
from pathlib import Path

import duckdb
from filelock import FileLock, Timeout

from assay.core import database
from assay.core.folders import alone_in
from assay.core.sql_text import quote
from assay.layer.drafts.disk_space import make_room_for_draft
from assay.layer.drafts.keeping_builds import finish_putting_back
from assay.record.seals import note_seal
from assay.record.storage import layer_file


def folder_lock(out: Path) -> FileLock:
    """Held for the moment that it takes to add, sweep or publish a draft."""
    (out / ".drafts").mkdir(parents=True, exist_ok=True)
    return FileLock(out / ".drafts" / "lock", is_singleton=True)


def alone_in_output(out: Path) -> AbstractContextManager[None]:
    """Held for the whole of a run, or a restore."""
    return alone_in(
        out / ".drafts" / "run", f"Another run is writing to {out}. Wait for it, or use another --out."
    )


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
        self.out, self.layer = out, layer
        self.folder = out / ".drafts" / f"{layer}-{uuid.uuid4().hex[:12]}"
        self.file = layer_file(self.folder, layer)
        with folder_lock(out):
            sweep(out)
            finish_putting_back(out)
            make_room_for_draft(out, layer)
            self.folder.mkdir()
            owner = FileLock(self.folder / "owner", thread_local=False)
            owner.acquire()
        self.discard = weakref.finalize(self, _remove, self.folder, owner)

    def copy(self, file: Path) -> None:
        """Start from all that a layer's file holds, in the older format if that can hold it."""
        with database.open_connection(self.folder / "spill") as con:
            database.attach(con, file, "published")
            if database.has_newer_storage(con, "published"):
                database.attach(con, self.file, self.layer, read_only=False)
                try:
                    con.execute(f"COPY FROM DATABASE published TO {quote(self.layer)}")
                    con.execute(f"CHECKPOINT {quote(self.layer)}")
                    return
                except (
                    duckdb.InvalidInputException,
                    duckdb.BinderException,
                    duckdb.CatalogException,
                ) as error:
                    print(f"{self.file.name} stays in a format that needs DuckDB 2.0. {error}")
        shutil.copyfile(file, self.file)

    def publish(self, target: Path) -> None:
        """Rename the file into place. DuckDB must have closed it, or its last writes would be lost."""
        with self.file.open("rb+") as file:
            os.fsync(file.fileno())
        target.parent.mkdir(parents=True, exist_ok=True)
        note_seal(target.parent, self.layer, self.file)
        database.log_of(target).unlink(missing_ok=True)
        self.file.replace(target)
