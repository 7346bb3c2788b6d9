"""How a publisher writes its delimited files."""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from assay.core.errors import AssayError
from assay.sources.limits import LONGEST_ROW

_STAND_IN = "\udfff"  # for a delimiter of several characters; no decoded text holds it


@dataclass(frozen=True)
class Layout:
    """The default is ordinary CSV. `quote=""` turns quoting off; a field equal to `null` is NULL."""

    delimiter: str = ","
    quote: str = '"'
    null: str = ""
    escape: str = ""
    encoding: str = "utf-8"
    footnotes: bool = False  # whether notes below the last row are skipped
    slack: int = 0  # how many empty fields a row may lack at its end, or have to spare
    padded: bool = False  # whether spaces after a delimiter belong to it
    titles: int = 0  # how many lines above the header are titles even if they look like rows
    header: bool = True  # False if the file has none, and its fields are the columns in their order
    part: Sequence[int] = ()  # (2, 3) for the second of three tables in each file
    always_quoted: bool = False  # whether a quote between tabs or bars opens a field, whatever comes of it

    def __post_init__(self) -> None:
        if not self.delimiter or len(self.quote) > 1 or len(self.escape) > 1:
            raise AssayError("A layout has a delimiter, and its quote and escape are one character or none.")
        if set(self.delimiter) & {"\r", "\n", self.quote, self.escape}:
            raise AssayError("A delimiter cannot hold a line break, the quote or the escape.")
        object.__setattr__(self, "part", checked_part(self.part))
        try:
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name.removesuffix("-sig"))
        except LookupError:
            raise AssayError(f"There is no encoding {self.encoding!r}. Try 'cp1252' or 'utf-16'.") from None

    @property
    def may_have_stray_quotes(self) -> bool:
        """Commas and semicolons come with quoting. Programs that write tabs or bars often know none."""
        return bool(self.quote) and not self.always_quoted and self.delimiter not in (",", ";", " ")

    def padded_as(self, header: str) -> "Layout":
        """A header with a space after every delimiter shows that the rows have one too."""
        line = header.rstrip().rstrip(self.delimiter)
        return replace(
            self, padded=self.padded or 0 < line.count(self.delimiter) == line.count(f"{self.delimiter} ")
        )

    def reader(self, lines: Iterable[str], *, strict: bool = True) -> Any:
        """Python's csv reader for this layout."""
        csv.field_size_limit(max(LONGEST_ROW, csv.field_size_limit()))
        if self.escape and self.null.startswith(self.escape):
            # The reader would take the backslash of \N for an escape, and leave the letter N.
            pairs = {self.escape * 2: self.escape * 2, self.null: self.escape + self.null}
            pattern = re.compile("|".join(map(re.escape, pairs)))
            lines = (pattern.sub(lambda found: pairs[found[0]], line) for line in lines)
        if self.delimiter == " " and self.padded:
            lines = (line.rstrip(" \r\n") + "\n" for line in lines)
        if len(self.delimiter) > 1:
            return _LongDelimiterReader(self, lines, strict)
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape or None,
            skipinitialspace=self.padded,
            strict=strict,
        )


class _LongDelimiterReader:
    """Python's csv takes a delimiter of one character only."""

    def __init__(self, layout: Layout, lines: Iterable[str], strict: bool) -> None:
        self.delimiter = layout.delimiter
        shortened = (line.replace(self.delimiter, _STAND_IN) for line in lines)
        self.rows = replace(layout, delimiter=_STAND_IN, null="").reader(shortened, strict=strict)

    @property
    def line_num(self) -> int:
        return self.rows.line_num

    def __iter__(self) -> Iterator[list[str]]:
        return self

    def __next__(self) -> list[str]:
        return [field.replace(_STAND_IN, self.delimiter) for field in next(self.rows)]


def checked_part(part: Sequence[int]) -> tuple[int, ...]:
    if part and not (isinstance(part, list | tuple) and len(part) == 2 and 1 <= part[0] <= part[1]):
        raise AssayError(f"part is a table's place and the number of tables, such as (2, 3), not {part!r}.")
    return tuple(part)
