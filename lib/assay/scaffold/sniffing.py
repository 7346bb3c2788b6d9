"""Finding the separator and the header of a delimited file."""

import csv
import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

from assay.core.errors import AssayError
from assay.scaffold.choices import Choices
from assay.scaffold.values import MARKERS, PERIOD, VALUE
from assay.sources import archives, footnotes
from assay.sources.header import SEARCHED_LINES, folded
from assay.sources.layout import LONGEST_ROW, Layout

Rows = list[tuple[int, list[str]]]
LINES = 1000


def sniff(path: Path, choices: Choices, known: Layout | None = None) -> tuple[Layout, list[str]]:
    """A file's layout and the names of its columns, with "" for a column that has values but no name."""
    encoding = known.encoding if known else choices.encoding_of(path)
    with archives.open_text(path, encoding) as file:
        lines = list(islice(iter(lambda: file.readline(LONGEST_ROW), ""), LINES))
    for number, line in enumerate(lines, 1):
        # Bytes that did not decode, or the zeros that UTF-16 puts between letters.
        if re.search("[\udc80-\udcff]", line) or (number == 1 and "\0" in line):
            raise archives.WrongEncoding(f"{path.name}, line {number}", encoding)
    if not "".join(lines).strip():
        raise AssayError(f"{path.name} is empty: it has not even a header.")
    given = {"tab": "\t", "\\t": "\t"}.get(choices.delimiter or "", choices.delimiter)
    # Commas come last, since in a tie they are the decimal marks.
    layouts = [known] if known else [Layout(d, encoding=encoding, footnotes=True) for d in given or "\t;|,"]
    first = choices.header_line or 1
    if not 1 <= first <= min(SEARCHED_LINES, len(lines)) or len(given or ",") > 1:
        raise AssayError(
            "--delimiter is one character, and --header-line one of"
            f" the first {SEARCHED_LINES} lines of {path.name}."
        )
    readings = {layout: _rows(lines, layout, first) for layout in layouts}
    layout = max(layouts, key=lambda layout: _shape(readings[layout]))
    if not (width := _shape(readings[layout])[1]):
        layout, width = layouts[-1], 1
    if layout.delimiter == "\t" and _has_stray_quotes(lines, layout):
        layout = replace(layout, quote="")
        readings[layout] = _rows(lines, layout, first)
    rows = readings[layout]
    place = 0
    if not (choices.header_line and rows):
        place = _past_summary(path.name, rows, _header_place(path.name, rows, width))
    header, data = rows[place][1], [row for _, row in footnotes.above(rows[place + 1 :], width, [])]
    titles = _first_line(*rows[place]) - 1
    layout = replace(layout.padded_as(lines[titles]), slack=_slack(header, data), titles=titles)
    return layout, _names(path.name, header, data)


def _slack(header: list[str], data: list[list[str]]) -> int:
    """Rows may end early or late only in fields that none of them fills, where no value can have shifted."""
    used = max((place for row in data for place, field in enumerate(row, 1) if field.strip()), default=0)
    widths = {len(row) for row in data}
    if not data or used > min(len(header), *widths) or (max(widths) > len(header) and len(widths) > 1):
        return 0
    return max(abs(width - len(header)) for width in widths)


def _rows(lines: list[str], layout: Layout, first: int) -> Rows:
    """The rows that are not blank, each with its last line."""
    reader, rows = replace(layout, padded=True).reader(lines[first - 1 :], strict=False), []
    try:
        for row in reader:
            if "".join(row).strip():
                rows.append((reader.line_num + first - 1, row))
    except csv.Error:  # with the wrong separator, a quote may never close
        return []
    return rows


def _first_line(last: int, row: list[str]) -> int:
    return max(1, last - len(re.findall(r"\r\n?|\n", ",".join(row))))


def _shape(rows: Rows) -> tuple[int, int]:
    """How many rows have the table's width, and that width; zeros where the rows are not divided."""
    widths = Counter(len(row) for _, row in rows if len(row) > 1)
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
    below = [len(row) for _, row in rows]
    # A few commas in a single column of text are no separators. Two lines may be footnotes.
    return (count, width) if count and below[below.index(width) :].count(1) <= count + 2 else (0, 0)


