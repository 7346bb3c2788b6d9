"""A later file with a second table below the first. The rows are invented."""

import gzip

import pytest
from generated import Generated, xlsx

from assay import AssayError
from assay.record import published_records

WORDS, NUMBERS = "who,town\nAl,Rome\nBo,Oslo\n", "who,town,n\nAl,Rome,1\nBo,,2\n"
LEGEND = "who,town\nCy,Bern\n\nSign,Meaning\nA,Active\nB,Blocked\n"
BELOW = {
    "as wide": (WORDS, LEGEND, 4),
    "CRLF": (WORDS, LEGEND.replace("\n", "\r\n"), 4),
    "under titles": (WORDS, f"Our people\n\n{LEGEND}", 6),
    "above a footnote": (WORDS, f"{LEGEND}\nSource: invented\n", 4),
    "with a title": (WORDS, "who,town\nCy,Bern\n\nLegend,\nSign,Meaning\nA,Active\n", 4),
    "with a colon": (WORDS, "who,town\nCy,Bern\n\nSign:,Meaning:\nA,Active\n", 4),
    "below no rows": (WORDS, "who,town\n\nSign,Meaning\nA,Active\n", 3),
    "with no blank row": (WORDS, "who,town\nCy,Bern\nName,Email\nDi,di@example.org\n", 3),
    "far down": (WORDS, "who,town\n" + "Cy,Bern\n" * 200_000 + "\nSign,Meaning\nA,Active\n", 200_003),
    "below a stray quote": (
        WORDS,
        'who,town\nCy 6",Bern\n' + "Di,Bern\n" * 1000 + "\nSign,Meaning\nA,Old\n",
        1004,
    ),
    "narrower": (NUMBERS, "who,town,n\nCy,,3\n\nSign,Meaning\nA,Active\n", 4),
    "filled up": (NUMBERS, "who,town,n\nCy,,3\n,,\nSign,Meaning,\nA,Active,\n", 4),
    "of another year": (NUMBERS, "who,town,n\nCy,,3\n\nwho,town,2023\nCy,,4\n", 4),
    "with only a title": (NUMBERS, "who,town,n\nCy,,3\n,,\nBy town,,\nAll,Bern,1\nAll,Graz,2\n", 4),
    "unlike the rows above": (WORDS, "who,town\nA1,DE\nB2,AT\nC3,CH\n\nKürzel,Sinn\nAkt,Aktiv\n", 6),
    "unlike the rows below": (WORDS, "who,town\nCy,Bern\n\nKonto,Land\nA1,DE\nB2,AT\nC3,CH\n", 4),
    "in capitals": (WORDS, "who,town\nCy,Bern\nDi,Graz\n\nTIER,LAUT\nKuh,Muh\n", 5),
    "in small letters": (WORDS, "who,town\nCy,Bern\n\ntier,laut\nKuh,Muh\nHund,Wau\n", 4),
    "one column": (NUMBERS, "who,town,n\nCy,,3\n,,\nContacts,,\nDi,,\nEd,,\n", 4),
}


@pytest.mark.parametrize("name", BELOW)
def test_a_second_table_stops_the_run(tmp_path, name):
    first, later, line = BELOW[name]
    with pytest.raises(AssayError, match=f'(?s)t_2.csv, line {line}: .*second table.*second_table="skip"'):
        Generated(tmp_path, {"t_1.csv": first}).deliver({"t_2.csv": later}).run()


def test_so_it_does_in_a_sheet_and_an_archive(tmp_path):
    rows = [line.split(",") if line else [] for line in LEGEND.splitlines()]
    book = Generated(tmp_path, {"s_1.xlsx": xlsx(A=[["a", "b"], ["x", "y"]]), "t_1.csv": WORDS})
    with pytest.raises(AssayError, match="t_2.csv.gz, line 4: .*second table"):
        book.deliver({"t_2.csv.gz": gzip.compress(LEGEND.encode())}).run()
    with pytest.raises(AssayError, match=r"s_2.xlsx \[A\], line 4: .*second table"):
        book.deliver({"s_2.xlsx": xlsx(A=[["a", "b"], *rows[1:]])}).run()


