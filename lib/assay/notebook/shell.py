"""The IPython shell and the cell that it is running. Outside one, these do nothing, or print."""

import sys
from contextlib import suppress
from typing import Any

from assay.core.database import Connection


def shell() -> Any:
    """The IPython shell that this code runs in, or None."""
    ipython = sys.modules.get("IPython")
    return ipython.get_ipython() if ipython else None


def connection_of_magic() -> Connection | None:
    """The one that `%%sql` uses."""
    jupysql = sys.modules.get("sql.connection")
    current = jupysql.ConnectionManager.current if jupysql else None
    raw: Any = getattr(current, "_connection", None)  # jupysql has no public way to it
    with suppress(AttributeError):  # Assay's own lies under SQLAlchemy; one from `%sql con` is bare
        raw = raw.connection.dbapi_connection.con
    return raw if isinstance(raw, Connection) else None


def show(thing: object) -> None:
    if shell():
        sys.modules["IPython"].display.display(thing)
    else:
        print(repr(thing))


def request() -> dict[str, Any]:
    """What JupyterLab sends with a cell: its id, and the ids of the cells deleted since the last one."""
    kernel = getattr(shell(), "kernel", None)
    return kernel.get_parent().get("metadata", {}) if kernel else {}
