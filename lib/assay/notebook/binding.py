"""Which connection `%%sql` uses. jupysql is slow to import, so it may wait for a magic."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from assay.core.database import Connection

Execute = Callable[[str, Any], object]
_waiting: list[tuple[Connection, Execute, Callable[[], int]]] = []
_on_demand: list[Callable[[], object]] = []
may_wait = False  # set by a process that itself imports jupysql for each notebook that is seen to use it


def bind(shell: Any, con: Connection, run: Execute, written: Callable[[], int] = int) -> None:
    """From now on `%%sql` hands each statement to `run`, and reads its result from `con`.

    `written` counts the statements that wrote to `con` by other ways.
    """
    con.execute("SET python_scan_all_frames = true")  # lets a statement select from a DataFrame by name
    _waiting[:] = [(con, run, written)]
    if "sql" in sys.modules or not may_wait:
        load_ipython_extension(shell)
    else:
        for name in ("sql", "sqlcmd", "sqlplot"):
            shell.magics_manager.register_lazy(name, __name__)


def load_ipython_extension(shell: Any) -> None:
    from assay.notebook import magic

    magic.bind(shell, *_waiting.pop())


def connect_on_demand(connect: Callable[[], object]) -> None:
    """How `%%sql` gets a connection if it is used before the notebook has made one."""
    _on_demand[:] = [connect]


def connection_of_magic(*, on_demand: bool = True) -> Connection | None:
    """The one that `%%sql` uses."""
    if _waiting:
        return _waiting[0][0]
    jupysql = sys.modules.get("sql.connection")
    if on_demand and _on_demand and jupysql and not jupysql.ConnectionManager.current:
        _on_demand[0]()
    current = jupysql.ConnectionManager.current if jupysql else None
    raw: Any = getattr(current, "_connection", None)  # jupysql has no public way to it
    with suppress(AttributeError):  # Assay's own lies under SQLAlchemy; one from `%sql con` is bare
        raw = raw.connection.dbapi_connection.con
    return raw if isinstance(raw, Connection) else None
