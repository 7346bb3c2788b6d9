"""How a publisher writes its delimited files."""

import codecs
import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace

from assay.checks.model import several
from assay.core.errors import AssayError
from assay.sources.files.limits import LONGEST_ROW

Row = tuple[int, list[str], int]  # its first line, its fields, and the line after it
# For a delimiter of several characters, which csv does not take. No decoded text holds it.
_STAND_IN = "\udfff"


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
    second_table: str = "refuse"  # or "skip" or "rows", with footnotes, for another table below this one
    optional: Sequence[str] = ()  # columns that a file may lack, and that are NULL for its rows

    def __post_init__(self) -> None:
        if not self.delimiter or len(self.quote) > 1 or len(self.escape) > 1:
            raise AssayError("A layout has a delimiter, and its quote and escape are one character or none.")
        if set(self.delimiter) & {"\r", "\n", self.quote, self.escape}:
            raise AssayError("A delimiter cannot hold a line break, the quote or the escape.")
        part = self.part
        if part and not (isinstance(part, list | tuple) and len(part) == 2 and 1 <= part[0] <= part[1]):
            raise AssayError(
                f"part is a table's place and the number of tables, such as (2, 3), not {part!r}."
            )
        object.__setattr__(self, "part", tuple(part))
        object.__setattr__(self, "optional", several(self.optional))
        if self.second_table not in ("rows", "skip", "refuse"):
            raise AssayError('second_table is "rows", "skip" or "refuse".')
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

    def rows(self, lines: Iterable[str], first: int = 1, *, strict: bool = True) -> Iterator[Row]:
        """By Python's csv. `first` is the first line's number. Unless `strict`, they end at a fault."""
        csv.field_size_limit(max(LONGEST_ROW, csv.field_size_limit()))
        is_long = len(self.delimiter) > 1
        if self.escape and self.null.startswith(self.escape):
            lines = map(self._with_null_escaped, lines)
        if self.delimiter == " " and self.padded:
            lines = (line.rstrip(" \r\n") + "\n" for line in lines)
        reader = csv.reader(
            (line.replace(self.delimiter, _STAND_IN) for line in lines) if is_long else lines,
            delimiter=_STAND_IN if is_long else self.delimiter,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape or None,
            skipinitialspace=self.padded,
            strict=strict,
        )
        line = first
        with nullcontext() if strict else suppress(csv.Error):
            for row in reader:
                own = [field.replace(_STAND_IN, self.delimiter) for field in row] if is_long else row
                yield line, own, first + reader.line_num
                line = first + reader.line_num

    def first_row(self, lines: Iterable[str]) -> list[str]:
        """Nothing if an open quote swallows the lines below."""
        return next((row for _, row, _ in self.rows(lines, strict=False)), [])

    def _with_null_escaped(self, line: str) -> str:
        """The reader would take the backslash of \\N for an escape, and leave the letter N."""
        if self.escape not in line:
            return line
        parts = line.split(self.escape * 2)
        return (self.escape * 2).join([part.replace(self.null, self.escape + self.null) for part in parts])
