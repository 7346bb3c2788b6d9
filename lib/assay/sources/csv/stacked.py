"""Finding the tables that stand below each other in one file or sheet."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, takewhile, tee

from assay.core.sql_text import fold
from assay.sources.csv import fields, footnotes
from assay.sources.csv.layout import Layout

_OPENING_ROWS, _NEXT_ROWS = 50, 3  # above and below a row, by which it is judged
SEARCHED_LINES = 1000  # for a table with no blank row above it
_TITLE = re.compile("^#|:$")
_Row = tuple[int, list[str], bool]  # its first line, its fields, and whether a blank row is above it


@dataclass(frozen=True)
class Block:
    """A table with its titles and notes, from the line `start` up to `stop`, both counted from 0."""

    start: int
    stop: int | None = None
    title: str = ""  # the line above its header, if it has one and is not the first
    is_set_off: bool = True  # by a blank row


def blocks(lines: Iterable[str], layout: Layout, *, may_have_banner: bool = True) -> list[Block]:
    """A new table has a blank row above it, perhaps titles, and then a header. Or only a plain header."""
    found, gap, titles = [Block(0)], None, list[list[str]]()
    opening: list[list[str]] = []  # the present block's first rows, among which its header is
    above: list[str] = []
    fewest_rows = 2 if may_have_banner else 1  # of a table; one row alone may be a banner
    padded = chain(_filled_rows(lines, layout), [(0, [], True)] * _NEXT_ROWS)
    shifted = [islice(rows, shift, None) for shift, rows in enumerate(tee(padded, 1 + _NEXT_ROWS))]
    for (line, row, follows_blank), *after in zip(*shifted, strict=False):
        names, below = fields.filled(row), after[0][1]
        if follows_blank and gap is None:
            gap, titles = line, []
        if len(names) == 1:
            titles.append(row)
            continue
        title = fields.filled(titles[-1])[0] if titles else ""
        may_start = gap is not None and len(opening) >= fewest_rows and (title or _is_new(names, opening))
        # Below a known header, a title among the records is none of them.
        is_titled = title and not may_have_banner and fields.may_be_name(title) and len(opening) > 1
        is_start = may_start and (is_titled or _starts_table(row, after, above, opening))
        is_start = is_start and not _is_footer([row, *(other for _, other, _ in after)], above)
        if below and (is_start or _interrupts(above, row, below, opening)):
            found.append(Block(line, is_set_off=False) if gap is None else Block(gap, title=title))
            opening = []
        if len(opening) < _OPENING_ROWS:
            opening.append(names)
        gap, titles, above = None, [], row
    if gap is not None and opening and _is_list(titles, above):
        found.append(Block(gap))
    stops = [*(block.start for block in found[1:]), None]
    return [replace(block, stop=stop) for block, stop in zip(found, stops, strict=True)]


def second(lines: Iterable[str], layout: Layout) -> Block | None:
    """The next table, where the lines start at the header of one."""
    return next(iter(blocks(lines, layout, may_have_banner=False)[1:]), None)


def _is_new(names: list[str], rows_above: list[list[str]]) -> bool:
    own = set(map(fold, names))
    return all(own != set(map(fold, other)) for other in rows_above)


def _interrupts(above: list[str], row: list[str], below: list[str], opening: list[list[str]]) -> bool:
    """Whether new names stand among the rows of a table that is as wide."""
    if any(map(fields.is_value, row)):
        return False
    neighbours = enumerate(zip(above, below, strict=False))
    if not fields.are_names(row, [place for place, pair in neighbours if all(map(fields.is_value, pair))]):
        return False
    names = fields.filled(row)
    table = [other for other in opening if len(other) >= len(names) and not _TITLE.search(other[0])]
    return len(table) > 1 and _is_new(names, table) and not any(map(fields.are_names, (above, below)))


def _is_footer(rows: list[list[str]], above: list[str]) -> bool:
    """`Exported by,Anna` above `Exported on,2024-01-31` is no header."""
    return any(map(footnotes.has_mark, rows[:2])) and not _have_record(rows, above)


def _starts_table(row: list[str], after: list[_Row], above: list[str], opening: list[list[str]]) -> bool:
    """Any record may follow a blank row, so a header must be one that no record would be."""
    names, (header, *records), below = fields.filled(row), opening, after[0][1]
    if fold(names[0]) == fold(header[0]) and len(records) > 0:
        return True
    whole = [record for record in records if len(record) == len(row) == len(above)]
    kinds = [set(map(fields.is_value, column)) for column in zip(*whole, strict=True)]
    mixed = {place for place, found in enumerate(kinds) if len(found) > 1}  # as postcodes can be
    if fields.heads(row, ["" if place in mixed else field for place, field in enumerate(below)]):
        return True
    if not all(map(fields.may_be_name, names)) or not _have_record([row, below], opening[-1]):
        return False
    width = len(names)
    is_cut_short = len(row) != len(above) or all(len(other) >= width + 2 for other in opening)
    is_new_width = is_cut_short and width == len(fields.filled(below)) == len(fields.filled(row[:width]))
    # A record that is only typed in other letters has neighbours of its kind, or no blank row to itself.
    own = [other for _, other, _ in takewhile(lambda each: not each[2] and len(each[1]) == len(row), after)]
    signs = [(whole, fields.CODED), (own, fields.CODED), ([*whole, *own], fields.CASED)] if own else []
    unlike = {place for sign in signs for place in fields.standing_out(row, *sign)}
    return is_new_width or (fields.are_names(row, unlike) and set(names).isdisjoint(chain(*records)))


def _is_list(last_rows: list[list[str]], above: list[str]) -> bool:
    """Whether rows with one field each are a table of one column."""
    is_words = not any(fields.is_value("".join(row)) for row in last_rows)
    return len(last_rows) > 1 and is_words and _have_record(last_rows, above)


def _have_record(rows: list[list[str]], above: list[str]) -> bool:
    """Whether they would be more than footnotes, after a blank row below `above`."""
    return any(line for line, _ in footnotes.above(enumerate([above, [], *rows]), len(above), 0, []))


def _filled_rows(lines: Iterable[str], layout: Layout) -> Iterator[_Row]:
    follows_blank = False
    for line, row, _ in layout.rows(lines, 0, strict=False):
        if not (is_blank := not "".join(row).strip()):
            yield line, row, follows_blank
        follows_blank = is_blank


def may_be_several(pieces: Iterable[str], layout: Layout) -> bool:
    """A quick look, which spares most large files the slow `blocks`. If false, it has read all pieces."""
    blank = re.compile(rf'\n[ \t\r"{re.escape(layout.delimiter)}]*+\n(?=\s*+\S)')
    before, quotes, has_quoted_gap = "", 0, False
    for number, piece in enumerate(pieces):
        if not number and second(islice(io.StringIO(piece, newline=""), SEARCHED_LINES), layout):
            return True
        joined = before + (piece if "\n" in piece else piece.replace("\r", "\n"))
        *closed, last = blank.split(joined)
        for stretch in closed:
            if (quotes := quotes + stretch.count('"')) % 2 == 0 or layout.quote != '"':
                return True
            has_quoted_gap = True
        quotes += last.count('"')
        before = last[last.rfind("\n", 0, len(last) - 1) :].replace('"', "")  # a last line may be blank
    return has_quoted_gap and quotes % 2 == 1  # a quote that never closed was a stray one


def is_table(rows: Iterable[Sequence[str]]) -> bool:
    """Whether rows are a header and records, and not titles, notes or a few labelled figures."""
    wide = [row for row in rows if len(fields.filled(row)) > 1]
    if len(wide) < 3 or any(name.endswith(":") for name in fields.filled(wide[0])):
        return False
    used = [place for place, name in enumerate(wide[0]) if name.strip()]
    has_no_gap = len(used) == used[-1] - used[0] + 1
    return has_no_gap and fields.heads(wide[0], wide[1]) and fields.heads(wide[0], wide[2])