def _has_stray_quotes(lines: list[str], layout: Layout) -> bool:
    """Many programs write tabs with no quoting, so that a value may start with a quote."""
    try:
        list(layout.reader(lines))
    except csv.Error as error:
        is_cut_here = len(lines) == LINES and "end of data" in str(error)
        return not is_cut_here and len({line.count("\t") for line in lines if line.strip()}) == 1
    return False


def _header_place(name: str, rows: Rows, width: int) -> int:
    """The first row that is about as full as the table's rows. Those above it are titles."""
    fullest = max(
        (sum(bool(field.strip()) for field in row) for _, row in rows if len(row) == width), default=0
    )
    for place, (line, row) in enumerate(rows):
        fields = [field.strip() for field in row]
        filled = sum(map(bool, fields[1:])) + bool(fields[0] or all(fields[1:]))
        is_label = fields[0].endswith(":") and not all(field.endswith(":") for field in fields)
        is_label |= fields[0].startswith("# ") and len(row) != width
        # A header that lacks one name is refused later, by line. Passing over it would cost a row.
        if (
            len(row) < min(width, max(2, fullest - 1))
            or filled < min(fullest, 3)
            or filled <= fullest / 2
            or is_label
        ):
            continue
        if line <= SEARCHED_LINES and not _is_data(fields):
            return place
        raise AssayError(
            f"{name}, line {line}: this looks like data, and no line above it names the columns."
            f" Add a header, or say which line it is with --header-line."
        )
    raise AssayError(f"{name} has no line that names its columns. Say which it is with --header-line.")


def _past_summary(name: str, rows: Rows, place: int) -> int:
    """A bank puts a small table of balances above the real one, with a blank line between the two."""

    def filled(row: list[str]) -> list[str]:
        return [folded(field) for field in row if field.strip()]

    for later, (line, row) in list(enumerate(rows[:-1]))[place + 1 : SEARCHED_LINES]:
        pairs = [
            (own.strip(), below.strip())
            for own, below in zip(row, rows[later + 1][1], strict=False)
            if own.strip()
        ]
        if (
            _first_line(line, row) > rows[later - 1][0] + 1
            and line <= SEARCHED_LINES
            and len(pairs) > 1
            and filled(row) != filled(rows[place][1])
            and not any(VALUE.fullmatch(own) or own.lower() in MARKERS for own, _ in pairs)
            and any(VALUE.fullmatch(below) for _, below in pairs)
        ):
            if len(pairs) <= max(len(filled(above)) for _, above in rows[place:later]):
                raise AssayError(
                    f"{name}: line {line} looks like a header, and so does line {rows[place][0]}. Say which"
                    " it is with --header-line, or give each table a file of its own."
                )
            place = later
    return place


def _is_data(fields: list[str]) -> bool:
    """Years, dates or 1, 2, 3 may head the columns of a wide table, beside a first column with a name."""
    values = [field for field in fields if VALUE.fullmatch(field)]
    are_periods = len(values) > 1 and all(map(PERIOD.fullmatch, values))
    are_counted = len(values) > 2 and values == [str(number + 1) for number in range(len(values))]
    return bool(values) and (fields[0] in values or not (are_periods or are_counted))


def _names(name: str, header: list[str], rows: list[list[str]]) -> list[str]:
    fields = [field.strip() for field in header]
    rows = [row for row in rows if len(row) == len(fields)]
    is_index = fields[0] in ("", "Unnamed: 0") and all(
        row[0].isdigit() and len(row[0]) < 4 for row in rows[:9]
    )
    unnamed = [
        place
        for place, field in enumerate(fields)
        if not field and any(row[place].strip() for row in rows if place or "".join(row[1:]).strip())
    ][is_index and not fields[0] :]
    if unnamed and fields.count("") > 1:
        raise AssayError(
            f"{name}: field {unnamed[0] + 1} has values but no name in the header. Name it,"
            " or say with --header-line if the header is another line."
        )
    names = [f for place, f in enumerate(fields) if (f or place in unnamed) and (place or not is_index)]
    if repeated := [field for field, count in Counter(names).items() if count > 1]:
        raise AssayError(
            f"{name} has the column {repeated[0]!r} more than once. Columns are bound by name: rename one."
        )
    return names
