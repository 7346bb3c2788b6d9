"""What runs in Python on a worker: Assay's own loader, for the files that Spark's reader would get wrong."""

import io
import os
import uuid
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from assay import sources
from assay.core.errors import AssayError
from assay.core.options import Options
from assay.core.sql_text import literal, quote
from assay.core.workbook import Workbook
from assay.layer.layer import Layer
from assay.sources.delivery import Delivery

MEMORY = "1GB"  # for each task; DuckDB spills the rest to the worker's temporary folder


def layout_of(load: Mapping[str, Any]) -> Any:
    return getattr(sources, load["format"])(**load["layout"])


def convert(table: str, load: Mapping[str, Any], delivery: Delivery, target: Path) -> str | None:
    """Write the delivery's files as one Parquet file of text, or return what is wrong with them."""
    os.environ.update(Options(memory_limit=MEMORY).environment())
    with TemporaryDirectory(prefix="assay-") as folder, redirect_stdout(io.StringIO()):
        out = Path(folder)
        delivery.save(out)
        try:
            layer = Layer("bronze", out, Workbook("worker", "worker", out, out), False, {})
            with layer.con:
                layer.load(table, load["columns"], layout_of(load), **load["options"])
                partial = target.with_name(f".{uuid.uuid4().hex}")  # Spark may run a task twice
                layer.con.execute(
                    f"COPY {quote('bronze', table)} TO {literal(str(partial))} (FORMAT parquet)"
                )
        except (AssayError, duckdb.Error) as error:
            return str(error)
    partial.replace(target)
    return None
