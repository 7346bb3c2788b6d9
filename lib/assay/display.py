"""Tables and figures as text, for a notebook's own cells."""

from assay.core.formatting import Table, as_text, counted

__all__ = ["Table", "as_text", "counted"]
