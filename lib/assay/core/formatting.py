"""Tables and notes for a notebook or a terminal. Every value is shown as text, never as markup."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from html import escape
from numbers import Number
from typing import Any

WIDEST = 60


def as_text(value: object, limit: int = 200) -> str:
    text = "NULL" if value is None else str(value)
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def as_sql_text(value: object) -> str:
    """A value from a query as SQL shows it, not as Python does. Doubles are rounded."""
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case float():
            return _rounded(value)
        case Decimal():
            return f"{value:f}"
        case bytes():
            return "".join(chr(b) if 32 <= b < 127 and b != ord("\\") else f"\\x{b:02X}" for b in value)
        case dt.datetime() | dt.time():
            return re.sub(r"(\.\d*[1-9])0+", r"\1", str(value))
        case list() | tuple():
            return f"[{', '.join(map(_element, value))}]"
        case dict():
            pairs = (f"{_element(key, is_key=True)}: {_element(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
    return str(value)


def _rounded(number: float) -> str:
    """To six digits, but a large number keeps its whole part and its cents."""
    if 1e4 <= abs(number) < 1e15:
        return repr(round(number, 2))
    return repr(float(f"{number:.6g}"))


def _element(value: object, *, is_key: bool = False) -> str:
    """Inside a list or a struct, text has quotes where it could be read as something else."""
    if isinstance(value, str) and (is_key or re.search(r"^$|^\s|\s$|^null$|[][{}(),:'\"]", value, re.I)):
        return "'" + value.replace("'", "''") + "'"
    return as_sql_text(value)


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

    def is_numeric(self, index: int) -> bool:
        values = [row[index] for row in self.rows if row[index] not in (None, "")]
        return bool(values) and all(
            isinstance(value, Number) or re.fullmatch(r"-?[\d,.]+%?", str(value)) for value in values
        )

    def __repr__(self) -> str:
        lines = [[as_text(as_sql_text(value), WIDEST) for value in row] for row in (self.columns, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        pads = [str.rjust if self.is_numeric(index) else str.ljust for index in range(len(widths))]
        text = ["  ".join(pad(v, w) for v, w, pad in zip(line, widths, pads, strict=True)) for line in lines]
        return "\n".join(line.rstrip() for line in [*text, self.note] if line)

    def _repr_html_(self) -> str:
        sides = ["right" if self.is_numeric(index) else "left" for index in range(len(self.columns))]

        def line(tag: str, row: Sequence[Any]) -> str:
            cells = (
                f'<{tag} style="text-align:{side}">{escape(as_text(as_sql_text(value)))}</{tag}>'
                for value, side in zip(row, sides, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>\n"

        body = "".join(line("td", row) for row in self.rows)
        note = f"<p><small>{escape(self.note)}</small></p>" if self.note else ""
        # The class keeps JupyterLab from reading two dollar signs in the data as a formula.
        return (
            f'<table class="mathjax_ignore"><thead>{line("th", self.columns)}</thead>\n{body}</table>{note}'
        )
