"""A later file that was saved in another way than the first. The rows are invented."""

import re
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pytest
from generated import Generated, xlsx

from assay import AssayError, CheckFailed
from assay.record import published_records
from assay.sources import Layout
from assay.sources.csv.header import Header
from assay.spark import delimited_lines


def later(tmp_path, first, *days):
    book = Generated(tmp_path, {"orders_1.csv": f"id,day\n1,{first}\n"})
    lines = "".join(f'{number},"{day}"\n' for number, day in enumerate(days, 2))
    return book.deliver({"orders_2.csv": f"id,day\n{lines}"}).run()


def test_a_date_that_can_mean_only_one_day_is_read(tmp_path):
    days = [
        "2024/01/13",
        "13 Jan 2024",
        "13-Jan-2024",
        "January 13, 2024",
        "13.01.2024",
        "13/1/2024",
        "1/13/2024",
        "45304",
    ]
    book = later(tmp_path, "2024-01-13", *days)
    assert book.query("SELECT day, count(*) FROM silver.orders GROUP BY 1") == [(date(2024, 1, 13), 9)]


@pytest.mark.parametrize(
    ("first", "day"),
    [
        ("2024-01-13", "01/02/2024"),
        ("2024-01-13", "13/01/24"),
        ("13/01/2024", "01/13/2024"),
        ("13/01/2024", "45304"),
        ("2024-01-13", "43842"),  # that day, as an old Mac counts it
        ("2024-01-13", "45304.5"),
        ("2024-01-13", "0024-01-14"),
        ("2024-01-13", "13.01.0202"),
    ],
)
def test_a_date_that_leaves_doubt_stops_the_run(tmp_path, first, day):
    with pytest.raises(CheckFailed, match="not a valid date"):
        later(tmp_path, first, day)


SALES = "id,shop,at,amount,weight\n1,North,2024-01-12 09:00:00,12.50,0.25\n"


def test_a_spreadsheets_habits_are_read_and_counted(tmp_path):
    later_files = {
        "sales_2.csv": 'id,shop,at,amount,weight\n3,South,n/a,"7,25",-\n,Total:,,"7,25",\n',
        "sales_3.csv": 'id,shop,at,amount,weight\n2,East,45304.75,"1,234.50",1.125\nTOTAL,,,1234.5,\n',
        "sales_4.csv": "id;shop;at;amount;weight\n4;West;45304;1.234,50;0,5\n",
    }
    book = Generated(tmp_path, {"sales_1.csv": SALES}).deliver(later_files).run()
    assert book.rows("sales")[1:] == [
        (2, "East", datetime(2024, 1, 13, 18), Decimal("1234.50"), 1.125),
        (3, "South", None, Decimal("7.25"), None),
        (4, "West", datetime(2024, 1, 13), Decimal("1234.50"), 0.5),
    ]
    account = published_records(book.out)["silver"].accounts["sales"]
    assert (account["filtered"], account["unknown"]) == ({"totals row": 2}, {"at": 1, "weight": 1})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('2,x,45304,"7,25",1.250', "sales_2.csv, column weight: '1.250' can be read in two ways"),
        ('2,x,45304,7.25,"1,250"', "not a valid number"),
        ("2,x,51224,7.25,1", "not a valid date"),
        ("2,x,45304,7.25,unknown", "not a valid number"),
        ("2,Total,45304,7.25,1", "looks like a totals row"),
    ],
)
def test_what_can_mean_two_things_stops_the_run(tmp_path, line, message):
    book = Generated(tmp_path, {"sales_1.csv": SALES})
    with pytest.raises((AssayError, CheckFailed), match=message):
        book.deliver({"sales_2.csv": f"id,shop,at,amount,weight\n{line}\n"}).run()


def test_an_accounting_zero_and_a_doubles_residue_are_amounts(tmp_path):
    first = "who,amount,fee,paid,tax\nAl,$1.50,3,$ (1.25),$-\nBo,$2.25,4, $-   ,$-\n"
    later_rows = "Cy, $ -   ,-2.7e-17,$2.00,$0.75\nDi,5.551115123125783E-17,6.999999999999999,- $,-\n"
    later_rows += "Ed,0.30000000000000004,€ –,12.2999999999999,$-\n"
    book = Generated(tmp_path, {"t_1.csv": first})
    book.deliver({"t_2.csv": f"who,amount,fee,paid,tax\n{later_rows}"}).run()
    assert [",".join(map(str, row)) for row in book.rows("t")] == [
        "Al,1.50,3,-1.25,0.00",
        "Bo,2.25,4,0.00,0.00",
        "Cy,0.00,0,2.00,0.75",
        "Di,0.00,7,0.00,None",
        "Ed,0.30,0,12.30,0.00",
    ]
    with duckdb.connect() as con:  # a fraction that is meant still fails its cast
        con.execute((book.folder / "sql/macros.sql").read_text())
        texts = "unnest(['1.005', '1e-3', '1e-7', '6.9999', 'TBD -']) AS texts(t)"
        casts = "as_integer(dash_as_zero(t)), TRY_CAST(within_places(dash_as_zero(t), 2) AS DECIMAL(18, 2))"
        assert con.execute(f"SELECT DISTINCT {casts} FROM {texts}").fetchall() == [(None, None)]


