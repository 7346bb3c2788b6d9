"""Lineage as pictures that can be read: the whole if it is small, and else one table's part at a time."""

from dataclasses import dataclass

from assay.core.reach import reach
from assay.lineage import Graph, picture
from assay.lineage.picture import Arrow, Box
from assay.report.catalogue import anchor

MOST_LINES = 100


@dataclass(frozen=True)
class Pictures:
    whole: str
    lines: int
    around: dict[str, str]  # by table, the one to open first; none if the whole is small


def pictures(graph: Graph) -> Pictures:
    nodes, edges = graph.drawing()
    around = {}
    if len(edges) > MOST_LINES:
        linked = {name for edge in edges for name in (edge.start, edge.end)}
        tables = [table for table in graph.tables if table in linked]
        parts = {table: _near(table, edges) for table in tables}
        # A table of the last layer whose picture has a good deal to show, and still fits a screen.
        last = [table for table in tables if graph.kinds[table] == graph.kinds[tables[-1]]]
        first = min(last, key=lambda table: abs(len(parts[table]) - 15))
        around = {table: _svg(nodes, parts[table], table) for table in [first, *tables]}
    return Pictures(picture.svg(nodes, edges, _href, None), len(edges), around)


def _near(table: str, edges: list[Arrow]) -> list[Arrow]:
    """Its own lines, and those along which its values come, back to the files."""
    giving = [edge for edge in edges if not edge.only_filters]
    behind = set(reach([table], lambda name: (edge.start for edge in giving if edge.end == name)))
    return [e for e in edges if table in (e.start, e.end) or (e.end in behind and not e.only_filters)]


def _svg(nodes: list[Box], edges: list[Arrow], table: str) -> str:
    shown = {name for edge in edges for name in (edge.start, edge.end)}
    return picture.svg([node for node in nodes if node.name in shown], edges, _href, table)


def _href(table: str) -> str:
    return f"#{anchor(table)}"
