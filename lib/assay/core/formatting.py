"""Tables and notes for a notebook or a terminal. Every value is shown as text, never as markup."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from numbers import Number
from typing import Any

WIDEST = 60


def as_text(value: object, limit: int = 200) -> str:
    text = "NULL" if value is None else str(value)
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def as_size(size: float) -> str:
    for unit, factor in [("GB", 10**9), ("MB", 10**6), ("kB", 10**3)]:
        if size >= factor:
            return f"{size / factor:.1f} {unit}"
    return f"{size:.0f} B"


@dataclass(frozen=True, repr=False)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""

    def _is_numeric(self, index: int) -> bool:
        values = [row[index] for row in self.rows if row[index] not in (None, "")]
        return bool(values) and all(
            isinstance(value, Number) or re.fullmatch(r"-?[\d,.]+%?", str(value)) for value in values
        )

    def __repr__(self) -> str:
        lines = [[as_text(value, WIDEST) for value in row] for row in (self.columns, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        pads = [str.rjust if self._is_numeric(index) else str.ljust for index in range(len(widths))]
        text = ["  ".join(pad(v, w) for v, w, pad in zip(line, widths, pads, strict=True)) for line in lines]
        return "\n".join(line.rstrip() for line in [*text, self.note] if line)

    def _repr_html_(self) -> str:
        sides = ["right" if self._is_numeric(index) else "left" for index in range(len(self.columns))]

        def line(tag: str, row: Sequence[Any]) -> str:
            cells = (
                f'<{tag} style="text-align:{side}">{escape(as_text(value))}</{tag}>'
                for value, side in zip(row, sides, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>\n"

        body = "".join(line("td", row) for row in self.rows)
        note = f"<p><small>{escape(self.note)}</small></p>" if self.note else ""
        # The class keeps JupyterLab from reading two dollar signs in the data as a formula.
        return (
            f'<table class="mathjax_ignore"><thead>{line("th", self.columns)}</thead>\n{body}</table>{note}'
        )
