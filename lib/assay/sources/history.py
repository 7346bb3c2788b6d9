"""Which tables keep the rows of files that are gone, so that a folder without their files is a quiet day."""

import ast
from collections.abc import Collection
from pathlib import Path

from assay.core.workbook import Workbook
from assay.notebook.cell_code import calls_across
from assay.record import published_records
from assay.record.entries import Load


def has_history(load: Load | None) -> bool:
    return bool(load and load["options"].get("history"))


def held_tables(workbook: Workbook, out: Path, tables: Collection[str]) -> dict[str, str]:
    """Those of `tables` that need no file, each with the date of the newest one that it has had."""
    bronze = published_records(out, ("bronze",)).get("bronze")
    if not bronze or not bronze.source or bronze.location == "sample":
        return {}
    loads = {table: load for table, load in bronze.loads.items() if table in tables and load["files"]}
    # History may have been turned on only since, to keep the rows of files that have just gone.
    turned_on = tables_with_history(workbook) if not all(map(has_history, loads.values())) else set()
    return {
        table: bronze.source["date"]
        for table, load in loads.items()
        if has_history(load) or table in turned_on
    }


def tables_with_history(workbook: Workbook) -> set[object]:
    """As the notebooks now load them."""
    return {
        call.args[0].value
        for call in calls_across(workbook.notebooks, "load")
        if call.args and isinstance(call.args[0], ast.Constant)
        if any(given.arg == "history" and ast.unparse(given.value) == "True" for given in call.keywords)
    }
