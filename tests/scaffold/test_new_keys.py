"""Rows that share a key, in the first files and in later ones: `new` and the run ask, and obey the answer."""

import pytest
from generated import Generated, xlsx

from assay import AssayError, CheckFailed


def states(*rows):
    return "id,who,state\n" + "".join(f"{number},p{number},{state}\n" for number, state in rows)


def dropped(book):
    return book.query("SELECT reason, original->>'source_file' FROM silver.quarantine ORDER BY ALL")


MONTHS = {
    "t_2024-01.csv": states((1, "open"), (2, "open")),
    "t_2024-02.csv": states((2, "shut"), (3, "open")),
}
LINES = "order_id,item,price\n1,tea,3.50\n2,cake,4.00\n2,cake,4.00\n3,soup,6.00\n"
BANK = "day,payee,amount\n2024-01-03,Ann,10.00\n2024-01-14,Bo,20.00\n"


@pytest.mark.parametrize("later", [MONTHS["t_2024-02.csv"], "id,who,state\n1,x,shut\n2,y,shut\n"])
def test_files_that_disagree_on_a_key_are_a_question(tmp_path, later):
    with pytest.raises(AssayError, match="(?s)t_2024-01.csv and t_2024-02.csv.*--last-file-wins.*--key t="):
        Generated(tmp_path, MONTHS | {"t_2024-02.csv": later})


def test_different_things_keep_their_files_names(tmp_path):
    book = Generated(tmp_path, MONTHS, keys=["t=source_file,id"]).deliver({"t_2024-03.csv": states((2, "x"))})
    assert book.run().query("SELECT source_file, state FROM silver.t WHERE id = 2 ORDER BY 1") == [
        ("t_2024-01.csv", "open"),
        ("t_2024-02.csv", "shut"),
        ("t_2024-03.csv", "x"),
    ]


def test_the_later_version_wins_as_a_person_reads_the_names(tmp_path):
    files = {"t_1.csv": states((1, "placed"), (2, "placed")), "t_2.csv": states((1, "sent"), (2, "placed"))}
    book = Generated(tmp_path, files, last_file_wins=True)
    book.deliver({"t_10.csv": states((1, "lost")), "t_10 (1).csv": states((1, "found"))}).run()
    assert book.rows("t") == [(1, "p1", "found", 10), (2, "p2", "placed", 2)]
    superseded = [("superseded by a later file", name) for name in ("t_1.csv", "t_10.csv", "t_2.csv")]
    assert dropped(book) == [("exact duplicate", "t_1.csv"), *superseded]
    book.deliver({"t_north.csv": states((3, "placed"))}).run()  # its order matters to no row
    with pytest.raises(AssayError, match="t_north.csv.*do not tell which is later.*last_file_wins=\\["):
        book.deliver({"t_north.csv": states((1, "sold"))}).run()


def test_names_that_do_not_tell_take_the_order_given(tmp_path):
    files = {"t_old.csv": states((1, "open")), "t_new.csv": states((1, "shut"))}
    with pytest.raises(AssayError, match="(?s)do not tell which is later.*--file-order t_new.csv,t_old.csv"):
        Generated(tmp_path, files)
    with pytest.raises(AssayError, match="no file 't_nwe.csv'"):
        Generated(tmp_path, file_order=["t_old.csv", "t_new.csv", "t_nwe.csv"])
    book = Generated(tmp_path, file_order=["t_old.csv", "t_new.csv"]).run()
    assert book.rows("t") == [(1, "p1", "shut")]
    with pytest.raises(AssayError, match="do not tell which is later"):
        book.deliver({"t_newer.csv": states((1, "gone"))}).run()


def test_a_later_file_gets_the_question_that_the_first_did_not_raise(tmp_path):
    book = Generated(tmp_path, {"t_1.csv": states((1, "open"), (2, "open"))})
    for later, advice in [
        (states((2, "shut")), "repeated key in another file.*last_file_wins=True"),
        (states((3, "open"), (3, "open")), "repeated line.*drop_repeated_lines=True"),
    ]:
        with pytest.raises(CheckFailed, match=f"(?s){advice}") as failure:
            book.deliver({"t_2.csv": later}).run()
        assert "-p max_rejected" not in str(failure.value)


@pytest.mark.parametrize(
    ("answer", "rows"),
    [({"repeated_lines": "skip"}, 3), ({"keys": ["t=order_id"]}, 3), ({"repeated_lines": "keep"}, 4)],
)
def test_a_repeated_line_is_a_question(tmp_path, answer, rows):
    with pytest.raises(AssayError, match="(?s)t.csv repeats 1 line.*--repeated-lines skip.*--key t="):
        Generated(tmp_path, {"t.csv": LINES})
    assert len(Generated(tmp_path, **answer).run().rows("t")) == rows


