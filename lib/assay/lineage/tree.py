"""What `assay lineage` prints: where a table or column comes from, and what depends on it."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from assay.core.errors import AssayError, nearest
from assay.core.formatting import as_text
from assay.core.reach import reach
from assay.lineage.graph import Graph, files_label
from assay.record.column_sources.inputs import Gap, Note
from assay.record.column_sources.table_states import ColumnState, TableState


@dataclass(frozen=True)
class Branch:
    label: str
    item: Hashable = None


Grow = Callable[[Any], Sequence[Branch]]


def describe(graph: Graph, name: str) -> str:
    table, column = _meant(graph, name)
    relation = graph.relations.get(table)
    remarks = []
    if column is None:
        title = table
        upstream = _lines(relation, lambda relation: _read_by(graph, relation)) if relation else []
        downstream = _lines(table, lambda name: [Branch(child, child) for child in graph.children(name)])
    else:
        title = f"{table}.{column}"
        upstream = []
        if relation:
            upstream = _lines(ColumnState(relation, column), lambda cell: _computed_from(graph, cell))
            origin = graph.column(table, column)
            remarks = [f"Not fully traced: {origin.untraced}."] if origin.untraced else []
            remarks += [f"No source column: it is {origin.note}."] if origin.note else []
        downstream = _lines(
            (table, column), lambda at: [Branch(".".join(d), d) for d in graph.dependents(*at)]
        )
    sections = [[title, *remarks]]
    sections += [["Comes from", *upstream]] if upstream else []
    sections += [["Used by", *downstream] if downstream else ["Nothing published depends on it."]]
    return "\n\n".join("\n".join(as_text(line, 1000) for line in section) for section in sections)


def _meant(graph: Graph, name: str) -> tuple[str, str | None]:
    columns = {table: graph.columns(table) for table in graph.tables}
    for relation in reach(graph.relations.values(), lambda relation: relation.reads):
        columns.setdefault(relation.name, [*relation.columns])  # those of seeds and files
    meanings: dict[str, tuple[str, str | None]] = {table: (table, None) for table in graph.kinds}
    meanings |= {f"{t}.{column}": (t, column) for t in graph.kinds for column in columns.get(t, [])}
    wanted = name.lower()
    if exact := [meaning for full, meaning in meanings.items() if full.lower() == wanted]:
        return exact[0]
    if alike := [full for full in meanings if full.lower().endswith(f".{wanted}")]:
        alike.sort(key=lambda full: meanings[full][1] is not None)
        raise AssayError("\n  ".join([f"Give {name!r} in full. It could be:", *alike[:20]]))
    table, _, column = wanted.rpartition(".")
    if table in graph.relations:
        raise AssayError(f"{table} has no column {column!r}. {nearest(column, columns[table])}")
    advice = nearest(name, meanings)
    advice = advice if advice.startswith("Did") else nearest(name, graph.tables)
    raise AssayError(f"There is no table or column {name!r}. {advice}")


def _lines(root: Hashable, grow: Grow) -> list[str]:
    seen = {root}

    def below(item: Hashable, indent: str) -> Iterator[str]:
        branches = grow(item)
        for place, branch in enumerate(branches, 1):
            fork, stem = ("└─ ", "   ") if place == len(branches) else ("├─ ", "│  ")
            is_repeat = branch.item is not None and branch.item in seen
            yield f"{indent}{fork}{branch.label}{' (see above)' if is_repeat and grow(branch.item) else ''}"
            if branch.item is not None and not is_repeat:
                seen.add(branch.item)
                yield from below(branch.item, indent + stem)

    return list(below(root, ""))


def _read_by(graph: Graph, relation: TableState) -> list[Branch]:
    states = reach([relation], lambda state: state.reads if state.name == relation.name else ())
    reads = {read.name: read for read in states if read.name != relation.name}
    files = sorted(name for name in reads if graph.kinds.get(name) == "file")
    others = [Branch(name, reads[name]) for name in sorted(reads) if name not in files]
    return [*([Branch(files_label(files))] if files else []), *others]


def _computed_from(graph: Graph, cell: ColumnState) -> list[Branch]:
    states = list(reach([cell], lambda state: graph.cells_of(state) if state.table == cell.table else ()))
    cells = {(c.table, ".".join([c.column, *c.path])): c for c in states if c.table != cell.table}
    files: dict[str, list[str]] = {}
    branches = []
    for table, column in sorted(cells):
        if graph.kinds.get(table) == "file":
            files.setdefault(column, []).append(table)
        else:
            branches.append(Branch(f"{table}.{column}", cells[table, column]))
    branches += [Branch(f"{files_label(names)}: {column}") for column, names in files.items()]
    own = {each for state in states if state.table == cell.table for each in graph.inputs(state)}
    branches += [Branch(f"untraced: {gap}") for gap in sorted(e.text for e in own if isinstance(e, Gap))]
    return branches or [Branch(note) for note in sorted(e.text for e in own if isinstance(e, Note))]
