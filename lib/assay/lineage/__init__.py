"""Where each table and column comes from, parsed from the statements in the layers' records."""

from assay.lineage.graph import Graph, Origin, Statement, trace
from assay.lineage.inline import draw

__all__ = ["Graph", "Origin", "Statement", "draw", "trace"]
