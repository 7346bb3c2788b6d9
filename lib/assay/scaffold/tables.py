"""What is decided about one table: its columns, its key, the rows it leaves out, and its checks."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from assay.core import database, personal
from assay.core.database import Connection
from assay.core.sql_text import fold, quote
from assay.profiling.suggestion import Suggestion
from assay.scaffold import (
    checking,
    columns,
    keying,
    later_files,
    name_columns,
    non_data_rows,
    own_types,
    spelling,
    starter,
)
from assay.scaffold.choices import Choices
from assay.scaffold.columns import SourceColumn
from assay.scaffold.keying import TYPED, Identity
from assay.scaffold.survey import Group
from assay.sources import Json, Layout, locales

_NUMBER = re.compile(r"\w+INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)")


@dataclass
class PlannedTable:
    name: str
    group: Group
    columns: list[SourceColumn]
    file: str  # the bronze column that names each row's file
    alias: str  # of the bronze table, which must not be a column's name
    rows: int = 0
    filters: list[non_data_rows.Filter] = field(default_factory=list)
    later_filters: list[non_data_rows.Filter] = field(default_factory=list)
    watched: SourceColumn | None = None  # for a later file's totals row
    remarks: list[str] = field(default_factory=list)
    by_locale: dict[str, str] = field(default_factory=dict)
    file_names: list[str] = field(default_factory=list)  # as the column `file` has them
    identity: Identity = Identity()
    private: dict[str, str] = field(default_factory=dict)  # silver's columns, each with the reason
    checks: list[Suggestion] = field(default_factory=list)
    usual: checking.Usual | None = None
    from_names: list[name_columns.NameColumn] = field(default_factory=list)

    @classmethod
    def of(cls, group: Group) -> "PlannedTable":
        named = columns.named(group.fields)
        taken = [name for column in named for name in (column.raw, column.name)]
        file, alias = spelling.unused("source_file", taken), spelling.unused("raw", taken)
        return cls(group.name, group, named, file, alias)

    @property
    def layout(self) -> Any:
        layout = self.group.layout
        if isinstance(layout, Json):
            return replace(layout, optional=[c.raw for c in self.columns if c.header in layout.optional])
        return layout

    @property
    def aliases(self) -> dict[str, str]:
        return {column.header: column.raw for column in self.columns if column.header != column.raw}

    @property
    def renamed(self) -> dict[str, str | None]:
        folded = [fold(name) for name in (*(column.raw for column in self.columns), self.file)]
        derived: dict[str, str | None] = {column.name: None for column in self.from_names}
        return derived | {
            c.name: c.raw
            for c in self.columns
            if fold(c.name) != fold(c.raw) or folded.count(fold(c.raw)) > 1
        }

    @property
    def bronze(self) -> str:
        return f"{quote('bronze', self.name)} AS {self.alias}"

    def text(self, column: SourceColumn) -> str:
        return f"{self.alias}.{spelling.sql(column.raw)}"

    def value(self, column: SourceColumn) -> str:
        return column.reading.of(self.text(column))

    def value_from_name(self, column: name_columns.NameColumn) -> str:
        """A row that is in two files must not differ by their names."""
        value, key = column.sql.replace("{}", f"{self.alias}.{self.file}"), self.identity.key
        if not key or self.file in key:
            return value
        key_values = ", ".join(self.value(column) for column in self.columns if column.name in key)
        return f"max({value}) OVER (PARTITION BY {key_values})"

    @property
    def content(self) -> list[str]:
        """The silver columns in which two rows must agree to be the same line."""
        return [name for column in self.columns for name in (column.name, column.flag) if name]

    @property
    def line(self) -> str:
        """The same as SQL on the bronze row."""
        return ", ".join(self.value(column) for column in self.columns if column.name in self.content)

    @property
    def cleansing(self) -> dict[str, Any]:
        """The options for `cleanse`."""
        identity = self.identity
        keeps_every_file = not identity.key or self.file in identity.key
        is_answered = identity.has_corrections or (identity.drops_repeated_lines and not identity.key)
        options = {
            "key": identity.key,
            "file_column": None if keeps_every_file and is_answered else self.file,
            "last_file_wins": identity.file_order or identity.last_file_wins,
            "drop_repeated_lines": identity.key and identity.drops_repeated_lines,
            "renamed": self.renamed,
        }
        return {name: value for name, value in options.items() if value}

    @property
    def period(self) -> SourceColumn | None:
        dates = (column for column in self.columns if column.reading.type in ("DATE", "TIMESTAMP"))
        return next((column for column in dates if column.name not in self.private), None)

    @property
    def category(self) -> SourceColumn | None:
        names = [check.arguments[0] for check in self.checks if check.name == "accepted_values"]
        return next((column for column in self.columns if column.name in names), None)

    @property
    def numbers(self) -> list[SourceColumn]:
        return [c for c in self.columns if _NUMBER.fullmatch(c.reading.type)]

    @property
    def measures(self) -> list[SourceColumn]:
        return starter.measures(self)

    @property
    def has_summary(self) -> bool:
        return bool(self.period or self.category or self.measures)

    @property
    def amount(self) -> str | None:
        """The name of the main column that adds up."""
        return next((column.name for column in self.measures if starter.is_additive(column)), None)


def decide(con: Connection, table: PlannedTable, others: list[str], choices: Choices) -> None:
    """Fill in `table` from its bronze rows, and leave its clean rows in `silver` for `suggest`."""
    non_data_rows.leave_out(con, table, non_data_rows.subheaders(con, table, choices.subheaders))
    non_data_rows.leave_out(con, table, non_data_rows.labelled_totals(con, table, choices.totals))
    stated = table.group.types
    for column in (column for column in table.columns if column.header in stated):
        column.reading = own_types.reading(con, table.bronze, column.raw, stated[column.header])
    untyped = [column for column in table.columns if column.header not in stated]
    columns.decide(con, table.bronze, table.file, untyped, table.layout, choices)
    non_data_rows.leave_out(con, table, non_data_rows.bare_totals(con, table, choices.totals))
    table.by_locale = _by_locale(con, table, choices)
    table.private = _private(con, table, choices.private)
    file = quote(table.file)
    table.file_names = [n for (n,) in con.execute(f"SELECT DISTINCT {file} FROM {table.bronze}").fetchall()]
    typed = ", ".join(f"{value} AS {quote(name)}" for name, value in _silver_values(table).items())
    con.execute(f"CREATE OR REPLACE TEMP TABLE {TYPED} AS SELECT {typed}, {file} FROM {table.bronze}")
    table.identity = keying.identity(con, table, others, choices)
    table.from_names = name_columns.found(con, table, TYPED)
    target = quote("silver", table.name)
    con.execute(f"CREATE OR REPLACE TABLE {target} AS {keying.kept_rows(table)}")
    table.rows = database.one(con, f"SELECT count(*) FROM {target}")[0]
    later_files.allow_for(con, table, choices)


def _silver_values(table: PlannedTable) -> dict[str, str]:
    """SQL for each column, as `cleanse` will leave it."""
    values = {}
    for column in table.columns:
        values[column.name] = table.value(column)
        for marker in ("", *column.markers) if column.reading.type == "VARCHAR" else ():
            values[column.name] = f"nullif({values[column.name]}, '{marker}')"
        if column.flag:
            values[column.flag] = f"nullif(flag_of({table.text(column)}), '')"
    return values


def _private(con: Connection, table: PlannedTable, given: list[str]) -> dict[str, str]:
    found = {}
    for column in table.columns:
        names = [name for own in (column.name, column.header) for name in (own, f"{table.name}.{own}")]
        if any(name in given for name in names):
            found[column.name] = "you said so"
            continue
        text = table.text(column)
        first = con.execute(f"SELECT {text} FROM {table.bronze} WHERE {text} IS NOT NULL LIMIT 300")
        if kind := personal.kind_of_values((value for (value,) in first.fetchall()), column.name):
            found[column.name] = f"holds {kind}"
        elif kind := personal.kind_of_name(column.name, table.name):
            found[column.name] = f"named like {kind}"
    return found


def _by_locale(con: Connection, table: PlannedTable, choices: Choices) -> dict[str, str]:
    """The columns to watch in files from another locale, unless the user has vouched for such files."""
    delimiters = {p.file.name: p.layout.delimiter for p in table.group.parts if isinstance(p.layout, Layout)}
    raws = {c.raw: c.reading.convention for c in table.columns if c.reading.convention}
    if not delimiters or (len(set(delimiters.values())) > 1 and (choices.decimal or choices.dates)):
        return {}
    advice = "Save it as the others are, or say with --decimal or --dates how all of them are spelt."
    locales.require_same(con, table.bronze, table.file, [*raws], delimiters, table.layout.delimiter, advice)
    return raws


def suggest(con: Connection, table: PlannedTable, parents: list[str]) -> None:
    table.checks = checking.suggested(con, table, parents)
    table.checks += [Suggestion("not_null", (c.name,), {"severity": "warn"}) for c in table.from_names]
    table.usual = checking.usual(con, table)
