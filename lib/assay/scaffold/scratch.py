"""The folder in which `assay new` works, which does not outlast a command that was killed for long."""

from contextlib import AbstractContextManager
from pathlib import Path

from assay.core.folders import scratch_folder, sweep_scratch

_PREFIX = ".assay-new-"


def scratch_near(folder: Path) -> AbstractContextManager[Path]:
    """On the same disk, so that the move is a rename, and a large delivery does not fill /tmp."""
    home = next(path for path in (folder, *folder.parents) if path.exists())
    return scratch_folder(home, _PREFIX)


def sweep(folder: Path) -> None:
    """Remove what killed commands left in and beside `folder`. A running one holds its lock."""
    home = next(path for path in folder.parents if path.exists()) if folder.parents else folder
    for place in (folder, home):
        sweep_scratch(place, _PREFIX)
