"""The questions that can be asked of lineage."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

from sqlglot import exp

from assay.core.errors import AssayError, nearest
from assay.core.reach import reach
from assay.lineage import picture
from assay.record import LAYERS, QUARANTINE, Record
from assay.record.column_sources.expressions import Parts, computed_from, variable_in
from assay.record.column_sources.inputs import CONSTANT, Gap, Note, Path
from assay.record.column_sources.known import KnownInputs
from assay.record.column_sources.table_states import ColumnState, FileState, RuleOf, TableState, TableStates
from assay.record.hidden_inputs import HiddenInputs


@dataclass(frozen=True)
class Origin:
    """With `untraced`, the two lists hold what is known, and may lack more."""

    parents: list[tuple[str, str]]
    sources: list[tuple[str, str]]
    untraced: str | None
    note: str | None  # what a traced column without sources is instead, such as "a constant"


@dataclass(frozen=True)
class Statement:
    target: str
    sql: str
    generated: bool
    seconds: float = field(default=0, compare=False)


def trace(
    records: Mapping[str, Record], rule_of: RuleOf | None = None, known: KnownInputs | None = None
) -> "Graph":
    """The lineage of the layers in `records`, which may be any of the three.

    `rule_of` a statement says which parts of its expressions count.
    """
    if not rule_of:
        filled = {name for record in records.values() for name in HiddenInputs(record, {}).variables}
        rule_of, known = (lambda _: partial(_computed_from, filled)), None if filled else known
    published: dict[str, TableState] = {}
    columns: dict[str, list[str]] = {}
    kinds: dict[str, str] = {}
    for record in (records[layer] for layer in LAYERS if layer in records):
        relations, prefix = TableStates(record, dict(published)), f"{record.layer}."
        kinds |= {seed.name: "seed" for seed in relations.seeds}
        tables = {prefix + table.lower(): [*types] for table, types in record.columns.items()}
        drafted = {name: [*r.columns] for name, r in relations.now.items() if name.startswith(prefix)}
        for name, names in (tables or drafted).items():
            outside = TableState(name, names, unknown="it was written outside the record")
            published[name], columns[name] = relations.current(name) or outside, names
            kinds[name] = record.layer
    for relation in reach(published.values(), lambda relation: relation.reads):
        layer = relation.name.partition(".")[0]
        if isinstance(relation, FileState):
            kinds[relation.name] = "file"
        elif relation.unknown and layer in LAYERS:  # its record is missing
            kinds[relation.name] = layer
    return Graph(published, columns, kinds, partial(ColumnState.inputs, rule_of=rule_of, known=known))


def _computed_from(filled: Collection[str], node: exp.Expr, path: Path) -> Parts:
    if filled and (name := variable_in(node)) and name in (*filled, "*"):
        return [Gap("it reads a variable that a query has set")]
    return computed_from(node, path)


class Graph:
    """A name that it does not know has no parents, children or statements, and is untraced."""

    def __init__(
        self,
        relations: dict[str, TableState],
        columns: dict[str, list[str]],
        kinds: dict[str, str],
        inputs: Callable[[ColumnState], list[ColumnState | Note | Gap]],
    ) -> None:
        self.relations, self._columns = relations, columns
        self.kinds = kinds  # of all that lineage can end at: a layer's name, "seed" or "file"
        self.inputs = cache(inputs)
        self.column = cache(self._origin)
        self._dependents = cache(self._find_dependents)

    @property
    def tables(self) -> list[str]:
        """The published tables and views, layer by layer."""
        return list(self.relations)

    def columns(self, table: str) -> list[str]:
        return list(self._columns.get(table.lower(), []))

    def parents(self, table: str) -> list[str]:
        """The published tables, seeds and files that it reads, looking through what is temporary."""
        return list(self._parents.get(table.lower(), []))

    def children(self, table: str) -> list[str]:
        name = table if table in self.kinds else table.lower()
        return sorted(child for child, parents in self._parents.items() if name in parents)

    def statements(self, table: str) -> list[Statement]:
        """The SQL that made it, in order. A statement that ran twice stands where it last ran."""
        steps = [
            step for r in self._behind(table.lower()) if self._is_passed(r.name, table) for step in r.steps
        ]
        latest_first = sorted(steps, key=lambda step: -step.number)
        entries = (step.entry for step in latest_first)
        statements = (Statement(e["target"], e["sql"], e["generated"], e["seconds"]) for e in entries)
        return list(dict.fromkeys(statements))[::-1]

    def cells_of(self, cell: ColumnState) -> list[ColumnState]:
        """Those that it is computed from, in one step."""
        return [each for each in self.inputs(cell) if isinstance(each, ColumnState)]

    def _origin(self, table: str, column: str) -> Origin:
        relation = self.relations.get(table.lower())
        if not relation or column.lower() not in map(str.lower, self.columns(table)):
            return Origin([], [], f"{table}.{column} is not in the record", None)
        own = ColumnState(relation, column)
        near = reach([own], lambda cell: self.cells_of(cell) if self._is_passed(cell.table, table) else ())
        every = list(reach([own], self.cells_of))
        parents = {(cell.table, cell.column) for cell in near if not self._is_passed(cell.table, table)}
        sources = {(c.table, c.column) for c in every if self.kinds.get(c.table) in ("file", "seed")}
        inputs = [each for cell in every for each in self.inputs(cell)]
        gaps = "; ".join(sorted({each.text for each in inputs if isinstance(each, Gap)}))
        notes = {each.text for each in inputs if isinstance(each, Note)}
        note = " and ".join(sorted(notes - {CONSTANT.text} or notes)) or "its default"
        return Origin(sorted(parents), sorted(sources), gaps or None, None if sources or gaps else note)

    def dependents(self, table: str, column: str) -> list[tuple[str, str]]:
        """The published columns that have this one among their parents."""
        return sorted(self._dependents(table.lower()).get(column.lower(), []))

    def svg(self, href: Callable[[str], str] | None = None, around: str | None = None) -> str:
        """The graph as a picture; with `around`, only what is upstream or downstream of that table."""
        return picture.svg(*self.drawing(around), href, marked=around and self.find(around))

    def drawing(self, around: str | None = None) -> tuple[list[picture.Box], list[picture.Arrow]]:
        shown = self.around(around)
        nodes = {name: picture.Box(name, self.kinds[name]) for name in shown if self.kinds[name] != "file"}
        edges = []
        for table in (name for name in self.tables if name in shown and name != QUARANTINE):
            parents = [parent for parent in self.parents(table) if parent in shown]
            origins = [self.column(table, column) for column in self.columns(table)]
            giving = {parent for origin in origins for parent, _ in origin.parents}
            is_sure = not any(origin.untraced for origin in origins)
            if files := [parent for parent in parents if self.kinds[parent] == "file"]:
                box = picture.Box(", ".join(files), "file", len(files))
                nodes[box.name] = box
                edges.append(picture.Arrow(box.name, table))
            edges += [picture.Arrow(p, table, is_sure and p not in giving) for p in parents if p not in files]
        return list(nodes.values()), edges

    def around(self, table: str | None) -> list[str]:
        """All that is upstream or downstream of a table; with None, the whole graph."""
        if table is None:
            return sorted(reach(self.tables, self.parents))
        start = [self.find(table)]
        upstream = reach(
            start, lambda name: self.parents(name) if name != QUARANTINE or name in start else []
        )
        return sorted({*upstream, *reach(start, self.children)})

    def find(self, name: str) -> str:
        """The full name of a table, seed or file as a user gave it, or an error with the candidates."""
        if found := [
            known for known in self.kinds if name in (known, known.lower()) or name.lower() == known
        ]:
            return found[0]
        if alike := [known for known in self.kinds if known.partition(".")[2] == name.lower()]:
            raise AssayError(f"Give {name!r} with its layer: {' or '.join(alike)}.")
        raise AssayError(f"There is no table {name!r}. {nearest(name, self.kinds)}")

    def _is_passed(self, name: str, table: str) -> bool:
        """Lineage looks through what was never published, and through a table's own earlier states."""
        return name not in self.kinds or name == table.lower()

    def _behind(self, table: str) -> Iterator[TableState]:
        start = [self.relations[table]] if table in self.relations else []
        return reach(start, lambda relation: relation.reads if self._is_passed(relation.name, table) else ())

    @cached_property
    def _parents(self) -> dict[str, list[str]]:
        return {
            table: sorted({r.name for r in self._behind(table) if not self._is_passed(r.name, table)})
            for table in self.relations
        }

    def _find_dependents(self, table: str) -> dict[str, list[tuple[str, str]]]:
        """By column. Tracing is what takes time, so only the tables that read this one are traced."""
        found: dict[str, list[tuple[str, str]]] = {}
        for child in (name for name, parents in self._parents.items() if table in map(str.lower, parents)):
            for column in self.columns(child):
                for parent, name in self.column(child, column).parents:
                    if parent.lower() == table:
                        found.setdefault(name.lower(), []).append((child, column))
        return found


def files_label(files: list[str]) -> str:
    return files[0] if len(files) == 1 else f"{files[0]} and {len(files) - 1:,} more"
