"""Finding the separator of a delimited file, its tables, and the header of each."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import dropwhile, islice

from assay.core.errors import AssayError
from assay.core.formatting import as_text, counted
from assay.scaffold.surveying import header_rows
from assay.scaffold.surveying.file_options import FileOptions
from assay.scaffold.surveying.header_rows import Rows
from assay.sources.csv import fields, footnotes, header, stacked, tidy
from assay.sources.csv.layout import Layout
from assay.sources.files import archives, limits, text
from assay.sources.files.archives import File

LINES, CHARACTERS = 1000, 10_000_000  # of a table's opening, which is all that is judged
_LONG_DELIMITER = re.compile(r"([:|~^;@!$])(?:[:|~^;@!$]?\1)+")


@dataclass(frozen=True)
class Sniffed:
    layout: Layout
    names: list[str]
    title: str = ""  # of a table that is not its file's first
    has_index: bool = False  # a first column that only counts the rows, and is left out


def sniff(file: File, options: FileOptions, notes: list[str], known: Layout | None = None) -> list[Sniffed]:
    """Each table of the file. `known` is the layout of a sheet's copy."""
    stated = known or Layout(encoding=options.encoding, footnotes=True)
    layout = replace(stated, encoding=text.encoding_of(file, stated.encoding))
    lines = _opening(file, layout.encoding)
    if not known:
        layout = _with_quoting(file.name, lines, _with_delimiter(file.name, lines, layout, options), options)
    is_one = options.header_line or options.columns or options.tables == "one"
    is_plain = not stacked.may_be_several(text.pieces(file, layout.encoding), layout)
    blocks = [stacked.Block(0)]
    if not is_one and (options.tables or not is_plain):
        blocks = stacked.blocks(text.lines(file, layout.encoding), layout)
    tables = _stacked_tables(file, blocks, layout, options) if len(blocks) > 1 else []
    tables = tables or [_table(file.name, lines, layout, options, blocks[-1].start + 1)]
    if len(tables) > 1:
        notes.append(f"{as_text(file.name)} holds {len(tables)} tables, one below the other.")
    if any(table.has_index for table in tables):
        notes.append(
            f"{as_text(file.name)}: the unnamed first column only counts the rows from 0, and is left out."
        )
    own = tables[0].layout
    table_lines = islice(text.lines(file, layout.encoding), own.titles, None)
    # What has been taken for rows in this file must be so in the later ones.
    is_alone = not own.part and options.tables != "one" and (is_plain or not stacked.second(table_lines, own))
    second = "refuse" if is_alone else "rows"
    return [
        replace(t, layout=replace(t.layout, encoding=stated.encoding, second_table=second)) for t in tables
    ]


def _opening(file: File, encoding: str, start: int = 0, stop: int | None = None) -> list[str]:
    lines, size = [], 0
    for number, line in enumerate(islice(text.lines(file, encoding), start, stop), start + 1):
        # Bytes that did not decode, or the zeros that UTF-16 puts between letters.
        if re.search("[\udc80-\udcff]", line) or (number == 1 and "\0" in line):
            raise archives.WrongEncoding(f"{file.name}, line {number}", encoding)
        lines.append(line)
        if len(lines) == LINES or (size := size + len(line)) > CHARACTERS:
            break
    if not "".join(lines).strip():
        raise AssayError(f"{file.name} is empty: it has not even a header.")
    return lines


