"""Finding a file's header, and which of its fields is which column."""

import csv
import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from assay.core.errors import AssayError
from assay.core.formatting import as_text
from assay.core.sql_text import fold
from assay.sources import archives
from assay.sources.layout import LONGEST_ROW, Layout

SEARCHED_LINES = 50
SEPARATORS = ",\t;|"


class MissingColumns(AssayError):
    """A file, or a sheet, that lacks some or all of its table's columns."""


@dataclass(frozen=True)
class Header:
    """`columns` has, for each field, the column that it fills or None. `layout` is this file's own."""

    fields: tuple[str, ...]
    columns: tuple[str | None, ...]
    layout: Layout
    lines_above: int
    margins: frozenset[int] = frozenset()  # the places of fields with neither a name nor any value

    @property
    def extra(self) -> list[str]:
        """The fields that are not loaded, apart from the index that pandas writes first."""
        return [
            field.strip() or f"(unnamed, field {number})"
            for number, (field, column) in enumerate(zip(self.fields, self.columns, strict=True), 1)
            if column is None
            and number - 1 not in self.margins
            and not (number == 1 and fold(field) in ("", "unnamed0"))
        ]


def find(path: Path, columns: Sequence[str], layout: Layout, aliases: Mapping[str, str]) -> Header:
    """The first of a file's opening lines that names the most columns. It must name each one once."""
    with archives.open_text(path, layout.encoding) as file:
        lines = list(islice(iter(lambda: file.readline(LONGEST_ROW), ""), SEARCHED_LINES))
    if not "".join(lines).strip():
        raise AssayError(f"{path.name} is empty: it has not even a header.")
    candidates = []
    for number, line in enumerate(lines):
        for reading in _readings(layout, line):
            fields = _first_row(lines[number:], reading)
            candidates.append(Header(fields, bind(fields, columns, aliases), reading, number))
    header = max(candidates, key=lambda candidate: len(set(candidate.columns) - {None}))
    # Bytes that did not decode, or the zeros that UTF-16 puts between letters.
    if re.search("[\0\udc80-\udcff]", "".join([*lines[: header.lines_above], *header.fields])):
        raise archives.WrongEncoding(path.name, layout.encoding)
    _require_columns(path.name, header, columns, lines)
    _require_no_data_above(path.name, header, lines)
    return replace(header, margins=_margins(path, header))


def folded(name: str) -> str:
    """macOS and some exports write an accent as a character of its own, which `fold` would drop."""
    return fold(unicodedata.normalize("NFC", name))


def bind(fields: Sequence[str], columns: Sequence[str], aliases: Mapping[str, str]) -> tuple[str | None, ...]:
    """The column of each field. The exact name goes first, so `price` and `price %` can both be columns."""
    exact = {**aliases, **{column: column for column in columns}}
    alike = {folded(name): column for name, column in exact.items() if folded(name)}
    return tuple(exact.get(field.strip()) or alike.get(folded(field)) for field in fields)


def require_once(name: str, columns: Sequence[str | None]) -> None:
    if repeated := [column for column in dict.fromkeys(columns) if column and columns.count(column) > 1]:
        raise AssayError(f"{name} has the column {', '.join(repeated)} more than once. Remove or rename one.")


def _margins(path: Path, header: Header) -> frozenset[int]:
    """A separator at the end of each line makes a field, but nothing is lost by leaving it out."""
    places = {p for p, field in enumerate(header.fields) if p and not field.strip() and not header.columns[p]}
    with archives.open_text(path, header.layout.encoding) as file, suppress(csv.Error):  # the load reports it
        for row in header.layout.reader(islice(file, header.lines_above, None)):
            if not (places := {p for p in places if p >= len(row) or not row[p].strip()}):
                break
    return frozenset(places)


def _readings(layout: Layout, line: str) -> list[Layout]:
    """A program that changed the separator, or quoted the header, has quoted in the ordinary way."""
    resaved = replace(layout, quote='"', escape="")
    own = resaved if not layout.quote and line.startswith('"') else layout
    others = [replace(resaved, delimiter=s) for s in SEPARATORS if s != layout.delimiter and s in line]
    return [reading.padded_as(line) for reading in (own, *others)]


def _first_row(lines: list[str], layout: Layout) -> tuple[str, ...]:
    try:
        return tuple(next(layout.reader(lines, strict=False)))
    except csv.Error:  # an open quote has swallowed the lines below, so this one is no header
        return ()


def _require_columns(name: str, header: Header, columns: Sequence[str], lines: list[str]) -> None:
    if missing := [column for column in columns if column not in header.columns]:
        if len(missing) == len(columns):
            first = as_text(next(line for line in lines if line.strip()).strip(), 100)
            raise MissingColumns(
                f"{name} has no header: none of its first {SEARCHED_LINES} lines names"
                f" {', '.join(columns)}.\nIt starts: {first}"
            )
        raise MissingColumns(
            f"{name} has no column {', '.join(missing)}.\nIts header, on line {header.lines_above + 1},"
            f" has: {as_text(', '.join(field.strip() for field in header.fields), 500)}"
        )
    require_once(name, header.columns)


def _require_no_data_above(name: str, header: Header, lines: list[str]) -> None:
    """Titles are skipped, but a file that was sorted with its header must not lose rows that way."""
    width = len(header.fields)
    for number, line in list(enumerate(lines, 1))[header.layout.titles : header.lines_above]:
        row = _first_row([line], header.layout)
        filled = sum(bool(field.strip()) for field in row)
        if len(row) == width > 1 and filled >= min(width, 3) and filled > width / 2:
            raise AssayError(
                f"{name}, line {number}: this looks like data, but the header is below it,"
                f" on line {header.lines_above + 1}. Move the header to the top, or if those lines are"
                f" titles, give the layout titles={header.lines_above}."
            )
