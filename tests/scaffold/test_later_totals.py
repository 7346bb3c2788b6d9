"""Rows called Total in a later file, which may be sums or records. The rows are invented."""

import pytest
from generated import Generated

from assay import AssayError, CheckFailed

LIST = "firm,sold\nAcme,5\nZeta,7\nTotal,12\n"
WIDE = "firm,land,sold,paid\nAcme,DE,5,1\nZeta,AT,7,2\nTotal,,12,3\n"
DATED = "firm,day,sold\nAcme,2024-01-13,5\nZeta,2024-01-14,7\nTotal,,12\n"
DAYS = "day,firm,sold\n2024-01-13,Acme,5\n2024-01-13,Acme,7\n2024-01-14,Zeta,7\n"
SUMMARY = "firm,sold\nAcme,5\nZeta,7\nSubtotal,12\nTotal,12\nMax,7\n"


def later(tmp_path, first, rows, **choices):
    book = Generated(tmp_path, {"t_1.csv": first}, **choices)
    book.deliver({"t_2.csv": f"{first.splitlines()[0]}\n{rows}"}).run()
    return [
        (firm, sold)
        for firm, sold in book.query("SELECT firm, sold FROM silver.t ORDER BY sold")
        if sold > 19
    ]


OPEN = {
    "not the sum": (LIST, "Beta,20\nTotal,90\nCora,30\n"),
    "last": (LIST, "Beta,20\nCora,30\nTotal,90\n"),
    "alone": (LIST, "Total,90\n"),
    "with a gap": (WIDE, "Beta,DE,20,1\nTotal,,90,4\n"),
    "the sum in one column only": (WIDE, "Beta,DE,20,1\nTotal,,90,1\n"),
    "the sum, but with what totals lack": (WIDE, "Beta,DE,20,1\nTotal,AT,20,1\n"),
    "with no date": (DATED, "Beta,2024-01-15,20\nTotal,,90\n"),
    "named as a row beside the total": (SUMMARY, "Beta,20\nMax,90\n"),
    "the same, and in the total": (SUMMARY, "Beta,20\nMax,90\nTotal,110\n"),
    "no total at first": ("firm,land,sold\nAcme,DE,5\nZeta,AT,7\n", "Beta,DE,20\nTotal,,90\n"),
    "one sum of two": ("firm,sold,paid\nAcme,5,1\nZeta,7,2\n", "Beta,20,1\nTotal,20,9\n"),
    "under another name": (LIST, "Beta,20\nCora,30\nTotal February,50\n"),
    "of a group": (LIST, "Beta,20\nBeta,30\nBeta Total,50\nCora,5\n"),
    "under another name, and with no date": (DAYS, "2024-02-01,Beta,20\n,Total February,20\n"),
    "a record at first": ("firm,sold\nTotal,5\nZeta,7\n", "Beta,20\nCora,30\nTotal,50\n"),
}


@pytest.mark.parametrize("name", OPEN)
def test_a_row_that_may_be_either_stops_the_run(tmp_path, name):
    with pytest.raises(CheckFailed, match="looks like a totals row") as failure:
        later(tmp_path, *OPEN[name])
    message = str(failure.value)
    assert "t_2.csv" in message and "row_fault" in message and "-p max_rejected" not in message
    assert "Total" in message or "Max" in message


@pytest.mark.parametrize(
    ("first", "rows"),
    [
        (LIST, "Beta,20\nCora,30\nTOTAL:,50\n"),
        (LIST, "Beta,20\nSubtotal,20\nCora,30\nSubtotal,30\nTotal,50\n"),
        (WIDE, "Beta,DE,20,0\nCora,AT,30,0\nTotal,,50,0\n"),
        (SUMMARY, "Beta,20\nCora,30\nTotal,50\nMax,30\n"),
        ("firm,land,sold\nAcme,DE,5\nZeta,AT,7\n", "Beta,DE,20\nSubtotal,,20\nCora,AT,30\nTotal,,50\n"),
        ("firm,land,sold\nAcme,DE,5\nZeta,AT,7\nTotal,,6\n", "Beta,DE,20\nCora,AT,30\nTotal,,25\n"),
    ],
)
def test_a_row_like_the_first_totals_is_left_out(tmp_path, first, rows):
    assert later(tmp_path, first, rows) == [("Beta", 20), ("Cora", 30)]


def test_a_row_that_the_files_total_counts_is_a_record(tmp_path):
    assert later(tmp_path, LIST, "Beta,20\nTotal,90\nTotal,110\n") == [("Beta", 20), ("Total", 90)]


def test_totals_skip_goes_by_the_label_alone(tmp_path):
    assert later(tmp_path, LIST, "Beta,20\nTotal,90\n", totals="skip") == [("Beta", 20)]


def test_without_the_fault_the_record_is_kept_and_the_sum_is_not(tmp_path):
    book = Generated(tmp_path, {"t_1.csv": LIST}).deliver({"t_2.csv": "firm,sold\nBeta,20\nTotal,90\n"})
    book.edit("20_silver", r"(?s)    CASE WHEN \(is_total.*? AS row_fault,\n", "").run()
    assert book.rows("t") == [("Acme", 5), ("Beta", 20), ("Total", 90), ("Zeta", 7)]


