"""Which columns are private: those that are marked or plainly personal, and all that lineage ties to them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from assay.core.cells import code_cells
from assay.core.reusable_sql import STANDARDS
from assay.core.sql_text import fold
from assay.notebook.cell_code import calls, opens
from assay.privacy.aliases import ALIAS, Aliases
from assay.privacy.values import MASKED
from assay.record import LAYERS, QUARANTINE, Record
from assay.record.entries import Privacy, WasPrivate
from assay.record.hidden_inputs import HiddenInputs
from assay.record.layer_record import HOMES

if TYPE_CHECKING:
    from assay.privacy.reasons import ReasonColumn

Column = tuple[str, str]  # a whole table's name and a column's, in lower case
MARKED = "it is marked private"
UNTRACED = "where it comes from is not known"
_CARRIED = "it has rows from a build in which it was private"
_COMPUTED = "*"  # for names that only running the cell tells; until then, the whole table is private
WHOLE_TABLE = ("", _COMPUTED)  # among the names of `written_in`, either stands for every column


@dataclass
class PrivateColumns:
    """By table and column, in lower case."""

    why: dict[str, dict[str, str]] = field(default_factory=dict)
    public: dict[str, list[str]] = field(default_factory=dict)  # those that a notebook has said so of
    fetched: dict[str, list[str]] = field(default_factory=dict)  # by statement, words that may be private
    aliases: Aliases = field(default_factory=Aliases)
    # The bronze tables with reasons that are made from private values, each with the texts that are not.
    reasons: dict[str, list[str]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.why)

    def __contains__(self, column: Column) -> bool:
        table, name = map(str.lower, column)
        return name in self.why.get(table, {}) or bool(ALIAS.search(self.name(name)))

    def name(self, name: str) -> str:
        """A column's, as it may be shown."""
        return self.aliases.name(name)

    def reason(self, source: str, text: str) -> str:
        """Why cleansing took a row or a value from this bronze table, as it may be shown."""
        return text if text in self.reasons.get(source.lower(), [text]) else MASKED

    def has_aliases(self, table: str) -> bool:
        return any(map(ALIAS.search, self.why.get(table.lower(), ())))

    def under_aliases(self, tables: Mapping[str, list[str]]) -> "PrivateColumns":
        """With none in the columns and reasons of `why`. A table is there under its alias too."""
        for table, names in tables.items() if self.aliases.by_name else ():
            named = {name: "its name may be a private value" for name in names if self.name(name) != name}
            if reasons := named | self.why.get(table, {}):
                self.why[table] = self.why[self.aliases.of_tables(table)] = {
                    self.name(name): ".".join(map(self.name, self.aliases.in_code(why).split(".")))
                    for name, why in reasons.items()
                }
        return self

    def is_public(self, column: Column) -> bool:
        return column[1].lower() in self.public.get(column[0].lower(), [])

    def add(self, column: Column, why: str) -> bool:
        """Whether that is news."""
        if column in self or self.is_public(column):
            return False
        self.why.setdefault(column[0].lower(), {})[column[1].lower()] = why
        return True

    def __or__(self, other: "PrivateColumns") -> "PrivateColumns":
        """The aliases of the first have those of the second."""
        why = {table: other.why.get(table, {}) | self.why.get(table, {}) for table in other.why | self.why}
        public, fetched = other.public | self.public, other.fetched | self.fetched
        return PrivateColumns(why, public, fetched, self.aliases, other.reasons | self.reasons)


def written_in(notebooks: Iterable[Path]) -> Privacy:
    """What cells mark private, which counts even if the run fails before it gets to them."""
    found: Privacy = {}
    for cells in map(code_cells, notebooks):
        opened = [layer for layer in LAYERS if any(opens(cell.source, layer) for cell in cells)]
        for call in (call for cell in cells for call in calls(cell.source, "private") if opened):
            given = [getattr(part, "value", None) for part in call.args] or [None]
            table, *columns = (name.lower() if isinstance(name, str) else _COMPUTED for name in given)
            owner = getattr(getattr(call.func, "value", None), "id", None)
            if not table.startswith(HOMES):
                table = f"{owner if owner in opened else opened[-1]}.{table}"
            found.setdefault(table, {}).update(dict.fromkeys(columns or [""], True))
    return found


