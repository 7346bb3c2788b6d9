"""Putting new cells and macros into a workbook that someone has edited. Nothing of theirs is changed."""

import ast
import json
import re
import uuid
from collections.abc import Sequence
from pathlib import Path

from assay.core.cells import code_cells
from assay.core.errors import AssayError
from assay.core.workbook import Workbook
from assay.notebook.cell_code import calls, opens
from assay.scaffold.writing import MACROS, NewCell


def notebook_of(workbook: Workbook, layer: str) -> Path | None:
    """The last one that builds the layer."""
    building = [p for p in workbook.notebooks if any(opens(cell.source, layer) for cell in code_cells(p))]
    return building[-1] if building else None


def tables_cells(notebook: Sequence[NewCell]) -> list[NewCell]:
    """Of a whole new notebook, its imports and the cells between opening the layer and publishing it."""
    opening = next(place for place, cell in enumerate(notebook) if calls(cell.source, "open_layer"))
    source = notebook[opening].source
    imports = [node for node in ast.parse(source).body if isinstance(node, ast.ImportFrom)]
    lines = "\n".join(ast.get_source_segment(source, node) or "" for node in imports)
    cells = list(notebook[opening + 1 : -2])
    return [cells[0], NewCell("code", lines), *cells[1:]] if cells else []


def before_publishing(path: Path, text: str, layer: str, cells: list[NewCell]) -> str:
    """A notebook's text, with the cells above the one that publishes and the sentence that announces it."""
    old = json.loads(text)["cells"]
    code = {place: "".join(cell["source"]) for place, cell in enumerate(old) if cell["cell_type"] == "code"}
    opened = next(place for place, source in code.items() if opens(source, layer))
    publishing = ((place, call) for place in code if place > opened for call in calls(code[place], "publish"))
    place, call = next(publishing, (0, None))
    if not call:
        raise AssayError(
            f"{path.name} needs a cell of its own with {layer}.publish(), to put cells above it."
        )
    if (name := ast.unparse(call.func).removesuffix(".publish")) != layer:
        cells = [NewCell("code", f"{layer} = {name}"), *cells]
    return with_cells(text, cells, place - (old[place - 1]["cell_type"] == "markdown"))


def with_cells(text: str, cells: Sequence[NewCell], place: int | None = None) -> str:
    """A notebook's text with the cells at this place or at the end, laid out as the cell before them is."""
    notebook = json.loads(text)
    old, has_ids = notebook["cells"], notebook["nbformat_minor"] >= 5
    start, end = _span(text, old[:place])
    margin = re.findall(r"\n[ \t]*\Z|\Z", text[:start])[0]
    inner = re.findall(r"^\{(\n[ \t]*)|$", text[start:end])[0]
    indent = inner.removeprefix(margin) if inner else None
    new = (cell.as_json(uuid.uuid4().hex[:8] if has_ids else None) for cell in cells)
    written = (json.dumps(cell, indent=indent, sort_keys=True, ensure_ascii=False) for cell in new)
    added = "".join(f",{margin}" + each.replace("\n", margin) for each in written)
    return text[:end] + added + text[end:]


def _span(text: str, cells: list[object]) -> tuple[int, int]:
    """Where the last of a notebook's first cells starts and ends in its text."""
    decode = json.JSONDecoder().raw_decode
    openings = (found.end() - 1 for found in re.finditer(r'(?<!\\)"cells"\s*:\s*\[', text))
    start = end = next(place for place in openings if decode(text, place)[0][: len(cells)] == cells)
    for _ in cells:
        start = text.index("{", end)
        end = decode(text, start)[1]
    return start, end


def missing_macros(cells: Sequence[NewCell], defined: set[str]) -> str:
    """Those of Assay's that the cells call and the workbook lacks, with the ones that they call in turn."""
    code, needed = "\n".join(cell.source for cell in cells if cell.kind == "code"), list[str]()
    for block in reversed(MACROS.read_text(encoding="utf-8").strip().split("\n\n")):
        for name in re.findall(r"MACRO (\w+)", block):
            if name not in defined and f"{name}(" in code:
                needed.insert(0, block)
                code += block
    return "\n\n".join(needed)
