"""Giving `%%sql` its connection. jupysql is slow to import, so it may wait for a magic."""

import sys
from collections.abc import Callable
from typing import Any

from assay.core.database import Connection
from assay.notebook.current import Execute, waiting

may_wait = False  # set by a process that itself imports jupysql for each notebook that is seen to use it


def bind(shell: Any, con: Connection, run: Execute, written: Callable[[], int] = int) -> None:
    """From now on `%%sql` hands each statement to `run`, and reads its result from `con`.

    `written` counts the statements that wrote to `con` by other ways.
    """
    con.execute("SET python_scan_all_frames = true")  # lets a statement select from a DataFrame by name
    waiting[:] = [(con, run, written)]
    if "sql" in sys.modules or not may_wait:
        load_ipython_extension(shell)
    else:
        for name in ("sql", "sqlcmd", "sqlplot"):
            shell.magics_manager.register_lazy(name, __name__)


def load_ipython_extension(shell: Any) -> None:
    from assay.notebook import magic

    magic.bind(shell, *waiting.pop())