def test_files_with_no_key_that_overlap(tmp_path):
    files = {"bank_1.csv": BANK, "bank_2.csv": BANK.replace("Ann", "Cy")}
    with pytest.raises(
        AssayError, match="(?s)bank_1.csv and bank_2.csv have identical lines.*--repeated-lines"
    ):
        Generated(tmp_path, files)
    book = Generated(tmp_path, repeated_lines="skip")
    book.deliver({"bank_0.csv": "day,payee,amount\n" + "2024-01-03,Ann,10.00\n" * 2}).run()
    assert [payee for _, payee, *_ in book.rows("bank")] == ["Ann", "Ann", "Cy", "Bo"]


def test_a_later_overlap_with_no_key_warns(tmp_path, capsys):
    book = Generated(tmp_path, {"bank_1.csv": BANK}).run()
    assert "Published silver: 2 tables, 4 checks, 0 warnings" in capsys.readouterr().out
    book.deliver({"bank_2.csv": BANK.replace("20.00", "21.00")}).run()
    assert "! silver.bank: no line is in two files" in capsys.readouterr().out


def test_with_history_a_file_that_is_gone_is_still_superseded(tmp_path):
    book = Generated(
        tmp_path, {"t_9.csv": states((1, "open"), (2, "open"))}, history=True, last_file_wins=True
    )
    (book.run().data / "t_9.csv").unlink()
    book.deliver({"t_10.csv": states((2, "shut"))}).run()
    assert book.rows("t") == [(1, "p1", "open"), (2, "p2", "shut")]


@pytest.mark.parametrize("key", ["t=", "t=source_file,id"])
def test_a_correction_is_not_counted_beside_its_original(tmp_path, key):
    book = Generated(tmp_path, MONTHS, keys=[key])
    book.deliver({"t_2024-01_v2.csv": states((8, "open"))}).run()  # it shares no row
    with pytest.raises(AssayError, match=r"t_2024-02 \(1\).csv is named like a correction of t_2024-02.csv"):
        book.deliver({"t_2024-02 (1).csv": states((2, "shut"), (3, "shut"))}).run()


def test_a_second_download_is_no_question(tmp_path):
    assert len(Generated(tmp_path, {"bank.csv": BANK, "bank (1).csv": BANK}).run().rows("bank")) == 2


def test_a_spreadsheet_is_put_in_order_by_its_name_alone(tmp_path):
    def sheet(amount):
        return [["id", "amount"], [1, amount]]

    files = {"t_draft.xlsx": xlsx(Data=sheet(10)), "t_agreed.xlsx": xlsx(Data=sheet(11))}
    book = Generated(tmp_path, files, file_order=list(files)).run()
    assert book.rows("t") == [(1, 11)]
    with pytest.raises(AssayError, match=r"\[North\] and .*\[South\].*do not tell which is later"):
        book.deliver({"t_agreed.xlsx": xlsx(North=sheet(11), South=sheet(12))}).run()


def test_a_corrected_spreadsheet_is_named_as_forget_takes_it(tmp_path):
    rows = [["id", "amount"], [1, 10]]
    book = Generated(tmp_path, {"t.xlsx": xlsx(Data=rows)}, keys=["t="])
    with pytest.raises(AssayError, match=r"move t\.xlsx away and `assay forget` it"):
        book.deliver({"t (1).xlsx": xlsx(Data=[*rows, [2, 20]])}).run()


def with_filter(book, reason):
    return book.edit(
        "20_silver", "END AS row_filter", f"WHEN state = 'void' THEN '{reason}' END AS row_filter"
    )


@pytest.mark.parametrize(("reason", "kept"), [("cancelled", [2, 3]), ("totals row", [1, 2, 3])])
def test_a_later_row_that_is_filtered_out_still_supersedes(tmp_path, reason, kept):
    first = {"t_1.csv": states((1, "open"), (2, "open"), (3, "open"))}
    book = with_filter(Generated(tmp_path, first, last_file_wins=True), reason)
    book.deliver({"t_2.csv": states((1, "void"), (2, "void")), "t_10.csv": states((2, "back"))}).run()
    assert [row[0] for row in book.rows("t")] == kept
    assert dropped(book) == [("superseded by a later file", "t_1.csv")] * (4 - len(kept))


@pytest.mark.parametrize("name", ["t_east.csv", "t_west.csv"])
def test_the_alphabet_does_not_decide_whether_a_filtered_row_is_the_later(tmp_path, name):
    files = {"t.csv": states((3, "open"), (4, "open")), "t_north.csv": states((1, "open"), (2, "open"))}
    book = Generated(tmp_path, files, last_file_wins=True)
    with_filter(book, "cancelled").deliver({name: states((1, "void"))})
    assert any("'void'" in cell.source for cell in book.cells())
    with pytest.raises(AssayError, match="do not tell which is later"):
        book.run()
