"""The analysis notebook as a reader wants it: prose and charts, with each chart's figures folded beneath."""

import base64
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import mistune
import nh3

from assay.core.files import read_json
from assay.privacy.notebooks import WITHHELD
from assay.record import Record, describe_source

_TAGS = nh3.ALLOWED_TAGS - {"img"}  # an image in prose would be a request, or a broken link once mailed
_AN_OBJECT = re.compile(r"^[<‹]|\bText\(| at 0x|[<‹]Axes")  # a result that says nothing to a reader
_ATTRIBUTES = {"a": {"href"}, "td": {"style"}, "th": {"style"}}


@dataclass
class AnalysisBlock:
    """`html` has been cleaned. `text` is a chart's title, or what a cell printed or returned."""

    html: str = ""
    text: str = ""
    png: str = ""
    narrow: str = ""  # the chart at a phone's width
    tables: list[str] = field(default_factory=list)


def read(out: Path, records: dict[str, Record]) -> list[AnalysisBlock]:
    """The blocks of each `*analysis*` notebook that ran to its end on the layers as they are now."""
    builds = {layer: record.build_id for layer, record in records.items()}
    blocks: list[AnalysisBlock] = []
    for path in sorted(out.glob("notebooks/*analysis*.ipynb")):
        notebook = read_json(path)
        ran = notebook["metadata"]["assay"]
        code = "\n".join("".join(c["source"]) for c in notebook["cells"] if c["cell_type"] == "code").lower()
        used = [*[*builds][-1:], *(layer for layer in builds if f"{layer}." in code)]
        if ran["status"] != "failed" and used and all(ran["builds"].get(n) == builds[n] for n in used):
            blocks += _blocks(notebook["cells"], describe_source([*records.values()][-1].source))
    return blocks


def _clean(html: str) -> str:
    return nh3.clean(html, tags=_TAGS, attributes=_ATTRIBUTES, filter_style_properties={"text-align"})


def _prose(markdown: str) -> AnalysisBlock:
    html = _clean(str(mistune.html(markdown)))
    return AnalysisBlock(html=re.sub(r"<(/?)h([1-4])>", lambda tag: f"<{tag[1]}h{int(tag[2]) + 2}>", html))


def _chart(data: dict[str, str], about: dict[str, Any]) -> AnalysisBlock:
    title = data.get("text/plain", "").removeprefix("Chart: ")
    title = "A chart" if _AN_OBJECT.match(title) else title
    if about.get("is_empty"):
        return AnalysisBlock(text=f"{title} (no rows to draw).")
    images = (data["image/png"], about.get("narrow", ""))
    png, narrow = (base64.b64encode(base64.b64decode(image)).decode() for image in images)
    return AnalysisBlock(text=title, png=png, narrow=narrow)


def _plain_result(text: str, cell: dict[str, Any]) -> str:
    """Beside a chart, it is what matplotlib's last call happened to return."""
    has_chart = any("image/png" in output.get("data", {}) for output in cell["outputs"])
    is_noise = text != WITHHELD and (has_chart or _AN_OBJECT.search(text))
    return "" if is_noise else re.sub(r"^np\.\w+\((.*)\)$", r"\1", text)


def _blocks(cells: list[dict[str, Any]], source: str) -> list[AnalysisBlock]:
    blocks: list[AnalysisBlock] = []
    tables: list[str] = []  # they wait for the chart that they lead up to

    def place(block: AnalysisBlock) -> None:
        if block.png:
            block.tables = tables.copy()
        else:
            blocks.extend(AnalysisBlock(html=table) for table in tables)
        tables.clear()
        blocks.append(block)

    for cell in cells:
        if cell["cell_type"] == "markdown":
            place(_prose("".join(cell["source"])))
        for output in cell.get("outputs", []):
            data = {
                kind: "".join(value) for kind, value in output.get("data", {}).items() if "json" not in kind
            }
            printed = "".join(output.get("text", "")) if output.get("name") == "stdout" else ""
            if "image/png" in data:
                place(_chart(data, output["metadata"].get("image/png", {})))
            elif "text/markdown" in data:
                place(_prose(data["text/markdown"]))
            elif "text/html" in data and output["metadata"].get("assay", {}).get("shows") != "checks":
                tables.append(_clean(data["text/html"]))
            elif (printed := printed.replace(source, "")).strip():  # the report's top says that
                place(AnalysisBlock(text=printed))
            elif data.keys() == {"text/plain"} and (text := _plain_result(data["text/plain"], cell)):
                place(AnalysisBlock(text=text))
    place(AnalysisBlock())
    return blocks[:-1]
