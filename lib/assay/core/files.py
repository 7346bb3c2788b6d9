"""Small files that a reader sees whole or not at all."""

import glob
import hashlib
import json
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from assay.core.errors import AssayError


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    with partial.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def write_json(path: Path, value: object) -> None:
    text = json.dumps(value, ensure_ascii=False, default=str, allow_nan=False)
    write_text(path, msgspec.json.format(text, indent=1) + "\n")  # json indents at a fifth of the speed


def local_path(given: str | Path) -> Path:
    """As a path, `s3://bucket/key` would be a folder called `s3:`."""
    if "://" in str(given):
        scheme = str(given).partition("://")[0]
        raise AssayError(
            f"Assay writes to this machine's disk, not to {scheme}://. Give a path, and upload from there."
        )
    return Path(given).expanduser().resolve()


def read_json(path: Path) -> Any:
    """The file's value, or None if there is no file."""
    try:
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else None
    except ValueError:
        raise AssayError(f"{path} is damaged. Delete it, and run again.") from None


def read_cache(path: Path) -> Any:
    """None if it is damaged too, since what it holds can be worked out again."""
    try:
        return read_json(path)
    except AssayError:
        return None


def digest(value: object) -> str:
    """Of any value that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def checksum(path: Path) -> str:
    """The SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def state_of(pattern: str | Path) -> str:
    """A digest that changes with a file, the names in a folder, or the files that a pattern matches.

    Unlike its size and date, a file's ctime cannot be carried over from the file that it replaced.
    """
    path = Path(pattern)
    if os.path.isdir(path):  # noqa: PTH112 (it takes any text, however long)
        return digest(sorted(entry.name for entry in path.glob("*")))
    matching = glob.iglob(str(path), recursive=True, include_hidden=True)  # noqa: PTH207 (as DuckDB matches)
    found = [str(path)] if os.path.exists(path) else sorted(matching)  # noqa: PTH110
    states = [(name, Path(name).stat()) for name in found if Path(name).exists()]
    return digest([(name, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for name, state in states])


def timestamp(seconds: float | None = None) -> str:
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="seconds")


def as_file_name(name: str) -> str:
    """Any name in characters that need no quoting in a path or a link."""
    return quote(name, safe="").replace("%", "-")
