"""Each executed notebook as a page beside the report."""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from markupsafe import Markup

from assay.core.files import read_json, write_text
from assay.record import Record
from assay.record.entries import Source
from assay.record.kept_builds import build_ids
from assay.record.run_summary import RunSummary
from assay.report.notebook_html import cleaned, highlighted, prose
from assay.report.templating import render

_IMAGES = ("image/svg+xml", "image/png", "image/jpeg", "image/gif")
_BLANK = re.compile(r"(?:\s|</?div[^>]*>|<style[^>]*>.*?</style>)*+", re.DOTALL)
_CURRENT = "</nav><!-- current -->"
_EARLIER = (
    '</nav><p class="failure earlier"><span><b>This page is from an earlier run.</b>'
    " The notebook was not run in the last one, so what it shows may no longer hold.</span></p>"
)
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")


@dataclass(frozen=True)
class PageCell:
    number: int | None  # as a failure counts it, which leaves out the parameters that papermill put in
    kind: str
    source: Markup
    outputs: list[Markup] = field(default_factory=list)
    has_failed: bool = False


def write(out: Path, name: str, title: str, source: Source | None) -> None:
    cells = read_json(out / "notebooks" / f"{name}.ipynb")["cells"]
    write_text(out / "report" / f"{name}.html", page(cells, name, title, source))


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
    starts = (cell["metadata"].get("papermill", {}).get("start_time") for cell in cells)
    return render(
        "notebook.html.j2", cells=list(_cells(cells)), ran_at=next(filter(None, starts), None), **about
    )


def failed_cell(out: Path, run: RunSummary) -> PageCell | None:
    """The cell in which the run stopped, for a reader who has only the report."""
    failure = run["failure"]
    notebook = failure and failure["cell"] and read_json(out / "notebooks" / f"{failure['notebook']}.ipynb")
    if not failure or not notebook:
        return None
    cells = [cell | {"outputs": []} for cell in notebook["cells"]]
    return next((cell for cell in _cells(cells) if cell.number == failure["cell"] and cell.has_failed), None)


def mark_earlier(out: Path, run: RunSummary, records: dict[str, Record]) -> dict[str, bool]:
    """For each page, whether it is from an earlier run and may no longer hold. Such a page then says so."""
    statuses, pages = {each["name"]: each["status"] for each in run["notebooks"]}, {}
    for path in sorted(out.glob("notebooks/*.ipynb")):
        if not (file := out / "report" / f"{path.stem}.html").exists():
            continue
        is_earlier = statuses.get(path.stem) == "not run"
        if path.stem not in statuses:
            was = read_json(path)["metadata"].get("assay", {}).get("builds", {})
            is_earlier = bool(run["failure"]) or was != build_ids(records)
        pages[path.stem], page = is_earlier, file.read_text(encoding="utf-8")
        old, new = (_CURRENT, _EARLIER) if is_earlier else (_EARLIER, _CURRENT)
        if old in page:
            write_text(file, page.replace(old, new, 1))
    return pages


def _cells(cells: list[dict[str, Any]]) -> Iterator[PageCell]:
    count = 0
    for cell in cells:
        tags, source = cell["metadata"].get("tags", []), "".join(cell["source"])
        if "papermill-error-cell-tag" in tags:  # the page has its own pointer to a failure
            continue
        is_own = "injected-parameters" not in tags
        count += is_own
        if cell["cell_type"] == "markdown":
            yield PageCell(count, "prose", prose(_with_attachments(source, cell.get("attachments", {}))))
            continue
        magic = re.match(r"\s*%%(\w+)", source)
        language = "text" if cell["cell_type"] == "raw" else magic[1] if magic else "python"
        outputs = [_output(output) for output in joined_streams(cell.get("outputs", []))]
        has_failed = cell["metadata"].get("papermill", {}).get("status") == "failed"
        yield PageCell(count if is_own else None, "code", highlighted(source, language), outputs, has_failed)


def joined_streams(outputs: list[dict[str, Any]]) -> list[dict[str, Any]]:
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