def test_a_first_refund_and_a_first_thousand_are_read(tmp_path):
    book = Generated(tmp_path, {"t_1.csv": "who;amount;weight;units\nAl;12,50 €;0,5;3\nBo;7,25 €;1,75;4\n"})
    rows = "Cy;(930,74 €);2,5-;1 200\nDi;-1\u202f543,33 €;(1 000,5);5\n"
    book.deliver({"t_2.csv": f"who;amount;weight;units\n{rows}"}).run()
    assert book.rows("t")[2:] == [
        ("Cy", Decimal("-930.74"), -2.5, 1200),
        ("Di", Decimal("-1543.33"), -1000.5, 5),
    ]
    with duckdb.connect() as con:
        con.execute((book.folder / "sql/macros.sql").read_text())
        texts = "unnest(['(1)', '1990-', '(-1.5)', '1 20', '1,200 300', '1.5 2', '(1.5']) AS texts(t)"
        assert con.execute(f"SELECT DISTINCT as_double(t, thousands := ',') FROM {texts}").fetchall() == [
            (None,)
        ]


def test_a_total_in_a_second_column_of_names_stops_the_run(tmp_path):
    book = Generated(tmp_path, {"t_1.csv": "region,shop,amount\nNorth,Acme,5.50\nSouth,Beta,3.25\n"})
    with pytest.raises(CheckFailed, match="looks like a totals row"):
        book.deliver({"t_2.csv": "region,shop,amount\nNorth,Acme,1\nNorth,Beta,2\nNorth,Total,3\n"}).run()


@pytest.mark.parametrize("label", ["Total January", "January total", ""])
def test_a_sum_under_another_label_stops_the_run_and_a_name_with_total_does_not(tmp_path, label):
    book = Generated(tmp_path, {"t_1.csv": "firm,amount\nAcme,5\nZeta,7\n"})
    book.deliver({"t_2.csv": "firm,amount\nBeta,2\nCora,4\nTotal Energies,9\n"}).run()
    with pytest.raises(CheckFailed, match="looks like a totals row"):
        book.deliver({"t_3.csv": f"firm,amount\nBeta,3\nCora,5\n{label},8\n"}).run()


def test_decimal_points_after_decimal_commas_and_a_total_that_adds_up(tmp_path):
    book = Generated(tmp_path, {"t_1.csv": "firm;weight\nAcme;1.234,5\n"})
    book.deliver({"t_2.csv": "firm,weight\nBeta,2.5\nCora,4\nTotal,6.5\n"}).run()
    assert book.rows("t") == [("Acme", 1234.5), ("Beta", 2.5), ("Cora", 4)]


@pytest.mark.parametrize("first", [["1.1", "1.2"], ["3.8", "3.9"], ["0.9", "2.0", "2.11"]])
def test_a_numbering_that_reaches_ten_later_stops_the_run(tmp_path, first):
    book = Generated(tmp_path, {"t.csv": "title,api\n" + "".join(f"x,{value}\n" for value in first)})
    with pytest.raises(CheckFailed, match="(?s)values of api.*may be a code"):
        book.deliver({"t_more.csv": "title,api\nNotices,3.10\n"}).run()


def test_tenths_may_be_padded_later(tmp_path):
    book = Generated(tmp_path, {"t.csv": "a,ph,weight\nx,5.9,1.1\nx,6.9,1.2\nx,7.9,2.1\n"})
    assert book.deliver({"t_more.csv": "a,ph,weight\ny,7.10,1.10\n"}).run().rows("t")[-1] == ("y", 7.1, 1.1)


@pytest.mark.parametrize(
    ("delimiter", "mark", "line", "is_doubtful"),
    [
        (",", "point", '1,"7,25",1.250', True),
        (",", "point", '"x",7,25,"1,234.50"', False),
        (";", "comma", "1;7.25;1,250", True),
        (";", "comma", "13.01.2024;1.234,5", False),
    ],
)
def test_spark_leaves_a_file_with_the_other_mark_to_the_loader(
    delimiter, mark, line, is_doubtful, monkeypatch
):
    monkeypatch.setattr(delimited_lines, "string", str)
    monkeypatch.setattr(delimited_lines, "escaped", re.escape)
    header = Header(("a", "b"), ("a", "b"), Layout(delimiter), 0)
    pattern = delimited_lines.is_doubtful(header, {"b": mark}).removeprefix("line RLIKE ")
    assert bool(re.search(pattern, line)) == is_doubtful


def in_parquet(rows):
    with duckdb.connect() as con, TemporaryDirectory() as folder:
        con.sql(rows).write_parquet(f"{folder}/rows")
        return Path(folder, "rows").read_bytes()


@pytest.mark.parametrize(
    ("ending", "first", "second"),
    [
        ("csv", "id,amount\n1,5\n", "id,channel,amount\n2,web,7\n"),
        ("xlsx", xlsx(a=[["id", "amount"], [1, 5]]), xlsx(a=[["id", "channel", "amount"], [2, "web", 7]])),
        ("parquet", in_parquet("SELECT 1 id, 5 amount"), in_parquet("SELECT 2 id, 'web' channel, 7 amount")),
    ],
    ids=["csv", "xlsx", "parquet"],
)
def test_a_column_that_only_later_files_have_can_be_loaded(tmp_path, ending, first, second):
    book = Generated(tmp_path, {f"t_1.{ending}": first}).deliver({f"t_2.{ending}": second})
    with pytest.raises(AssayError, match=r"(?s)t_1.* has no column channel.*optional=\["):
        book.edit("10_bronze", r'\["id", "amount"\]', '["id", "amount", "channel"]').run()
    book.edit("10_bronze", r"(Layout|Sheets|Parquet)\(", r'\1(optional=["channel"], ').run()
    assert book.query("SELECT id, amount, channel FROM bronze.t ORDER BY 1") == [
        ("1", "5", None),
        ("2", "7", "web"),
    ]


def test_a_space_among_thousands_shows_the_other_mark_to_be_the_decimal_one(tmp_path):
    book = Generated(tmp_path, {"t.csv": "who;weight\nAl;1 250\nBo;12,500\n"}).run()
    assert book.rows("t") == [("Al", 1250), ("Bo", 12.5)]
