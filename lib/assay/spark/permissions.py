"""Letting a cluster's workers, who usually run as another user, write to a shared disk and read it again.

They write inside folders that the driver makes, and the driver then moves what they wrote. So a draft is open
to every user, behind a name that none can list, and is closed again before it is published.
"""

import stat
from contextlib import suppress
from pathlib import Path

from assay.spark.session import Session
from assay.spark.sql.values import string

# Hadoop keeps one instance of a file system, with the first umask that it met, unless it is told not to.
OPEN_TO_WORKERS = {"fs.permissions.umask-mode": "000", "fs.file.impl.disable.cache": "true"}
_OTHERS_WRITE = stat.S_IWGRP | stat.S_IWOTH


def has_other_users(spark: Session) -> bool:
    return not spark.sparkContext.master.startswith("local")


def _change(path: Path, add: int = 0, remove: int = 0) -> None:
    path.chmod((stat.S_IMODE(path.stat().st_mode) | add) & ~remove)


def let_through(folder: Path) -> None:
    """Others may reach what is inside if they know its name."""
    with suppress(PermissionError):  # a colleague's run has done it
        _change(folder, add=stat.S_IXGRP | stat.S_IXOTH, remove=stat.S_IROTH)


def let_read(path: Path) -> None:
    _change(path, add=0o055 if path.is_dir() else 0o044)


def close(spark: Session, folder: Path) -> None:
    """Only a file's owner can change its mode, so the workers do it for the files that the driver cannot."""
    theirs = []
    for path in [*folder.iterdir(), folder]:
        try:
            _change(path, remove=_OTHERS_WRITE)
        except PermissionError:
            theirs.append(path)
    if theirs:
        paths = ", ".join(string(str(path)) for path in theirs)
        chmod = "java_method('org.apache.hadoop.fs.FileUtil', 'chmod', path, 'go-w')"
        # The range keeps Spark from working it out on the driver.
        spark.sql(f"SELECT {chmod} FROM (SELECT explode(array({paths})) AS path FROM range(1))").collect()
