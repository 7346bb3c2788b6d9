"""Which columns of a staged view are data, and which are rules about it.

A view `staged_<table>` has one row per bronze row, with the table's typed columns and these beside them:

    original           the bronze row, as a struct (required)
    row_fault          why the row is dropped, or NULL
    row_filter         why the row is left out on purpose, or NULL
    <column>_fault     why the value is discarded, or NULL
    <column>_trim      the elements to cut from a list; <column>_fault then gives their reason
    <column>_unknown   true where the value is the publisher's marker for "unknown"

A rule may stand several times, and the first that gives a reason holds.
A column whose name bronze has too, as it may have `engine_fault` beside `engine`, is data and marks nothing.
A value that arrived but has no typed counterpart failed its cast, and is quarantined without being named.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import duckdb

from assay.core.database import Connection
from assay.core.errors import AssayError, nearest
from assay.core.sql_text import fold, quote

_OF_ROWS, _OF_VALUES = ("row_fault", "row_filter"), ("fault", "trim", "unknown")
_KINDS = {"list": "list", "varchar": "value", "boolean": "flag", "date": "date", "time": "time of day"}
_KINDS |= dict.fromkeys(["timestamp", "timestamp_ns", "timestamp with time zone"], "date and time")


@dataclass(frozen=True)
class StagedColumn:
    """A typed column of a staged view, and SQL for what may happen to its value."""

    name: str
    type: Any
    raw: str | None
    marks: Mapping[str, str]  # SQL for its fault, trim and unknown, where it has them

    @property
    def arrived(self) -> str:
        return f"original.{quote(self.raw)}" if self.raw else f"CAST({quote(self.name)} AS VARCHAR)"

    @property
    def unknown(self) -> str:
        marked = f" OR {self.marks['unknown']}" if "unknown" in self.marks else ""
        return f"coalesce({self.arrived} = ''{marked}, false)"

    @property
    def stated(self) -> str | None:
        return self.marks["fault"] if self.marks.keys() & {"fault", "trim"} == {"fault"} else None

    @property
    def is_lost(self) -> str:
        """Whether a value arrived and is discarded."""
        is_wrong = f"{quote(self.name)} IS NULL" + (f" OR {self.stated} IS NOT NULL" if self.stated else "")
        return f"(({is_wrong}) AND {self.arrived} IS NOT NULL AND NOT {self.unknown})"

    @property
    def reason(self) -> str:
        kind = _KINDS.get(self.type.id, "whole number" if "int" in self.type.id else "number")
        return f"coalesce({self.stated}, 'not a valid {kind}')" if self.stated else f"'not a valid {kind}'"

    @property
    def cleaned(self) -> str:
        is_text = str(self.type) == "VARCHAR"  # JSON has the same id, and no empty value
        value = f"nullif({quote(self.name)}, '')" if is_text else quote(self.name)
        if "trim" in self.marks:
            cut = (
                f"list_filter({value}, lambda element: list_position({self.marks['trim']}, element) IS NULL)"
            )
            value = f"CASE WHEN len({self.marks['trim']}) > 0 THEN {cut} ELSE {value} END"
        elif "fault" in self.marks:
            value = f"CASE WHEN {self.marks['fault']} IS NULL THEN {value} END"
        if "unknown" in self.marks:
            value = f"CASE WHEN {self.marks['unknown']} IS NOT TRUE THEN {value} END"
        return value


def read(
    con: Connection,
    table: str,
    key: Sequence[str],
    renamed: Mapping[str, str | None],
    ignore: Sequence[str],
    file_column: str | None,
) -> tuple[list[StagedColumn], dict[str, str]]:
    """The typed columns of `staged_<table>`, and SQL for its `row_fault` and `row_filter`, if it has them."""
    types = _types_of(con, table)
    # The exact name goes first: `price` and `price %` fold alike.
    exact = {name: name for name, _ in types.pop("original").children}
    raw = {fold(name): name for name in exact}
    for name in [*key, *renamed, *ignore]:
        if name not in types:
            raise AssayError(f"staged_{table} has no column {name!r}. {nearest(name, types)}")
    for name in filter(None, renamed.values()):
        if fold(name) not in raw:
            raise AssayError(f"The source of {table} has no column {name!r}. {nearest(name, raw.values())}")
    origins = {name: renamed.get(name, name) or "" for name in types}
    unclaimed = raw.keys() - {fold(name) for name in renamed.values() if name}
    own = _alike(name for name in types if not (renamed.get(name) or fold(origins[name]) in unclaimed))
    beside: set[str] = set()

    def rule(name: str) -> str:
        beside.update(own[name])
        return _as_one(name, own[name])

    of_rows = {name: rule(name) for name in _OF_ROWS if name in own}
    columns = []
    for name, type_ in types.items():
        possible = {s: f"{name.lower()}_{s}" for s in _OF_VALUES if s != "trim" or type_.id == "list"}
        marks = {suffix: rule(mark) for suffix, mark in possible.items() if mark in own}
        origin = exact.get(origins[name]) or raw.get(fold(origins[name]))
        columns.append(StagedColumn(name, type_, origin, marks))
    columns = [column for column in columns if column.name not in beside]
    spare = [name for name in exact if name not in {file_column, *(column.raw for column in columns)}]
    derived = [column for column in columns if not column.raw and column.name not in {*key, *renamed}]
    for column in derived:
        _require_no_stray_rule(table, column, columns, exact)
    for column in (column for column in derived if spare and column.type.id != "varchar"):
        raise AssayError(  # or a value that failed its cast would look like one that never arrived
            f"staged_{table}.{column.name} has no bronze column of its name, so a failed cast"
            f" would go unnoticed. Give cleanse renamed={{{column.name!r}: …}} with its source,"
            f" one of {', '.join(spare)}, or with None if it is derived."
        )
    return columns, of_rows


def _types_of(con: Connection, table: str) -> dict[str, Any]:
    try:
        view = con.sql(f"FROM {quote(f'staged_{table}')}")
    except duckdb.Error as error:
        raise AssayError(f"Cleansing {table} needs the view staged_{table}.\n{error}") from None
    types = dict(zip(view.columns, view.types, strict=True))
    if "original" not in types or types["original"].id != "struct":
        raise AssayError(
            f"staged_{table} needs the bronze row: SELECT …, raw AS original FROM bronze.… AS raw"
        )
    return types


def _alike(names: Iterable[str]) -> dict[str, list[str]]:
    """By the name that they were given, in lower case. DuckDB calls a second `x` `x_1`."""
    found: dict[str, list[str]] = defaultdict(list)
    for name in names:
        first = re.sub(r"(_\d+)+$", "", name.lower())
        found[first if first in found else name.lower()].append(name)
    return dict(found)


def _as_one(rule: str, names: Sequence[str]) -> str:
    if len(names) == 1:
        return quote(names[0])
    if rule.endswith("_unknown"):
        return f"({' OR '.join(map(quote, names))})"
    return f"{'list_concat' if rule.endswith('_trim') else 'coalesce'}({', '.join(map(quote, names))})"


def _require_no_stray_rule(
    table: str, column: StagedColumn, columns: Sequence[StagedColumn], raw: Collection[str]
) -> None:
    """One whose column was renamed, deleted or misspelt would be published as data, and do nothing."""
    name = column.name
    stem, _, suffix = name.lower().rpartition("_")
    if close := get_close_matches(name.lower(), _OF_ROWS, n=1, cutoff=0.9):
        advice = f"Call it {close[0]}"
    elif suffix not in _OF_VALUES or stem in (other.name.lower() for other in columns):
        return
    else:
        typed = {fold(own): c.name for c in columns for own in (c.raw, c.name) if own and c.name != name}
        close = get_close_matches(fold(stem), typed, n=1, cutoff=0.75)
        is_a_reason = suffix == "fault" and column.type.id == "varchar"
        if not (close or is_a_reason or fold(stem) in map(fold, raw)):
            return
        advice = (
            f"Call it {typed[close[0]]}_{suffix}" if close else "Rename or delete it along with its column"
        )
    raise AssayError(
        f"staged_{table}.{name} is named like a rule, but applies to nothing. {advice}."
        f" If it is data, give cleanse renamed={{{name!r}: None}}."
    )
