"""A profile as a notebook shows it: a line for each column. The rest is in `profile.json`."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any

from assay.core.formatting import Table, as_text, counted
from assay.privacy import MASKED
from assay.record.profiles import ColumnProfile, TableProfile, Value

_HEADER = ("column", "type", "missing", "distinct", "min", "median", "max", "commonest")
_WIDEST = 22


@dataclass(frozen=True, repr=False)
class Profile:
    """`shared` has the same tables without their private values."""

    tables: dict[str, TableProfile]
    shared: dict[str, TableProfile] | None = None

    def __getitem__(self, table: str) -> "Profile":
        """The profile of one table, to show by itself."""
        return Profile({table: self.tables[table]}, self.shared and {table: self.shared[table]})

    def _parts(self) -> Iterator[tuple[str, Table]]:
        for name, table in self.tables.items():
            lines = [line for each in table["columns"] for line in _lines(each["name"], each, table["rows"])]
            note = (
                "≈ marks an estimate." if any(cell.startswith("≈") for line in lines for cell in line) else ""
            )
            size = f"{counted(table['rows'], 'row')}, {counted(len(table['columns']), 'column')}"
            yield f"{as_text(name)}: {size}", Table(_HEADER, lines, note)

    def __repr__(self) -> str:
        return "\n\n".join(f"{title}\n{table!r}" for title, table in self._parts())

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, str], dict[str, Any]]:
        """With what a shared copy of the notebook shows in its place."""
        about: dict[str, Any] = {"shows": "profile", "values_of": {}}
        for table, profile in (self.shared or {}).items():  # any of these may become private later
            about["values_of"][table] = [c["name"] for c in profile["columns"] if not c.get("private")]
        if self.shared and self.shared != self.tables:
            shared = Profile(self.shared)
            about["shared"] = {"text/plain": repr(shared), "text/html": shared._repr_html_()}
        return {}, {"assay": about} if self.shared else {}

    def _repr_html_(self) -> str:
        return "\n".join(
            f'<details class="mathjax_ignore"{" open" if place == 0 else ""}>'
            f"<summary>{escape(title)}</summary>{table._repr_html_()}</details>"
            for place, (title, table) in enumerate(self._parts())
        )


def _lines(name: str, column: ColumnProfile, rows: int) -> Iterator[tuple[str, ...]]:
    def marked(field: str, text: str) -> str:
        return f"≈{text}" if text and field in column["approximate"] else text

    low, high = marked("min", _value(column.get("min"))), marked("max", _value(column.get("max")))
    if column["kind"] == "list" and "length" in column:
        low, high = (marked("length", counted(int(column["length"][end]), "item")) for end in ("min", "max"))
    if column.get("private"):
        low = high = MASKED
    top = next(iter(column.get("frequent", [])), None)
    commonest = f"{_value(top['value'])} ({_share(top['count'], rows)})" if top and top["count"] > 1 else ""
    yield (
        name,
        column["kind"] if "(" in column["type"] and column["kind"] != "number" else column["type"],
        marked("missing", _share(column["missing"], rows) if column["missing"] else ""),
        marked("distinct", f"{column['distinct']:,}" if "distinct" in column else ""),
        low,
        marked("quantiles", _value(column.get("quantiles", {}).get("0.5"))),
        high,
        marked("frequent", commonest),
    )
    for field in column.get("fields", []):
        yield from _lines(f"{name}.{field['name']}", field, rows)
    if elements := column.get("elements"):
        inner = list(_lines(f"{name}[]", elements, elements["rows"]))
        yield from inner[1:] if elements["kind"] == "struct" else inner


def _share(count: int, rows: int) -> str:
    """Rounding never turns a few into none, nor most into all."""
    text = f"{count / rows:.0%}"
    return "<1%" if text == "0%" else ">99%" if text == "100%" and count < rows else text


def _value(value: Value | None) -> str:
    if value is None:
        return ""
    return f"{value:.10g}" if isinstance(value, float) else as_text(value, _WIDEST)
