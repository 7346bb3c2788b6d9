"""Finding the tables that stand below each other in one file or sheet."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from assay.sources import fields, text
from assay.sources.archives import File
from assay.sources.layout import Layout

_OPENING_ROWS = 50


@dataclass(frozen=True)
class Block:
    """A table with its titles and notes, from the line `start` up to `stop`, both counted from 0."""

    start: int
    stop: int
    title: str  # the line above its header, if it has one and is not the first


def blocks(file: File, layout: Layout) -> list[Block]:
    """A new table has a blank row above it, perhaps titles, and then a header."""
    reader = layout.reader(text.lines(file, layout.encoding), strict=False)
    starts, gap, title = [(0, "")], None, ""
    opening: list[list[str]] = []  # the present block's first rows, among which its header is
    for (line, row, follows_blank), (_, below, _) in pairwise(_rows(reader)):
        names = fields.filled(row)
        if follows_blank and gap is None:
            gap, title = line, ""
        if len(names) == 1:
            title = names[0]
            continue
        if (
            gap is not None
            and len(opening) > 1
            and (title or names not in opening)
            and _starts_table(row, below, opening)
        ):
            starts.append((gap, title))
            opening = []
        if len(opening) < _OPENING_ROWS:
            opening.append(names)
        gap, title = None, ""
    stops = [*(start for start, _ in starts[1:]), reader.line_num]
    return [Block(start, stop, title) for (start, title), stop in zip(starts, stops, strict=True)]


def _starts_table(row: list[str], below: list[str], rows_above: list[list[str]]) -> bool:
    """Names stand above numbers or dates, or else words above words, in a width that is new."""
    if fields.heads(row, below):
        return True
    names = fields.filled(row)
    is_note = ":" in names[0] or not names[0][0].isalpha() or any(len(name.split()) > 4 for name in names)
    is_new_width = len(names) == len(fields.filled(below)) and len(names) not in map(len, rows_above)
    return is_new_width and not is_note and not any(map(fields.is_value, names))


def _rows(reader: Any) -> Iterator[tuple[int, list[str], bool]]:
    """Each row that is not blank, with its first line and whether a blank row is above it."""
    line, follows_blank = 0, False
    try:
        for row in reader:
            is_blank = not "".join(row).strip()
            if not is_blank:
                yield line, row, follows_blank
            line, follows_blank = reader.line_num, is_blank
    except csv.Error:  # the load names the line
        return


def has_gap(file: File, layout: Layout) -> bool:
    """Whether any line follows a blank one. Most large files have none, and are spared the slow `blocks`."""
    blank = re.compile(rf'\n[ \t\r"{re.escape(layout.delimiter)}]*+\n\s*+\S')
    before = "\n"
    for piece in text.pieces(file, layout.encoding):
        piece = piece if "\n" in piece else piece.replace("\r", "\n")
        if blank.search(before + piece):
            return True
        before = piece[-1000:]
    return False


def is_table(rows: Iterable[Sequence[str]]) -> bool:
    """Whether rows are a header and records, and not titles, notes or a few labelled figures."""
    wide = [row for row in rows if len(fields.filled(row)) > 1]
    if len(wide) < 3 or any(name.endswith(":") for name in fields.filled(wide[0])):
        return False
    used = [place for place, name in enumerate(wide[0]) if name.strip()]
    has_no_gap = len(used) == used[-1] - used[0] + 1
    return has_no_gap and fields.heads(wide[0], wide[1]) and fields.heads(wide[0], wide[2])
