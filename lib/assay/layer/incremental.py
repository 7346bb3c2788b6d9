"""Whether the tables of a kept layer may be merged into, and what the merges changed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from assay.core import database
from assay.core.cells import Cell, code_cells
from assay.core.database import Connection
from assay.core.files import digest
from assay.core.sql_text import quote, without_layout
from assay.core.workbook import Workbook
from assay.notebook.cell_code import opens
from assay.record.entries import Changes

Basis = dict[str, str | None]
MODEL = "the model"


def model_texts(
    workbook: Workbook, layer: str, notebook: Path | None, cells: list[Cell] | None = None
) -> list[str]:
    """The macros, the seeds, and the `%%sql` cells as far as the layer's notebook, whose `cells` may be
    unsaved.
    """
    files = [*workbook.macro_files, *sorted(workbook.sql.glob("seeds/*.csv"))]
    texts = [path.read_text(encoding="utf-8-sig") for path in files]
    for path in workbook.notebooks:
        code = cells if cells and path == notebook else code_cells(path)
        texts += [cell.source.strip() for cell in code if cell.sql is not None]
        if path == notebook or (
            notebook not in workbook.notebooks and any(opens(c.source, layer) for c in code)
        ):
            break
    return texts


def model_of(texts: list[str]) -> str:
    """Comments, descriptions, layout and cells that only look are no part of a model."""
    words = (without_layout(text.partition("\n")[2] if text.startswith("%%sql") else text) for text in texts)
    statements = (statement.strip() for text in words for statement in f" {text} ".split(" ; "))
    return digest(
        [s for s in statements if s and not s.lower().startswith(("comment on ", "select ", "from "))]
    )


def basis_of(
    was: Basis, is_invented: bool, settings: Mapping[str, Any], texts: list[str]
) -> tuple[Basis, list[str]]:
    """What a merge must have in common with the layer, and where that differs from what it `was`.

    A setting of None cannot be told for this source, and is taken to be what it was.
    """
    now = {
        "the source": "invented" if is_invented else "real",
        **{name: was.get(name) if value is None else str(value) for name, value in settings.items()},
        MODEL: model_of(texts),
    }
    if was.get(MODEL) == digest(texts):  # as format 1 has it
        was = was | {MODEL: now[MODEL]}
    return now, [
        "the model has changed" if name == MODEL else f"{name} was {was[name]} and is now {value}"
        for name, value in now.items()
        if was.get(name) not in (None, value)
    ]


def changes(con: Connection, layer: str, table: str, key: str, *, is_merged: bool) -> Changes:
    """How a table differs from the published one, row by row under its key."""
    draft, key = quote(layer, table), quote(key)
    is_published = table.lower() in map(str.lower, database.relations(con, "previous"))
    before = quote("previous", table) if is_merged and is_published else f"(FROM {draft} LIMIT 0)"
    inserted, updated, deleted = database.one(
        con,
        f"""SELECT
            count(*) FILTER (_old.{key} IS NULL),
            count(*) FILTER (_old.{key} = _new.{key} AND _old IS DISTINCT FROM _new),
            count(*) FILTER (_new.{key} IS NULL)
        FROM {draft} AS _new FULL JOIN {before} AS _old ON _old.{key} = _new.{key}""",
    )
    return {"inserted": inserted, "updated": updated, "deleted": deleted}
