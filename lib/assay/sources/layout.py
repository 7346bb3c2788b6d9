"""How a publisher writes its delimited files."""

import codecs
import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from assay.core.errors import AssayError

LONGEST_ROW = 2_000_000  # DuckDB's own limit, in bytes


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

    def __post_init__(self) -> None:
        if len(self.delimiter) != 1 or len(self.quote) > 1 or len(self.escape) > 1:
            raise AssayError("A layout's delimiter is one character, and its quote and escape one or none.")
        try:
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name.removesuffix("-sig"))
        except LookupError:
            raise AssayError(f"There is no encoding {self.encoding!r}. Try 'cp1252' or 'utf-16'.") from None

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
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape or None,
            skipinitialspace=self.padded,
            strict=strict,
        )
