"""Copies that DuckDB can read: of the text, or row by row through Python's csv, which names a bad line."""

import csv
import os
import re
import shutil
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from assay.core.errors import AssayError
from assay.core.formatting import as_text, counted
from assay.record.entries import SkippedLine
from assay.sources.csv import footnotes, skipped, stacked
from assay.sources.csv.footnotes import Numbered
from assay.sources.csv.header import Header, folded, without_second_table
from assay.sources.csv.layout import Layout
from assay.sources.files import archives, text
from assay.sources.files.archives import File
from assay.sources.files.limits import LONGEST_ROW

_END = 100_000  # bytes of a file, among which its footnotes are
_LONGEST_DELIMITER = 4  # that DuckDB takes, in bytes


class WrongWidth(AssayError):
    """A row with too few or too many fields."""

    def __init__(self, message: str, is_short: bool) -> None:
        super().__init__(message)
        self.is_short = is_short


class StrayQuote(AssayError):
    """A quote that does not close, or that closes only some rows further down."""


def is_needed(file: File, header: Header) -> bool:
    """Whether it is known beforehand that DuckDB would fail on the file as it is, footnotes aside."""
    if archives.compression(file.name) == ".bz2" or header.layout.encoding != "utf-8":
        return True
    # DuckDB miscounts the lines to skip if a title has a quote.
    return header.lines_above > 0 or needs_parsing(header)


def needs_parsing(header: Header) -> bool:
    layout = header.layout
    if layout.escape or layout.slack or layout.padded or header.stop:
        return True
    has_line_break = bool({"\r", "\n"} & set("".join(header.fields)))  # DuckDB would take it for the line end
    return has_line_break or len(layout.delimiter.encode()) > _LONGEST_DELIMITER


def has_footnotes(file: File, header: Header) -> bool:
    """Whether those or a second table are likely. If not, it has read all, and so tested a checksum."""
    layout, end = header.layout, deque[str](maxlen=2)

    def pieces() -> Iterator[str]:
        for piece in text.pieces(file, layout.encoding):
            end.append(piece)
            yield piece

    if not layout.footnotes:
        return False
    if layout.second_table == "rows":
        end.extend(text.pieces(file, layout.encoding))
    elif stacked.may_be_several(pieces(), layout):
        return True
    return footnotes.are_likely("".join(end), layout, len(header.fields))


def recode(file: File, header: Header, target: Path) -> bool:
    """Write the text from the header on as UTF-8. False if it has bytes of another encoding."""
    with (
        text.open_text(file, header.layout.encoding) as source,
        target.open("w", encoding="utf-8", newline="") as copy,
    ):
        for _ in range(header.lines_above):
            source.readline()
        try:
            shutil.copyfileobj(source, copy, text.PIECE)
        except UnicodeEncodeError:
            return False
    return True


def cut_footnotes(file: File, header: Header, recoded: Path) -> list[SkippedLine] | None:
    """Cut the notes off a recoded copy, and return them. None if it takes every row to tell what they are."""
    layout, width = replace(header.layout, encoding="utf-8", header=False), len(header.fields)
    header, own = replace(header, layout=layout), File(recoded, f"{file.name} (copy)")
    if not has_footnotes(own, header):
        return []
    passed, notes, last = skipped.Skipped(file.name), list[Numbered](), 0
    with recoded.open("rb+") as data:
        above = header.lines_above + _lines_before_the_end(data, recoded.stat().st_size - _END)
        lines = data.read().splitlines(keepends=True)
        rows = _rows(file, replace(header, lines_above=above), map(bytes.decode, lines), passed)
        with suppress(AssayError):
            # With words above it, a line is a note only if it is one in any table.
            *_, (last, _) = footnotes.above(chain([(0, ["words"] * width)], rows), width, 0, notes)
        found = passed.with_all(((n, layout.delimiter.join(row)) for n, row in notes), skipped.FOOTNOTE)
        if not (last and notes) or (cut := found[0]["line"] or 0) < last:
            return None
        data.truncate(data.tell() - sum(map(len, lines[cut - above - 1 :])))
    return None if has_footnotes(own, header) else found


def _lines_before_the_end(data: BinaryIO, end: int) -> int:
    """Read on to the first line after `end` at which all quotes are closed."""
    lines = quotes = 0
    while data.tell() < end or quotes % 2 or not lines:
        piece = data.read(max(0, min(text.PIECE, end - data.tell()))) + data.readline(LONGEST_ROW)
        if not piece.endswith(b"\n"):  # there is no such line
            data.seek(0, os.SEEK_END)
            break
        lines, quotes = lines + len(piece.splitlines()), quotes + piece.count(b'"')
    return lines


