"""The graph in a notebook."""

from dataclasses import dataclass

from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.lineage.graph import Graph, files_label, trace
from assay.notebook.shell import show
from assay.record import LAYERS
from assay.record.storage import load_record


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


def draw(db: Connection, table: str | None = None) -> None:
    """Show the lineage of the layers that `assay.connect()` opened, or only that around `table`."""
    attached = {
        name
        for (name,) in db.execute("SELECT database_name FROM duckdb_databases() WHERE readonly").fetchall()
    }
    records = {layer: load_record(db, layer, f"{layer}.duckdb") for layer in LAYERS if layer in attached}
    if not records:
        raise AssayError("This needs the published layers: pass the connection that assay.connect() returns.")
    graph = trace(records)
    show(Drawing(graph, table and graph.find(table)))