def yet_to_run(written: Privacy, published: Mapping[str, Record], draft: Record | None) -> Privacy:
    """A computed table stands for all that the layers have, until its layer has said what is private."""
    found = {table: names for table, names in written.items() if not table.endswith(f".{_COMPUTED}")}
    for layer in (layer for layer in LAYERS if not (layer in published and published[layer].private)):
        if names := written.get(f"{layer}.{_COMPUTED}"):
            tables = [*names_in(published), *names_in({draft.layer: draft} if draft else {})]
            for table in (f"{layer}.{other.partition('.')[2]}" for other in tables or [f".{_COMPUTED}"]):
                found[table] = found.get(table, {}) | names
    return found


def names_in(records: Mapping[str, Record]) -> dict[str, list[str]]:
    """Each table with its columns, in lower case. A draft's are known from its statements."""
    found: dict[str, list[str]] = {}
    for layer, record in records.items():
        drafted = {s["target"]: s["columns"] for s in record.statements if "columns" in s}
        own = {f"{layer}.{table}".lower(): types for table, types in record.columns.items()} or drafted
        found |= {table: [*map(str.lower, types)] for table, types in own.items() if table.startswith(layer)}
    return found


def seeds_in(records: Mapping[str, Record]) -> dict[str, list[str]]:
    """The workbook's own. The lists of countries and languages are no secret."""
    seeds = (each for record in records.values() for each in record.seeds.items())
    return {
        f"seeds.{seed}".lower(): [*map(str.lower, types)] for seed, types in seeds if seed not in STANDARDS
    }


def _rank(table: str) -> int:
    """Seeds come before all layers."""
    return ("seeds", *LAYERS).index(table.partition(".")[0])


def remembered(records: Mapping[str, Record]) -> list[WasPrivate]:
    """What any of them has noted of these very builds."""
    builds = {record.build_id for record in records.values()}
    return [was for record in records.values() for was in record.was_private if was["build"] in builds]


def private_columns(
    records: Mapping[str, Record], written: Privacy, fetched: dict[str, list[str]]
) -> PrivateColumns:
    """What a record says of a column goes before what is `written`."""
    found, tables = PrivateColumns(fetched=fetched), names_in(records)
    tables |= seeds_in(records) if tables else {}
    said: dict[Column, bool] = {}
    recorded = {table for record in records.values() for table in record.private}
    written = {
        table: {
            name.replace(_COMPUTED, ""): True for name in names if name != _COMPUTED or table not in recorded
        }
        for table, names in written.items()
    }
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
        (
            (table if table.startswith("seeds.") else f"{layer}.{table}").lower(),
            name.lower(),
        ): f"it holds {kind}"
        for layer, record in records.items()
        for table, kinds in record.personal.items()
        for name, kind in kinds.items()
    }
    carried = [column for was in remembered(records) for column in was["columns"]]
    if not tables:
        found.why = {table: dict.fromkeys(names, MARKED) for table, names in written.items()}
    elif (standing := [(t, name) for t, name in carried if name in tables.get(t, ())]) or marked or seen:
        _Spreading(records, tables, found).spread(marked, seen, standing)
    for column in (column for column in carried if column[0].startswith("previous.")):
        found.add(column, "it had private columns in the build before")
    return found


