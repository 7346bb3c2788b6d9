"""An executed notebook as it may be shared."""

import copy
import html
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from assay.checks.results import Result, Results
from assay.core.cells import Cell
from assay.core.sql_text import words_in
from assay.notebook.cell_code import opens
from assay.notebook.fetched import OWN_HEADINGS
from assay.privacy import errors
from assay.privacy.exposure import Exposure, Exposures
from assay.privacy.mask import Mask
from assay.privacy.values import MASKED
from assay.record import LAYERS, describe_source

Json = dict[str, Any]
WITHHELD = "This output is not shared, since it may show private values. If not, tag its cell public."
_TABLE = re.compile(r"<table\b.*?</table>", re.DOTALL)
_CLEANSED = re.compile(r"<p><small>Of [\d,]+ rows in bronze\.(.*?)\.</small>")  # under the table of `cleanse`
_ROW = re.compile(r"<tr\b.*?</tr>", re.DOTALL)
_CELL = re.compile(r"(<t[hd]\b[^>]*>)(.*?)(</t[hd]>)", re.DOTALL)
_STYLE = re.compile(r"<style\b.*?</style>", re.DOTALL)
_TEXT = re.compile(r"(<style\b.*?</style>|<[^>]*>)|([^<]+)", re.DOTALL)
_ENUM = re.compile(r'(?<= title=")[^"]*(ENUM|STRUCT)\([^"]*')  # a heading's type, which may list values
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PLAIN = ("text/plain", "text/markdown", "text/latex")


def exposures_of(notebook: Any, mask: Mask) -> Iterator[tuple[Json, Exposure]]:
    """Each code cell, with what it may show. The tag `public` trusts its Python."""
    cells = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    sources = ["".join(cell["source"]) for cell in cells]
    exposures = Exposures(mask.queries(_layer_of(sources)))
    exposures.queries.rewind()
    for cell, source in zip(cells, sources, strict=True):
        exposure = exposures.of(Cell(source))
        yield cell, Exposure() if "public" in _tags(cell) and exposure.is_loose else exposure


def _layer_of(sources: list[str]) -> str | None:
    return next((name for name in LAYERS[::-1] if any(opens(source, name) for source in sources)), None)


def _tags(cell: Json) -> list[str]:
    return cell["metadata"].get("tags", [])


def masked_notebook(notebook: Any, mask: Mask) -> Any:
    """A copy. A cell's tag `private` withholds all that it shows."""
    written = ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"]
    names = (name for names in mask.tables.values() for name in names if mask.columns.name(name) == name)
    words = {*OWN_HEADINGS, *words_in(" ".join([*written, *names]))} if mask.columns else set()
    in_layer = _layer_of(written) is not None
    outputs = [
        _Outputs(mask, exposure, "private" in _tags(cell), "".join(cell["source"]), words, in_layer)
        for cell, exposure in exposures_of(notebook, mask)
    ]

    def masked() -> Any:
        shared = copy.deepcopy(notebook)
        cells = (cell for cell in shared["cells"] if cell["cell_type"] == "code")
        for cell, own in zip(cells, outputs, strict=True):
            cell["source"] = mask.code(own.source, is_python="%sql" not in own.source)
            for output in cell["outputs"]:
                own.mask_in_place(output)
        for cell in (cell for cell in shared["cells"] if cell["cell_type"] != "code" and mask.columns):
            cell["source"] = mask.text("".join(cell["source"]))
        return shared

    return mask.values.at_once(masked)


def _words(markup: str) -> str:
    """Without the start that a long value is folded under."""
    return html.unescape(re.sub(r"<summary>.*?</summary>|<[^>]*>", "", markup, flags=re.DOTALL)).strip()


def _as_plain(markup: str) -> str:
    lines = re.sub(r"</t[hd]>\s*", "  ", _STYLE.sub("", markup)).replace("</tr>", "\n").splitlines()
    return "\n".join(filter(None, map(_words, lines)))


def _mask_markup(data: Json, mask: Callable[[str], str]) -> None:
    """The plain text has the same values, cut at other places, so it is written anew."""
    markup = "".join(data.get("text/html", ""))
    if (shown := mask(markup)) != markup:
        data |= {"text/html": shown, "text/plain": _as_plain(shown)}
        data.pop("text/latex", None)


