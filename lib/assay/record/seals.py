"""Telling whether another program has written to a layer since it was published."""

import hashlib
from pathlib import Path

from assay.core.files import read_json, write_json
from assay.record.storage import layer_file

FILE = ".seals.json"
_HEADERS = 3 * 4096  # DuckDB commits each checkpoint by rewriting one of a file's three headers


def seal_of(file: Path) -> str:
    """Changes with every write by DuckDB, and not when the folder is copied, as its date would."""
    with file.open("rb") as opened:
        return f"{file.stat().st_size} {hashlib.sha256(opened.read(_HEADERS)).hexdigest()}"


def seals_in(folder: Path) -> dict[str, str]:
    """Each layer's, as it was published."""
    return read_json(folder / FILE) or {}


def note_seal(folder: Path, layer: str, file: Path) -> None:
    """Of the file that is about to be published there."""
    write_json(folder / FILE, seals_in(folder) | {layer: seal_of(file)})


def is_intact(folder: Path, layer: str) -> bool:
    return seals_in(folder).get(layer) == seal_of(layer_file(folder, layer))


def is_broken(folder: Path, layer: str) -> bool:
    """Format 1 has no seals, so its layers are neither intact nor broken."""
    return layer in seals_in(folder) and not is_intact(folder, layer)
