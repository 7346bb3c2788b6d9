"""Being a good guest on a laptop: refuse what the disk cannot hold, and show that long work is moving."""

import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm

from assay.database import Connection
from assay.display import as_size
from assay.errors import AssayError
from assay.logbook import request
from assay.options import Options
from assay.record import LAYERS, layer_file

PATIENCE = 3  # seconds before a statement gets a progress bar
_BAR = "  {desc}: {percentage:3.0f}% {elapsed}"


def require_room(out: Path, files: list[dict[str, Any]]) -> None:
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


@contextmanager
def watched(con: Connection, label: str) -> Iterator[None]:
    """Show DuckDB's progress to a person: in a terminal or JupyterLab, not in logs or stored outputs."""
    done = threading.Event()

    def watch() -> None:
        if not done.wait(PATIENCE):
            with tqdm(desc=label, total=100, bar_format=_BAR, leave=False, file=sys.stderr) as bar:
                while not done.wait(1):
                    bar.n = min(100, max(bar.n, con.query_progress()))
                    bar.refresh()

    watcher = threading.Thread(target=watch, daemon=True)
    if Options.current().in_terminal or "cellId" in request():
        watcher.start()
    try:
        yield
    finally:
        done.set()
        if watcher.ident:
            watcher.join()
