"""Getting a delivery of files, and reading the delimited ones into bronze. See docs/sources.md."""

from assay.sources.delivery import Publisher
from assay.sources.fetching import fetch
from assay.sources.layout import Layout

__all__ = ["Layout", "Publisher", "fetch"]
