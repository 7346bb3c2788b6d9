"""From what was decided to notebooks. Their text is in `templates/`, with `#%% kind` above each cell."""

import re
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import jinja2
import nbformat
from nbformat import v4

from assay.core.files import write_text
from assay.core.sql_text import literal
from assay.profiling.suggestion import assertion, import_line
from assay.scaffold import spelling

TEMPLATES = Path(__file__).parent / "templates"
_KERNEL = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}


def _argument(value: Any) -> str:
    """A list or dict on one line if it is short, else with an item on each."""
    if len(line := spelling.python(value)) <= 90:
        return line
    items = (
        [spelling.python({key: item})[1:-1] for key, item in value.items()]
        if isinstance(value, dict)
        else map(spelling.python, value)
    )
    return "\n".join([line[0], *(f"        {item}," for item in items), f"    {line[-1]}"])


def _layout(layout: Any) -> str:
    options = (
        f"{f.name}={spelling.python(getattr(layout, f.name))}" for f in fields(layout) if f.name != "escape"
    )
    return f"{type(layout).__name__}({', '.join(options)})"


_JINJA = jinja2.Environment(
    loader=jinja2.FileSystemLoader(TEMPLATES), undefined=jinja2.StrictUndefined, trim_blocks=True
)
_JINJA.filters |= {"sql": spelling.sql, "py": spelling.python, "md": spelling.markdown, "literal": literal}
_JINJA.filters |= {"argument": _argument, "layout": _layout}
_JINJA.globals |= {"assertion": assertion, "import_line": import_line, "unused": spelling.unused}


def write_notebooks(folder: Path, **decided: Any) -> None:
    for template in sorted(TEMPLATES.glob("[0-9]*.j2")):
        text = _JINJA.get_template(template.name).render(decided)
        # No filter lets a line break through, so the user's text cannot start a cell.
        parts = re.split(r"^#%% (.*)\n", text, flags=re.MULTILINE)[1:]
        pairs = enumerate(zip(parts[::2], parts[1::2], strict=True), 1)
        cells = [_cell(f"cell-{number}", head.split(), body.strip("\n")) for number, (head, body) in pairs]
        notebook = v4.new_notebook(
            cells=cells, metadata={"kernelspec": _KERNEL, "language_info": {"name": "python"}}
        )
        write_text(folder / f"{template.stem}.ipynb", nbformat.writes(notebook) + "\n")


def _cell(name: str, head: Sequence[str], body: str) -> nbformat.NotebookNode:
    kind, *tags = head
    if kind == "md":
        return v4.new_markdown_cell(body, id=name)
    return v4.new_code_cell(
        "%%sql\n" * (kind == "sql") + body, id=name, metadata={"tags": tags} if tags else {}
    )
