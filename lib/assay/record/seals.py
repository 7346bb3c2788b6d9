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


def _seals_in(folder: Path) -> dict[str, list[str]]:
    """Each layer's as it was last published, and the one before."""
    return read_json(folder / FILE) or {}


def published_seal(folder: Path, layer: str) -> str:
    """The seal that the layer's file should have. Format 1 has none, so there it is the file's own."""
    own, noted = seal_of(layer_file(folder, layer)), _seals_in(folder).get(layer)
    return noted[0] if noted and own not in noted else own


def note_seal(folder: Path, layer: str, file: Path) -> None:
    """Of the file that is about to be published there. If a kill prevents that, the last seal still holds."""
    last = [published_seal(folder, layer)] if layer_file(folder, layer).exists() else []
    write_json(folder / FILE, _seals_in(folder) | {layer: [seal_of(file), *last]})


def is_intact(folder: Path, layer: str) -> bool:
    return seal_of(layer_file(folder, layer)) in _seals_in(folder).get(layer, [])


def is_broken(folder: Path, layer: str) -> bool:
    """Format 1 has no seals, so its layers are neither intact nor broken."""
    return layer in _seals_in(folder) and not is_intact(folder, layer)
