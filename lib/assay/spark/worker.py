"""What runs in Python on a worker: Assay's own loader, for the files that Spark's reader would get wrong."""

import uuid
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from assay import sources
from assay.core import database
from assay.core.errors import AssayError
from assay.core.sql_text import literal, quote
from assay.record.entries import Load
from assay.sources import loading
from assay.sources.delivery import Delivery

MEMORY = "1GB"  # for each task; DuckDB spills the rest to the worker's temporary folder


def layout_of(load: Load) -> Any:
    return getattr(sources, load["format"])(**load["layout"])


def convert(table: str, load: Load, delivery: Delivery, target: Path) -> str | None:
    """Write the delivery's files as one Parquet file of text, or return what is wrong with them."""
    with TemporaryDirectory(prefix="assay-") as folder:
        scratch, partial = (
            Path(folder),
            target.with_name(f".{uuid.uuid4().hex}"),
        )  # Spark may run a task twice
        try:
            with database.open_connection(scratch / "spill", MEMORY) as con:
                database.attach(con, scratch / "bronze.duckdb", "bronze", read_only=False)
                loading.load(
                    con,
                    "bronze",
                    table,
                    load["columns"],
                    layout_of(load),
                    delivery,
                    scratch,
                    scratch,
                    **load["options"],
                )
                con.execute(f"COPY {quote('bronze', table)} TO {literal(str(partial))} (FORMAT parquet)")
        except (AssayError, duckdb.Error) as error:
            return str(error)
    partial.replace(target)
    return None
