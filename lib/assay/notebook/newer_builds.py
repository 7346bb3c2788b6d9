"""Telling an open notebook that the layers it reads have been published anew."""

import sys
import weakref
from pathlib import Path
from typing import Any

from assay.core.database import Connection
from assay.notebook.current import connection_of_magic
from assay.record import LAYERS
from assay.record.storage import layer_file

Builds = dict[str, tuple[int, int]]


def builds_in(out: Path) -> Builds:
    """Each build is a new file, so this tells them apart without opening any."""
    files = {layer: layer_file(out, layer) for layer in LAYERS}
    states = {layer: file.stat() for layer, file in files.items() if file.exists()}
    return {layer: (state.st_ino, state.st_mtime_ns) for layer, state in states.items()}


def watch(shell: Any, con: Connection, out: Path, opened: Builds) -> None:
    """After each cell, for as long as `%%sql` reads through `con`."""
    watched = weakref.ref(con)

    def after_cell(result: object) -> None:
        if watched() is None or connection_of_magic() is not watched():
            return
        if newer := [layer for layer, build in builds_in(out).items() if build != opened.get(layer)]:
            print(
                f"A newer build of {' and '.join(newer)} has been published.\n"
                "To read it here, run the cell with assay.connect() again, or restart the kernel.",
                file=sys.stderr,
            )

    shell.events.register("post_run_cell", after_cell)
