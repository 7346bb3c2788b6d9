"""A spreadsheet's cells as text. python-calamine reads xlsx, xlsm, xlsb, xls and ods alike."""

import datetime as dt
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from assay.core.errors import AssayError
from assay.core.formatting import as_text
from assay.sources.files import archives, limits
from assay.sources.files.archives import File
from assay.sources.spreadsheets import cell_formats

Grid = list[list[str]]


@dataclass(frozen=True)
class Area:
    """A table that a sheet declares, with its header. Rows and columns are counted from 0."""

    name: str
    rows: range
    columns: range


class Spreadsheet:
    def __init__(self, file: File) -> None:
        from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        with archives.open_bytes(*file) as stream:
            data = stream.read()
        self.name, self.formats = file.name, cell_formats.of(file.name, data)
        self.has_tables = isinstance(self.formats, cell_formats.Xlsx) and self.formats.has_tables
        self.book = CalamineWorkbook.from_filelike(io.BytesIO(data), load_tables=self.has_tables)
        sheets = [sheet for sheet in self.book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        self.sheets = [sheet.name for sheet in sheets]
        self.visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]

    def grid(self, name: str) -> Grid:
        """From the cell A1 to the last that is used."""
        has_merges = not isinstance(self.formats, cell_formats.Ods)
        sheet = self.book.get_sheet_by_name(name, load_merged_cells=has_merges)
        limits.require_columns(f"{self.name} [{name}]", sheet.width)
        if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > limits.MOST_CELLS:
            raise AssayError(f"{self.name} [{name}] spans more than {limits.MOST_CELLS:,} cells, the limit.")
        values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        grid = [[value if type(value) is str else _text(value) for value in row] for row in values]
        for row, column, shown in self.formats.shown(name) if self.formats else ():
            grid[row][column] = shown
        merges = (
            self.formats.merges(name)
            if isinstance(self.formats, cell_formats.Ods)
            else sheet.merged_cell_ranges
        )
        for (top, left), (bottom, _) in merges:
            # A label holds for each row that it spans. An amount would be counted again in each.
            if sheet.start and top < len(grid) and left < len(grid[top]):
                is_label = left == sheet.start[1] or not isinstance(values[top][left], int | float)
                for below in grid[top + 1 : bottom + 1] if is_label else ():
                    below[left] = grid[top][left]
        return grid

    def declared(self, name: str) -> list[Area]:
        names = self.book.table_names if self.has_tables else None
        tables = [self.book.get_table_by_name(table) for table in names or ()]
        return [
            Area(t.name, range(max(t.start[0] - 1, 0), t.end[0] + 1), range(t.start[1], t.end[1] + 1))
            for t in tables
            if t.sheet == name and t.start and t.end
        ]


@contextmanager
def opened(file: File) -> Iterator[Spreadsheet]:
    from python_calamine import CalamineError

    try:
        yield Spreadsheet(file)
    except (CalamineError, zipfile.BadZipFile, zlib.error, KeyError, ValueError, SyntaxError) as error:
        raise AssayError(
            f"{file.name} is damaged, too large, has a password, or is no spreadsheet:"
            f" {as_text(str(error), 200)}."
        ) from None


def _text(value: Any) -> str:
    kind = type(value)  # a match statement takes several times as long
    if kind is float:
        # 15 digits are a spreadsheet's precision; further ones are left over from arithmetic.
        return str(int(value)) if value.is_integer() and abs(value) <= 2**53 else f"{value:.15g}"
    if kind is dt.datetime:
        return str(value).removesuffix(" 00:00:00")
    if kind in (int, dt.date, dt.time, dt.timedelta):
        return str(value)
    return str(value).lower() if kind is bool else value.value  # an error, such as #N/A
