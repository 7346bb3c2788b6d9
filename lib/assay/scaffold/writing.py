"""From what was decided to notebooks. Their text is in `templates/`, with `#%% kind` above each cell."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import jinja2

from assay.core.files import write_text
from assay.core.sql_text import literal
from assay.profiling.suggestion import Suggestion, as_argument, as_code, assertion, import_line
from assay.scaffold import spelling
from assay.scaffold.inferring.plan import is_additive

TEMPLATES = Path(__file__).parent / "templates"
MACROS = TEMPLATES / "macros.sql"
_KERNEL = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}


def _call(function: str, *arguments: Any, **options: Any) -> str:
    return Suggestion(function, arguments, options).code


def _argument(value: Any) -> str:
    return as_argument("", value).replace("\n", "\n    ")


def _layout(layout: Any) -> str:
    """With the fields that most often need an edit, and any other that is not at its default."""
    values = {f.name: getattr(layout, f.name) for f in fields(layout)}
    defaults = {
        f.name: f.default for f in fields(layout) if f.name not in ("delimiter", "encoding", "ignore")
    }
    usual: dict[str, list[object]] = {n: [each, []] if each == () else [each] for n, each in defaults.items()}
    shown = (name for name in values if values[name] not in usual.get(name, ()))
    return _call(type(layout).__name__, **{name: values[name] for name in shown})


_JINJA = jinja2.Environment(
    loader=jinja2.FileSystemLoader(TEMPLATES), undefined=jinja2.StrictUndefined, trim_blocks=True
)
_JINJA.filters |= {"sql": spelling.sql, "py": as_code, "md": spelling.markdown, "literal": literal}
_JINJA.filters |= {"argument": _argument, "layout": _layout}
_JINJA.globals |= {"assertion": assertion, "import_line": import_line, "unused": spelling.unused}
_JINJA.globals |= {"call": _call, "is_addition": False}
_JINJA.tests |= {"additive": is_additive}


@dataclass(frozen=True)
class NewCell:
    kind: str  # "markdown" or "code"
    source: str
    tags: Sequence[str] = ()

    def as_json(self, name: str | None) -> dict[str, Any]:
        """As nbformat 4.5 has it. Importing nbformat would take as long as all the rest of a small `new`."""
        cell = {"cell_type": self.kind, "metadata": {"tags": list(self.tags)} if self.tags else {}}
        code: dict[str, Any] = {"execution_count": None, "outputs": []} if self.kind == "code" else {}
        return {**cell, **code, **({"id": name} if name else {}), "source": self.source.splitlines(True)}


def cells_of(notebook: str, **decided: Any) -> list[NewCell]:
    text = _JINJA.get_template(f"{notebook}.j2").render(decided)
    # No filter lets a line break through, so the user's text cannot start a cell.
    parts = re.split(r"^#%% (.*)\n", text, flags=re.MULTILINE)[1:]
    cells = []
    for head, body in zip(parts[::2], parts[1::2], strict=True):
        kind, *tags = head.split()
        source = "%%sql\n" * (kind == "sql") + body.strip("\n")
        cells.append(NewCell("markdown" if kind == "md" else "code", source, tags))
    return cells


def as_jupyter_writes(value: Any) -> str:
    return json.dumps(value, indent=1, sort_keys=True, ensure_ascii=False)


def write_notebooks(folder: Path, **decided: Any) -> None:
    """A template that has nothing to say gives no notebook."""
    for template in sorted(TEMPLATES.glob("[!_]*.j2")):
        if cells := cells_of(template.stem, **decided):
            notebook = {
                "cells": [cell.as_json(f"cell-{number}") for number, cell in enumerate(cells, 1)],
                "metadata": {"kernelspec": _KERNEL, "language_info": {"name": "python"}},
                "nbformat": 4,
                "nbformat_minor": 5,
            }
            write_text(folder / f"{template.stem}.ipynb", as_jupyter_writes(notebook) + "\n")
