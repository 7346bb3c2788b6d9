"""Making room for a build, and refusing one that the disk cannot hold."""

import shutil
from pathlib import Path

from assay.core.errors import AssayError
from assay.core.formatting import as_size
from assay.layer.drafts import keeping_builds
from assay.record import LAYERS
from assay.record.entries import SourceFile
from assay.record.journal import say
from assay.record.kept_builds import kept_builds
from assay.record.storage import BUILDS, layer_file

ROOM_FOR_A_DRAFT = 2  # times the layer's size: its file, and as much for DuckDB's spill


def require_room(out: Path, files: list[SourceFile]) -> None:
    """Refuse only what plainly cannot fit: a layer is seldom smaller than its files would be as gzip."""
    packed = sum(f["size"] / (1 if f["name"].lower().endswith((".gz", ".bz2", ".7z")) else 5) for f in files)
    published = sum(path.stat().st_size for layer in LAYERS if (path := layer_file(out, layer)).exists())
    # A draft stands beside the layer that it replaces.
    needed, free = max(packed, len(LAYERS) * packed - published), shutil.disk_usage(out).free
    if needed > free + size_of_kept_builds(out):
        raise AssayError(
            f"The disk cannot hold this build: it needs at least {as_size(needed)},"
            f" and {as_size(free)} is free. Free some space, or use an output folder on another disk."
        )
    _make_room(out, needed)


def make_room_for_draft(out: Path, layer: str) -> None:
    if (published := layer_file(out, layer)).exists():
        _make_room(out, ROOM_FOR_A_DRAFT * published.stat().st_size)


def _make_room(out: Path, wanted: float) -> None:
    """Drop kept builds, the oldest first, while the disk is short and that helps."""
    while (free := shutil.disk_usage(out).free) < wanted and size_of_kept_builds(out) and kept_builds(out):
        oldest = kept_builds(out)[0]
        keeping_builds.drop(out, oldest)
        say(f"The disk is short, with {as_size(free)} free, so build {oldest.number} is no longer kept.")


def size_of_kept_builds(out: Path) -> int:
    """Of the layers that only they hold. A file with several links counts once."""
    published = {path.stat().st_ino for path in [*out.glob("*.duckdb"), *out.glob("parts/*/*.duckdb")]}
    sizes = {path.stat().st_ino: path.stat().st_size for path in (out / BUILDS).rglob("*.duckdb")}
    return sum(size for inode, size in sizes.items() if inode not in published)
