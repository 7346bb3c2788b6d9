"""Reading the published layers."""

import tempfile
import warnings
import weakref
from pathlib import Path
from shutil import rmtree
from typing import Any

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.reusable_sql import load_reusable_sql
from assay.core.workbook import Workbook
from assay.notebook.progress import watched
from assay.notebook.shell import shell
from assay.record import LAYERS, Record, attach_all, describe_source, staleness


def connect(out: str | Path | None = None) -> Connection:
    """Bronze, silver and gold of an output folder, read-only. In a kernel, `%%sql` uses them too.

    The connection keeps the layers as they were when it was opened, and never blocks a run.
    """
    workbook = Workbook.here()
    folder = workbook.output(out)
    spill = Path(tempfile.mkdtemp(prefix="assay-"))  # the output folder may be someone else's, or read-only
    con = database.open_connection(spill)
    weakref.finalize(con, rmtree, spill, ignore_errors=True)
    records = attach_all(con, folder)
    if not records:
        raise AssayError(f"Nothing is published in {folder} yet. Run `make all` first.")
    load_reusable_sql(con, workbook)
    if ipython := shell():
        from assay.notebook import magic

        def run(sql: str, parameters: Any) -> None:
            with watched(con, "query"):
                con.execute(sql, parameters)

        magic.bind(ipython, con, run)
        print(describe_source([*records.values()][-1].source))
    for sentence in staleness(records):
        warnings.warn(f"{sentence} Run the workbook again.", stacklevel=2)
    return con


def origin(db: Connection) -> tuple[Path, dict[str, Any] | None]:
    """The output folder that a connection from `connect` reads, and the source of its last layer."""
    paths = dict(db.execute("SELECT database_name, path FROM duckdb_databases() WHERE readonly").fetchall())
    layer = next((layer for layer in reversed(LAYERS) if layer in paths), None)
    if layer is None:
        raise AssayError("This needs the published layers: pass the connection that assay.connect() returns.")
    return Path(paths[layer]).parent, Record.load(db, layer, layer).source
