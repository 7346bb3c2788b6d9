"""The typed record of what ran: its entries, the parsing of statements, fingerprints and storage."""

from assay.record.layer_record import LAYERS, QUARANTINE, Record, describe_source, staleness
from assay.record.storage import published_records

__all__ = ["LAYERS", "QUARANTINE", "Record", "describe_source", "published_records", "staleness"]
