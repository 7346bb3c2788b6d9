"""The IPython shell and the cell that it is running. Outside one, these do nothing, or print."""

import sys
from typing import Any


def shell() -> Any:
    """The IPython shell that this code runs in, or None."""
    ipython = sys.modules.get("IPython")
    return ipython.get_ipython() if ipython else None


def show(thing: object) -> None:
    if shell():
        sys.modules["IPython"].display.display(thing)
    else:
        print(repr(thing))


def request() -> dict[str, Any]:
    """What JupyterLab sends with a cell: its id, and the ids of the cells deleted since the last one."""
    kernel = getattr(shell(), "kernel", None)
    return kernel.get_parent().get("metadata", {}) if kernel else {}
