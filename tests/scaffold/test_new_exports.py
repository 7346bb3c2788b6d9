"""Invented exports of banks, shops, surveys and loggers, and the files that follow them a day later."""

from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pytest
from generated import Generated, saved, xlsx

from assay import AssayError, CheckFailed

DAY = date(2024, 1, 13)
# Each has its own columns, so that one workbook can hold them all.
EXPORTS = {
    "units.csv": ("site,temp,wind\nname,°C,m/s\nx,1.5,3\n", [("x", 1.5, 3)]),
    "nameless.csv": ("probe,depth\n,fathoms\nx,1\n", [("x", 1)]),
    "ruled.csv": ("no,who\n--,----\n1,Al\n\n(1 rows affected)\n", [(1, "Al")]),
    "statement.csv": (
        "Item,,Sum\nOpening,,1.00\nCredits,,2.00\nClosing,,3.00\n\nOn,Payee,Paid,Left\n2024-01-13,x,2,3\n",
        [(DAY, "x", 2, 3)],
    ),
    "comments.csv": ("# w, x, y, z\nc1,c2,c3\n1,2,3\n4,5,6\n", [(1, 2, 3), (4, 5, 6)]),
    "spaced.csv": ('s1, s2\nx, "Al, Jr"\ny, "Bo"\n', [("x", "Al, Jr"), ("y", "Bo")]),
    "films.csv": ("film,stars\nHeat,3\nAlien: Covenant,\n", [("Alien: Covenant", None), ("Heat", 3)]),
    "gaps.csv": ("name,born\nAl,3\nMary Ann Lee,\n", [("Al", 3), ("Mary Ann Lee", None)]),
    "short.csv": ("a,b,c\nx,1,\ny,2\n", [("x", 1, None), ("y", 2, None)]),
    "spare.csv": ("d,e\nx,p,\ny,q,\n", [("x", "p"), ("y", "q")]),
    "people.csv": ("person,age\nAl,3\n\nBo,\n", [("Al", 3), ("Bo", None)]),
    "sums.csv": (
        "shop,sold\nA,1\nB,2\nSubtotal,3\nC,3\nSubtotal,3\nTotal,6\nAverage,2\n",
        [("A", 1), ("B", 2), ("C", 3)],
    ),
    "second.csv": ("d,label,v\n2024-01-13,A,1\n,Total,9\n", [(DAY, "A", 1)]),
    "bare.csv": ("till,taken\nA,1\nB,2\n,3\n", [("A", 1), ("B", 2)]),
    "gap.csv": ("desk,seats\nA,1\nB,2\n,4\n", [("A", 1), ("B", 2), (None, 4)]),
    "oil.csv": ("firm,wells\nTotal,7\nAcme,1\n", [("Acme", 1), ("Total", 7)]),
    "shop.csv": (
        'paid_at,logged,fee,mass\n2024-01-13 10:00:00 -0500,"2024-01-13 10:00:00,250",1.50 EUR,2 kg\n',
        [(datetime(2024, 1, 13, 15), datetime(2024, 1, 13, 10, 0, 0, 250000), Decimal("1.50"), 2)],
    ),
    "codes.csv": (
        "item,month,rowid\n4.00638E+12,2024.1,7\n4006381333931,2024.10,7\n",
        [("4.00638E+12", "2024.1", 7), ("4006381333931", "2024.10", 7)],
    ),
}


def test_only_records_reach_silver_and_all_of_them(tmp_path):
    book = Generated(tmp_path, {name: text for name, (text, _) in EXPORTS.items()}).run()
    assert {name: book.rows(name[:-4]) for name in EXPORTS} == {
        name: rows for name, (_, rows) in EXPORTS.items()
    }


def test_a_cell_is_read_by_its_type_whatever_is_said_of_the_text_files(tmp_path):
    file = openpyxl.Workbook()
    file.active.append(["sold", "weight", "account"])
    file.active.append([45304, 1.234, 1234567890123456])
    file.active["A2"].number_format = "dd.mm.yyyy"
    book = Generated(tmp_path, {"t.xlsx": saved(file)}, decimal="comma").run()
    assert book.rows("t") == [(DAY, 1.234, "1234567890123456")]


def test_a_later_file_is_read_or_refused_but_never_passed_over(tmp_path):
    files = {"cafe\u0301_1.csv": "cre\u0300me,n\n,kg\nx,1234.5\n", "old.7z": "", "README.txt": "Invented"}
    book = Generated(tmp_path, files).deliver({"café_2.csv": "crème;n;\n y ;2.5;\n"}).run()
    assert book.rows("cafe") == [("x", 1234.5), ("y", 2.5)]
    for name, content, message in [
        ("Sales March.csv", "crème,n\nz,1\n", "no table's pattern matches Sales March.csv.*ignore"),
        ("café_3.xls", "", "no table's pattern matches café_3.xls"),
        ("café_3.csv", "crème;n\nz;1.250\n", "café_3.csv, column n: '1.250'.*another locale.*by_locale"),
        ("café_3.csv", "crème,n\n,lb\nz,1\n", "not a valid number"),
        ("café_3.csv", "crème,n\nz,1\nTotal,2\n", "looks like a totals row"),
    ]:
        with pytest.raises((AssayError, CheckFailed), match=f"(?s){message}"):
            book.deliver({name: content}).run()
        (book.data / name).unlink()


