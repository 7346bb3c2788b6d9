"""The slow path: Python's csv rewrites what DuckDB cannot read, or names the line that is wrong."""

import csv
from dataclasses import replace
from itertools import islice
from pathlib import Path

from assay.display import as_text, counted
from assay.errors import AssayError
from assay.sources import archives
from assay.sources.header import Header
from assay.sources.layout import Layout


def is_needed(path: Path, header: Header) -> bool:
    """Whether it is known beforehand that DuckDB would fail or misread. It miscounts lines to skip."""
    layout = header.layout
    is_plain = layout.encoding == "utf-8" and not layout.escape and not header.lines_above
    return not is_plain or archives.compression(path.name) == ".bz2"


def copy(path: Path, header: Header, target: Path) -> Header:
    """Write the file again as ordinary, uncompressed CSV, and return the header of the copy."""
    layout, width = header.layout, len(header.fields)
    with (
        archives.open_text(path, layout.encoding) as file,
        target.open("w", encoding="utf-8", newline="") as tidy,
    ):
        rows = layout.reader(islice(file, header.lines_above, None))
        writer = csv.writer(tidy, quoting=csv.QUOTE_ALL)
        lines_done = 0

        def place() -> str:
            return f"{path.name}, line {header.lines_above + lines_done + 1}"

        try:
            for row in rows:
                if len(row) == width:
                    writer.writerow(row)
                elif "".join(row).strip():
                    # Damage garbles lines well before the checksum is reached, and is the better message.
                    archives.verify(path, path.name)
                    shown = as_text(layout.delimiter.join(row))
                    raise AssayError(f"{place()}: {counted(len(row), 'field')}, not {width}.\n{shown}")
                lines_done = rows.line_num
        except UnicodeEncodeError:
            archives.verify(path, path.name)
            raise archives.wrong_encoding(place(), layout.encoding) from None
        except csv.Error as error:
            raise AssayError(
                f"{place()}: a quote is not closed where its field ends, or the field is too long ({error})."
            ) from None
    return replace(header, layout=Layout(null=layout.null), lines_above=0)
