"""The folder in which `assay new` works, which does not outlast a command that was killed for long."""

import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

_PREFIX = ".assay-new-"


@contextmanager
def scratch_near(folder: Path) -> Iterator[Path]:
    """On the same disk, so that the move is a rename, and a large delivery does not fill /tmp."""
    home = next(path for path in (folder, *folder.parents) if path.exists())
    with (
        _ending_cleanly(),
        TemporaryDirectory(prefix=_PREFIX, dir=home) as name,
        FileLock(Path(name, "lock")),
    ):
        Path(name, "begun").touch()
        yield Path(name)


def sweep(folder: Path) -> None:
    """Remove what killed commands left in and beside `folder`. A running one holds its lock."""
    home = next(path for path in folder.parents if path.exists()) if folder.parents else folder
    for begun in [*folder.glob(f"{_PREFIX}*/begun"), *home.glob(f"{_PREFIX}*/begun")]:
        with suppress(OSError), FileLock(begun.with_name("lock"), timeout=0):  # a time-out is an OSError
            shutil.rmtree(begun.parent, ignore_errors=True)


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
