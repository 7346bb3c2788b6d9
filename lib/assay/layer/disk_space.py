"""Refusing a build that the disk cannot hold."""

import shutil
from pathlib import Path

from assay.core.errors import AssayError
from assay.core.formatting import as_size
from assay.record import LAYERS
from assay.record.entries import SourceFile
from assay.record.storage import layer_file


def require_room(out: Path, files: list[SourceFile]) -> None:
    """Refuse only what plainly cannot fit: a layer is seldom smaller than its files would be as gzip."""
    packed = sum(f["size"] / (1 if f["name"].lower().endswith((".gz", ".bz2", ".7z")) else 5) for f in files)
    published = sum(path.stat().st_size for layer in LAYERS if (path := layer_file(out, layer)).exists())
    # A draft stands beside the layer that it replaces.
    needed, free = max(packed, len(LAYERS) * packed - published), shutil.disk_usage(out).free
    if needed > free:
        raise AssayError(
            f"The disk cannot hold this build: it needs at least {as_size(needed)},"
            f" and {as_size(free)} is free. Free some space, or use an output folder on another disk."
        )
