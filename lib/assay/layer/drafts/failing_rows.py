"""A failed run discards its draft, so the rows that failed are saved first, with their real values."""

from contextlib import suppress
from pathlib import Path

import duckdb

from assay.checks.catalog import registered
from assay.checks.results import Results
from assay.core.database import Connection
from assay.core.files import as_file_name, digest
from assay.core.sql_text import literal

FOLDER = "failing_rows"
MOST_ROWS = 1_000_000


def save(con: Connection, out: Path, results: Results) -> None:
    """Each result that has rows learns its `rows_file`."""
    for result in (each for each in results if each.status != "pass" and each.failed and each.sql):
        name = f"{FOLDER}/{as_file_name(result.table)[:100]}-{digest([result.name, result.sql])[:6]}.parquet"
        # The failure itself must be told, even on a full disk.
        with suppress(duckdb.Error, OSError), registered(con, result.frames):
            (out / FOLDER).mkdir(exist_ok=True)
            con.execute(f"COPY (FROM ({result.sql}\n) LIMIT {MOST_ROWS}) TO {literal(str(out / name))}")
            result.rows_file = name