def test_each_way_out(tmp_path):
    book = Generated(tmp_path, {"t_1.csv": WORDS}).deliver({"t_2.csv": LEGEND})
    assert (
        len(book.edit("10_bronze", "footnotes=True", 'footnotes=True, second_table="skip"').run().rows("t"))
        == 3
    )
    assert published_records(book.out)["bronze"].loads["t"]["skipped"] == [
        {"file": "t_2.csv", "line": 4, "text": "Sign,Meaning", "reason": "outside the table", "count": 3}
    ]
    assert len(book.edit("10_bronze", '"skip"', '"rows"').run().rows("t")) == 6


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (NUMBERS, "who,town,n\nCy,Bern,3\n\nDi,Graz,\nEd,Linz,5\n"),
        (NUMBERS, "who,town,n\nCy,Bern,3\n\nDi,Graz,n/a\nEd,Linz,n/a\n"),
        (WORDS, "who,town\nCy,Bern\n\nDi,Bern\nEd,Linz\n"),
        (WORDS, "who,town\nCy,Bern\n\nDi,Graz\nEd,Linz\n"),
        (WORDS, "who,town\nCy,Bern\n\nDi,BERN\nEd,Linz\n"),
        (WORDS, "who,town\nCy,Bern\n\nDi,Market Town\nEd,Linz\n"),
        (NUMBERS, "who,town,n\nCy,Bern,3\n\nDi,Graz,\nEd,Linz,\n"),
        (WORDS, "who,town\nCy,Bern\nDi,Graz\n\n\ufeffWHO,TOWN\nEd,Linz\n"),
        (WORDS, 'who,town\nCy,"Bern\n\nSign,Meaning\nA,Active"\nDi,Graz\nEd,Linz\n'),
        (WORDS, "who,town\nCy,Bern\nDi,Graz\nEd,Linz\n\nSource: us, and them\nNote: late, as ever\n"),
    ],
)
def test_rows_below_a_blank_row_are_still_read(tmp_path, first, later):
    book = Generated(tmp_path, {"t_1.csv": first}).deliver({"t_2.csv": later}).run()
    assert [row[0] for row in book.rows("t")] == ["Al", "Bo", "Cy", "Di", "Ed"]


@pytest.mark.parametrize(
    "text",
    [
        f"{WORDS}\nCy,Bern\nDi,Graz\n",
        "who,last,title\nAl,Ames,Analyst\nBo,Ray,Clerk\n\nCy,Dee,Sales Manager\nDi,Fox,Driver\n",
        "who,town,zip\nAl,London,N1 9GU\nBo,Paris,75001\n\nCy,Leeds,LS1 4AP\nDi,Bonn,53111\n",
        "who,town,role\nAl,Rome,admin\nBo,Oslo,editor\n\nCy,,viewer\nDi,,guest\n",
    ],
)
def test_an_empty_row_is_no_question_in_the_first_files_either(tmp_path, text):
    book = Generated(tmp_path, {"t_1.csv": text}).run()
    assert [row[0] for row in book.rows("t")] == ["Al", "Bo", "Cy", "Di"]


def test_the_first_files_are_asked_about_and_the_answer_holds(tmp_path):
    with pytest.raises(AssayError, match="line 4 looks like a header.*--tables one"):
        Generated(tmp_path, {"t_1.csv": LEGEND})
    book = Generated(tmp_path, tables=["one"]).deliver({"t_2.csv": LEGEND.replace("Cy", "Di")}).run()
    assert book.query("SELECT count(*) FROM bronze.t") == [(8,)]


def test_a_record_that_is_typed_in_another_way_is_no_header(tmp_path):
    files = {
        "t_2.csv": "who,town\nCy,Bern\nDi,Graz\nEd,Linz\n\nfay,rome\ngus,oslo\n",
        "t_3.csv": "who,town\nHal,Bern\nIBM,USA\nIda,Graz\nJo,Linz\n",
        "t_4.csv": "who,town\n\nKim,Bern\n\nLu,Graz\n\nSAP,EU\n\nMo,Linz\n\nNed,Rome\n",
    }
    assert len(Generated(tmp_path, {"t_1.csv": WORDS}).deliver(files).run().rows("t")) == 16
