"""What a new workbook masks, sums and watches, on invented exports with the headers of real ones."""

from datetime import date
from decimal import Decimal

import pytest
from generated import Generated

from assay.record import published_records
from assay.scaffold.inferring.people import holds_names
from assay.scaffold.surveying.patterns import table_name

RARE, COMMON = ["Ysolde Quill", "Tam Okoro"], ["Maria Quill", "OKORO, PETER", "Tam Okoro"]


@pytest.mark.parametrize(
    ("column", "values", "is_of_people", "expected"),
    [
        ("anything", COMMON, False, True),
        ("payee_name", RARE, False, True),
        ("created_by", RARE, False, True),
        ("user", ["Anna", "Tam"], False, True),
        ("name", RARE, True, True),
        ("name", ["Blue Mug", "Red Cap"], False, False),
        ("customer", ["Retail", "Wholesale"], True, False),
        ("city", ["New York", "San Jose", "Leeds", "Cape Town", "Rome"], True, False),
        ("store_name", ["St Paul", "San Jose", "Fargo"], True, False),
        ("owner", ["C-1", "Team 2"], True, False),
    ],
)
def test_names_are_known_by_their_values_or_their_role(column, values, is_of_people, expected):
    assert holds_names(values, column, is_of_people=is_of_people) == expected


def csv(header, line, rows=40):
    return "\n".join([header, *map(line, range(rows))])


def test_a_clinics_people_are_masked_and_its_numbers_not_summed(tmp_path):
    visits = csv(
        "Name,D.O.B.,Cell,Address Line 2/District,MRN,Seen,Total incl VAT,Cost",
        lambda n: f"{RARE[n % 2]},1980-01-02,555 010 0{n:03},Hill,{700000 + n * 7},01/Mar/2024,2.50,1.25",
    )
    book = Generated(tmp_path, {"visits.csv": visits}).run("[0-3]*")
    private = published_records(book.out)["silver"].private["silver.visits"]
    assert [*private] == ["name", "d_o_b", "cell", "address_line_2_district"]
    assert book.query("FROM gold.visits_summary") == [(date(2024, 3, 1), 100, 2.5, 50, 1.25, 40)]


@pytest.mark.parametrize(("days", "total"), [(1, None), (2, Decimal("840.00"))])
def test_a_total_on_each_line_of_an_invoice_is_not_summed(tmp_path, days, total):
    """Rows of several days that share a number are no lines of one document."""
    sales = csv(
        "Invoice Number,Date,Total,Line Amount,Fee",
        lambda n: f"I-{n // 2},2024-03-0{1 + n % days},{2 * (n // 2) + 2}.00,{n // 2 + n % 2}.50,0.25",
    )
    book = Generated(tmp_path, {"sales.csv": sales}).run("[0-3]*")
    names = [name for name, *_ in book.query("DESCRIBE gold.sales_summary")]
    (row,) = (dict(zip(names, row, strict=True)) for row in book.query("FROM gold.sales_summary"))
    assert (row.get("total_sum"), row["line_amount_sum"], row["fee_sum"]) == (total, 420, 10)


def test_an_export_that_overlaps_shows_in_an_id_that_was_no_sure_key(tmp_path):
    def issues(status):
        return csv("Summary,Issue key,Status", lambda n: f"Fix it,AB-{n},{status}")

    book = Generated(tmp_path, {"issues_1.csv": issues("open")}).deliver({"issues_2.csv": issues("done")})
    checks = published_records(book.run().out)["silver"].checks
    assert [c["failed"] for c in checks if c["status"] == "warn" and "overlap" in c["name"]] == [80]


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("bank_a3f9c2.csv", "bank"),
        ("bank_7be04d91c2.csv", "bank"),
        ("cafe2024.csv", "cafe"),
        ("decade.csv", "decade"),
        ("sales_DE1001.csv", "sales DE"),
    ],
)
def test_a_short_random_id_is_no_part_of_a_tables_name(file, name):
    assert table_name([file]) == name


def test_an_order_whose_total_is_on_its_first_line_is_not_summed_by_that_lines_item(tmp_path):
    lines = ["Order,Item kind,Paid at,Created at,Taxes,Total,Note,Billing Name,Employee,Customer,Card Last4"]
    for n in range(1, 41):
        day, people = f"2024-03-{n % 28 + 1:02}", f"Ann Lee{'ab'[n % 2]},Bo Kim,C{n},{4000 + n}"
        lines.append(f"#{n},mug,{day},{day},1.50,{n}.25,N{n},{people}")
        lines.append(f"#{n},cap,,{day},,,,{people}")
    book = Generated(tmp_path, {"orders.csv": "\n".join(lines)}).run("[0-3]*")
    assert book.query("SELECT * FROM gold.orders_summary") == [
        (date(2024, 3, 1), Decimal("830.00"), 20.75, Decimal("60.00"), 1.5, 80)
    ]
    private = published_records(book.out)["silver"].private["silver.orders"]
    assert ([*private], book.types("orders")["card_last4"]) == (["billing_name", "employee"], "VARCHAR")


def test_a_monthly_file_in_cents_is_compared_with_the_months_before(tmp_path):
    def month(number, factor=1):
        rows = (
            f"{number * 100 + day},2024-{number:02}-{day:02},{(10 + day) * factor}" for day in range(1, 29)
        )
        return {f"orders_{number}.csv": "\n".join(["id,day,amount", *rows])}

    book = Generated(tmp_path, month(1) | month(2) | month(3)).deliver(month(4, factor=100)).run()
    warned = [c["name"] for c in published_records(book.out)["silver"].checks if c["status"] == "warn"]
    assert len(warned) == 1 and "sum(amount)" in warned[0]


@pytest.mark.parametrize("flows", [("debit", "credit"), ("paid_in", "paid_out")])
def test_a_ledger_sums_its_flows_and_not_its_codes(tmp_path, flows):
    entry = "{0},2024-01-{0},4000,10,{0}.25,,0.50\n{0},2024-01-{0},1200,20,,{0}.25,0.75\n"
    lines = "".join(map(entry.format, range(11, 31)))
    text = f"journal no,day,account,cost centre,{','.join(flows)},tax\n{lines}"
    book = Generated(tmp_path, {"t.csv": text}).run("[0123]*")
    sums = {name: kind for name, kind, *_ in book.query("DESCRIBE gold.t_summary") if name.endswith("_sum")}
    assert sums == {f"{flow}_sum": "DECIMAL(38,2)" for flow in (*flows, "tax")}
