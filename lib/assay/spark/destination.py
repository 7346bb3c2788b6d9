"""A --to on a shared disk. A layer is built in a draft inside it, and renamed into place."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from assay.core.errors import AssayError
from assay.core.files import as_file_name, read_json, write_json
from assay.core.folders import alone_in, draft_in, recover_folder, replace_folder
from assay.record import LAYERS, Record
from assay.record.layer_record import require_same_workbook
from assay.record.storage import record_of

RECORD = "_assay.json"  # Spark and others pass over names that start so
OWN = ".assay-spark"
SUMMARIES = ("run.json", "lineage.jsonl")


def not_ours(path: object) -> AssayError:
    return AssayError(f"{path} was not written by assay spark. Move it, or use another --to.")


@dataclass(frozen=True)
class Destination:
    folder: Path

    @property
    def summaries(self) -> Path:
        return self.folder

    def send_summaries(self) -> None:
        """They are written in place."""

    def layer(self, layer: str, *, previous: bool = False) -> Path:
        """Each build takes the place of the one before."""
        return self.folder / layer

    def table(self, layer: str, table: str, *, previous: bool = False) -> Path:
        return self.folder / layer / as_file_name(table)

    def _standing(self, layer: str) -> Path:
        """A run that was killed between the two renames of `publish` left the last good layer aside."""
        aside = self.folder / OWN / f"last-{layer}"
        return aside if aside.exists() and not (self.folder / layer).exists() else self.folder / layer

    def record(self, layer: str) -> Record | None:
        saved = read_json(self._standing(layer) / RECORD)
        return saved and record_of(saved, f"{layer}/{RECORD}")

    def require_ours(self, workbook: str) -> None:
        """Nothing that a run would replace may be someone else's."""
        if self.folder.exists() and not self.folder.is_dir():
            raise AssayError(f"--to is a folder, and {self.folder} is a file.")
        strange = [] if (self.folder / OWN).exists() else [self.folder / name for name in SUMMARIES]
        for layer in LAYERS:
            place = self.folder / layer
            if place.is_symlink() or place.is_file():
                strange.append(place)
            else:
                ours = {RECORD, *(read_json(place / RECORD) or {}).get("written", [])}
                strange += [place / name for name in _files(place) if name not in ours]
        for path in strange:
            if path.exists() or path.is_symlink():
                raise not_ours(path)
        records = {layer: record for layer in LAYERS if (record := self.record(layer))}
        require_same_workbook(records, workbook)

    @contextmanager
    def held(self) -> Iterator[Path]:
        """An empty folder for this run's drafts, while no other run writes here."""
        own = self.folder / OWN
        with alone_in(own / "lock", f"Another run is writing to {self.folder}. Wait, or use another --to."):
            for layer in LAYERS:
                recover_folder(self.folder / layer, own / f"last-{layer}")
            with draft_in(own) as draft:
                yield draft

    def publish(self, record: Record, tables: Mapping[str, Path], draft: Path) -> None:
        new, place = draft / record.layer, self.folder / record.layer
        new.mkdir()
        new.chmod(new.stat().st_mode | draft.stat().st_mode & 0o011)  # workers go through both
        for table, folder in tables.items():
            folder.rename(new / as_file_name(table))
        write_json(new / RECORD, asdict(record) | {"written": _files(new)})
        self.require_ours(record.workbook)  # hours may have passed
        replace_folder(place, new, self.folder / OWN / f"last-{record.layer}")


def _files(folder: Path) -> list[str]:
    found = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in found)
