"""Getting a delivery of files, and reading them into bronze. See docs/sources.md."""

from assay.sources.delivery import Publisher
from assay.sources.fetching import OneOf, fetch
from assay.sources.layout import Layout
from assay.sources.xmlrows import XmlRows

__all__ = ["Layout", "OneOf", "Publisher", "XmlRows", "fetch"]
