"""Finding a file's header, and which of its fields is which column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice

from assay.core.errors import AssayError
from assay.core.formatting import as_text, counted
from assay.core.sql_text import fold
from assay.record.entries import SkippedLine
from assay.sources.csv import skipped, stacked
from assay.sources.csv.fields import filled, is_data
from assay.sources.csv.layout import Layout
from assay.sources.files import limits, text
from assay.sources.files.archives import File, WrongEncoding

SEARCHED_LINES = 50
SEPARATORS = ",\t;|"
_ADVICE = (
    "If a column was renamed, give bronze.load aliases={'New name': 'Old name'}."
    " If only some files have it, give the layout optional=[…]."
)


class MissingColumns(AssayError):
    """A file, or a sheet, that lacks some or all of its table's columns."""


@dataclass(frozen=True)
class Header:
    """`columns` has, for each field, the column that it fills or None. `layout` is this file's own."""

    fields: tuple[str, ...]
    columns: tuple[str | None, ...]
    layout: Layout
    lines_above: int
    margins: frozenset[int] = frozenset()  # the places of unnamed fields that are empty or count the rows
    stop: int | None = None  # the line at which the file's next table starts
    skipped: Sequence[SkippedLine] = field(default=(), compare=False)  # titles, and the file's other tables

    @property
    def extra(self) -> list[str]:
        """The fields that are not loaded."""
        return [
            field.strip() or f"(unnamed, field {number})"
            for number, (field, column) in enumerate(zip(self.fields, self.columns, strict=True), 1)
            if column is None and number - 1 not in self.margins
        ]

    def lines(self, file: File) -> Iterator[str]:
        """The table's, from its header on."""
        return islice(text.lines(file, self.layout.encoding), self.lines_above, self.stop)


def find(file: File, columns: Sequence[str], layout: Layout, aliases: Mapping[str, str]) -> Header:
    """The first of a file's opening lines that names the most columns. It must name each one once."""
    layout = replace(layout, encoding=text.encoding_of(file, layout.encoding))
    passed = skipped.Skipped(file.name)
    start, stop = _span(file, layout, passed)
    lines = list(islice(islice(text.lines(file, layout.encoding), start, stop), SEARCHED_LINES))
    if layout.header:
        header = _named(file.name, lines, start, columns, layout, aliases)
    else:
        header = _unnamed(lines, columns, layout)
    found = passed.with_all(enumerate(lines[: header.lines_above], start + 1), skipped.TITLE)
    header = replace(header, lines_above=start + header.lines_above, stop=stop, skipped=found)
    rows = (row for _, row, _ in islice(header.layout.rows(header.lines(file), strict=False), 1, None))
    spare = [place for place, column in enumerate(header.columns) if not column]
    return replace(header, margins=margins(header.fields, rows, spare))


def _span(file: File, layout: Layout, passed: skipped.Skipped) -> tuple[int, int | None]:
    """The lines of the table that `layout.part` asks for. Each other table is noted by its first line."""
    if not layout.part:
        return 0, None
    (place, expected), found = layout.part, stacked.blocks(text.lines(file, layout.encoding), layout)
    if len(found) != expected:
        starts = ", ".join(str(block.start + 1) for block in found)
        raise AssayError(
            f"{file.name} has {counted(len(found), 'table')}, from line {starts}, and should have {expected}."
            " If it is right, change part= in the bronze notebook."
        )
    own = found.pop(place - 1)
    _pass_over(file, layout, found, passed)
    return own.start, own.stop


def _pass_over(file: File, layout: Layout, blocks: list[stacked.Block], passed: skipped.Skipped) -> None:
    for block in blocks:
        lines = enumerate(text.lines(file, layout.encoding), 1)
        filled = (pair for pair in islice(lines, block.start, block.stop) if pair[1].strip())
        passed.add(*next(filled), skipped.OUTSIDE, 1 + sum(1 for _ in filled))


def without_second_table(file: File, header: Header) -> Header:
    """Stop at what looks like another table below the header's, or refuse it, as the layout says."""
    layout, passed = header.layout, skipped.Skipped(file.name)
    if not (found := stacked.second(header.lines(file), layout)):
        return header
    start = header.lines_above + found.start
    if layout.second_table == "refuse":
        raise AssayError(
            f"{file.name}, line {start + 1}: this looks like the start of a second table. To leave out all"
            ' from there on, give the layout second_table="skip" in the bronze notebook. If those lines are'
            ' rows of the first table, give it second_table="rows".'
        )
    _pass_over(file, layout, [stacked.Block(start, header.stop)], passed)
    return replace(header, stop=start, skipped=[*header.skipped, *passed.lines])


def _named(
    name: str,
    lines: list[str],
    start: int,
    columns: Sequence[str],
    layout: Layout,
    aliases: Mapping[str, str],
) -> Header:
    if not "".join(lines).strip():
        raise AssayError(f"{name} is empty: it has not even a header.")
    header, most = Header((), (), layout, 0), -1
    for number, reading in ((n, each) for n, line in enumerate(lines) for each in _readings(layout, line)):
        fields = tuple(reading.first_row(lines[number:]))
        limits.require_columns(name, len(fields) if reading.delimiter == layout.delimiter else 0)
        named = bind(fields, columns, aliases)
        if (found := len(set(named) - {None})) > most:
            header, most = Header(fields, named, reading, number), found
        if most == len(columns):
            break
    # Bytes that did not decode, or the zeros that UTF-16 puts between letters.
    if re.search("[\0\udc80-\udcff]", "".join([*lines[: header.lines_above], *header.fields])):
        raise WrongEncoding(name, layout.encoding)
    _require_columns(name, header, columns, lines, start)
    _require_no_data_above(name, header, lines, start)
    return header


