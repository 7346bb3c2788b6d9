"""Showing that a long statement is moving."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from assay.core.database import Connection
from assay.notebook.shell import request

PATIENCE = 3  # seconds before a statement gets a progress bar
_BAR = "  {desc}: {percentage:3.0f}% {elapsed}"


def measure(con: Connection, in_terminal: bool) -> None:
    """Have DuckDB measure its progress, if a person will see it. That slows a small query by a third."""
    if _is_seen(in_terminal):
        con.execute("SET enable_progress_bar_print = false; SET enable_progress_bar = true")


def _is_seen(in_terminal: bool) -> bool:
    return in_terminal or "cellId" in request()


@contextmanager
def watched(con: Connection, label: str, in_terminal: bool) -> Iterator[None]:
    """Show DuckDB's progress to a person: in a terminal or JupyterLab, not in logs or stored outputs."""
    done = threading.Event()

    def watch() -> None:
        if not done.wait(PATIENCE):
            with tqdm(desc=label, total=100, bar_format=_BAR, leave=False, file=sys.stderr) as bar:
                while not done.wait(1):
                    bar.n = min(100, max(bar.n, con.query_progress()))
                    bar.refresh()

    watcher = threading.Thread(target=watch, daemon=True)
    if _is_seen(in_terminal):
        watcher.start()
    try:
        yield
    finally:
        done.set()
        if watcher.ident:
            watcher.join()
