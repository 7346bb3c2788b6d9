"""`.builds/`: a folder for each kept build, laid out as an output folder is, and the state of the whole."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from assay.core.errors import AssayError
from assay.core.files import read_json, write_json
from assay.core.formatting import counted
from assay.record.layer_record import Record
from assay.record.seals import seal_of
from assay.record.storage import BUILDS, layer_file, readable_records
from assay.record.validation import read_as, validated

STATE = f"{BUILDS}/state.json"
MANIFEST = "build.json"  # written last and removed first: a folder without one is no build


@dataclass(frozen=True)
class Build:
    number: int
    follows: int | None  # the build that was in place before it
    made_by: Literal["run", "by hand", "--from"]
    status: Literal["passed", "warned", "unfinished"]
    published_at: str
    source: str
    rows: int  # silver's, since gold's summaries hardly change with a delivery
    layers: dict[str, str]  # the `build_id` of each
    seals: dict[str, str]  # of each layer's file

    @property
    def is_good(self) -> bool:
        return self.status != "unfinished"

    def folder(self, out: Path) -> Path:
        return out / BUILDS / str(self.number)

    def save(self, out: Path) -> None:
        write_json(self.folder(out) / MANIFEST, asdict(self))

    def altered(self, out: Path) -> list[str]:
        """Its files that another program has written to. A hard link shares every write."""
        files = {layer_file(self.folder(out), layer): seal for layer, seal in self.seals.items()}
        return [file.name for file, seal in files.items() if not file.exists() or seal_of(file) != seal]


@dataclass(frozen=True)
class HeldFile:
    name: str
    size: int
    date: str
    sha256: str | None  # unknown if the file had gone before the restore
    is_table: bool = False  # of a database


@dataclass
class BuildsState:
    last: int | None = None  # the build that was last kept or restored
    is_a_copy: bool = False  # whether `--from` started this folder
    # What a restore has taken back, and no run publishes again unasked.
    held_files: list[HeldFile] = field(default_factory=list)
    held_code: dict[str, str] = field(default_factory=dict)
    # If that code was not edited: the modules and lookup files that were, each with its `state_of`.
    held_inputs: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, out: Path) -> "BuildsState":
        return read_as(cls, out / STATE) or cls()

    def save(self, out: Path) -> None:
        write_json(out / STATE, asdict(self))


def kept_builds(out: Path) -> list[Build]:
    """The oldest first."""
    builds = (validated(Build, read_json(path), path) for path in (out / BUILDS).glob(f"*/{MANIFEST}"))
    return sorted(builds, key=lambda build: build.number)


def build_ids(records: dict[str, Record]) -> dict[str, str]:
    return {layer: record.build_id for layer, record in records.items()}


def build_of(records: dict[str, Record], builds: list[Build]) -> Build | None:
    return next((build for build in builds if build.layers == build_ids(records)), None)


def builds_before(out: Path, records: dict[str, Record]) -> Iterator[Build]:
    """The good builds that led up to these layers, the latest first. None is one that a restore took back."""
    builds = kept_builds(out)
    by_number = {build.number: build for build in builds}
    current = build_of(records, builds)
    number = current.follows if current else BuildsState.of(out).last
    while number in by_number:
        if by_number[number].is_good:
            yield by_number[number]
        number = by_number[number].follows


def build_before(out: Path, records: dict[str, Record]) -> Build:
    if build := next(builds_before(out, records), None):
        return build
    builds = kept_builds(out)
    others = len(builds) - bool(build_of(records, builds))
    advice = f" `assay builds` lists {counted(others, 'other')} that you can name." if others else ""
    raise AssayError(f"No good build from before this one is kept in {out}.{advice}")


def if_no_different(out: Path, records: dict[str, Record], build: Build, option: str) -> list[str]:
    """A sentence if the build's tables were made as these were, as when files have only been archived."""

    def is_alike(other: Build) -> bool:
        theirs = readable_records(other.folder(out))
        return [*map(_making, theirs.values())] == [*map(_making, records.values())]

    differing = next((each for each in builds_before(out, records) if not is_alike(each)), None)
    if not differing or differing == build:
        return []
    return [
        f"! Build {build.number} is from the same rows and models as the one after it."
        f" The last that is not: {option} {differing.number}"
    ]


def _making(record: Record) -> object:
    """A table that goes on from the build before has a new fingerprint in each, so its inputs' must tell."""
    goes_on = record.inputs and (record.is_kept or record.snapshots)
    return (record.code, record.parameters, record.rows) if goes_on else record.fingerprints


def named_build(out: Path, name: str) -> Build:
    """By its number, or by the `build_id` of one of its layers, which an export carries."""
    builds = kept_builds(out)
    for build in reversed(builds):
        if name in (str(build.number), *build.layers.values()):
            return build
    known = ", ".join(str(build.number) for build in builds) or "none"
    raise AssayError(f"There is no build {name!r} in {out}. The kept builds are: {known}.")
