"""Getting a delivery of files, and reading them into bronze. See docs/sources.md."""

from assay.core.urls import Paged
from assay.sources.csv.layout import Layout
from assay.sources.delivery import Publisher
from assay.sources.fetching import OneOf, fetch
from assay.sources.ordering import file_order, unordered_pair
from assay.sources.spreadsheets.sheets import Sheets
from assay.sources.structured.jsonrows import Json
from assay.sources.structured.parquet import Parquet
from assay.sources.structured.xmlrows import XmlRows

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