def _unnamed(lines: list[str], columns: Sequence[str], layout: Layout) -> Header:
    """With no header to go by, only the stated titles and comments that are no rows are passed over."""
    above = layout.titles
    while lines[above:] and lines[above][0] == "#" and len(layout.first_row(lines[above:])) != len(columns):
        above += 1
    return Header(tuple(columns), tuple(columns), layout, above)


def folded(name: str) -> str:
    """macOS and some exports write an accent as a character of its own, which `fold` would drop."""
    return fold(unicodedata.normalize("NFC", name))


def distinct(fields: Sequence[str]) -> list[str]:
    """A name for each field: the second `Amount` is `Amount_2`, and an unnamed third field `column_3`."""
    given = [field.strip() for field in fields]
    names, taken = dict[str, None](), set(given)
    for number, name in enumerate(given, 1):
        if not name or name in names:
            stem, first = (name, 2) if name else ("column", number)
            name = next(option for n in count(first) if (option := f"{stem}_{n}") not in taken)
            taken.add(name)
        names[name] = None
    return list(names)


def bind(fields: Sequence[str], columns: Sequence[str], aliases: Mapping[str, str]) -> tuple[str | None, ...]:
    """The column of each field. The exact name goes first, so `price` and `price %` can both be columns."""
    exact = {**aliases, **{column: column for column in columns}}
    alike = {folded(name): column for name, column in exact.items() if folded(name)}

    def column_of(name: str) -> str | None:
        return exact.get(name.strip()) or alike.get(folded(name))

    return tuple(
        column_of(own) or column_of(field) for field, own in zip(fields, distinct(fields), strict=True)
    )


def require_once(name: str, columns: Sequence[str | None]) -> None:
    if repeated := [column for column, times in Counter(columns).items() if column and times > 1]:
        free = next(each for n in count(2) if (each := f"{repeated[0]}_{n}") not in columns)
        raise AssayError(
            f"{name} has the column {', '.join(repeated)} more than once. Remove or rename one, or if they"
            f" are spelt alike, add {free} to the columns."
        )


def of_names(
    file: str,
    fields: Sequence[str],
    columns: Sequence[str],
    aliases: Mapping[str, str],
    optional: Collection[str] = (),
) -> Header:
    """For a format that names its fields itself. An empty JSON array has none to go by."""
    named = bind(fields, columns, aliases)
    if fields and (missing := [c for c in columns if c not in named and c not in optional]):
        raise AssayError(
            f"{file} has no column {', '.join(missing)}.\n"
            f"It has: {as_text(', '.join(fields), 500)}\n{_ADVICE}"
        )
    require_once(file, named)
    return Header(tuple(fields), named, Layout(), 0)


def margins(names: Sequence[str], rows: Iterable[list[str]], among: Collection[int]) -> frozenset[int]:
    """The unnamed fields that hold nothing, or are first and count the rows from 0, as pandas writes."""
    empty, firsts = {place for place in among if not names[place].strip()}, list[str]()
    may_count = 0 in among and fold(names[0]) in ("", "unnamed0")
    for row in rows if empty or may_count else ():
        if len(filled(row)) > 1 and len(firsts) < SEARCHED_LINES:
            firsts.append(row[0].strip())
        empty = {place for place in empty if place >= len(row) or not row[place].strip()}
        if not empty and len(firsts) == SEARCHED_LINES:
            break
    is_index = may_count and firsts == [*map(str, range(len(firsts)))]
    return frozenset(empty | ({0} if is_index else set()))


def _readings(layout: Layout, line: str) -> list[Layout]:
    """A program that changed the separator, or quoted the header, has quoted in the ordinary way."""
    resaved = replace(layout, quote='"', escape="")
    own = resaved if not layout.quote and line.startswith('"') else layout
    others = [replace(resaved, delimiter=s) for s in SEPARATORS if s != layout.delimiter and s in line]
    return [reading.padded_as(line) for reading in (own, *others)]


def _require_columns(name: str, header: Header, columns: Sequence[str], lines: list[str], start: int) -> None:
    found = set(header.columns)
    optional = header.layout.optional if any(found) else ()
    if missing := [column for column in columns if column not in found and column not in optional]:
        # A record may have a value that is a column's name. It must not be quoted as a header.
        if len(missing) == len(columns) or (len(missing) * 2 > len(columns) and is_data(header.fields)):
            first = as_text(next(line for line in lines if line.strip()).strip(), 100)
            raise MissingColumns(
                f"{name} has no header: none of its first {SEARCHED_LINES} lines names"
                f" {', '.join(columns)}.\nIt starts: {first}"
            )
        raise MissingColumns(
            f"{name} has no column {', '.join(missing)}.\n"
            f"Its header, on line {start + header.lines_above + 1},"
            f" has: {as_text(', '.join(field.strip() for field in header.fields), 500)}\n{_ADVICE}"
        )
    require_once(name, header.columns)


def _require_no_data_above(name: str, header: Header, lines: list[str], start: int) -> None:
    """Titles are skipped, but a file that was sorted with its header must not lose rows that way."""
    width = len(header.fields)
    for number, line in list(enumerate(lines, start + 1))[header.layout.titles : header.lines_above]:
        row = header.layout.first_row([line])
        if len(row) == width > 1 and len(filled(row)) >= min(width, 3) and len(filled(row)) > width / 2:
            raise AssayError(
                f"{name}, line {number}: this looks like data, but the header is below it,"
                f" on line {start + header.lines_above + 1}. Move the header to the top, or if those"
                f" lines are titles, give the layout titles={header.lines_above}."
            )
