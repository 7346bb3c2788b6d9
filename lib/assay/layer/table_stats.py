"""The few questions that the row accounting and the gate ask about a build's tables."""

from abc import ABC, abstractmethod
from collections.abc import Container
from typing import Any

from assay.checks.results import sample_of
from assay.core import database
from assay.core.database import Connection
from assay.core.formatting import Table
from assay.core.sql_text import literal, quote


class TableStats(ABC):
    """What any engine must answer."""

    con: Connection | None = None
    """For a failed check to fetch all its rows from, if the engine is DuckDB."""

    @abstractmethod
    def tables(self, catalog: str) -> dict[str, str]:
        """Each with its kind: table or view."""

    @abstractmethod
    def has(self, relation: str) -> bool: ...

    @abstractmethod
    def rows(self, catalog: str, table: str) -> int: ...

    @abstractmethod
    def is_empty(self, catalog: str, table: str) -> bool: ...

    @abstractmethod
    def fetch(self, sql: str) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def sample(self, sql: str) -> Table: ...

    def quarantined(self, source: str) -> list[tuple[Any, ...]]:
        """(action, column, reason, count), the most frequent first."""
        if not self.has("silver.quarantine"):
            return []
        return self.fetch(
            "SELECT action, column_name, reason, count(*) FROM silver.quarantine"
            f" WHERE source = {literal(source)} GROUP BY ALL ORDER BY 4 DESC, 1, 2, 3"
        )


class DuckDBTableStats(TableStats):
    con: Connection

    def __init__(self, con: Connection, made: Container[str] = ()) -> None:
        """`made` has tables that are known to exist."""
        self.con, self._made = con, made

    def tables(self, catalog: str) -> dict[str, str]:
        return database.relations(self.con, catalog)

    def has(self, relation: str) -> bool:
        catalog, _, name = relation.lower().partition(".")
        return relation in self._made or bool(database.relations(self.con, catalog, name))

    def rows(self, catalog: str, table: str) -> int:
        return database.one(self.con, f"SELECT count(*) FROM {quote(catalog, table)}")[0]

    def is_empty(self, catalog: str, table: str) -> bool:
        return not database.one(self.con, f"SELECT EXISTS (FROM {quote(catalog, 'main', table)})")[0]

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return self.con.execute(sql).fetchall()

    def sample(self, sql: str) -> Table:
        return sample_of(self.con, sql)
