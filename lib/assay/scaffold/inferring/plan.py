"""What is decided about one table: its columns, its key, the rows it leaves out, and its checks."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from assay.core.sql_text import fold, literal, quote
from assay.profiling import naming
from assay.profiling.suggestion import Suggestion
from assay.scaffold import spelling
from assay.scaffold.inferring import columns
from assay.scaffold.inferring.columns import SourceColumn
from assay.scaffold.surveying.survey import Group
from assay.sources import Json

MOST_MEASURES = 4
DATES = ("DATE", "TIMESTAMP", "TIMESTAMP_NS")
LABEL = "file_label"  # the column for the word in which the names of its files differ
_CURRENCY = {"currency", "ccy", "wahrung", "waehrung", "devise", "moneda"}
_NUMBER = re.compile(r"\w+INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)")


class Filter(NamedTuple):
    sql: str
    reason: str


class Totals(NamedTuple):
    """The labels in `column` of the first files' totals rows, and of averages and the like beside them."""

    column: SourceColumn
    sums: list[str]
    beside: list[str]


@dataclass(frozen=True)
class Identity:
    """What makes two rows one. `key` has silver's names, and may have the file's column among them."""

    key: list[str] = field(default_factory=list)
    last_file_wins: bool = False
    file_order: list[str] = field(default_factory=list)  # of the files whose names do not tell it
    drops_repeated_lines: bool = False
    watches_overlap: bool = False  # with no key: a line in two files would be news
    has_corrections: bool = False  # by their names, and the user has said what to do with them
    has_repeats: bool = False  # in the first files


@dataclass(frozen=True)
class Usual:
    """`as_usual` checks, which wait until `when` is true. `fails_now`: the newest period is unusual."""

    checks: list[Suggestion]
    datepart: str
    when: str
    fails_now: bool


@dataclass(frozen=True)
class NameColumn:
    """`sql` has `{}` for the file's name. A value agrees with it if their first `length` characters do."""

    name: str
    type: str
    sql: str
    length: int = 99


def is_additive(column: SourceColumn) -> bool:
    """A fraction with no telling name is more often a reading than an amount, so it is not summed."""
    reading = column.reading
    if naming.is_level(column.name) or reading.unit in ("%", "°C", "°F", "hPa", "V"):
        return False
    return reading.type != "DOUBLE" or naming.is_quantity(column.name)


