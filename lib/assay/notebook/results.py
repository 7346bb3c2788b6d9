"""What `%%sql` returns: jupysql's result, with a view of its own and a DataFrame that keeps the types."""

import datetime as dt
from contextlib import suppress
from functools import cached_property
from typing import Any

import duckdb

from assay.core.errors import AssayError
from assay.notebook.frames import frame_of
from assay.notebook.jupysql import ResultSet
from assay.notebook.result_view import MOST_ROWS, Plan, RowsView
from assay.notebook.row_count import cheap_count
from assay.notebook.sql_connection import PREFETCH, Cursor

# Python has no months, nanoseconds or infinite dates: DuckDB hands over the nearest thing.
_LOSSY_TYPES = ("INTERVAL", "TIMESTAMP_NS", "TIME_NS")
_LOSSY_YEARS = (dt.MINYEAR, dt.MAXYEAR)


class Result(ResultSet):
    def __init__(self, rows: Any, config: Any, sql: str, conn: Any, cursor: Cursor) -> None:
        super().__init__(rows, config, sql, conn)
        self._dialect = None  # for "duckdb", jupysql runs an old result's statement again to read it
        self._cursor = cursor
        self._types = [str(column[1]) for column in cursor.description or ()]

    def __getitem__(self, key: Any) -> Any:
        """jupysql's own knows only the rows that happen to have been fetched."""
        if isinstance(key, int) and 0 <= key < PREFETCH:
            self.fetchmany(max(1, key + 1 - len(self._results)))
        else:
            self.fetchall()
        return super().__getitem__(key)

    def DataFrame(self) -> Any:
        return frame_of(list(self.keys), self._types, list(self))

    def __str__(self) -> str:
        return repr(self._view)

    def _repr_html_(self) -> str:
        return self._view._repr_html_()

    @cached_property
    def _view(self) -> RowsView | Plan:
        cursor, limit = self._cursor, self._config.displaylimit
        if list(self.keys) == ["explain_key", "explain_value"]:
            return Plan("\n".join(str(text).rstrip() for _, text in cursor.rows))
        if not limit or limit > len(cursor.rows):
            self.fetchall()
        rows, total = cursor.rows[: limit or None], len(cursor.rows) if cursor.whole else None
        with suppress(duckdb.Error, AssayError):  # the rows at hand are still worth showing
            if cursor.is_current and cursor.is_select and not cursor.query[1]:
                rows = self._with_own_text(rows)
                total = total if cursor.whole else cheap_count(cursor.connection.ask, cursor.query[0])
        is_exact, asked = total is not None, None if limit == MOST_ROWS else len(rows)
        return RowsView(
            list(self.keys), self._types, rows, PREFETCH if total is None else total, is_exact, asked
        )

    def _with_own_text(self, rows: list[Any]) -> list[Any]:
        """The rows, asked for again with DuckDB's text for the columns that Python has changed."""
        lossy = [
            any(name in type_ for name in _LOSSY_TYPES)
            or any(isinstance(row[n], dt.date) and row[n].year in _LOSSY_YEARS for row in rows)
            for n, type_ in enumerate(self._types)
        ]
        if not rows or not any(lossy):
            return rows
        columns = (f"CAST(#{n} AS VARCHAR)" if is_lossy else f"#{n}" for n, is_lossy in enumerate(lossy, 1))
        query = self._cursor.query[0]
        return self._cursor.connection.ask(f"SELECT {', '.join(columns)} FROM ({query}\n) LIMIT {len(rows)}")