@dataclass
class _Outputs:
    """Those of one cell."""

    mask: Mask
    exposure: Exposure
    is_private: bool
    source: str
    words: set[str]  # of the notebook's code, and of the names of columns
    in_layer: bool

    def __post_init__(self) -> None:
        self._by_lineage = cache(self.exposure.private) if self.exposure.private else None

    def mask_in_place(self, output: Json) -> None:
        if output["output_type"] == "error":
            self._error(output)
        elif output["output_type"] == "stream":
            text, sources = "".join(output["text"]), (record.source for record in self.mask.records.values())
            is_loose = self.exposure.is_loose and text.strip() not in map(describe_source, sources)
            output["text"] = f"{WITHHELD}\n" if self.is_private or is_loose else self.mask.text(text)
        else:
            own = output["metadata"].get("assay", {})
            output["data"].update(own.pop("shared", {}))
            if self.is_private or not self._shown(output["data"], own):
                output["data"].clear()
                output["data"]["text/plain"] = WITHHELD
                output["metadata"].clear()

    def _error(self, output: Json) -> None:
        if output["ename"] == "CheckFailed":  # the results above it have the rows
            names = [
                line.partition("(")[0] if self.exposure.is_loose else line for line in output["traceback"]
            ]
            output["traceback"] = [*map(self.mask.code, names)]
            output["evalue"] = "\n".join(output["traceback"])
        elif rest := errors.without_values(output, self.source, self.exposure):
            output["evalue"], output["traceback"] = rest, [rest]
        output["evalue"] = self.mask.error(output["evalue"])
        output["traceback"] = [self.mask.error(_COLOUR.sub("", line)) for line in output["traceback"]]

    def _shown(self, data: Json, own: Json) -> bool:
        """Mask the forms of one output, or say that it cannot be done. `own` is what Assay noted of it."""
        if own.get("shows") == "checks":
            if self.exposure.is_loose:  # their bounds may be private; the report has them masked
                return False
            if not own.get("results"):
                _mask_markup(data, lambda markup: _in_text(markup, self.mask.code))
            elif (masked := self.mask.checks(own["results"], in_layer=self.in_layer)) != own["results"]:
                own["results"], again = masked, Results(map(Result.of, masked))  # kept, to be masked again
                data |= {"text/plain": repr(again), "text/html": again._repr_html_()}
            return True
        if own.get("shows") == "profile" and "values_of" in own:
            _mask_markup(data, self.mask.columns.aliases.in_code)
            shown = ((table, name) for table, names in own["values_of"].items() for name in names)
            return not any(column in self.mask.columns for column in shown)
        markup = "".join(data.get("text/html", ""))
        if self.exposure.is_loose and (not _TABLE.search(markup) or "span=" in markup):
            return False
        for form in [form for form in data if "json" in form and self.mask.columns]:
            del data[form]
        for form in (form for form in _PLAIN if form in data):
            data[form] = self.mask.text("".join(data[form]))
        if "image/svg+xml" in data:
            data["image/svg+xml"] = _in_text("".join(data["image/svg+xml"]), self.mask.cell)
        _mask_markup(data, lambda text: _in_text(_TABLE.sub(self._table, text), self.mask.cell))
        return True

    def _table(self, found: re.Match[str]) -> str:
        table = found[0]
        rows = [[_words(cell[2]) for cell in _CELL.finditer(row)] for row in _ROW.findall(table)]
        heads = len(_ROW.findall(table.partition("</thead>")[0])) if "</thead>" in table else 1
        is_named_by_values = self.exposure.is_loose or self.exposure.names_by_values
        if not rows or len({*map(len, rows)}) > 1:
            return table if not is_named_by_values else f"<p>{WITHHELD}</p>"
        names = tuple("".join(parts) for parts in zip(*rows[:heads], strict=True))
        columns = [[row[place] for row in rows[heads:]] for place in range(len(names))]
        private = self._by_lineage(names) if self._by_lineage else [*map(self._by_name, names, columns)]
        if (cleansed := _CLEANSED.match(found.string, found.end())) and "reason" in names:
            place, source = names.index("reason"), html.unescape(cleansed[1])
            private[place] = False
            columns[place] = [self.mask.columns.reason(source, text) for text in columns[place]]
        masked = [self._column(*each) for each in zip(columns, names, private, strict=True)]
        headings = [[self._heading(name, is_named_by_values) for name in row] for row in rows[:heads]]
        shown = iter([*headings, *zip(*masked, strict=True)])

        def row(found: re.Match[str]) -> str:
            values = iter(next(shown))
            return _CELL.sub(lambda cell: _with_value(cell, next(values)), found[0])

        return _ROW.sub(row, _ENUM.sub("", table) if any(private) else table)

    def _column(self, values: list[str], name: str, is_private: bool) -> list[str]:
        """DESCRIBE, SUMMARIZE and the like have a table's columns for their rows."""
        if name in ("column_name", "name"):
            values = [*map(self.mask.columns.name, values)]
        elif name in ("column_type", "column_types", "data_type", "type", "description", "comment"):
            values = [*map(self.mask.about, values)]
        return self.mask.column(values, name, is_private)

    def _heading(self, name: str, may_be_value: bool) -> str:
        shown = self.mask.columns.name(name)
        return MASKED if may_be_value and shown == name and not self.words >= {*words_in(name)} else shown

    def _by_name(self, name: str, values: Sequence[str]) -> bool:
        """For a table that Python made. A name may be private in one table, and not in another."""
        columns, name = self.mask.columns, name.lower()
        homes = [(table, name) in columns for table, names in self.mask.tables.items() if name in names]
        if not homes:
            is_index = not name and all(value.isdigit() or value == "..." for value in values)
            return self.exposure.is_loose and not is_index
        return any(homes) or name in self.exposure.aliases if self.exposure.is_loose else all(homes)


def _with_value(cell: re.Match[str], value: str) -> str:
    return cell[0] if value == _words(cell[2]) else f"{cell[1]}{html.escape(value)}{cell[3]}"


def _in_text(markup: str, mask: Callable[[str], str]) -> str:
    """Its text, and the attributes that a reader sees."""

    def masked(text: str) -> str:
        shown = mask(plain := html.unescape(text))
        return text if shown == plain else html.escape(shown)

    def part(found: re.Match[str]) -> str:
        if found[2]:
            return masked(found[2])
        return re.sub(r'\b(title|alt|href)="([^"]*)"', lambda it: f'{it[1]}="{masked(it[2])}"', found[1])

    return _TEXT.sub(part, markup)
