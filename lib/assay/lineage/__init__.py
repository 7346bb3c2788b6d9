"""Where each table and column comes from, parsed from the statements in the layers' records."""

from assay.lineage.graph import Graph, Origin, trace
from assay.lineage.inline import draw
from assay.lineage.model import Statement

__all__ = ["Graph", "Origin", "Statement", "draw", "trace"]
