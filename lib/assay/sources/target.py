"""What every reader is given, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from assay.checks.results import Result
from assay.core.database import Connection, set_variables
from assay.core.sql_text import literal, quote
from assay.record.entries import LoadedFile, SkippedLine
from assay.sources.files.archives import File


@dataclass(frozen=True)
class Target:
    """The table to make on `con`, from `files`. `scratch` is an empty folder for the reading."""

    con: Connection
    catalog: str
    table: str
    columns: Sequence[str]
    files: Sequence[File]
    scratch: Path
    is_verified: bool = False  # whether each archive's checksum is known to be right
    aliases: Mapping[str, str] = field(default_factory=dict)  # other names that a file may use for a column
    file_column: str | None = None  # a last column, for the name of each row's file

    @property
    def name(self) -> str:
        return quote(self.catalog, self.table)

    @property
    def label(self) -> str:
        return f"{self.catalog}.{self.table}"

    def create_empty(self) -> str:
        """Return the SQL that made it."""
        fields = ", ".join(f"{quote(name)} VARCHAR" for name in [*self.columns, self.file_column] if name)
        self.con.execute(sql := f"CREATE OR REPLACE TABLE {self.name} ({fields})")
        return sql

    def variable(self, suffix: str, value: object) -> str:
        """SQL for a value that is to stay out of the record, such as a path."""
        set_variables(self.con, {(name := f"{self.table}_{suffix}"): value})
        return f"getvariable({literal(name)})"


@dataclass(frozen=True)
class Loaded:
    """`sql` made the table."""

    sql: str
    files: list[LoadedFile]
    warnings: Sequence[Result] = ()
    notes: Sequence[str] = ()  # what was passed over, in sentences for the user
    skipped: Sequence[SkippedLine] = ()
    hidden: Sequence[str] = ()  # sheets that were not read for that reason, named as in `files`