class _Spreading:
    def __init__(
        self, records: Mapping[str, Record], tables: dict[str, list[str]], found: PrivateColumns
    ) -> None:
        from assay.privacy.tracing import has_own_gap, traced

        self.records, self.tables, self.found = records, tables, found
        self.graph = traced(records, found.fetched)
        self.origin = self.graph.column
        self.has_own_gap = partial(has_own_gap, self.origin)
        self.hidden = cache(lambda layer: HiddenInputs(records[layer], found.fetched))

    def spread(self, marked: list[Column], seen: dict[Column, str], carried: list[Column]) -> None:
        for column in marked:
            self.found.add(column, MARKED)
        for column in marked:
            self._back(column, is_marked=True)
        for column in (column for column in seen if column[0].startswith("seeds.")):
            self.found.add(column, seen[column])
        for layer in self.records:
            self._forwards(layer)
            for column, why in seen.items():
                # What is made from a public column is public, and a private one needs no other reason.
                is_own = column[0].startswith(f"{layer}.") and column not in self.found
                if is_own and not self._is_cleared(column) and self.found.add(column, why):
                    self._back(column, is_marked=False)
        for column in carried:  # last, since any other reason says more
            self.found.add(column, _CARRIED)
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
        if self._is_loaded(column[0]):
            return []
        parents = [(table.lower(), name.lower()) for table, name in self.origin(*column).parents]
        return [parent for parent in parents if parent[0] in self.tables]

    def _is_loaded(self, table: str) -> bool:
        loads = self.records["bronze"].loads if "bronze" in self.records else {}
        return table.startswith("seeds.") or table.removeprefix("bronze.") in map(str.lower, loads)

    def _back(self, column: Column, *, is_marked: bool) -> None:
        waiting, met = [column], {column}
        while waiting:
            later = waiting.pop()
            is_unknown = is_marked and not self._is_loaded(later[0]) and self.has_own_gap(later)
            for parent in [*self._parents(later), *(self._suspects(later) if is_unknown else ())]:
                self.found.add(parent, f"it goes into {'.'.join(filter(None, column))}")
                if parent not in met and not self.found.is_public(parent):
                    met.add(parent)
                    waiting.append(parent)

    def _suspects(self, column: Column) -> list[Column]:
        """Where an untraced column may come from: a column of its name, or else any of a table near it."""
        table, name = column
        bare, earlier = (
            table.partition(".")[2],
            [other for other in self.tables if _rank(other) < _rank(table)],
        )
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
            is_growing |= layer == "silver" and self._into_reasons()

    @cached_property
    def _reason_columns(self) -> list["ReasonColumn"]:
        from assay.privacy.reasons import reason_columns

        is_open = self.found.is_public((QUARANTINE, "reason")) or not self.records["silver"].accounts
        return [] if is_open else [*reason_columns(self.records, self.found.fetched)]

    def _into_reasons(self) -> bool:
        """Whether the quarantine's `reason` has become private."""
        from assay.privacy.reasons import constants

        is_news = False
        for source, is_filter, parents, is_untraced in self._reason_columns:
            is_unknown = is_untraced and (
                self._is_private((QUARANTINE, "original")) or self._may_be_fed(QUARANTINE)
            )
            if is_unknown or any(map(self._is_private, parents)):
                if source not in self.found.reasons:
                    self.found.reasons[source] = constants(self.records["silver"], self.found.fetched)
                why = f"a reason for bronze.{source} may quote private values"
                is_news |= not is_filter and self.found.add((QUARANTINE, "reason"), why)
        return is_news

    def _why(self, column: Column) -> str | None:
        if parent := next((p for p in self._parents(column) if self._is_private(p)), None):
            return f"it is made from {'.'.join(parent)}"
        is_default = self.origin(*column).note == "its default" and any(
            step.sql in self.found.fetched for step in self.graph.statements(column[0])
        )
        return UNTRACED if is_default or self.has_own_gap(column) else None

    def _is_private(self, column: Column) -> bool:
        is_raw = column in ((QUARANTINE, "value"), (QUARANTINE, "original"))
        return column in self.found or (is_raw and any(t.startswith("bronze.") for t in self.found.why))

    def _may_be_fed(self, table: str) -> bool:
        """Whether it reads a table with a private column, or what may hold anything, as a DataFrame may."""
        if any(parent in self.found.why or parent == QUARANTINE for parent in self.graph.parents(table)):
            return True
        layer, own = table.partition(".")[0], {step.sql for step in self.graph.statements(table)}
        if not any(_rank(other) <= _rank(table) for other in self.found.why):
            return False
        entries = [s for s in self.records[layer].statements if s["sql"] in own or s["target"] == table]
        return not entries or any(map(self.hidden(layer).feed, entries))
