"""One empty database for Assay's own small questions, such as how a statement parses.

Opening a database takes as long as a hundred queries, so a process has only this one for them all.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock

import duckdb

_lock = RLock()


@contextmanager
def borrowed() -> Iterator[duckdb.DuckDBPyConnection]:
    """Leave no table or attached file in it."""
    with _lock:
        yield _connection()


@cache
def _connection() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(
        config={
            "threads": 1,  # with no thread of its own, it works in a fork too
            "async_threads": 0,
            "autoinstall_known_extensions": False,
            "temp_directory": "",
            "disable_database_invalidation": True,  # by one damaged file
        }
    )
