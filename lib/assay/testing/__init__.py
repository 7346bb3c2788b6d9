"""Unit tests for a model: a few rows in, the very SQL of the notebook's cells, and the rows that come out."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from assay.core import database
from assay.core.cells import code_cells
from assay.core.errors import AssayError, nearest
from assay.core.folders import scratch_folder
from assay.core.reusable_sql import load_reusable_sql
from assay.core.sql_text import quote
from assay.core.workbook import Workbook
from assay.notebook.cell_code import names_of, opens
from assay.testing.in_memory_layer import InMemoryLayer, Rows, table_name
from assay.testing.own_modules import working_in


def run_model(
    workbook: str | Path,
    model: str,
    given: Mapping[str, Rows],
    *,
    columns: Sequence[str] | None = None,
    parameters: Mapping[str, Any] | None = None,
) -> list[dict[str, Any]]:
    """The rows of `model`, sorted, when the tables in `given` hold just those rows and no file has any.

    The models run in memory, in notebook order, so each given table has its real columns and types, and
    a column that a row leaves out is NULL. `model` and the keys of `given` are names as a cell writes them,
    such as `silver.orders` or a temporary view's. Checks, charts and downloads do not run.

    If `model` itself is given, those are the rows that its MERGE, INSERT, UPDATE, DELETE or snapshot starts
    from. So they are for a kept table, if a table of an earlier notebook is given too.
    """
    book = Workbook.find(str(workbook))
    _require_known(book, parameters or {})
    layer = table_name(model).partition(".")[0]
    building = (path for path in book.notebooks if any(opens(c.source, layer) for c in code_cells(path)))
    last = max(building, default=Path())  # a later notebook of the layer may change the table
    with scratch_folder() as scratch, database.open_connection() as con, working_in(book.folder):
        load_reusable_sql(con, book)
        bench = InMemoryLayer(con, given, scratch)
        bench.changing.add(table_name(model))
        for path in book.notebooks:
            bench.run(path, parameters or {})
            if table_name(model) in bench.made and path >= last:
                break
        for name in (model, *given):
            if table_name(name) not in bench.made:
                raise AssayError(f"No cell up to {path.name} makes {name}. {nearest(name, bench.made)}")
        chosen = ", ".join(map(quote, columns)) if columns else "*"
        found = con.execute(f"SELECT {chosen} FROM {quote(*model.split('.'))} ORDER BY ALL")
        names = [column[0] for column in found.description]
        return [dict(zip(names, row, strict=True)) for row in found.fetchall()]


def _require_known(book: Workbook, parameters: Iterable[str]) -> None:
    """With a misspelt one, the test would be of the default."""
    for name in parameters:
        sources = [cell.source for path in book.notebooks for cell in code_cells(path)]
        if not any(re.search(rf"\b{re.escape(name)}\b", source) for source in sources):
            known = {name for source in sources for name in names_of(source).set}
            raise AssayError(f"No notebook has a parameter {name!r}. {nearest(name, known)}")