@pytest.mark.parametrize(
    "rows",
    [
        "North,A,1\nNorth,B,3\nNorth Total,,4\nSouth,C,2\nSouth,D,5\nSouth Total,,7\nGrand Total,,11\n",
        "North,A,1\nNorth,B,3\nSubtotal,,4\nSouth,C,2\nSouth,D,5\nSubtotal,,7\n,,11\n",
        "North,A,1\nNorth,B,3\nSouth,C,2\nSouth,D,5\nTotal January,,11\n",
        "North,A,1\nNorth,B,3\nSouth,C,2\nSouth,D,5\nSales total,,11\n",
        "North,A,1\nTotal Recall,B,3\nSum Total,C,2\nSouth,D,5\n",
    ],
)
def test_no_sum_of_the_first_file_is_counted_twice(tmp_path, rows):
    book = Generated(tmp_path, {"t_1.csv": f"region,rep,sold\n{rows}"}).run()
    assert book.query("SELECT count(*), sum(sold) FROM silver.t") == [(4, 11)]


@pytest.mark.parametrize(
    "files",
    [
        ["Total,21,\nAcme,5,x\nTotal,9,\nZeta,7,y\n"],
        ["Acme,5,x\nTotal,9,y\nZeta,7,z\nTotal,20,\n"],
        ["Total,9,x\nAcme,5,y\n", "Beta,3,x\nZeta,4,y\nTotal,7,z\n"],
        ["Max,5,x\nZeta,7,y\nSubtotal,12,z\nTotal,9,y\nTOTAL,21,z\nAverage,7,z\n"],
    ],
    ids=["on top", "by its gap", "in another file", "among other sums"],
)
def test_a_record_called_total_is_kept_and_the_totals_row_is_not(tmp_path, files):
    book = Generated(
        tmp_path, {f"t_{n}.csv": f"firm,sold,land\n{rows}" for n, rows in enumerate(files)}
    ).run()
    assert book.query("SELECT sum(sold), list(sold) FILTER (firm = 'Total') FROM silver.t") == [(21, [9])]


def test_so_it_is_in_their_later_files_where_any_other_total_stops_the_run(tmp_path):
    first = "firm,sold\nAcme,5\nTotal,6\nZeta,7\nTotal,18\n"
    assert later(tmp_path / "sum", first, "Total,20\nBeta,30\nTotal,50\n") == [("Total", 20), ("Beta", 30)]
    with pytest.raises(CheckFailed, match="looks like a totals row in t_2.csv"):
        later(tmp_path / "other", first, "Beta,20\nCora,30\nTotal,49\n")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("Acme,5\nTotal,9\nZeta,7\nTotal,30\n", "the last row is called 'Total', but is not the sum"),
        ("Total,9\nTotal,9\n", "the last row is called 'Total'"),
        ("Acme,5\nTotal,21\nTotal,9\nZeta,7\n", "a row called 'Total' is the sum of the others"),
        (
            "Acme,5\nTotal,9\nZeta,7\nTotal,12\n",
            "a row called 'Total' is no sum, and the file's total does not count it",
        ),
    ],
)
def test_where_the_first_files_do_not_tell_which_total_is_a_record_new_asks(tmp_path, rows, cause):
    with pytest.raises(AssayError, match=f"t.csv: {cause}.*--totals skip"):
        Generated(tmp_path, {"t.csv": f"firm,sold\n{rows}"})


@pytest.mark.parametrize(
    "rows",
    [
        ",Week 1 total,12\n2024-01-21,Acme,7\n,Week 2 total,7\n",
        "2024-01-21,Acme,7\n,Total debits,12\n,Total credits,7\n,Approved by,\n",
        "2024-01-21,Acme,7\n,Closing balance at 31 Jan,1019\n",
        ",Brought forward,1000\n2024-01-21,Acme,7\n",
    ],
)
def test_an_amount_with_no_date_that_speaks_of_a_total_is_asked_about(tmp_path, rows):
    files = {"t_1.csv": f"day,firm,sold\n2024-01-13,Acme,5\n2024-01-14,Zeta,7\n{rows}"}
    with pytest.raises(AssayError, match="has an amount and no date.* --totals skip"):
        Generated(tmp_path, files)
    book = Generated(tmp_path, files, totals="skip")
    book.deliver({"t_2.csv": "day,firm,sold\n2024-02-01,Total Care,1\n,Balance carried forward,20\n"}).run()
    assert book.query("SELECT sum(sold) FROM silver.t") == [(20,)]


def test_in_a_later_file_it_stops_the_run(tmp_path):
    with pytest.raises(CheckFailed, match="looks like a totals row in t_2.csv"):
        later(tmp_path, DAYS, "2024-02-01,Beta,20\n,Closing balance,1020\n")


@pytest.mark.parametrize("row", [",7,Total Recall,20", ",,New Balance 574,20"])
def test_an_undated_record_with_an_id_or_a_name_of_its_own_stays(tmp_path, row):
    text = "day,order_no,firm,sold\n2024-01-13,1,Acme,5\n2024-01-14,1,Zeta,7\n"
    book = Generated(tmp_path, {"t_1.csv": f"{text}{row}\n"}).run()
    assert book.query("SELECT sum(sold) FROM silver.t") == [(32,)]