def copy(file: File, header: Header, target: Path) -> Header:
    """Write the rows alone as ordinary CSV, and return the copy's header with all that was skipped."""
    if header.layout.second_table != "rows" and has_footnotes(file, header):
        header = without_second_table(file, header)
    try:
        return _copy(file, header, target)
    except StrayQuote as stray:
        layout = header.layout
        if not layout.may_have_stray_quotes or next(header.lines(file)).startswith(layout.quote):
            raise
        try:
            return _copy(file, replace(header, layout=replace(layout, quote="")), target)
        except WrongWidth:
            raise stray from None


def _copy(file: File, header: Header, target: Path) -> Header:
    layout, width, passed = header.layout, len(header.fields), skipped.Skipped(file.name)
    notes: list[Numbered] = []
    rows = _rows(file, header, header.lines(file), passed)
    with target.open("w", encoding="utf-8", newline="") as tidy:
        # DuckDB takes the first line break for the line end, even within quotes.
        tidy.write(_quoted([str(place) for place in range(width)]))
        for line, row in footnotes.above(rows, width, layout.slack, notes) if layout.footnotes else rows:
            try:
                if row:
                    tidy.write(_quoted(row if len(row) == width else _fitted(file, line, row, header)))
            except UnicodeEncodeError:
                archives.verify(*file)
                raise archives.WrongEncoding(f"{file.name}, line {line}", layout.encoding) from None
    found = passed.with_all(((n, layout.delimiter.join(row)) for n, row in notes), skipped.FOOTNOTE)
    return replace(
        header, layout=Layout(null=layout.null), lines_above=0, stop=None, skipped=[*header.skipped, *found]
    )


def _quoted(row: list[str]) -> str:
    """As csv's writer would have it, in a quarter of the time."""
    if '"' in "".join(row):
        row = [field.replace('"', '""') for field in row]
    return '"' + '","'.join(row) + '"\r\n'


def _fitted(file: File, line: int, row: list[str], header: Header) -> list[str]:
    layout, width = header.layout, len(header.fields)
    if abs(len(row) - width) <= layout.slack and not "".join(row[width:]).strip():
        return [*row, *[layout.null] * layout.slack][:width]
    archives.verify(*file)  # damage garbles lines well before the checksum, and is the better message
    fault = f"{file.name}, line {line}: {counted(len(row), 'field')}, not {width}."
    raise WrongWidth(f"{fault}\nIt reads: {as_text(layout.delimiter.join(row))}", len(row) < width)


def _rows(file: File, header: Header, lines: Iterable[str], passed: skipped.Skipped) -> Iterator[Numbered]:
    """The rows below the header, each with its line. A blank one is given as no fields at all."""
    layout, width = header.layout, len(header.fields)
    line, may_stray = header.lines_above + 1, layout.may_have_stray_quotes
    rows, names, openings = layout.rows(lines, line), [*map(folded, header.fields)], spellings(header)
    try:
        if layout.header:
            *_, line = next(rows)
        for _, row, following in rows:
            first = row[0].strip(' \t"\ufeff') if row else ""
            if may_stray and following > line + 1 and has_swallowed_rows(row, layout.delimiter, width):
                raise StrayQuote(
                    f"{file.name}, line {line}: a quote opens here and closes on line {following - 1},"
                    " with what look like rows between the two."
                )
            if not first and not "".join(row).strip():
                passed.add(line, layout.delimiter.join(row), skipped.BLANK)
                yield line, []
            elif width > 1 and first in openings and _is_header(f"{file.name}, line {line}", row, names):
                passed.add(line, layout.delimiter.join(row), skipped.HEADER)
            else:
                yield line, row
            line = following
    except csv.Error as error:
        raise StrayQuote(
            f"{file.name}, line {line}: a quote is not closed where its field ends,"
            f" or the field is too long ({error})."
        ) from None


def has_swallowed_rows(row: list[str], delimiter: str, width: int) -> bool:
    """Whether a field has a line break, and the delimiters of a whole row."""
    return any(field.count(delimiter) >= width - 1 > 0 and re.search("[\r\n]", field) for field in row)


def spellings(header: Header) -> set[str]:
    """The fields with which a second header could start."""
    names = [name.strip() for name in header.fields]
    return {spelt for name in names for spelt in (name, name.lower(), name.upper(), name.title())}


def _is_header(place: str, row: list[str], names: list[str]) -> bool:
    own = [*map(folded, row)]
    if own != names and sorted(own) == sorted(names):
        raise AssayError(
            f"{place}: the header comes again with its columns in another order."
            " Give the rows from there on a file of their own."
        )
    return own == names
