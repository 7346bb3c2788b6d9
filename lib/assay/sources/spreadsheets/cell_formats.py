"""What python-calamine does not tell of a cell: zeros that only its format shows, and a result never saved.

The format 00000 is how a spreadsheet keeps the zeros of a postcode.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from assay.core.errors import AssayError
from assay.sources.files import limits

Shown = tuple[int, int, str]  # a cell's row and column, from 0, and its text
Corner = tuple[int, int]
_ZEROS = re.compile("00+")
_XLS_MARK = b"\xd0\xcf\x11\xe0"
# A formula with no value after it, or a whole number that a float may not hold.
_NEEDS_A_LOOK = re.compile(rb"f(?:>|[^<>]*/>)\s*(?:<(?:\w+:)?v\s*(?:/>|></)|</(?:\w+:)?c>)")
_LONG_NUMBER = re.compile(rb"v>-?\d{16,}<")


def of(name: str, data: bytes) -> "Xlsx | Ods | Xls | None":
    if data.startswith(_XLS_MARK):
        return Xls(data)
    archive = zipfile.ZipFile(io.BytesIO(data))
    limits.require_unpacked_size(name, len(data), sum(member.file_size for member in archive.infolist()))
    if "xl/workbook.xml" in archive.namelist():
        return Xlsx(name, archive)
    return Ods(archive) if "content.xml" in archive.namelist() else None


def _attribute(element: Element, name: str, default: str = "") -> str:
    """In any namespace, since each of these formats has had several."""
    return next((value for key, value in element.items() if key.rpartition("}")[2] == name), default)


def _elements(xml: bytes, name: str) -> Iterator[Element]:
    """Each is emptied after its turn, so that a large sheet is never held whole."""
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if element.tag.rpartition("}")[2] == name:
            yield element
            element.clear()


class Xlsx:
    def __init__(self, name: str, archive: zipfile.ZipFile) -> None:
        self.name, self.archive, members = name, archive, archive.namelist()
        self.has_tables = any("/tables/" in member for member in members)
        links = _elements(archive.read("xl/_rels/workbook.xml.rels"), "Relationship")
        paths = {link.get("Id"): posixpath.join("/xl", link.get("Target", ""))[1:] for link in links}
        sheets = _elements(archive.read("xl/workbook.xml"), "sheet")
        self.paths = {sheet.get("name"): paths[_attribute(sheet, "id")] for sheet in sheets}
        styles = ElementTree.fromstring(
            archive.read("xl/styles.xml") if "xl/styles.xml" in members else "<a/>"
        )
        codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")}
        by_style = enumerate(codes.get(each.get("numFmtId"), "") for each in styles.iterfind("{*}cellXfs/*"))
        self.digits = {str(style): len(code) for style, code in by_style if _ZEROS.fullmatch(code)}

    def shown(self, sheet: str) -> Iterator[Shown]:
        xml = self.archive.read(self.paths[sheet])
        if not (self.digits or _NEEDS_A_LOOK.search(xml) or _LONG_NUMBER.search(xml)):
            return
        row = -1
        for cells in _elements(xml, "row"):
            row, column = int(cells.get("r", row + 2)) - 1, -1
            for cell in cells:
                column = _column(cell.get("r", "")) if cell.get("r") else column + 1
                if cell.get("t", "n") != "n":
                    continue
                value, digits = cell.findtext("{*}v", ""), self.digits.get(cell.get("s", "0"), 0)
                if not value and cell.find("{*}f") is not None:
                    raise AssayError(
                        f"{self.name} [{sheet}], cell {cell.get('r')}: the formula was saved without its"
                        " result. Open the file in a spreadsheet program and save it."
                    )
                if (digits or len(value) > 15) and (whole := re.fullmatch(r"(-?\d+)(\.0)?", value)):
                    yield row, column, whole[1].zfill(digits)


def _column(reference: str) -> int:
    number = 0
    for letter in reference.rstrip("0123456789"):
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1


class Xls:
    def __init__(self, data: bytes) -> None:
        self.data = data

    def shown(self, sheet: str) -> Iterator[Shown]:
        import xlrd

        try:
            book = xlrd.open_workbook(file_contents=self.data, formatting_info=True, logfile=io.StringIO())
        except (xlrd.XLRDError, xlrd.compdoc.CompDocError, AssertionError) as error:
            raise ValueError(error) from None
        zeros = {
            key: len(f.format_str)
            for key, f in book.format_map.items()
            if _ZEROS.fullmatch(f.format_str or "")
        }
        for row, cells in enumerate(book.sheet_by_name(sheet).get_rows() if zeros else ()):
            for column, cell in enumerate(cells):
                digits = zeros.get(book.xf_list[cell.xf_index].format_key)
                if digits and cell.ctype == xlrd.XL_CELL_NUMBER and cell.value % 1 == 0:
                    yield row, column, str(int(cell.value)).zfill(digits)


class Ods:
    """Each cell comes with the text that it shows. Only the cells that matter here are kept."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.padded: dict[str, list[Shown]] = {}
        self.merged: dict[str, list[tuple[Corner, Corner]]] = {}
        xml = archive.read("content.xml")
        for sheet in _elements(xml, "table") if re.search(rb"p>0\d+<|rows-spanned", xml) else ():
            name, rows = _attribute(sheet, "name"), range(0)
            for cells in sheet.iterfind(".//{*}table-row"):
                rows, columns = _following(rows, cells, "number-rows-repeated"), range(0)
                for cell in cells:
                    columns = _following(columns, cell, "number-columns-repeated")
                    self._note(name, cell, rows, columns)

    def _note(self, sheet: str, cell: Element, rows: range, columns: range) -> None:
        text = cell.findtext("{*}p", "")
        if re.fullmatch(r"0\d+", text) and _attribute(cell, "value") == text.lstrip("0"):
            self.padded.setdefault(sheet, []).extend(
                (row, column, text) for row in rows for column in columns
            )
        if (height := int(_attribute(cell, "number-rows-spanned", "1"))) > 1:
            corners = (rows.start, columns.start), (rows.start + height - 1, columns.start)
            self.merged.setdefault(sheet, []).append(corners)

    def shown(self, sheet: str) -> Iterator[Shown]:
        return iter(self.padded.get(sheet, ()))

    def merges(self, sheet: str) -> list[tuple[Corner, Corner]]:
        return self.merged.get(sheet, [])


def _following(before: range, element: Element, repeats: str) -> range:
    return range(before.stop, before.stop + int(_attribute(element, repeats, "1")))
