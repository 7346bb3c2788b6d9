"""How the tables of two attached versions of a layer differ: in their columns, and in their rows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from html import escape
from textwrap import indent

import duckdb

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError, nearest
from assay.core.formatting import WIDEST, as_text
from assay.core.number_types import FLOATS, exact_places
from assay.core.sql_text import quote
from assay.layer import row_diff
from assay.layer.row_diff import ComparedRows, RowDiff
from assay.record import Record
from assay.record.catalog import columns_in
from assay.record.entries import CheckResult, Types

_MOMENTS = re.compile(r"DATE|TIMESTAMP(_\w+)?")


@dataclass(frozen=True)
class Side:
    """One version of a layer. Without a `database`, there is none."""

    database: str | None
    checks: Sequence[CheckResult] = ()
    is_checked: bool = True  # whether the rows are still the ones that the checks saw

    def keys(self, table: str) -> dict[tuple[str, ...], bool]:
        """Each key that a check has found, and whether it is certain. `unique` passes over NULLs."""
        own = (check for check in self.checks if check["key"] and check["table"].lower() == table.lower())
        return {tuple(map(str.lower, c["key"])): self.is_checked and not c["skipped"] for c in own}


@dataclass(frozen=True)
class TableDiff:
    name: str
    rows: RowDiff
    key: list[str] = field(default_factory=list)
    table: str | None = None  # "added" or "removed", if only one version has it
    columns_added: list[str] = field(default_factory=list)
    columns_removed: list[str] = field(default_factory=list)
    types: dict[str, list[str]] = field(default_factory=dict)  # each changed one, before and now

    def _of_shape(self) -> dict[str, object]:
        names = ("table", "columns_added", "columns_removed", "types")
        return {name: getattr(self, name) for name in names if getattr(self, name)}

    def __bool__(self) -> bool:
        return bool(self.rows.added or self.rows.removed or self.rows.changed or self._of_shape())

    def as_json(self) -> dict[str, object]:
        counts = {name: getattr(self.rows, name) for name in ("added", "removed", "changed", "columns")}
        return counts | self._of_shape()

    def lines(self) -> list[str]:
        rows = self.rows
        counts = f"{rows.added:,} added, {rows.removed:,} removed"
        if self.table:
            heading = f"{self.name}, {'a new table' if self.table == 'added' else 'which is gone'}: {counts}"
        elif self.key:
            heading = f"{self.name}, by {', '.join(self.key)}: {counts}, {rows.changed:,} changed"
        else:
            heading = f"{self.name}, by whole rows for want of a key: {counts}"
        details = {
            "New columns": self.columns_added,
            "Columns that are gone": self.columns_removed,
            "Types": [f"{name} from {was} to {now}" for name, (was, now) in self.types.items()],
            "Changed": [f"{name} in {count:,}" for name, count in rows.columns.items()],
        }
        lines = [heading, *(f"{label}: {', '.join(items)}" for label, items in details.items() if items)]
        return [as_text(line, 2000) for line in lines]


@dataclass(frozen=True, repr=False)
class Diff:
    """The tables that differ, by their whole names."""

    tables: dict[str, TableDiff]

    def __bool__(self) -> bool:
        return bool(self.tables)

    def as_json(self) -> dict[str, object]:
        return {"tables": {name: table.as_json() for name, table in self.tables.items()}}

    def __repr__(self) -> str:
        blocks = []
        for table in self.tables.values():
            heading, *details = table.lines()
            details += [repr(table.rows.examples)] if table.rows.examples else []
            blocks.append("\n".join([heading, *(indent(text, "  ") for text in details)]))
        return "\n\n".join(blocks) or "No table differs."

    def _repr_html_(self) -> str:
        blocks = []
        for table in self.tables.values():
            heading, *details = map(escape, table.lines())
            blocks.append(f"<p>{'<br>'.join([f'<b>{heading}</b>', *details])}</p>")
            blocks += [table.rows.examples._repr_html_()] if table.rows.examples else []
        return "\n".join(blocks) or "<p>No table differs.</p>"


def tables_of(con: Connection, *sides: Side) -> list[str]:
    """Those of either side, as the first spells them."""
    names = [name for side in sides if side.database for name in database.relations(con, side.database)]
    return sorted({name.lower(): name for name in reversed(names)}.values())


def compare(
    con: Connection,
    layer: str,
    now: Side,
    before: Side,
    tables: Sequence[str],
    key: Sequence[str] = (),
    *,
    with_examples: bool = True,
) -> Iterator[TableDiff]:
    """Those of the tables that differ. A `key` takes the place of the one that their checks have found."""
    old, new = (
        {name.lower(): types for name, types in columns_in(con, side.database).items()}
        if side.database
        else {}
        for side in (before, now)
    )
    for table in tables:
        name, was, types = f"{layer}.{table}", old.get(table.lower()), new.get(table.lower())
        sources = [quote(side.database or "", table) for side in (before, now)]
        if was and types:
            try:
                found = _of_table(
                    con, name, sources, was, types, _Keys(name, before, now, key), with_examples
                )
            except duckdb.OutOfMemoryException:
                advice = "Try a higher --memory-limit."
                raise AssayError(f"{name} cannot be compared within the memory limit. {advice}") from None
        elif types:
            found = TableDiff(name, RowDiff(added=_count(con, sources[1])), table="added")
        else:
            found = TableDiff(name, RowDiff(removed=_count(con, sources[0])), table="removed")
        if found:
            yield found


def of_draft(
    con: Connection,
    layer: str,
    checks: Sequence[CheckResult],
    published: Record | None,
    table: str | None,
    key: Sequence[str],
    with_examples: bool,
) -> Diff:
    """Against the published layer, which is attached as `previous`."""
    if key and not table:
        raise AssayError(f'A key is that of one table, as in {layer}.diff("orders", key="id").')
    now = Side(layer, checks, is_checked=False)
    before = Side("previous", published.checks) if published else Side(None)
    tables = tables_of(con, now, before)
    if table:
        tables = [named_table(table, [f"{layer}.{name}" for name in tables]).partition(".")[2]]
    found = compare(con, layer, now, before, tables, key, with_examples=with_examples)
    return Diff({each.name: each for each in found})


def _count(con: Connection, table: str) -> int:
    return database.one(con, f"SELECT count(*) FROM {table}")[0]


@dataclass(frozen=True)
class _Keys:
    table: str
    before: Side
    now: Side
    given: Sequence[str]

    def choose(self, con: Connection, versions: ComparedRows) -> list[int]:
        """The places of the first key that is unique in both versions; none if there is no such key."""
        places = {name.lower(): place for place, name in enumerate(versions.names)}
        for name in (name for name in self.given if name.lower() not in places):
            advice = nearest(name, versions.names)
            raise AssayError(f"The key {name!r} is not a column of both versions of {self.table}. {advice}")
        known = {versions.before: self.before.keys(self.table), versions.now: self.now.keys(self.table)}
        candidates = [*known[versions.now], *known[versions.before]]
        for names in [tuple(map(str.lower, self.given))] if self.given else dict.fromkeys(candidates):
            key = [places[name] for name in dict.fromkeys(names) if name in places]
            is_as_checked = not versions.cast.intersection(key)
            if places.keys() >= set(names) and all(
                (is_as_checked and keys.get(names)) or row_diff.is_unique(con, rows, key)
                for rows, keys in known.items()
            ):
                return key
        if self.given:
            raise AssayError(
                f"{', '.join(self.given)} is no key of {self.table}: in one version, rows share a value."
            )
        return []


def _of_table(
    con: Connection, name: str, sources: list[str], was: Types, now: Types, keys: _Keys, with_examples: bool
) -> TableDiff:
    """Rows are compared in the columns that both versions have."""
    old_types = {column.lower(): type_ for column, type_ in was.items()}
    shared = [column for column in now if column.lower() in old_types]
    types = {c: [old_types[c.lower()], now[c]] for c in shared if old_types[c.lower()] != now[c]}
    pairs = [(column, old_types[column.lower()], now[column]) for column in shared]
    old = ", ".join(f"{_comparable(c, own, other)} AS c{n}" for n, (c, own, other) in enumerate(pairs))
    new = ", ".join(f"{_comparable(c, own, other)} AS c{n}" for n, (c, other, own) in enumerate(pairs))
    before, after = f"SELECT {old} FROM {sources[0]}", f"SELECT {new} FROM {sources[1]}"
    versions = ComparedRows(before, after, shared, frozenset(map(shared.index, types)))
    if key := keys.choose(con, versions):
        rows = row_diff.by_key(con, versions, key, with_examples)
    elif shared:
        rows = row_diff.whole_rows(con, versions, with_examples)
    else:
        rows = RowDiff(_count(con, sources[1]), _count(con, sources[0]))
    return TableDiff(
        name,
        rows,
        [shared[place] for place in key],
        columns_added=[column for column in now if column not in shared],
        columns_removed=[column for column in was if column.lower() not in map(str.lower, now)],
        types=types,
    )


def _comparable(column: str, own: str, other: str) -> str:
    """SQL for a column's values in the version where its type is `own`. The SQL has one type in both."""
    value, text = quote(column), f"CAST({quote(column)} AS VARCHAR)"
    if any("[" in type_ or "MAP(" in type_ for type_ in (own, other)):
        # Joining or grouping long lists runs out of memory, so each gives way to its start and a digest.
        return f"if(strlen({text}) <= {WIDEST}, {text}, left({text}, {WIDEST}) || '… ' || md5({text}))"
    common = own if own == other else _common_type(own, other)
    if common == "VARCHAR":
        return f"{text} COLLATE C"
    if own == other or (common == "HUGEINT" and "UHUGEINT" not in (own, other)):
        return f"CAST({value} AS {common})" if own != other else value
    # A value that the common type would round, or cannot hold, keeps its own text and so equals no other.
    cast = f"TRY_CAST({value} AS {common})" + (" + 0" if common == "DOUBLE" else "")  # -0.0 is 0.0
    shown = f"CAST({cast} AS VARCHAR)"
    return f"if(TRY_CAST({shown if 'DECIMAL' in own else cast} AS {own}) = {value}, {shown}, {text})"


def _common_type(one: str, other: str) -> str:
    """So that 12.5 equals 12.50 after a change of type."""
    if all(_MOMENTS.fullmatch(type_) for type_ in (one, other)):
        return "TIMESTAMP"
    if not all(exact_places(type_) is not None or type_ in FLOATS for type_ in (one, other)):
        return "VARCHAR"
    if one in FLOATS or other in FLOATS:
        return "DOUBLE"
    scale = max(exact_places(type_) or 0 for type_ in (one, other))
    return f"DECIMAL(38, {scale})" if scale else "HUGEINT"


def named_table(wanted: str, known: Sequence[str]) -> str:
    """Of the `known` whole names, the last that is this one, or ends in it."""
    for name in reversed(known):
        if wanted.lower() in (name.lower(), name.lower().partition(".")[2]):
            return name
    raise AssayError(f"Neither version has a table {wanted!r}. {nearest(wanted, known)}")
