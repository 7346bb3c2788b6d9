"""Gold as a graph: one description, written as a Ladybug database and as files for Neo4j."""

from assay.graph.building import Graph, open_graph

__all__ = ["Graph", "open_graph"]
