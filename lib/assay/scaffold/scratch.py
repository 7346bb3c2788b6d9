"""The folder in which `assay new` works, which does not outlast a command that was killed for long."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from assay.core.folders import scratch_folder, sweep_scratch

_PREFIX = ".assay-new-"


@contextmanager
def scratch_near(folder: Path) -> Iterator[Path]:
    """On the same disk, so that the move is a rename, and a large delivery does not fill /tmp."""
    home = next(path for path in (folder, *folder.parents) if path.exists())
    with _ending_cleanly(), scratch_folder(home, _PREFIX) as scratch:
        yield scratch


def sweep(folder: Path) -> None:
    """Remove what killed commands left in and beside `folder`. A running one holds its lock."""
    home = next(path for path in folder.parents if path.exists()) if folder.parents else folder
    for place in (folder, home):
        sweep_scratch(place, _PREFIX)


@contextmanager
def _ending_cleanly() -> Iterator[None]:
    """By default `kill` ends Python without leaving its `with` blocks."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before or signal.SIG_DFL)
