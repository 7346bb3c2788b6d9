"""Which columns are private: those that are marked or plainly personal, and all that lineage ties to them."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from assay.core.cells import code_cells
from assay.core.sql_text import fold, literal, tokens
from assay.notebook.cell_code import calls, opens
from assay.record import LAYERS, QUARANTINE, Record
from assay.record.entries import Privacy, Statement
from assay.record.parsing import parse

if TYPE_CHECKING:
    from assay.lineage import Graph, Origin

Column = tuple[str, str]  # a whole table's name and a column's, in lower case
MARKED = "it is marked private"
_UNKNOWN = "(SELECT value FROM _any_table)"
_COUNTS = ("count", "count_if", "countif", "approx_count_distinct")


@dataclass
class PrivateColumns:
    """By table and column, in lower case."""

    why: dict[str, dict[str, str]] = field(default_factory=dict)
    public: dict[str, list[str]] = field(default_factory=dict)  # those that a notebook has said so of

    def __bool__(self) -> bool:
        return bool(self.why)

    def __contains__(self, column: Column) -> bool:
        return column[1].lower() in self.why.get(column[0].lower(), {})

    def is_public(self, column: Column) -> bool:
        return column[1].lower() in self.public.get(column[0].lower(), [])

    def add(self, column: Column, why: str) -> bool:
        """Whether that is news."""
        if column in self or self.is_public(column):
            return False
        self.why.setdefault(column[0].lower(), {})[column[1].lower()] = why
        return True

    def __or__(self, other: "PrivateColumns") -> "PrivateColumns":
        why = {table: other.why.get(table, {}) | self.why.get(table, {}) for table in other.why | self.why}
        return PrivateColumns(why, other.public | self.public)


def written_in(notebooks: Iterable[Path]) -> Privacy:
    """What cells mark private, which counts even if the run fails before it gets to them."""
    found: Privacy = {}
    for cells in map(code_cells, notebooks):
        opened = [layer for layer in LAYERS if any(opens(cell.source, layer) for cell in cells)]
        for call in (call for cell in cells for call in calls(cell.source, "private") if opened):
            names = [part.value for part in call.args if isinstance(part, ast.Constant)]
            if names and len(names) == len(call.args) and all(isinstance(name, str) for name in names):
                table, *columns = (str(name).lower() for name in names)
                owner = getattr(getattr(call.func, "value", None), "id", None)
                if table.partition(".")[0] not in LAYERS or "." not in table:
                    table = f"{owner if owner in opened else opened[-1]}.{table}"
                found.setdefault(table, {}).update(dict.fromkeys(columns or [""], True))
    return found


def names_in(records: Mapping[str, Record]) -> dict[str, list[str]]:
    """Each table with its columns, in lower case. A draft's are known from its statements."""
    found: dict[str, list[str]] = {}
    for layer, record in records.items():
        drafted = {s["target"]: s["columns"] for s in record.statements if "columns" in s}
        own = {f"{layer}.{table}".lower(): types for table, types in record.columns.items()} or drafted
        found |= {table: [*map(str.lower, types)] for table, types in own.items() if table.startswith(layer)}
    return found


def private_columns(records: Mapping[str, Record], written: Privacy) -> PrivateColumns:
    """What a record says of a column goes before what is `written`."""
    found, tables = PrivateColumns(), names_in(records)
    said: dict[Column, bool] = {}
    for privacy in [written, *(record.private for record in records.values())]:
        for table, columns in privacy.items():
            whole = dict.fromkeys(tables.get(table, [""]), columns[""]) if "" in columns else {}
            named = {name: is_private for name, is_private in columns.items() if name}
            said |= {(table, name): is_private for name, is_private in (whole | named).items()}
    for (table, name), is_private in said.items():
        if not is_private:
            found.public.setdefault(table, []).append(name)
    marked = [column for column, is_private in said.items() if is_private]
    seen = {
        (f"{layer}.{table}".lower(), name.lower()): f"it holds {kind}"
        for layer, record in records.items()
        for table, kinds in record.personal.items()
        for name, kind in kinds.items()
    }
    if not tables:
        found.why = {table: dict.fromkeys(names, MARKED) for table, names in written.items()}
    elif marked or seen:
        _Spreading(records, tables, found).spread(marked, seen)
    return found


def traced(records: Mapping[str, Record]) -> "Graph":
    """Lineage in which a count comes from no column, since it gives no value away."""
    from assay.lineage import trace  # a workbook with nothing private does without

    def for_tracing(record: Record) -> Record:
        variables = _filled_from_tables(record)
        statements: list[Statement] = [
            entry
            if entry["generated"]
            else {**entry, "sql": _with_unknown(variables, _without_counted(entry["sql"]))}
            for entry in record.statements
        ]
        return replace(record, statements=statements)

    return trace({layer: for_tracing(record) for layer, record in records.items()})


def _filled_from_tables(record: Record) -> set[str]:
    """The variables that may hold any value of any table, since lineage ends at them."""
    found = set[str]()
    for setting in (parse(trial["setting"]) for trial in record.trials if "setting" in trial):
        if setting.uses.tables or setting.uses.files or setting.uses.variables & found:
            found.add(setting.name[0])
    return found


def _with_unknown(variables: set[str], sql: str) -> str:
    for name in variables:
        called = rf"getvariable\s*\(\s*{re.escape(literal(name))}\s*\)"
        sql = re.sub(rf"(?i){called}|\${re.escape(name)}\b", _UNKNOWN, sql)
    return sql


def has_own_gap(origin_of: Callable[[str, str], "Origin"], column: Column) -> bool:
    """Whether it is untraced, and not just because a parent is."""
    origin = origin_of(*column)
    if not origin.untraced:
        return False
    inherited = "; ".join(origin_of(*parent).untraced or "" for parent in origin.parents)
    return any(gap not in inherited for gap in origin.untraced.split("; "))


