"""What each kind of database hands over: its tables, and their rows in a form that DuckDB can select from."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from assay.core.sql_text import literal, quote
from assay.core.urls import short_id
from assay.sources.databases.casts import Cast


class UnreadableTable(Exception):
    """The database's own words for why a table cannot be read."""


@dataclass(frozen=True)
class SourceTable:
    """A table or a view. `key` is its primary key, if it declares one."""

    schema: str
    name: str
    key: tuple[str, ...] = ()
    is_view: bool = False
    has_dates_as_text: bool = False  # for want of a type for them

    @property
    def sql(self) -> str:
        return quote(self.schema, self.name)

    @property
    def label(self) -> str:
        return ".".join(self._parts)

    @property
    def _parts(self) -> list[str]:
        return [self.name] if self.schema in ("main", "public") else [self.schema, self.name]

    @property
    def stem(self) -> str:
        """Its label as a file's name, with nothing that a path or a glob pattern would read as its own."""
        return ".".join(re.sub(r"[^\w-]", "_", part) for part in self._parts)


def file_names(tables: Sequence[SourceTable]) -> dict[str, SourceTable]:
    """Patterns ignore case, so of `Orders` and `orders` only the plainer keeps its name as it is."""
    files: dict[str, SourceTable] = {}
    taken = set()
    for table in sorted(tables, key=lambda table: (table.label != table.stem.lower(), table.sql)):
        stem = f"{table.stem}-{short_id(table.sql)}" if table.stem.lower() in taken else table.stem
        taken.add(stem.lower())
        files[f"{stem}.parquet"] = table
    return dict(sorted(files.items()))


@dataclass(frozen=True)
class DatabaseRows:
    """`scan` is SQL for the rows, whose columns are `c0`, `c1`…. Each column has casts, the best first."""

    scan: str
    columns: Mapping[str, Sequence[Cast]]


class Reader(Protocol):
    def tables(self) -> list[SourceTable]: ...

    def begin(self, tables: Sequence[SourceTable]) -> None:
        """From here on, every read sees the database as it was at one moment."""

    def rows(self, table: SourceTable, spool: Path) -> DatabaseRows:
        """`spool` is a file that it may write."""


def spooled(lines: Iterable[bytes], columns: Mapping[str, Sequence[Cast]], spool: Path) -> DatabaseRows:
    """Write CSV lines as they come. NULL is an empty field without quotes.

    Each line starts with a spare field, so that a row of one NULL is no blank line.
    """
    longest = 0
    with spool.open("wb") as file:
        for line in lines:
            file.write(line)
            longest = max(longest, len(line))
    fields = dict.fromkeys(["spare", *(f"c{n}" for n in range(len(columns)))], "VARCHAR")
    line_size = max(longest + 100, 2_000_000)
    options = (
        "auto_detect = false, header = false, delim = ',', quote = '\"', escape = '\"', new_line = '\\n',"
        " allow_quoted_nulls = false, hive_partitioning = false,"
        f" max_line_size = {line_size}, buffer_size = {line_size * 4}"
    )
    return DatabaseRows(f"read_csv(getvariable('spool'), columns = {literal(fields)}, {options})", columns)
