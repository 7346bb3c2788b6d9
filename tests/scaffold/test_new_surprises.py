"""Invented exports that look like something else, on the first day or a later one."""

from datetime import date, datetime
from decimal import Decimal

import pytest
from generated import Generated

from assay import AssayError, CheckFailed
from assay.record import published_records

pytestmark = pytest.mark.slow

STOCK = "sku,qty\nA,{}\nB,2\n"
SURVEY = 'id,channels,income\n1,"1,2","45,000"\n2,"2,3","52,500"\n3,4,"120,000"\n'
ITEMS = "id,barcode,rate,price,seen\n{}\n"
ITEM = "00123,4006381333931,12%,$20,2024-01-15 10:30:00.500"


def test_a_day_whose_stock_list_equals_another_days_has_its_own_rows(tmp_path):
    days = [(1, 1), (2, 3), (3, 3), (4, 1)]
    files = [{f"stock_2024-01-0{day}.csv": STOCK.format(qty)} for day, qty in days]
    book = Generated(tmp_path, files[0] | files[1], history=True).run()
    for more in (files[2], files[3], {"stock_2024-01-04 (1).csv": STOCK.format(1)}):
        for path in book.data.iterdir():
            path.unlink()
        book.deliver(more).run()
    assert book.query("SELECT day(file_date), qty FROM silver.stock WHERE sku = 'A' ORDER BY 1") == days


def test_a_list_of_answers_does_not_settle_the_decimal_mark(tmp_path):
    with pytest.raises(AssayError, match="'1,2' may have a decimal comma, or be a list of answers"):
        Generated(tmp_path, {"t.csv": SURVEY})
    book = Generated(tmp_path, decimal="point").run()
    assert book.rows("t") == [(1, "1,2", 45000), (2, "2,3", 52500), (3, "4", 120000)]


@pytest.mark.parametrize("label", ["Total for {}", "Total {}"])
def test_the_totals_of_a_reports_sections_are_left_out(tmp_path, label):
    amy, bob = map(label.format, ("Amy", "Bob"))
    rows = f"Amy,,\n,Invoice,100.00\n,Invoice,200.00\n{amy},,300.00\nBob,,\n,Invoice,50.00\n{bob},,50.00\n"
    book = Generated(tmp_path, {"t.csv": f"name,type,amount\n{rows}Total Recall,Invoice,1.00\n"}).run()
    assert book.query("SELECT sum(amount) FROM silver.t") == [(351,)]


def test_no_chart_is_written_that_would_have_no_rows(tmp_path):
    book = Generated(tmp_path, {"t.csv": "name,amount\nAmy,\n,100.00\n,200.00\nBob,\n,50.00\n"})
    assert not book.cells("50*")


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("t_January 15, 2024_10.30.csv", date(2024, 1, 1)),
        ("t_31-01-2024_09-15.csv", date(2024, 1, 31)),
        ("t_2024-01-31_09-15.csv", date(2024, 1, 31)),
    ],
)
def test_a_time_in_a_files_name_is_no_month_and_day(tmp_path, name, found):
    files = {name: STOCK.format(1), name.replace("2024", "2023"): STOCK.format(2)}
    book = Generated(tmp_path, files).run()
    (table,) = published_records(book.out)["bronze"].loads
    assert book.query(f"SELECT COLUMNS('^file_') FROM silver.{table} WHERE qty = 1") == [(found,)]


@pytest.mark.parametrize(
    ("old", "new"), [("00123", "124"), ("4006381333931", "4.00638E+12"), ("12%", "0.12")]
)
def test_what_a_spreadsheet_has_changed_stops_the_run_and_names_the_file(tmp_path, old, new):
    book = Generated(tmp_path, {"t_1.csv": ITEMS.format(ITEM)}, keys=["t="])
    with pytest.raises(CheckFailed, match="They are in t_2.csv"):
        book.deliver({"t_2.csv": ITEMS.format(ITEM.replace(old, new))}).run()


def test_later_cents_and_a_time_without_its_fraction_are_read(tmp_path):
    book = Generated(tmp_path, {"t_1.csv": ITEMS.format(ITEM)})
    book.deliver({"t_2.csv": ITEMS.format("00124,4006381333948,5%,$19.99,2024-01-16T10:31")}).run()
    assert book.rows("t")[1][2:] == (5, Decimal("19.99"), datetime(2024, 1, 16, 10, 31))


def test_rows_as_lists_in_json_are_not_taken_for_one_row(tmp_path):
    with pytest.raises(AssayError, match="orient='records'"):
        Generated(tmp_path, {"t.json": '{"columns": ["n"], "index": [0, 1], "data": [[1], [2]]}'})


def test_a_third_column_of_one_name_is_told_its_own_number(tmp_path):
    book = Generated(tmp_path, {"t_1.csv": "key,Labels,Labels\nAB-1,a,b\n"})
    with pytest.raises(AssayError, match="add Labels_3"):
        book.deliver({"t_2.csv": "key,Labels,Labels,Labels\nAB-3,a,b,c\n"}).run()


def test_amounts_in_several_currencies_are_not_added_up(tmp_path):
    rows = "".join(
        f"{n},2024-01-{n % 9 + 1:02},{'ab'[n % 2]},{['EUR', 'JPY', 'USD'][n % 3]},10\n" for n in range(60)
    )
    book = Generated(tmp_path, {"t.csv": f"id,day,kind,currency,amount\n{rows}"}).run("[0-3]*")
    assert book.query("SELECT currency, sum(amount_sum) FROM gold.t_summary GROUP BY 1 ORDER BY 1") == [
        (currency, 200) for currency in ("EUR", "JPY", "USD")
    ]
    assert not any("sum(amount)" in cell.source for cell in book.cells("[25]*"))


@pytest.mark.parametrize("own", ["kr.", ""])
def test_a_later_currency_is_not_added_to_the_first(tmp_path, own):
    def file(first, currency):
        rows = (f"{first + n},2024-01-{n % 9 + 1:02},{'ab'[n % 2]},{currency},10\n" for n in range(60))
        return f"id,day,kind,currency,amount\n{''.join(rows)}"

    book = Generated(tmp_path, {"t_1.csv": file(0, own)}).deliver({"t_2.csv": file(100, "JPY")}).run()
    views = [cell.source for cell in book.cells("5*") if cell.source.startswith("%%sql")]
    queries = [view.partition(" AS\n")[2].partition(";")[0] for view in views]
    assert [book.query(f"SELECT sum(total) FROM ({sql})") for sql in queries] == [[(600,)], [(600,)]]
    assert any("sum(amount) FILTER (WHERE coalesce(currency," in cell.source for cell in book.cells("2*"))


def test_the_largest_of_negative_amounts_come_first(tmp_path):
    rows = "".join(f"{n},k{n % 12},-{n % 12 + 1}.50\n" for n in range(240))
    book = Generated(tmp_path, {"t.csv": f"id,kind,amount\n{rows}"}).run()
    (cell,) = [cell.source for cell in book.cells("50*") if "VIEW largest" in cell.source]
    assert book.query(cell.removeprefix("%%sql"))[0] == ("k11", -250)
