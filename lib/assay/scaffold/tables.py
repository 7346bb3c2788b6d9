"""What is decided about one table: its columns, its key, the rows it leaves out, and its summary."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError, nearest
from assay.core.formatting import as_text
from assay.core.sql_text import fold, quote
from assay.profiling import Suggestion, naming, suggestions
from assay.profiling.keys import FEW, is_unique
from assay.scaffold import columns, non_data_rows, spelling
from assay.scaffold.choices import Choices
from assay.scaffold.columns import SourceColumn
from assay.scaffold.survey import Group
from assay.sources import Json, Layout, locales


@dataclass
class Table:
    name: str
    group: Group
    columns: list[SourceColumn]
    file: str  # the bronze column that names each row's file
    alias: str  # of the bronze table, which must not be a column's name
    rows: int = 0
    filters: list[non_data_rows.Filter] = field(default_factory=list)
    watched: SourceColumn | None = None  # for a later file's totals row
    remarks: list[str] = field(default_factory=list)
    by_locale: list[str] = field(default_factory=list)
    key: list[SourceColumn] = field(default_factory=list)
    last_file_wins: bool = False
    checks: list[Suggestion] = field(default_factory=list)

    @classmethod
    def of(cls, group: Group) -> "Table":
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
    def renamed(self) -> dict[str, str]:
        folded = [fold(name) for name in (*(column.raw for column in self.columns), self.file)]
        return {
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

    @property
    def period(self) -> SourceColumn | None:
        return next((column for column in self.columns if column.reading.type in ("DATE", "TIMESTAMP")), None)

    @property
    def category(self) -> SourceColumn | None:
        names = [check.arguments[0] for check in self.checks if check.name == "accepted_values"]
        return next((column for column in self.columns if column.name in names), None)

    @property
    def numbers(self) -> list[SourceColumn]:
        return [c for c in self.columns if c.reading.type.startswith(("BIGINT", "DOUBLE", "DECIMAL"))]

    @property
    def measures(self) -> list[SourceColumn]:
        tests = (naming.is_identifier, naming.is_ordinal, naming.is_category)
        others = [*self.key, self.category]
        return [c for c in self.numbers if c not in others and not any(test(c.name) for test in tests)][:4]


def decide(con: Connection, table: Table, others: list[str], choices: Choices) -> None:
    """Fill in `table` from its bronze rows, and leave its clean rows in `silver` for `suggest`."""
    non_data_rows.leave_out(con, table, non_data_rows.subheaders(con, table, choices.subheaders))
    non_data_rows.leave_out(con, table, non_data_rows.labelled_totals(con, table, choices.totals))
    columns.decide(con, table.bronze, table.file, table.columns, table.layout, choices)
    non_data_rows.leave_out(con, table, non_data_rows.bare_totals(con, table, choices.totals))
    table.watched = non_data_rows.label_to_watch(con, table)
    table.by_locale = _by_locale(con, table, choices)
    values = ", ".join(
        f"nullif({table.value(c)}, '') AS {quote(c.name)}"
        if c.reading.type == "VARCHAR"
        else f"{table.value(c)} AS {quote(c.name)}"
        for c in table.columns
    )
    file = quote(table.file)
    con.execute(f"CREATE OR REPLACE TEMP TABLE typed AS SELECT {values}, {file} FROM {table.bronze}")
    _choose_key(con, table, others, choices)
    key = ", ".join(quote(column.name) for column in table.key)
    once = f"QUALIFY row_number() OVER (PARTITION BY {key} ORDER BY {file} DESC) = 1" if key else ""
    target = quote("silver", table.name)
    con.execute(f"CREATE OR REPLACE TABLE {target} AS SELECT * EXCLUDE ({file}) FROM temp.typed {once}")
    table.rows = database.one(con, f"SELECT count(*) FROM {target}")[0]


def _by_locale(con: Connection, table: Table, choices: Choices) -> list[str]:
    """The columns to watch in files with another delimiter, unless the user has vouched for such files."""
    delimiters = {p.path.name: p.layout.delimiter for p in table.group.parts if isinstance(p.layout, Layout)}
    raws = [column.raw for column in table.columns if column.reading.convention]
    if not delimiters or (len(set(delimiters.values())) > 1 and (choices.decimal or choices.dates)):
        return []
    advice = "Save it as the others are, or say with --decimal or --dates how all of them are spelt."
    locales.require_same(con, table.bronze, table.file, raws, delimiters, table.layout.delimiter, advice)
    return raws


def _choose_key(con: Connection, table: Table, others: list[str], choices: Choices) -> None:
    by_name = {name: column for column in table.columns for name in (column.header, column.name)}
    given = choices.key_of.get(table.name)
    if unknown := [name for name in given or () if name not in by_name]:
        raise AssayError(f"--key: {table.name} has no column {unknown[0]!r}. {nearest(unknown[0], by_name)}")
    key = [by_name[name] for name in (_likely_key(con, table, others) if given is None else given)]
    if not key:
        return
    names, file = [column.name for column in key], quote(table.file)
    gaps = " OR ".join(f"{quote(name)} IS NULL" for name in names)
    if database.one(con, f"SELECT EXISTS (FROM temp.typed WHERE {gaps})")[0] or not is_unique(
        con, "(SELECT DISTINCT * FROM temp.typed)", [*names, table.file]
    ):
        if given:
            raise AssayError(f"--key: in a file of {table.name}, {', '.join(given)} is missing or repeats.")
        return
    rest = [quote(column.name) for column in table.columns if column not in key]
    changes = " + ".join(f"CAST(count(DISTINCT [{name}]) > 1 AS INTEGER)" for name in rest) or "0"
    changed, early, late = database.one(
        con,
        "SELECT avg(n), arg_max(early, n), arg_max(late, n)"
        f" FROM (SELECT {changes} AS n, min({file}) AS early, max({file}) AS late"
        f" FROM temp.typed GROUP BY {', '.join(map(quote, names))} HAVING count(*) > 1)",
    )
    if changed and not choices.last_file_wins:
        # Where the rows differ in most things, each file numbers its own, or is another shop's or sensor's.
        if changed > len(rest) / 2 and not given:
            return
        if not _sort_in_time([path.name for path in table.group.paths]) or early == late:
            raise AssayError(
                f"{as_text(early)} and {as_text(late)} have different rows for one {', '.join(names)},"
                f" and their names do not tell which is newer. Settle it with --last-file-wins"
                f" (the last by name), or keep every row with --key {table.name}="
            )
    table.key, table.last_file_wins = key, bool(changed) or choices.last_file_wins


def _likely_key(con: Connection, table: Table, others: list[str]) -> list[str]:
    """Looked for in the largest file alone, since overlapping files repeat it."""
    file, target = quote(table.file), quote("silver", table.name)
    con.execute(
        f"CREATE TABLE {target} AS SELECT DISTINCT * EXCLUDE ({file}) FROM temp.typed WHERE {file} ="
        f" (SELECT {file} FROM temp.typed GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1)"
    )
    rows, first = database.one(con, f"SELECT count(*) FROM {target}")[0], table.columns[0].name
    if rows >= FEW:
        found = suggestions(table.name, con, layer="silver", parents=[])
        key: Any = next((s.arguments[0] for s in found if s.name.startswith("unique") and not s.options), [])
        return [key] if isinstance(key, str) else key
    # Too few values to tell by: only the name can.
    own = (["id"], [*naming.words(table.name)[-1:], "id"])
    named = [column.name for column in table.columns if naming.words(column.name) in own]
    is_foreign = any(naming.words(first)[:-1] == naming.words(other)[-1:] for other in others)
    return named[:1] or [first] * (naming.words(first)[-1] == "id" and not is_foreign)


def _sort_in_time(names: list[str]) -> bool:
    """Names that differ only in one number of fixed width, or in a date that starts with its year."""
    runs = [re.findall(r"\d+", name) for name in names]
    if len({re.sub(r"\d", "9", name) for name in names}) > 1 or len(names) < 2:
        return False
    is_dated = all(re.search(r"(?<![\d][-_.])(?<!\d)(19|20)\d\d[-_.]?[01]\d", name) for name in names)
    return is_dated or len(runs[0]) == 1 and len(runs[0][0]) < 5


def suggest(con: Connection, table: Table, everything: list[str]) -> None:
    """The key's checks, then those suggested. Another column that happens not to repeat only warns."""
    key = [column.name for column in table.key]
    found = suggestions(table.name, con, layer="silver", parents=everything)
    own = [Suggestion("not_null", (name,)) for name in key]
    if key:
        own += [
            Suggestion("unique_combination_of_columns", (key,))
            if key[1:]
            else Suggestion("unique", (key[0],))
        ]
    for check in found:
        if (check.name, check.arguments) in [(each.name, each.arguments) for each in own]:
            continue
        if check.name.startswith("unique"):
            check = replace(check, options={"severity": "warn"})
        elif check.name == "accepted_values":
            check = replace(check, options=check.options | {"name": f"no new kind of {check.arguments[0]}"})
        table.checks.append(check)
    table.checks[:0] = own