def _with_delimiter(name: str, lines: list[str], layout: Layout, options: FileOptions) -> Layout:
    """The one that cuts the most rows to one width. In a tie, commas are the decimal marks."""
    if options.delimiter:
        return replace(layout, delimiter=options.delimiter, padded=options.delimiter == " ")
    long = [found[0] for found in islice(_LONG_DELIMITER.finditer(lines[0]), 1)]
    layouts, first = [replace(layout, delimiter=each) for each in (*long, *"\t;|,")], options.header_line or 1
    shapes = {each: _shape(_rows(lines, each, first)) for each in layouts}
    if any(count for count, _ in shapes.values()):
        return max(layouts, key=shapes.__getitem__)
    words = [line.split() for line in lines[first - 1 :] if line.strip()]
    is_aligned = (
        len(words) > 1 and len({len(row) for row in words[-LINES // 2 :]}) == 1 and len(words[-1]) > 1
    )
    if is_aligned and any(map(fields.is_value, words[-1])) and not fields.PERIOD.match(" ".join(words[-1])):
        raise AssayError(
            f"{name} has no separator but spaces. If those part its columns, say --delimiter space."
            " If it has one column, say --delimiter ,"
        )
    return layout


def _with_quoting(name: str, lines: list[str], layout: Layout, options: FileOptions) -> Layout:
    """Where each line has the same number of separators, a quote that spans lines is a stray one."""
    if options.quote is not None:
        return replace(layout, quote=options.quote, always_quoted=bool(options.quote))
    counts = {line.count(layout.delimiter) for line in lines if line.strip()}
    if len(counts) > 1 or lines[0].startswith('"'):
        return layout
    try:
        ends = (
            following - 1
            for _, row, following in layout.rows(lines)
            if tidy.has_swallowed_rows(row, layout.delimiter, max(counts) + 1)
        )
        if not (end := next(ends, 0)):
            return layout
    except csv.Error as error:
        is_cut_here = len(lines) == LINES and "end of data" in str(error)
        return layout if is_cut_here or not layout.may_have_stray_quotes else replace(layout, quote="")
    if not layout.may_have_stray_quotes:
        raise tidy.StrayQuote(f"{name}, line {end}: quotes enclose lines that look like rows.")
    return replace(layout, quote="")


def _stacked_tables(
    file: File, blocks: list[stacked.Block], layout: Layout, options: FileOptions
) -> list[Sniffed]:
    """Nothing if all blocks but the last are titles."""
    openings = [_opening(file, layout.encoding, block.start, block.stop) for block in blocks]
    rows = [[row for _, row in _rows(lines, layout, 1) if len(fields.filled(row)) > 1] for lines in openings]
    widths = [max((len(fields.filled(row)) for row in each), default=0) for each in rows]
    first = 0
    while not options.tables and first + 1 < len(blocks) and not stacked.is_table(rows[first]):
        # A bank puts a few balances above the real table.
        if widths[first] >= max(widths[first + 1 :]) or blocks[first + 1].start >= header.SEARCHED_LINES:
            break
        first += 1
    if first + 1 == len(blocks):
        return []
    for place in range(first + 1, len(blocks)) if not options.tables else ():
        above, own = rows[place - 1], rows[place]
        is_headed = len(above) > 1 and fields.heads(*above[:2])
        is_like_a_row = widths[place] == widths[place - 1] and sum(map(fields.is_value, own[-1])) < 2
        is_in_doubt = not blocks[place].title and (is_like_a_row or not is_headed)
        if is_in_doubt or not blocks[place].is_set_off or len(own) < 2 or not fields.heads(*own[:2]):
            line = blocks[place].start + 1 + bool(blocks[place].title)
            raise AssayError(
                f"{file.name}: line {line} looks like a header, and so does a line above it. If these are two"
                f" tables, say --tables several. If line {line} is a row, say --tables one. If all above it"
                f" is titles, say --header-line {line}."
            )
    tables = []
    for place, block in list(enumerate(blocks))[first:]:
        own_layout = replace(layout, part=(place + 1, len(blocks)))
        table = _table(f"{file.name}, table {place + 1}", openings[place], own_layout, options)
        tables.append(replace(table, title=block.title if place > first else ""))
    return tables


def _table(name: str, lines: list[str], layout: Layout, options: FileOptions, first: int = 1) -> Sniffed:
    if not (rows := _rows(lines, layout, options.header_line or first)):
        raise AssayError(
            f"{name} has no row from line {options.header_line or first} on, or a quote is open."
        )
    limits.require_columns(name, max(len(row) for _, row in rows))
    if names := list(options.columns):  # with a header line too, they take the place of that line's
        layout = replace(layout, header=False, titles=options.header_line or 0)
        rows = rows[bool(options.header_line) :]
    else:
        place = 0 if options.header_line else header_rows.find(name, rows, _shape(rows)[1] or 1)
        (line, names), *rows = rows[place:]
        layout = replace(layout.padded_as(lines[line - 1]), titles=line - 1)
    data = [row for _, row in footnotes.above(rows, len(names), 0, [])]
    if options.columns:
        data = [row for row in data if len(row) == len(names) or not row[0].startswith("#")]
        if data and (len(fields.filled(data[0])) > len(names) or all(len(row) < len(names) for row in data)):
            raise AssayError(
                f"{name} has {counted(len(data[0]), 'field')} in a row, and --columns names {len(names)}."
                " For some files alone: --columns 'FILES=a,b,c'."
            )
    layout = replace(layout, slack=len(names) - 1 if options.pads_short_rows else _slack(names, data))
    has_first = any(row[0].strip() for row in [names, *data])
    start = has_first and all(
        len(fields.filled(row)) < 2 for row in data
    )  # no record shows it to be an index
    margins = header.margins(names, data, range(start, len(names)) if layout.header else ())
    kept = [own for place, own in enumerate(header.distinct(names)) if place not in margins]
    return Sniffed(layout, kept, has_index=has_first and 0 in margins)


def _slack(names: list[str], data: list[list[str]]) -> int:
    """Rows may end early or late only in fields that none of them fills, where no value can have shifted."""
    used = max((place for row in data for place, field in enumerate(row, 1) if field.strip()), default=0)
    widths = {len(row) for row in data}
    if not data or used > min(len(names), *widths) or (max(widths) > len(names) and len(widths) > 1):
        return 0
    return max(abs(width - len(names)) for width in widths)


def _rows(lines: list[str], layout: Layout, first: int) -> Rows:
    """The rows from the line `first` on, each with its own first line. A blank one is one empty field."""
    rows = replace(layout, padded=True).rows(lines[first - 1 :], first, strict=False)
    found = ((line, row if fields.filled(row) else [""]) for line, row, _ in rows)
    return list(dropwhile(lambda numbered: numbered[1] == [""], found))


def _shape(rows: Rows) -> tuple[int, int]:
    """How many rows have the table's width, and that width; zeros where the rows are not divided."""
    below = [len(row) for _, row in rows if row != [""]]
    widths = Counter(width for width in below if width > 1)
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
    # A few commas in a single column of text are no separators. Two lines may be footnotes.
    return (count, width) if count and below[below.index(width) :].count(1) <= count + 2 else (0, 0)