def _without_counted(sql: str) -> str:
    if "count" not in sql.lower():
        return sql
    words, data, pieces, done = tokens(sql), sql.encode(), [], 0
    for place, (word, bracket) in enumerate(zip(words, words[1:], strict=False)):
        if word.word in _COUNTS and bracket.word == "(" and word.start >= done:
            closing = next((t for t in words[place + 2 :] if t.word == ")" and t.depth == word.depth), None)
            if closing and words[place + 2].word != "*":
                pieces.append(data[done : word.start] + b"count(*")
                done = closing.start
    return b"".join([*pieces, data[done:]]).decode()


class _Spreading:
    def __init__(
        self, records: Mapping[str, Record], tables: dict[str, list[str]], found: PrivateColumns
    ) -> None:
        self.records, self.tables, self.found = records, tables, found
        self.graph = traced(records)
        self.origin = cache(self.graph.column)

    def spread(self, marked: list[Column], seen: dict[Column, str]) -> None:
        for column in marked:
            self.found.add(column, MARKED)
        for column in marked:
            self._back(column, is_marked=True)
        for layer in self.records:
            self._forwards(layer)
            for column, why in seen.items():
                # What is made from a public column is public, and a private one needs no other reason.
                is_own = column[0].startswith(f"{layer}.") and column not in self.found
                if is_own and not self._is_cleared(column) and self.found.add(column, why):
                    self._back(column, is_marked=False)
        for layer in self.records:
            self._forwards(layer)
        if any(table.startswith("bronze.") for table in self.found.why):
            for name in ("value", "original"):
                self.found.add((QUARANTINE, name), "it has bronze's rows, with their private values")

    def _is_cleared(self, column: Column, met: tuple[Column, ...] = ()) -> bool:
        """Whether all the ways to it lead through a public column."""
        parents = [parent for parent in self._parents(column) if parent not in (column, *met)]
        cleared = [self._is_cleared(parent, (*met, column)) for parent in parents]
        return self.found.is_public(column) or (bool(cleared) and all(cleared))

    def _parents(self, column: Column) -> list[Column]:
        if column[0].startswith("bronze.") and self._is_loaded(column[0]):
            return []
        parents = [(table.lower(), name.lower()) for table, name in self.origin(*column).parents]
        return [parent for parent in parents if parent[0] in self.tables]

    def _is_loaded(self, table: str) -> bool:
        loads = self.records["bronze"].loads if "bronze" in self.records else {}
        return table.removeprefix("bronze.") in map(str.lower, loads)

    def _back(self, column: Column, *, is_marked: bool) -> None:
        waiting, met = [column], {column}
        while waiting:
            later = waiting.pop()
            is_unknown = is_marked and not self._is_loaded(later[0]) and has_own_gap(self.origin, later)
            for parent in [*self._parents(later), *(self._suspects(later) if is_unknown else ())]:
                self.found.add(parent, f"it goes into {'.'.join(filter(None, column))}")
                if parent not in met and not self.found.is_public(parent):
                    met.add(parent)
                    waiting.append(parent)

    def _suspects(self, column: Column) -> list[Column]:
        """Where an untraced column may come from: a column of its name, or else any of a table near it."""
        table, name = column
        layer, _, bare = table.partition(".")
        earlier = [other for other in self.tables if LAYERS.index(other.split(".")[0]) < LAYERS.index(layer)]
        near = [other for other in self.graph.parents(table) if other in self.tables]
        near = near or [other for other in earlier if other.partition(".")[2] == bare]
        candidates = [(other, own) for other in near or earlier for own in self.tables[other]]
        alike = [candidate for candidate in candidates if fold(candidate[1]) == fold(name)]
        return alike or (candidates if near else [])

    def _forwards(self, layer: str) -> None:
        is_growing = True
        while is_growing:
            is_growing = False
            for table, names in self.tables.items():
                is_made = table.startswith(f"{layer}.") and table != QUARANTINE and not self._is_loaded(table)
                if is_made and self._may_be_fed(table):
                    for column in ((table, name) for name in names if (table, name) not in self.found):
                        if why := self._why(column):
                            is_growing |= self.found.add(column, why)

    def _why(self, column: Column) -> str | None:
        if parent := next((p for p in self._parents(column) if self._is_private(p)), None):
            return f"it is made from {'.'.join(parent)}"
        return "where it comes from is not known" if has_own_gap(self.origin, column) else None

    def _is_private(self, column: Column) -> bool:
        is_raw = column in ((QUARANTINE, "value"), (QUARANTINE, "original"))
        return column in self.found or (is_raw and any(t.startswith("bronze.") for t in self.found.why))

    def _may_be_fed(self, table: str) -> bool:
        """Whether it reads a table with a private column, or what may hold anything, as a DataFrame may."""
        if any(parent in self.found.why or parent == QUARANTINE for parent in self.graph.parents(table)):
            return True
        layer, own = table.partition(".")[0], {step.sql for step in self.graph.statements(table)}
        if not any(LAYERS.index(other.split(".")[0]) <= LAYERS.index(layer) for other in self.found.why):
            return False
        entries = [s for s in self.records[layer].statements if s["sql"] in own or s["target"] == table]
        return not entries or any(map(_reads_outside, entries)) or any(_UNKNOWN in sql for sql in own)


def _reads_outside(entry: Statement) -> bool:
    homes = tuple(f"{home}." for home in (*LAYERS, "temp", "memory", "seeds"))
    return not all(name.startswith(homes) for name in entry["reads"]) or bool(parse(entry["sql"]).uses.files)
