"""How much a file may hold. Each limit lies above what people really bring, and is refused at once."""

from assay.core.errors import AssayError
from assay.core.formatting import as_size

LONGEST_ROW = 2_000_000  # of a delimited file; DuckDB's own limit, in bytes
LONGEST_RECORD = 64_000_000  # of JSON, in characters; a country's outline in GeoJSON takes some 20 million
DEEPEST_NESTING = 100
MOST_COLUMNS = 10_000
MOST_CELLS = 100_000_000  # of a sheet, which is held in memory; python-calamine has the same limit
# Real rows seldom pack to less than a hundredth. gzip and zip cannot pass a thousandth.
ALWAYS_UNPACKED, MOST_INFLATION = 1_000_000_000, 300


def require_columns(name: str, count: int) -> None:
    if count > MOST_COLUMNS:
        raise AssayError(f"{name} has {count:,} columns, and the limit is {MOST_COLUMNS:,}.")


def require_unpacked_size(name: str, packed: int, unpacked: int) -> None:
    if unpacked > (most := max(ALWAYS_UNPACKED, MOST_INFLATION * packed)):
        raise AssayError(
            f"{name} unpacks to more than {as_size(most)}, the limit for an archive of {as_size(packed)}."
            " If it is meant to be so large, unpack it yourself."
        )
