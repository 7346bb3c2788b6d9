"""The slow path: Python's csv rewrites what DuckDB cannot read, or names the line that is wrong."""

import csv
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from assay.core.errors import AssayError
from assay.core.formatting import as_text, counted
from assay.sources import archives, footnotes
from assay.sources.header import Header
from assay.sources.layout import Layout


def is_needed(path: Path, header: Header) -> bool:
    """Whether it is known beforehand that DuckDB would fail or misread. It miscounts lines to skip."""
    layout = header.layout
    is_plain = layout.encoding == "utf-8" and not (
        layout.escape or layout.slack or layout.padded or header.lines_above
    )
    is_plain &= not {"\r", "\n"} & set("".join(header.fields))  # DuckDB would take that for the line end
    if not is_plain or archives.compression(path.name) == ".bz2":
        return True
    return layout.footnotes and footnotes.are_likely(path, layout, len(header.fields))


def copy(path: Path, header: Header, target: Path) -> tuple[Header, list[str]]:
    """Write the file again as ordinary, uncompressed CSV, and return the copy's header and what it lacks."""
    layout, width = header.layout, len(header.fields)
    with (
        archives.open_text(path, layout.encoding) as file,
        target.open("w", encoding="utf-8", newline="") as tidy,
    ):
        rows = layout.reader(islice(file, header.lines_above, None))
        writer = csv.writer(tidy, quoting=csv.QUOTE_ALL)
        lines_done = line = 0
        notes: list[footnotes.Numbered] = []

        def numbered() -> Iterator[footnotes.Numbered]:
            nonlocal lines_done
            for row in rows:
                yield lines_done, row
                lines_done = rows.line_num

        def place(lines_before: int) -> str:
            return f"{path.name}, line {header.lines_above + lines_before + 1}"

        try:
            for line, row in footnotes.above(numbered(), width, notes) if layout.footnotes else numbered():
                if not line:
                    writer.writerow(" ".join(name.splitlines()) for name in row)
                elif len(row) == width:
                    writer.writerow(row)
                elif row and abs(len(row) - width) <= layout.slack and not "".join(row[width:]).strip():
                    writer.writerow([*row, *[layout.null] * layout.slack][:width])
                elif "".join(row).strip():
                    # Damage garbles lines well before the checksum is reached, and is the better message.
                    archives.verify(path, path.name)
                    shown = as_text(layout.delimiter.join(row))
                    raise AssayError(f"{place(line)}: {counted(len(row), 'field')}, not {width}.\n{shown}")
        except UnicodeEncodeError:
            archives.verify(path, path.name)
            raise archives.WrongEncoding(place(line), layout.encoding) from None
        except csv.Error as error:
            raise AssayError(
                f"{place(lines_done)}: a quote is not closed where its field ends,"
                f" or the field is too long ({error})."
            ) from None
    skipped = [f"{place(notes[0][0])}: skipped {counted(len(notes), 'footnote')}."] if notes else []
    return replace(header, layout=Layout(null=layout.null), lines_above=0), skipped
