"""A --to on Hadoop's file systems, where a rename may be a copy that stops halfway, and no file is locked.

So nothing is replaced. Each build of a layer has a numbered folder, and counts once its empty `_SUCCESS` is
there, which on every file system either is or is not.
"""

import json
import re
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from assay.core.errors import AssayError
from assay.core.files import as_file_name
from assay.record import LAYERS, Record
from assay.record.layer_record import require_same_workbook
from assay.record.storage import record_of
from assay.spark.destination import OWN, RECORD, SUMMARIES, not_ours
from assay.spark.hadoop import HadoopPath

DONE = "_SUCCESS"
KEPT = 2  # builds of a layer, so that a query on the one before can finish
HEARTBEAT, ABANDONED = 30, 300  # seconds between a run's signs of life, and after which it counts as dead
_BUILD = re.compile(r"build-(\d{6})")


class NumberedBuilds:
    """`summaries` is a local folder, whose files `send_summaries` copies here."""

    def __init__(self, folder: HadoopPath, summaries: Path) -> None:
        self.folder, self.summaries = folder, summaries
        self.last = {layer: max(self._finished(layer), default=0) for layer in LAYERS}

    def _build(self, layer: str, number: int) -> HadoopPath:
        return self.folder / layer / f"build-{number:06}"

    def _numbers(self, layer: str) -> list[int]:
        names = (entry.name for entry in (self.folder / layer).entries() if entry.is_folder)
        return [int(found[1]) for found in map(_BUILD.fullmatch, names) if found]

    def _finished(self, layer: str) -> list[int]:
        return [number for number in self._numbers(layer) if (self._build(layer, number) / DONE).exists()]

    def layer(self, layer: str, *, previous: bool = False) -> HadoopPath:
        """Where this run will publish it, or where it was before."""
        return self._build(layer, self.last[layer] + (0 if previous else 1))

    def table(self, layer: str, table: str, *, previous: bool = False) -> HadoopPath:
        return self.layer(layer, previous=previous) / as_file_name(table)

    def _saved(self, layer: str, number: int) -> dict:
        file = self._build(layer, number) / RECORD
        try:
            return json.loads(file.read_bytes())
        except ValueError:
            raise AssayError(f"{file} is damaged. Delete its folder, and run again.") from None

    def record(self, layer: str) -> Record | None:
        finished = self._finished(layer)
        return record_of(self._saved(layer, max(finished)), f"{layer}/{RECORD}") if finished else None

    def require_ours(self, workbook: str) -> None:
        """Nothing that a run would remove or overwrite may be someone else's."""
        if self.folder.exists() and not self.folder.is_dir():
            raise AssayError(f"--to is a folder, and {self.folder} is a file.")
        for name in SUMMARIES:
            if (self.folder / name).exists() and not (self.folder / OWN).exists():
                raise not_ours(self.folder / name)
        for layer in LAYERS:
            files = {file.name for file in (self.folder / layer).files()}
            for number in self._numbers(layer):
                start = f"{self._build(layer, number).name}/"
                if start + DONE in files:
                    files -= {start + name for name in (DONE, RECORD, *self._saved(layer, number)["written"])}
                elif start + RECORD in files:  # which is the first to be written, and the last to be removed
                    files = {name for name in files if not name.startswith(start)}
            if files:
                raise not_ours(self.folder / layer / min(files))
        records = {layer: record for layer in LAYERS if (record := self.record(layer))}
        require_same_workbook(records, workbook)

    @contextmanager
    def held(self) -> Iterator[HadoopPath]:
        """An empty folder for this run's drafts, while no other run writes here."""
        own, name = self.folder / OWN, uuid.uuid4().hex[:12]
        self.sign, draft, over = own / f"alive-{name}", own / f"draft-{name}", threading.Event()
        (own / "README.txt").write_bytes(b"The drafts of assay spark.\n")  # a store has no empty folders
        self.sign.write_bytes(b"")
        beating = threading.Thread(target=self._beat, args=[over], daemon=True)
        beating.start()
        try:
            self._require_alone()
            for left in own.entries():
                if left.name.startswith("draft-"):
                    (own / left.name).remove()
            for layer in LAYERS:
                self._prune(layer)
            draft.mkdir()
            yield draft
        finally:
            over.set()
            beating.join()
            with suppress(AssayError):  # the next run removes them
                draft.remove()
                self.sign.remove()

    def _beat(self, over: threading.Event) -> None:
        while not over.wait(HEARTBEAT):
            with suppress(AssayError):
                if self.sign.exists():
                    self.sign.write_bytes(b"")

    def _require_alone(self) -> None:
        """Each run writes its sign before it looks, so of two that start together at least one stops."""
        own = self.folder / OWN
        signs = {entry.name: entry.modified_ms for entry in own.entries() if entry.name.startswith("alive-")}
        if (now := signs.pop(self.sign.name, None)) is None:  # by the store's clock
            raise AssayError(f"Another run took this one for dead, and has taken over {self.folder}.")
        for name, modified in signs.items():
            if now - modified < ABANDONED * 1000:
                raise AssayError(
                    f"Another run is writing to {self.folder}. Wait, or use another --to."
                    f" If it was killed, wait {ABANDONED // 60} minutes or delete {own / name}."
                )
            (own / name).remove()

    def _prune(self, layer: str) -> None:
        """Remove old builds, and those that a killed run left unfinished."""
        for number in set(self._numbers(layer)) - set(self._finished(layer)[-KEPT:]):
            build = self._build(layer, number)
            (build / DONE).remove()
            for table in build.entries():
                if table.is_folder:
                    (build / table.name).remove()
            build.remove()

    def publish(self, record: Record, tables: Mapping[str, HadoopPath], draft: HadoopPath) -> None:
        self._require_alone()
        self.require_ours(record.workbook)  # hours may have passed
        build = self.layer(record.layer)
        written = [f"{as_file_name(table)}/{file.name}" for table in tables for file in tables[table].files()]
        saved = asdict(record) | {"written": written}
        (build / RECORD).write_bytes(json.dumps(saved, indent=1, default=str).encode())
        for table, folder in tables.items():
            folder.rename(build / as_file_name(table))
        self._require_alone()
        (build / DONE).write_bytes(b"")
        with suppress(AssayError):  # it is published all the same, and the next run prunes
            self._prune(record.layer)

    def send_summaries(self) -> None:
        for name in SUMMARIES:
            if (self.summaries / name).exists():
                (self.folder / name).upload(self.summaries / name)
