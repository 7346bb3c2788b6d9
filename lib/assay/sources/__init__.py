"""Getting a delivery of files, and reading them into bronze. See docs/sources.md."""

from assay.core.urls import Paged
from assay.sources.delivery import Publisher
from assay.sources.fetching import OneOf, fetch
from assay.sources.jsonrows import Json
from assay.sources.layout import Layout
from assay.sources.ordering import file_order, unordered_pair
from assay.sources.records import Parquet
from assay.sources.sheets import Sheets
from assay.sources.xmlrows import XmlRows

__all__ = [
    "Json",
    "Layout",
    "OneOf",
    "Paged",
    "Parquet",
    "Publisher",
    "Sheets",
    "XmlRows",
    "fetch",
    "file_order",
    "unordered_pair",
]
