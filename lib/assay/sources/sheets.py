"""Loading the sheets of xlsx files. Each is written out as CSV, and read as any other CSV is."""

import csv
import datetime as dt
import io
import re
import warnings
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from zipfile import BadZipFile

from assay.core.errors import AssayError, nearest
from assay.core.formatting import as_text
from assay.sources import archives, delimited
from assay.sources.header import MissingColumns
from assay.sources.layout import Layout
from assay.sources.target import Loaded, Target

LAYOUT = Layout(footnotes=True)


@dataclass(frozen=True)
class Sheets:
    """The sheets that hold a table: those of `names` that a file has, or else all its visible ones."""

    names: Sequence[str] = ()
    ignore: Sequence[str] = ()
    titles: int = 0  # as in `Layout`

    def __post_init__(self) -> None:
        if isinstance(self.ignore, str):
            raise AssayError(f"ignore is a list of sheets, as in ignore=[{self.ignore!r}].")


def load(target: Target, layout: Sheets, **options: Any) -> Loaded:
    """A row's file is given with its sheet, as in `sales.xlsx [March]`."""
    (folder := target.scratch / "sheets").mkdir()
    copies = [copy for path in target.paths for copy in as_csv(path, layout, folder).values()]
    try:
        return delimited.load(replace(target, paths=copies), replace(LAYOUT, titles=layout.titles), **options)
    except MissingColumns as error:
        raise AssayError(
            f"{error}\nIf that sheet is no part of {target.table}, name it in Sheets(ignore=[…])."
        ) from None


def as_csv(path: Path, layout: Sheets, folder: Path) -> dict[str, Path]:
    """Write the sheets that are not empty into `folder`, with a line for each row."""
    try:
        from openpyxl import load_workbook
    except ImportError:
        raise AssayError(
            f"Reading {path.name} takes Assay's extra xlsx. Install it with: pip install openpyxl"
        ) from None
    with archives.open_bytes(path, path.name) as file:
        data = file.read()
    names, copies = [layout.names] if isinstance(layout.names, str) else layout.names, {}
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            values, formulas = (
                load_workbook(io.BytesIO(data), read_only=True, data_only=only) for only in (True, False)
            )
            visible = [sheet.title for sheet in values.worksheets if sheet.sheet_state == "visible"]
            wanted = [name for name in names if name in values.sheetnames] if names else visible
            if names and not wanted:
                raise AssayError(f"{path.name} has no sheet {names[0]!r}. {nearest(names[0], visible)}")
            for name in (name for name in wanted if name not in layout.ignore):
                copy = folder / "{} [{}]".format(path.name, re.sub(r'[<>:"/\\|?*]', "_", name))
                if _write(_rows(copy.name, values[name], formulas[name]), copy):
                    copies[name] = copy
    except (BadZipFile, zlib.error, KeyError, ValueError, SyntaxError, OSError) as error:
        if getattr(error, "errno", None):  # the disk's fault, not the file's
            raise
        raise AssayError(
            f"{path.name} is damaged, has a password, or is not an xlsx file: {as_text(str(error), 200)}."
        ) from None
    if not copies:
        raise AssayError(f"{path.name} is empty: it has not even a header.")
    return copies


def _rows(place: str, values: Any, formulas: Any) -> Iterator[list[str]]:
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # some programs state a size that leaves rows out
    for cells, written in zip(values.iter_rows(), formulas.iter_rows(), strict=True):
        for cell, formula in zip(cells, written, strict=True):
            if formula.data_type == "f" and cell.value is None and cell.data_type == "n":
                raise AssayError(
                    f"{place}, cell {formula.coordinate}: the formula was saved without its result."
                    " Open the file in a spreadsheet program and save it."
                )
        yield [_text(cell) for cell in cells]


def _text(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case dt.datetime() if value.time() == dt.time():
            return str(value.date())
        case int() | float() if isinstance(value, int) or (value % 1 == 0 and abs(value) < 1e15):
            # The format 00000 is how a spreadsheet keeps the zeros of a postcode.
            return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
        case float():
            return f"{value:.15g}"  # a spreadsheet's precision; further digits are left over from arithmetic
    return str(value)


def _write(rows: Iterator[list[str]], target: Path) -> bool:
    """Columns that are empty from top to bottom are the sheet's margins. False if there is no other."""
    used: set[int] = set()
    with TemporaryFile("w+", encoding="utf-8", newline="", dir=target.parent) as ragged:
        writer = csv.writer(ragged)
        for row in rows:
            used.update(place for place, text in enumerate(row) if text.strip())
            writer.writerow(row)
        ragged.seek(0)
        places = sorted(used)
        with target.open("w", encoding="utf-8", newline="") as file:
            even = ([row[p] if p < len(row) else "" for p in places] for row in LAYOUT.reader(ragged))
            csv.writer(file).writerows(even)
    return bool(used)
