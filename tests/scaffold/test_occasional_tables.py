"""A sheet or a JSON array that only some of the monthly files have."""

import json

import pytest
from generated import Generated, xlsx

from assay import AssayError
from assay.cli import main


def month(number, kind, *tables):
    rows = {
        "orders": [{"order_id": 10 * number + n, "amount": n + 0.5} for n in range(3)],
        "returns": [{"return_id": number, "reason": "torn", "pieces": 1}],
    }
    if kind == "json":
        return {f"sales_2024-0{number}.json": json.dumps({table: rows[table] for table in tables})}
    sheets = {table: [[*rows[table][0]], *([*row.values()] for row in rows[table])] for table in tables}
    return {f"sales_2024-0{number}.xlsx": xlsx(**sheets)}


def returns(book):
    return [id_ for (id_,) in book.run().query("SELECT return_id FROM silver.returns ORDER BY 1")]


@pytest.mark.parametrize("history", [False, True])
@pytest.mark.parametrize("kind", ["xlsx", "json"])
def test_it_is_read_from_every_later_file_that_has_it(tmp_path, kind, history):
    book = Generated(
        tmp_path, month(1, kind, "orders") | month(2, kind, "orders", "returns"), history=history
    )
    assert returns(book) == [2]
    assert returns(book.deliver(month(3, kind, "orders"))) == [2]
    assert returns(book.deliver(month(4, kind, "orders", "returns"))) == [2, 4]


def test_an_error_in_the_place_of_all_arrays_is_still_refused(tmp_path):
    book = Generated(tmp_path, month(1, "json", "orders") | month(2, "json", "orders", "returns"))
    book.edit("10_bronze", 'under="orders"', 'under="orders", required=False')
    with pytest.raises(AssayError, match="sales_2024-03.json has no array"):
        book.deliver({"sales_2024-03.json": '{"error": "no access"}'}).run()


@pytest.mark.parametrize("kind", ["xlsx", "json"])
def test_where_every_first_file_had_it_its_absence_is_asked_about(tmp_path, kind):
    book = Generated(tmp_path, month(1, kind, "orders", "returns"))
    with pytest.raises(AssayError, match=f"sales_2024-02.{kind} has no (.|\n)* required=False"):
        book.deliver(month(2, kind, "orders")).run()


def test_the_sheets_beside_it_may_be_named_for_their_months(tmp_path):
    orders, back = [["order_id", "amount"], [1, 2.5]], [["return_id", "reason", "pieces"], [2, "torn", 1]]
    book = Generated(
        tmp_path, {"sales_1.xlsx": xlsx(Jan=orders), "sales_2.xlsx": xlsx(Feb=orders, Returns=back)}
    )
    assert returns(book.deliver({"sales_3.xlsx": xlsx(Mar=[orders[0], [3, 4.5]])})) == [2]
    namesakes = {"returns ": [back[0], [3, "late", 1]], "Returns (2)": [back[0], [4, "late", 1]]}
    with pytest.raises(AssayError, match=r"returns  and Returns \(2\), and one may be a copy"):
        book.deliver({"sales_4.xlsx": xlsx(Apr=[orders[0], [4, 1.5]], **namesakes)}).run()
    book.edit("10_bronze", r'names=\["Returns\*"', 'names=["Returns*", "Returns (2)"')
    assert returns(book) == [2, 3, 4]
    book.edit("10_bronze", r"names=\[.*?\]", 'names=["Returns"]')
    with pytest.raises(AssayError, match="sales_4.xlsx has no sheet 'Returns'"):
        book.run()


def test_it_may_be_named_for_its_month_too(tmp_path):
    def sales(n, *sheets):
        back = dict.fromkeys(sheets, [["return_id", "reason", "pieces"], [n, "torn", 1]])
        return {f"sales_{n}.xlsx": xlsx(Orders=[["order_id", "amount"], [n, 2.5]], **back)}

    book = Generated(tmp_path, sales(1) | sales(2, "Returns Feb")).deliver(sales(3, "Returns Mar")).run()
    assert book.query("SELECT return_id FROM silver.returns_feb ORDER BY 1") == [(2,), (3,)]


def test_an_object_in_the_place_of_the_array_is_not_taken_for_its_absence(tmp_path):
    book = Generated(tmp_path, month(1, "json", "orders") | month(2, "json", "orders", "returns"))
    assert returns(book.deliver({"sales_2024-03.json": '{"orders": [], "returns": null}'})) == [2]
    assert returns(book.deliver({"sales_2024-03.json": '{"orders": [], "returns": {}}'})) == [2]
    with pytest.raises(AssayError, match="returns is there, but is no array"):
        book.deliver({"sales_2024-03.json": '{"orders": [], "returns": {"return_id": 3}}'}).run()


def test_a_namesake_with_other_columns_is_not_taken(tmp_path):
    codes = [["code", "label"], [1, "one"]]
    files = {
        "budget.xlsx": xlsx(Sheet1=[["item", "planned"], ["rent", 5]], Codes=codes),
        "stock.xlsx": xlsx(Sheet1=[["sku", "held", "shelf"], ["a", 2, 3]], Codes=codes),
    }
    book = Generated(tmp_path, files).run()
    assert (book.rows("budget"), book.rows("stock")) == ([("rent", 5)], [("a", 2, 3)])


@pytest.mark.slow
@pytest.mark.parametrize("source", ["", "sales_2024-02.xlsx"])
def test_add_takes_a_new_sheet_of_files_that_are_read(tmp_path, source, capsys):
    book = Generated(tmp_path, month(1, "xlsx", "orders")).run()
    book.deliver(month(2, "xlsx", "orders", "returns") | month(3, "xlsx", "orders", "returns"))
    command = ["add", str(book.folder), "--out", str(book.out), "--source", str(book.data / source)]
    assert main([*command, "--sheet", "returns"]) == 0
    book.edit("10_bronze", r"Sheets\(ignore=\[\]\)", 'Sheets(ignore=["returns"])')
    assert returns(book.deliver(month(4, "xlsx", "orders", "returns"))) == [2, 3, 4]
    assert len(book.rows("sales")) == 12
    assert main([*command, "--sheet", "Returns"]) == 2
    assert "already reads the sheet returns, into returns" in capsys.readouterr().err
