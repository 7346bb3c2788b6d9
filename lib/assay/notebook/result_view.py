"""A query's rows for the eye: a short text, and an HTML table that scrolls and needs no script."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from assay.core.formatting import WIDEST, Table, as_sql_text, as_text, counted

MOST_ROWS = 300
MOST_HTML = 120_000  # characters, since each result is stored in its notebook
FEW_ROWS = 20  # these are shown whole, as text too
TEXT_ROWS = 10  # of any more
LONGEST_VALUE = 2000
_MORE = (
    "For more, add WHERE or OFFSET, run <code>%config SqlMagic.displaylimit = 1000</code>,"
    " or keep the result and call its <code>.DataFrame()</code>."
)
_STYLE = (
    "<style>"
    ".assay-rows table.rows{margin:0}"
    ".assay-rows .rows :is(td,th){text-align:right;white-space:pre;vertical-align:top}"
    ".assay-rows .rows td.long{white-space:pre-wrap;min-width:24em;overflow-wrap:anywhere}"
    ".assay-rows thead{position:sticky;top:0;z-index:1;background:var(--jp-layout-color0,#fff)}"
    ".assay-rows i{opacity:.55}"
    "</style>"
)


@dataclass(frozen=True, repr=False)
class RowsView:
    """The first `rows` of a result that has `total`; or, unless `is_exact`, more than that.

    With a `limit`, the reader has asked for that many, as text too.
    """

    columns: Sequence[str]
    types: Sequence[str]
    rows: Sequence[Sequence[Any]]
    total: int
    is_exact: bool = True
    limit: int | None = None

    def _note(self, shown: int) -> str:
        if not self.is_exact:
            return f"The first {shown:,} of more than {counted(self.total, 'row')}."
        if shown < self.total:
            return f"The first {shown:,} of {counted(self.total, 'row')}."
        return f"{counted(shown, 'row')}." if shown else "No rows."

    def __repr__(self) -> str:
        rows = self.rows if self.limit or self.total <= FEW_ROWS else self.rows[:TEXT_ROWS]
        note = "" if 0 < self.total == len(rows) <= TEXT_ROWS else self._note(len(rows))
        return repr(Table(self.columns, [[*map(_unmistakable, row)] for row in rows], note))

    def _repr_html_(self) -> str:
        table = Table(self.columns, self.rows)
        sides = ["" if table.is_numeric(n) else ' style="text-align:left"' for n in range(len(self.columns))]
        head = "".join(
            f'<th{side} title="{escape(as_text(type_))}">{escape(as_text(name))}</th>'
            for name, type_, side in zip(self.columns, self.types, sides, strict=True)
        )
        lines, size = list[str](), 0
        for row in self.rows:
            if size > MOST_HTML and len(lines) >= TEXT_ROWS and not self.limit:
                break
            lines.append(f"<tr>{''.join(map(_cell, row, sides))}</tr>\n")
            size += len(lines[-1])
        note = self._note(len(lines))
        if len(lines) < self.total:
            note += f" {_MORE}"
        height = "max-height:32em;" if len(lines) > FEW_ROWS else ""
        # The first class keeps JupyterLab from reading two dollar signs in the data as a formula.
        return (
            f'{_STYLE}<div class="mathjax_ignore assay-rows" style="{height}overflow:auto">'
            f'<table class="rows"><thead><tr>{head}</tr></thead>\n{"".join(lines)}</table></div>'
            + ("" if self.total == 1 else f"<p><small>{note}</small></p>")
        )


def _unmistakable(value: Any) -> Any:
    return f"'{value}'" if isinstance(value, str) and value.strip("'") == "NULL" else value


def _cell(value: Any, side: str) -> str:
    if value is None:
        return f"<td{side}><i>NULL</i></td>"
    text = as_text(as_sql_text(_unmistakable(value)), LONGEST_VALUE)
    is_nested = isinstance(value, list | tuple | dict)
    if len(text) <= WIDEST:
        return f"<td{side}>{escape(text)}</td>"
    if not is_nested and len(text) <= 4 * WIDEST:
        return f'<td{side} class="long">{escape(text)}</td>'
    summary = escape(as_text(text, WIDEST - 10))
    if is_nested:
        summary += f" <i>{counted(len(value), 'field' if isinstance(value, dict) else 'item')}</i>"
    return f'<td{side} class="long"><details><summary>{summary}</summary>{escape(text)}</details></td>'


@dataclass(frozen=True, repr=False)
class Plan:
    """What EXPLAIN draws."""

    text: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        style = "white-space:pre;line-height:1.15;overflow:auto"
        return f'<pre class="mathjax_ignore" style="{style}">{escape(self.text)}</pre>'
