"""What runs in Python on a worker: Assay's own loader, for the files that Spark's reader would get wrong."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypedDict

import duckdb

from assay import sources
from assay.core import database
from assay.core.errors import AssayError
from assay.core.sql_text import quote
from assay.record.entries import Load, SkippedLine
from assay.sources import ledger, loading
from assay.sources.delivery import Delivery

MEMORY = "1GB"  # for each task; DuckDB spills the rest to the worker's temporary folder
BATCH = 10_000


class FileReport(TypedDict):
    file: str
    problem: str | None
    skipped: list[SkippedLine]


def layout_of(load: Load) -> Any:
    return getattr(sources, load["format"])(**load["layout"])


def rows(
    table: str, load: Load, delivery: Delivery, content: Path | bytes
) -> Iterator[tuple[str | None, ...]]:
    """Those of the delivery's one file, each after a NULL. A last row has a `FileReport` in that place."""
    note = FileReport(file=delivery.files[0].name, problem=None, skipped=[])
    with TemporaryDirectory(prefix="assay-") as folder:
        scratch = Path(folder)
        try:
            with database.open_connection(scratch / "spill", MEMORY) as con:
                database.attach(con, scratch / "bronze.duckdb", "bronze", read_only=False)
                reading = load["columns"], layout_of(load), _placed(delivery, content, scratch / "files")
                options = ledger.reading_options(load["options"])
                note["skipped"] += loading.load(
                    con, "bronze", table, *reading, scratch, scratch, **options
                ).skipped
                con.execute(f"SELECT NULL, * FROM {quote('bronze', table)}")
                while batch := con.fetchmany(BATCH):
                    yield from batch
        except (AssayError, duckdb.Error, OSError) as error:
            note["problem"] = str(error)
    yield json.dumps(note), *[None] * (len(load["columns"]) + bool(load["file_column"]))


def _placed(delivery: Delivery, content: Path | bytes, folder: Path) -> Delivery:
    """The file under its own name, on this machine."""
    (file,) = delivery.files
    path = folder / file.name
    path.parent.mkdir(parents=True)
    if isinstance(content, Path):
        path.symlink_to(content)
    else:
        path.write_bytes(content)
    found = replace(file, size=path.stat().st_size, modified_ns=path.stat().st_mtime_ns, elsewhere="")
    return replace(delivery, folder=str(folder), files=[found])
