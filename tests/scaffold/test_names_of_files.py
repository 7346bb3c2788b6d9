"""What only the name of a file or a sheet says. The rows are invented."""

from datetime import date

import pytest
from generated import Generated, xlsx

from assay import AssayError
from assay.record import published_records

STOCK = "sku,qty\nA,{}\n"


def hours(*days):
    return "day,project,hours\n" + "".join(f"2024-01-{day:02},Apollo,8\n" for day in days)


@pytest.mark.parametrize(
    ("first", "later", "choices"),
    [
        ("01-15-2024", "02-05-2024", {}),
        ("15_01_2024", "5_2_2024", {}),
        ("05.01.2024", "05.02.2024", {}),
        ("01-05-2024", "02-05-2024", {"dates": "month-first"}),
    ],
)
def test_a_date_that_ends_in_its_year(tmp_path, first, later, choices):
    book = Generated(tmp_path, {f"stock_{first}.csv": STOCK.format(1)}, **choices)
    book.deliver({f"stock_{later}.csv": STOCK.format(2)}).run()
    assert book.rows("stock")[1] == ("A", 2, date(2024, 2, 5))


def test_its_order_is_asked_for_only_if_nothing_else_dates_a_row(tmp_path):
    with pytest.raises(AssayError, match="--dates day-first or month-first"):
        Generated(tmp_path / "a", {"stock_01-05-2024.csv": STOCK.format(1)})
    book = Generated(tmp_path / "b", {"hours_01-05-2024.csv": hours(20)}).run()
    assert [*book.types("hours")] == ["day", "project", "hours"]


@pytest.mark.parametrize(
    ("pattern", "labels"),
    [
        ("t_{}_2024-01.csv", ["freezer", "kitchen"]),
        ("t_{}.csv", ["A", "B"]),
        ("t_{}.csv", ["mars", "nestle"]),
        ("{}/t.csv", ["current", "savings"]),
        ("t 2024 {}.csv", ["Köln", "New York"]),
    ],
)
def test_the_word_in_which_names_differ_keeps_their_rows_apart(tmp_path, pattern, labels):
    files = {pattern.format(label): f"temp\n{n}.5\n" for n, label in enumerate(labels)}
    book = Generated(tmp_path, files).run("[0123]*")
    assert book.query("SELECT file_label, temp_mean FROM gold.t_summary ORDER BY 2") == [
        (labels[0], 0.5),
        (labels[1], 1.5),
    ]


@pytest.mark.parametrize(
    "pattern", ["t_{}.csv", "T {} 2024-01.csv", "{}-t.csv", "t_{}_jan.csv", "t_feb_{}.csv", "{}/t.csv"]
)
def test_a_later_one_may_have_more_words(tmp_path, pattern):
    book = Generated(tmp_path, {pattern.format(n): STOCK.format(len(n)) for n in ("North", "East")})
    book.deliver({pattern.format("North East"): STOCK.format(1)}).run()
    labels = book.query("SELECT file_label FROM silver.t ORDER BY qty")
    assert labels == [("North East",), ("East",), ("North",)]


def test_a_correction_has_the_label_of_its_original(tmp_path):
    book = Generated(tmp_path, {"t_north.csv": STOCK.format(1), "t_east.csv": STOCK.format(2)})
    book.deliver({"t_south_corrected.csv": STOCK.format(3), "t_west - Copy.csv": STOCK.format(4)}).run()
    assert [label for *_, label in book.rows("t")] == ["north", "east", "south", "west"]


@pytest.mark.parametrize(
    ("labels", "header", "private"),
    [
        (("anna", "ben"), "sku", []),
        (("Quix", "Zarkov"), "last_name", []),
        (("Quix", "Zarkov"), "sku", ["file_label"]),
    ],
)
def test_one_that_may_name_a_person_is_private_and_not_in_the_summary(tmp_path, labels, header, private):
    files = {f"t_{label}.csv": f"{header},qty\nA,{len(label)}\n" for label in labels}
    book = Generated(tmp_path, files, private=private).run("[0123]*")
    assert published_records(book.out)["silver"].private["silver.t"]["file_label"]
    assert "file_label" not in [name for name, *_ in book.query("DESCRIBE gold.t_summary")]


@pytest.mark.parametrize(
    "other",
    ["t_feb.csv", "t_Februar.csv", "t_jan_Mon.csv", "t_jan_final.csv", "t_jan.txt", "t_jan_3f9a1c2e.csv"],
)
def test_a_month_a_revision_or_an_id_is_no_such_word(tmp_path, other):
    book = Generated(tmp_path, {"t_jan.csv": STOCK.format(1), other: STOCK.format(2)}).run()
    assert "file_label" not in book.types("t")


def test_two_peoples_equal_days_are_not_taken_for_one(tmp_path):
    def sheet(days):
        return [line.split(",") for line in hours(*days).splitlines()]

    files = {"hours.xlsx": xlsx(Anna=sheet(range(1, 23)), Ben=sheet(range(2, 24)))}
    with pytest.raises(AssayError, match="the same row for one day(.|\n)*--key hours=source_file,day"):
        Generated(tmp_path, files)
    book = Generated(tmp_path, files, keys=["hours=source_file,day"]).run()
    assert book.query("SELECT file_label, sum(hours) FROM silver.hours GROUP BY 1 ORDER BY 1") == [
        ("Anna", 176),
        ("Ben", 176),
    ]


def test_nor_are_they_in_a_later_file(tmp_path):
    book = Generated(tmp_path, {"hours_anna_1.csv": hours(*range(1, 23))}, keys=["hours_anna=day"])
    book.edit("00_download", r"hours_anna\*", "hours*")
    assert len(book.deliver({"hours_anna_2.csv": hours(22, 23)}).run().rows("hours_anna")) == 23
    with pytest.raises(AssayError, match="hours_ben_1.csv have rows for one .day., but are named for diff"):
        book.deliver({"hours_ben_1.csv": hours(1, 2)}).run()
