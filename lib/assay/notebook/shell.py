"""The IPython shell and the cell that it is running. Outside one, these do nothing, or print."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from assay.core.database import Connection

_on_demand: list[Callable[[], object]] = []


def shell() -> Any:
    """The IPython shell that this code runs in, or None."""
    ipython = sys.modules.get("IPython")
    return ipython.get_ipython() if ipython else None


def connect_on_demand(connect: Callable[[], object]) -> None:
    """How `%%sql` gets a connection if it is used before the notebook has made one."""
    _on_demand[:] = [connect]


def connection_of_magic(*, on_demand: bool = True) -> Connection | None:
    """The one that `%%sql` uses."""
    jupysql = sys.modules.get("sql.connection")
    if on_demand and _on_demand and jupysql and not jupysql.ConnectionManager.current:
        _on_demand[0]()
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