@dataclass
class PlannedTable:
    name: str
    group: Group
    columns: list[SourceColumn]
    file: str  # the bronze column that names each row's file
    alias: str  # of the bronze table, which must not be a column's name
    rows: int = 0
    filled: dict[str, int] = field(default_factory=dict)  # of each column, the rows that have a value
    repeated_totals: set[str] = field(default_factory=set)
    only_currency: str | None = None  # of the first files, unless they have several; empty if none
    filters: list[Filter] = field(default_factory=list)
    totals: Totals | None = None
    later_filters: list[Filter] = field(default_factory=list)
    watched: str = ""  # SQL for whether a later file's row is called Total
    remarks: list[str] = field(default_factory=list)
    by_locale: dict[str, str] = field(default_factory=dict)
    file_names: list[str] = field(default_factory=list)  # as the column `file` has them
    comes_by_month: bool = False  # whether there are several files, each of one month
    identity: Identity = Identity()
    private: dict[str, str] = field(default_factory=dict)  # silver's columns, each with the reason
    checks: list[Suggestion] = field(default_factory=list)
    usual: Usual | None = None
    from_names: list[NameColumn] = field(default_factory=list)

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

    @property
    def origin(self) -> str:
        """SQL for the name of a bronze row's file."""
        return f"{self.alias}.{self.file}"

    def text(self, column: SourceColumn) -> str:
        return f"{self.alias}.{spelling.sql(column.raw)}"

    def value(self, column: SourceColumn) -> str:
        return column.reading.of(self.text(column))

    def value_from_name(self, column: NameColumn) -> str:
        """A row that is in two files must not differ by their names."""
        value, key = column.sql.replace("{}", self.origin), self.identity.key
        if not key or self.file in key:
            return value
        key_values = ", ".join(self.value(column) for column in self.columns if column.name in key)
        return f"max({value}) OVER (PARTITION BY {key_values})"

    @property
    def is_by_name(self) -> bool:
        """Whether equal rows of two files are two records, which only the files' names tell apart."""
        is_dated = any(not column.name.startswith(("file_number", LABEL)) for column in self.from_names)
        key, is_overlapping = self.identity.key, self.identity.drops_repeated_lines
        return self.file in key or (is_dated and not key and not is_overlapping)

    @property
    def content(self) -> list[str]:
        """The silver columns that come from inside the files."""
        return [name for column in self.columns for name in (column.name, column.flag) if name]

    @property
    def own_columns(self) -> list[SourceColumn]:
        """Without those that a file has once for all its rows."""
        return [column for column in self.columns if column.header not in self.group.outer]

    @property
    def incidental(self) -> list[str]:
        """When a file was made does not make a row of it another than it was."""
        moments = self.group.moments
        return [column.name for column in self.columns if column.header in moments]

    @property
    def line(self) -> list[str]:
        """The silver columns in which the rows of two files must agree to be the same line."""
        return [name for column in self.own_columns for name in (column.name, column.flag) if name]

    @property
    def raw_line(self) -> str:
        """The same as SQL on the bronze row."""
        return ", ".join(map(self.value, self.own_columns))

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
            "ignore": identity.key and self.incidental,
            "renamed": self.renamed,
        }
        return {name: value for name, value in options.items() if value}

    @property
    def period(self) -> SourceColumn | None:
        """The first date that nearly all rows have, or else the first."""
        dates = (c for c in self.columns if c.reading.type in DATES)
        public = (
            c for c in dates if c.name not in self.private and (self.filled.get(c.name) != 0 or not self.rows)
        )
        return min(public, key=lambda column: self._is_sparse(self.filled.get(column.name, 0)), default=None)

    def _is_sparse(self, filled: int) -> bool:
        return filled < 0.9 * self.rows

    @property
    def category(self) -> SourceColumn | None:
        """An order's total may stand on only its first line. Then so must the kind that it is summed by."""
        names = [check.arguments[0] for check in self.checks if check.name == "accepted_values"]
        kinds = [column for column in self.columns if column.name in names]
        amounts, currency = self.filled.get(self.amount or "", self.rows), self.currency
        texts = (c for c in self.columns if c.reading.type == "VARCHAR" and c is not currency)
        alike = [text for text in texts if self._is_sparse(amounts) and self.filled.get(text.name) == amounts]
        return next((kind for kind in kinds if kind in alike or not alike), None)

    @property
    def label(self) -> NameColumn | None:
        return next((column for column in self.from_names if column.name.startswith(LABEL)), None)

    @property
    def kinds(self) -> list[str]:
        """The columns that its summary is grouped by, besides the month."""
        label = None if self.label and self.label.name in self.private else self.label
        columns = [label, self.category, self.currency if self.measures else None]
        return [*dict.fromkeys(column.name for column in columns if column)]

    @property
    def currency(self) -> SourceColumn | None:
        texts = (column for column in self.columns if column.reading.type == "VARCHAR")
        return next((c for c in texts if _CURRENCY & {*naming.words(c.name)}), None)

    @property
    def numbers(self) -> list[SourceColumn]:
        return [c for c in self.columns if _NUMBER.fullmatch(c.reading.type)]

    @property
    def measures(self) -> list[SourceColumn]:
        """Amounts of money first, and of those the whole before its parts."""
        codes = (naming.is_identifier, naming.is_category, naming.is_ledger_code)
        found = [
            column
            for column in self.numbers
            if column.header not in self.group.outer
            and column.name not in (*self.identity.key, *self.private, *self.repeated_totals)
            and not any(test(column.name) for test in (*codes, naming.is_ordinal, naming.is_coordinate))
        ]
        found.sort(key=lambda column: (not naming.is_amount(column.name), naming.is_surcharge(column.name)))
        return found[:MOST_MEASURES]

    @property
    def has_summary(self) -> bool:
        return bool(self.period or self.kinds or self.measures)

    @property
    def amount(self) -> str | None:
        """The name of the main column that adds up."""
        additive = (column.name for column in self.measures if is_additive(column))
        return None if self.currency and self.only_currency is None else next(additive, None)

    @property
    def in_currency(self) -> str:
        """SQL for the rows whose `amount` adds up, if a later file may bring another currency."""
        if not (self.amount and self.currency):
            return ""
        own = literal(self.only_currency)
        return f"coalesce({spelling.sql(self.currency.name)}, {own}) = {own}"
