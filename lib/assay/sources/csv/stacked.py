"""Finding the tables that stand below each other in one file or sheet."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

from assay.sources.csv import fields
from assay.sources.csv.layout import Layout
from assay.sources.files import text
from assay.sources.files.archives import File

_OPENING_ROWS = 50
_TITLE = re.compile("^#|:$")


@dataclass(frozen=True)
class Block:
    """A table with its titles and notes, from the line `start` up to `stop`, both counted from 0."""

    start: int
    stop: int | None = None
    title: str = ""  # the line above its header, if it has one and is not the first
    is_set_off: bool = True  # by a blank row


def blocks(lines: Iterable[str], layout: Layout) -> list[Block]:
    """A new table has a blank row above it, perhaps titles, and then a header. Or only a plain header."""
    found, gap, title = [Block(0)], None, ""
    opening: list[list[str]] = []  # the present block's first rows, among which its header is
    above: list[str] = []
    for (line, row, follows_blank), (_, below, _) in pairwise(_filled_rows(lines, layout)):
        names = fields.filled(row)
        if follows_blank and gap is None:
            gap, title = line, ""
        if len(names) == 1:
            title = names[0]
            continue
        may_start = gap is not None and len(opening) > 1 and (title or names not in opening)
        if (may_start and _starts_table(row, below, opening)) or _interrupts(above, row, below, opening):
            found.append(Block(line, is_set_off=False) if gap is None else Block(gap, title=title))
            opening = []
        if len(opening) < _OPENING_ROWS:
            opening.append(names)
        gap, title, above = None, "", row
    stops = [*(block.start for block in found[1:]), None]
    return [replace(block, stop=stop) for block, stop in zip(found, stops, strict=True)]


def _interrupts(above: list[str], row: list[str], below: list[str], opening: list[list[str]]) -> bool:
    """Whether new names stand among the rows of a table that is as wide."""
    if any(map(fields.is_value, row)):
        return False
    neighbours = enumerate(zip(above, below, strict=False))
    if not fields.are_names(row, [place for place, pair in neighbours if all(map(fields.is_value, pair))]):
        return False
    names = set(map(str.casefold, fields.filled(row)))
    table = [other for other in opening if len(other) >= len(names) and not _TITLE.search(other[0])]
    is_new = all(names != set(map(str.casefold, other)) for other in table)
    return len(table) > 1 and is_new and not (fields.are_names(above) or fields.are_names(below))


def _starts_table(row: list[str], below: list[str], rows_above: list[list[str]]) -> bool:
    """Names stand above numbers or dates, or else words above words, in a width that is new."""
    if fields.heads(row, below):
        return True
    names = fields.filled(row)
    is_note = ":" in names[0] or not names[0][0].isalpha() or any(len(name.split()) > 4 for name in names)
    is_new_width = len(names) == len(fields.filled(below)) and len(names) not in map(len, rows_above)
    return is_new_width and not is_note and not any(map(fields.is_value, names))


def _filled_rows(lines: Iterable[str], layout: Layout) -> Iterator[tuple[int, list[str], bool]]:
    """Each with its first line and whether a blank row is above it."""
    follows_blank = False
    with suppress(csv.Error):  # the load names the line
        for line, row, _ in layout.rows(lines, 0, strict=False):
            if not (is_blank := not "".join(row).strip()):
                yield line, row, follows_blank
            follows_blank = is_blank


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