def test_a_later_sheet_is_read_or_refused(tmp_path):
    sheets = {"Jan": [["a", "b"], ["x", 1]], "Notes": [["Invented"]], "Feb": [["a", "b"], ["y", 2]]}
    book = Generated(tmp_path, {"t.xlsx": xlsx(**sheets)})
    book.deliver({"t.xlsx": xlsx(**sheets, Mar=[["b", "a"], [3, "z"]], Why=[["Invented too"]])}).run()
    assert book.rows("t") == [("x", 1), ("y", 2), ("z", 3)]
    with pytest.raises(AssayError, match=r"(?s)t.xlsx \[Chart\] has no header.*Sheets\(ignore"):
        book.deliver({"t.xlsx": xlsx(**sheets, Chart=[["Drawn from", "Jan"]])}).run()


SURVEY = 'who,age\nName,How old are you?\n"{""id"":1}","{""id"":2}"\nx,30\n'
OPEN = {
    "a.csv": ("a;b\nx;01/02/2024\n", "column b.*--dates day-first", [("x", date(2024, 2, 1))]),
    "b.csv": ("a;c\nx;01/01/2024\n", "column c.*--dates", [("x", date(2024, 1, 1))]),
    "c.csv": ("a;d\nx;13.02.24\n", "column d.*two digits", [("x", date(2024, 2, 13))]),
    "d.csv": ("a;e\nx;1,234\n", "column e.*--decimal point", [("x", 1.234)]),
    "e.csv": ("a;f\nx;1.234\n", "column f.*--decimal comma", [("x", 1234)]),
    "f.csv": ("a;g\nx;é\n".encode("cp1252"), "line 2.*--encoding", [("x", "é")]),
    "g.csv": ("a;h\nx;é\n".encode("utf-16-le"), "--encoding", [("x", "é")]),
    "h.csv": (SURVEY, "How old.*--subheaders skip", [("x", 30)]),
    "i.csv": ("a,i\nx,1\nTotal,30\n", "'Total'.*--totals keep", [("Total", 30), ("x", 1)]),
    "j.csv": (
        "date,seen_at\n45304,45304.75\n2024-01-14,\n",
        "column date: '45304'.*--serial-dates 1900",
        [(DAY, datetime(2024, 1, 13, 18)), (date(2024, 1, 14), None)],
    ),
    "k.xlsx": (xlsx(A=[["k"], ["1.234"], ["1.250,5"]]), "'1.234'.*--decimal comma", [(1234,), (1250.5,)]),
}
SETTLED = {"dates": "day-first", "decimal": "comma", "encodings": ["f.*=cp1252", "g.*=utf-16-le"]}
SETTLED |= {"subheaders": "skip", "totals": "keep", "serial_dates": "1900"}
OTHERWISE = {"dates": "month-first", "decimal": "point", "subheaders": "keep", "totals": "skip"}


@pytest.mark.parametrize("name", OPEN)
def test_what_is_ambiguous_is_refused(tmp_path, name):
    content, message, _ = OPEN[name]
    with pytest.raises(AssayError, match=f"{name}.*{message}"):
        Generated(tmp_path, {name: content})
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_the_options_settle_it(tmp_path):
    book = Generated(tmp_path, {name: content for name, (content, *_) in OPEN.items()}, **SETTLED).run()
    assert {name: book.rows(name[0]) for name in OPEN} == {name: rows for name, (*_, rows) in OPEN.items()}


def test_the_options_settle_it_the_other_way(tmp_path):
    files = {name: OPEN[name][0] for name in ("a.csv", "d.csv", "h.csv", "i.csv", "j.csv")}
    book = Generated(tmp_path, files, serial_dates="1904", **OTHERWISE).run()
    assert [book.rows(table) for table in "adi"] == [[("x", date(2024, 1, 2))], [("x", 1234)], [("x", 1)]]
    assert len(book.rows("h")) == 3
    assert book.rows("j")[1][0] == date(2028, 1, 14)


def test_a_header_in_doubt_is_refused_until_its_line_is_given(tmp_path):
    for content, message in [
        ("A1,13 Jan 2024\nA2,14 Jan 2024\n", "line 1: this looks like data"),
        (
            "Report,Sales\nFrom,Shop A\n\nitem,n\nTea,1\n",
            "line 4 looks like a header, and so does a line above",
        ),
    ]:
        with pytest.raises(AssayError, match=f"t.csv.*{message}.*--header-line"):
            Generated(tmp_path, {"t.csv": content})
    assert Generated(tmp_path, header_lines=["4"]).run().rows("t") == [("Tea", 1)]
