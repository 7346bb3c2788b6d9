"""Each executed notebook as a page beside the report."""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from markupsafe import Markup

from assay.core.files import read_json, write_text
from assay.record.entries import Source
from assay.report.notebook_html import cleaned, highlighted, prose
from assay.report.templating import render

_IMAGES = ("image/svg+xml", "image/png", "image/jpeg", "image/gif")
_BLANK = re.compile(r"(?:\s|</?div[^>]*>|<style[^>]*>.*?</style>)*+", re.DOTALL)
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")


@dataclass(frozen=True)
class Cell:
    number: int | None  # as a failure counts it, which leaves out the parameters that papermill put in
    kind: str
    source: Markup
    outputs: list[Markup] = field(default_factory=list)
    has_failed: bool = False


def write(out: Path, name: str, run: dict[str, Any]) -> None:
    cells = read_json(out / "notebooks" / f"{name}.ipynb")["cells"]
    write_text(out / "report" / f"{name}.html", page(cells, name, run["title"], run["source"]))


def page(
    cells: list[dict[str, Any]],
    name: str,
    title: str,
    source: Source | None,
    *,
    remarks: Sequence[str] = (),
    alone: bool = False,
) -> str:
    """Of cells that have been masked. A page that stands `alone` has no link to the report."""
    about = {"notebook": name, "title": title, "source": source, "remarks": remarks, "alone": alone}
    return render("notebook.html.j2", cells=list(_cells(cells)), **about)


def _cells(cells: list[dict[str, Any]]) -> Iterator[Cell]:
    count = 0
    for cell in cells:
        tags, source = cell["metadata"].get("tags", []), "".join(cell["source"])
        if "papermill-error-cell-tag" in tags:  # the page has its own pointer to a failure
            continue
        is_own = "injected-parameters" not in tags
        count += is_own
        if cell["cell_type"] == "markdown":
            yield Cell(count, "prose", prose(_with_attachments(source, cell.get("attachments", {}))))
            continue
        magic = re.match(r"\s*%%(\w+)", source)
        language = "text" if cell["cell_type"] == "raw" else magic[1] if magic else "python"
        outputs = [_output(output) for output in _joined(cell.get("outputs", []))]
        has_failed = cell["metadata"].get("papermill", {}).get("status") == "failed"
        yield Cell(count if is_own else None, "code", highlighted(source, language), outputs, has_failed)


def _joined(outputs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """What a cell printed comes in pieces. Those with a carriage return were progress bars."""
    joined: list[dict[str, Any]] = []
    for output in outputs:
        if output["output_type"] != "stream":
            joined.append(output)
        elif "\r" not in (text := "".join(output["text"])):
            earlier = joined.pop()["text"] if joined and joined[-1].get("name") == output["name"] else ""
            joined.append(output | {"text": earlier + text})
    return joined


def _output(output: dict[str, Any]) -> Markup:
    if output["output_type"] == "stream":
        return _text(output["text"], output["name"])
    if output["output_type"] == "error":
        return _text("\n".join(output["traceback"]) or f"{output['ename']}: {output['evalue']}", "stderr")
    data = {kind: "".join(value) for kind, value in output["data"].items() if "json" not in kind}
    plain = data.get("text/plain", "")
    html = cleaned(data.get("text/html", ""))
    if not _BLANK.fullmatch(html):  # or only a script could have drawn it
        return html
    if kind := next((kind for kind in _IMAGES if kind in data), None):
        width = output["metadata"].get(kind, {}).get("width", "")
        return Markup('<img src="{}" alt="{}" width="{}">').format(_address(kind, data[kind]), plain, width)
    return prose(data["text/markdown"]) if "text/markdown" in data else _text(plain, "stdout")


def _text(text: str, stream: str) -> Markup:
    return Markup('<pre class="{}">\n{}</pre>').format(stream, _COLOUR_CODE.sub("", text))


def _address(kind: str, image: str) -> str:
    encoded = base64.b64encode(image.encode()).decode() if image.lstrip().startswith("<") else image
    return f"data:{kind};base64,{''.join(encoded.split())}"


def _with_attachments(markdown: str, attachments: dict[str, dict[str, str]]) -> str:
    for name, images in attachments.items():
        for kind, image in images.items():
            markdown = markdown.replace(f"attachment:{name}", _address(kind, "".join(image)))
    return markdown
