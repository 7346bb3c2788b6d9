"""Invented spreadsheets, through the notebooks that `assay new` writes."""

import io

import openpyxl
import pytest
import xlwt
from generated import Generated, saved, skipped, xlsx, zipped
from openpyxl.worksheet.table import Table

from assay import AssayError

SPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
)
ODS = f"""<d {SPACES}><office:body><office:spreadsheet>
<table:table table:name="A">{{}}</table:table></office:spreadsheet></office:body></d>"""


def ods(rows):
    def cell(text):
        kind = f'"float" office:value="{int(text)}"' if text.isdigit() else '"string"'
        return f"<table:table-cell office:value-type={kind}><text:p>{text}</text:p></table:table-cell>"

    content = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<m/>", "content.xml": ODS.format(content)})


def test_each_kind_of_spreadsheet_keeps_a_postcodes_zeros(tmp_path):
    new, old = openpyxl.Workbook(), xlwt.Workbook()
    new.active.append(["a", "b"])
    new.active.append(["x", 1067])
    new.active["B2"].number_format = "00000"
    sheet = old.add_sheet("A")
    for row, column, value in [(0, 0, "a"), (0, 1, "b"), (1, 0, "y"), (1, 1, 1068)]:
        sheet.write(row, column, value, xlwt.easyxf(num_format_str="00000"))
    files = {"t.xlsx": saved(new), "t.xls": saved(old), "t.ods": ods([["a", "b"], ["z", "01069"]])}
    assert Generated(tmp_path, files).run().rows("t") == [("x", "01067"), ("y", "01068"), ("z", "01069")]


def test_the_tables_of_a_sheet(tmp_path):
    file = openpyxl.Workbook()
    declared, beside, merged = file.active, file.create_sheet("Beside"), file.create_sheet("Merged")
    for row in [["Made by", "us", "today"], ["a", "b", "c", "d"], ["x", 1, "p", 7], ["y", 2]]:
        declared.append(row)
    declared.add_table(Table(displayName="Sales", ref="A2:B3"))
    declared.add_table(Table(displayName="Rates", ref="C2:D3"))
    for row in [["e", "f", None, "g", "h"], ["x", 1, None, "p", 7], ["y", 2]]:
        beside.append(row)
    for row in [["region", "shop", "rent"], ["North", "x", 9], [None, "y"]]:
        merged.append(row)
    merged.merge_cells("A2:A3")
    merged.merge_cells("C2:C3")
    book = Generated(tmp_path, {"t.xlsx": saved(file)}).run()
    assert book.rows("sales") == book.rows("beside") == [("x", 1), ("y", 2)]
    assert book.rows("rates") == book.rows("beside_2") == [("p", 7)]
    assert book.rows("merged") == [("North", "x", 9), ("North", "y", None)]
    assert skipped(book, "sales") == [(1, "Made by,us,today", "outside the table")]


def test_options_for_one_sheet(tmp_path):
    file = xlsx(Bare=[["x", 1]], Late=[["p", "q"], ["a", "b"], ["y", 2]], Junk=[[1, 2], [3]])
    options = {"columns": ["Bare=c,d"], "header_lines": ["t.xlsx[Late]=2"], "ignore": ["Junk"]}
    book = Generated(tmp_path, {"t.xlsx": file}, **options).run()
    assert (book.rows("bare"), book.rows("late")) == ([("x", 1)], [("y", 2)])


@pytest.mark.parametrize("name", ["sales.xlsx", "sales_2.xlsx"])
def test_hiding_a_sheet_does_not_drop_its_rows_unasked(tmp_path, name):
    months = {month: [["id", "amount"], [number, 5]] for number, month in enumerate(["Jan", "Feb"], 1)}
    book = Generated(tmp_path, {"sales.xlsx": xlsx(**months)}).run()
    tidied = openpyxl.load_workbook(book.data / "sales.xlsx")
    tidied["Jan"].sheet_state, tidied.active = "hidden", 1
    (book.data / "sales.xlsx").unlink()
    with pytest.raises(AssayError, match=rf"{name} \[Jan\] is hidden now"):
        book.deliver({name: saved(tidied)}).run()
    book.edit("10_bronze", r"Sheets\(", "Sheets(hidden=True, ")
    book.edit("10_bronze", r"publish\(\)", f"publish(accept_changes={name != 'sales.xlsx'})")
    assert book.run().rows("sales") == [(1, 5), (2, 5)]


def test_a_sheet_may_be_hidden_in_a_later_copy_while_its_rows_are_in_the_first(tmp_path):
    months = {month: [["id", "amount"], [number, 5]] for number, month in enumerate(["Jan", "Feb"], 1)}
    book = Generated(tmp_path, {"sales_1.xlsx": xlsx(Jan=months["Jan"])}, history=True).run()
    tidied = openpyxl.load_workbook(io.BytesIO(xlsx(**months)))
    tidied["Jan"].sheet_state, tidied.active = "hidden", 1
    assert book.deliver({"sales_2.xlsx": saved(tidied)}).run().query("SELECT id FROM silver.sales") == [
        (1,),
        (2,),
    ]
