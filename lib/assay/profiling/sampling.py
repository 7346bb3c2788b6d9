"""Random rows that depend on the seed alone. DuckDB's own samples also depend on its threads."""

from assay.checks.catalog import Catalog
from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.sql_text import quote

THINNED_TO = 20  # times the wanted rows


def sample(db: Connection, table: str, rows: int, seed: int = 1) -> str:
    """A query for at most `rows` random rows of a table."""
    if rows < 1:
        raise AssayError(f"A sample has at least one row, not {rows}.")
    name = quote(*table.split("."))
    one_in = database.one(db, f"SELECT count(*) FROM {name}")[0] // (rows * THINNED_TO)
    # Hashing every row of a huge table would cost more than profiling it, so it is thinned by position.
    thinned = (
        f" WHERE hash(xor(rowid, {seed:d})) % {one_in} = 0" if one_in > 5 and is_table(db, table) else ""
    )
    return (
        f"SELECT * FROM {name} AS _row{thinned} ORDER BY hash(xor(hash(_row), hash({seed:d}))) LIMIT {rows:d}"
    )


def is_table(db: Connection, relation: str) -> bool:
    try:
        return Catalog(db, None, False).find(relation).is_table
    except AssayError:  # a file, or a query
        return False
