"""The connection that `%%sql` uses, or will use once jupysql is loaded."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from assay.core.database import Connection

Execute = Callable[[str, Any], object]
waiting: list[tuple[Connection, Execute, Callable[[], int]]] = []
_on_demand: list[Callable[[], object]] = []


def connect_on_demand(connect: Callable[[], object]) -> None:
    """How `%%sql` gets a connection if it is used before the notebook has made one."""
    _on_demand[:] = [connect]


def connection_of_magic(*, on_demand: bool = True) -> Connection | None:
    """The one that `%%sql` uses."""
    if waiting:
        return waiting[0][0]
    jupysql = sys.modules.get("sql.connection")
    if on_demand and _on_demand and jupysql and not jupysql.ConnectionManager.current:
        _on_demand[0]()
    current = jupysql.ConnectionManager.current if jupysql else None
    raw: Any = getattr(current, "_connection", None)  # jupysql has no public way to it
    with suppress(AttributeError):  # Assay's own lies under SQLAlchemy; one from `%sql con` is bare
        raw = raw.connection.dbapi_connection.con
    return raw if isinstance(raw, Connection) else None
