"""The graph in a notebook."""

from dataclasses import dataclass

from assay.lineage.graph import Graph, files_label, trace
from assay.notebook.looking import Place, look_at
from assay.notebook.shell import show
from assay.record import LAYERS


@dataclass(frozen=True, repr=False)
class Drawing:
    graph: Graph
    table: str | None

    def __repr__(self) -> str:
        shown, lines = self.graph.around(self.table), []
        for table in (name for name in self.graph.tables if name in shown):
            parents = [parent for parent in self.graph.parents(table) if parent in shown]
            if files := [parent for parent in parents if self.graph.kinds[parent] == "file"]:
                parents = [files_label(files), *(parent for parent in parents if parent not in files)]
            lines.append(f"{table} ← {', '.join(parents)}" if parents else table)
        return "\n".join(lines)

    def _repr_svg_(self) -> str:
        return self.graph.svg(around=self.table)


def draw(db: Place = None, table: str | None = None) -> None:
    """Show the lineage of the published layers or of a draft, or only that around `table`."""
    if isinstance(db, str):
        table = db
    with look_at(db) as look:
        graph = trace(look.records)
    if table in LAYERS:
        table = None
    show(Drawing(graph, table and graph.find(look.whole_name(table))))
