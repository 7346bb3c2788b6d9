"""`assay add` on an edited workbook of invented orders."""

import json
import sqlite3
from contextlib import closing
from os.path import commonprefix

import pytest
from generated import Generated

from assay import AssayError, CheckFailed
from assay.cli import main
from assay.record import published_records
from support import assay, query

ORDERS = "id,customer_id,amount\n" + "".join(f"{n},{n % 5 + 1},{n}.50\n" for n in range(1, 31))
CUSTOMERS = "id,town,opens\n" + "".join(f"{n},Town {n},0{n}:30\n" for n in range(1, 6))
REFUNDS = "refund_id,order_id,reason\n1,3,torn\n2,7,late\n"
OWN = {"cell_type": "code", "execution_count": 3, "id": "own", "metadata": {"mine": 1}, "outputs": []}


def files_of(book):
    return {path: path.read_bytes() for path in book.folder.rglob("*") if path.is_file()}


def add(book, source, *options):
    return main(["add", str(book.folder), "--out", str(book.out), "--source", str(source), *options])


@pytest.fixture
def book(tmp_path):
    """With a cell of the user's own, and only the macros that it needs so far."""
    book = Generated(tmp_path, {"orders_1.csv": ORDERS})
    path, macros = book.folder / "notebooks" / "20_silver.ipynb", book.folder / "sql" / "macros.sql"
    notebook = json.loads(path.read_text())
    notebook["cells"].insert(3, OWN | {"source": ["# Zoë's  \n", "limit = 3"]})
    path.write_text(json.dumps(notebook, indent=1, ensure_ascii=False) + "\n")
    kept = [block for block in macros.read_text().split("\n\n") if "as_time(" not in block]
    macros.write_text("\n\n".join(kept).rstrip(";\n"))
    return book


@pytest.mark.slow
def test_files_in_the_same_folder_are_added_and_no_line_is_changed(book):
    before = files_of(book)
    book.deliver({"customers.csv": CUSTOMERS, "refunds_1.csv": REFUNDS})
    assert add(book, book.data) == 0
    for path, old in before.items():
        new_lines = iter(path.read_bytes().splitlines())
        assert all(line in new_lines for line in old.splitlines()), path
    book.deliver({"refunds_2.csv": "refund_id,order_id,reason\n3,8,wet\n"}).run("[0-3]*")
    assert (len(book.rows("refunds")), book.types("customers")["opens"]) == (3, "TIME")
    with pytest.raises(CheckFailed, match=r"orders: relationships\(customer_id"):
        book.deliver({"orders_2.csv": "id,customer_id,amount\n31,9,1.00\n"}).run()
    with pytest.raises(CheckFailed, match=r"refunds: relationships\(order_id"):
        book.deliver({"refunds_3.csv": "refund_id,order_id,reason\n4,99,wet\n"}).run()


@pytest.mark.slow
def test_sources_elsewhere_are_read_and_watched(book, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "orders.csv").write_text(REFUNDS)
    with closing(sqlite3.connect(tmp_path / "crm.db")) as db:
        db.executescript("CREATE TABLE towns (id INTEGER PRIMARY KEY); INSERT INTO towns VALUES (1), (2)")
    for name in ("40_profiling", "50_analysis"):
        (book.folder / "notebooks" / f"{name}.ipynb").unlink(missing_ok=True)
    assert add(book, other) == 0
    assay("run", book.folder, "--out", book.out, "--strict", cwd=tmp_path)
    (other / "orders.csv").write_text(REFUNDS + "3,8,wet\n")
    assay("run", book.folder, "--out", book.out, cwd=tmp_path)
    assert query(book.out, "SELECT count(*) FROM silver.orders_2") == [(3,)]
    assert add(book, tmp_path / "crm.db") == 0
    assert book.run().rows("towns") == [(1,), (2,)]


@pytest.mark.slow
@pytest.mark.parametrize(("indent", "line_end"), [(4, "\r\n"), ("\t", "\n"), (None, "\n")])
def test_a_notebook_keeps_its_own_layout(book, indent, line_end):
    for path in book.folder.glob("notebooks/*.ipynb"):
        notebook = {"metadata": None} | json.loads(path.read_text())
        notebook["metadata"]["cells"] = [{"note": "Zoë's"}]
        path.write_text(json.dumps(notebook, indent=indent), newline=line_end)
    before = files_of(book.run())
    assert add(book.deliver({"customers.csv": CUSTOMERS}), book.data) == 0
    for path in book.folder.glob("notebooks/[0-2]*"):
        old, new = before[path], path.read_bytes()
        same = len(commonprefix([old, new]))
        assert len(new) > len(old) and new.endswith(old[same:])
        laid_out = json.dumps(json.loads(new), indent=indent)
        assert len(new.splitlines()) == len(laid_out.splitlines())
    assert len(book.run().rows("customers")) == 5


def test_a_refusal_changes_nothing(book, tmp_path, capsys):
    before = files_of(book)
    (tmp_path / "days.csv").write_text("who,day\nx,01/02/2024\n")
    for source, message in [
        (book.data, "already reads"),
        (book.data / "orders_1.csv", "orders takes orders_1.csv, by orders*.csv"),
        (tmp_path / "days.csv", "--dates day-first"),
        (tmp_path / "nothing", "no file or folder"),
    ]:
        assert add(book, source) == 2
        assert message in capsys.readouterr().err
    assert files_of(book) == before


@pytest.mark.slow
def test_references_are_found_to_rows_whose_files_are_gone(tmp_path):
    book = Generated(tmp_path, {"orders_1.csv": ORDERS}, history=True).run()
    (book.data / "orders_1.csv").unlink()
    with (book.folder / "sql" / "macros.sql").open("a") as macros:
        macros.write("CREATE MACRO twice(n) AS 2 * n;")
    assert add(book.deliver({"refunds.csv": REFUNDS}), book.data) == 0
    assert any('relationships("order_id", to="orders"' in cell.source for cell in book.cells())


@pytest.mark.slow
def test_forget_tells_two_sources_files_of_one_name_apart(book, tmp_path):
    def forgotten(*arguments):
        (book.out / "forget.json").unlink(missing_ok=True)
        status = main(["forget", str(book.folder), "--out", str(book.out), *map(str, arguments)])
        return status or [entry["table"] for entry in json.loads((book.out / "forget.json").read_text())]

    (other := tmp_path / "other").mkdir()
    (other / "orders_1.csv").write_text(REFUNDS)
    assert add(book, other) == 0
    book.run()
    assert forgotten(other / "orders_1.csv") == forgotten("orders_*", "--table", "orders_2") == ["orders_2"]
    assert forgotten(book.data / "orders_1.csv") == ["orders"]
    assert forgotten("orders_1.csv") == 2


def folder_with(path, **files):
    path.mkdir()
    for name, text in files.items():
        (path / f"{name}.csv").write_text(text)
    return path


def test_a_new_table_of_an_emptied_inbox_has_history_and_takes_no_other_tables_files(tmp_path):
    book = Generated(tmp_path, {"sales_online_1.csv": "id,amount\n1,5\n"}, history=True).run()
    (book.data / "sales_online_1.csv").unlink()
    assert add(book.deliver({"sales_1.csv": "id,amount\n901,6\n"}), book.data) == 0
    (book.run().data / "sales_1.csv").unlink()
    book.deliver({"sales_online_2.csv": "id,amount\n2,7\n", "sales_2.csv": "id,amount\n902,8\n"}).run()
    assert book.query("SELECT id FROM silver.sales ORDER BY id") == [(901,), (902,)]


def test_a_file_that_is_read_makes_no_second_table_and_hides_no_namesake(tmp_path):
    data = folder_with(tmp_path / "data", orders=ORDERS, refunds=REFUNDS)
    book = Generated(tmp_path, source=data / "orders.csv").run()
    assert add(book, data) == 0
    assert add(book.run(), folder_with(data / "north", refunds=CUSTOMERS)) == 0
    assert sorted(published_records(book.run().out)["bronze"].rows.values()) == [2, 5, 30]


def test_what_is_private_in_one_table_is_so_in_the_next(tmp_path):
    patients = "id,diagnosis\n" + "".join(f"MRN{n},flu\n" for n in range(30))
    visits = "id,patient_id,diagnosis\n" + "".join(f"{n},MRN{n % 30},gout\n" for n in range(60))
    book = Generated(tmp_path, {"patients.csv": patients}, private=["id", "diagnosis"]).run()
    assert add(book, folder_with(tmp_path / "lab", visits=visits)) == 0
    assert not any("gout" in cell.source for cell in book.cells())
    private = published_records(book.run().out)["silver"].private
    assert private["silver.visits"] == {"patient_id": True, "diagnosis": True}


@pytest.mark.parametrize(
    "mark", ['private("patients")', 'private("patients", "diagnosis", str("id"))', 'private(str("patients"))']
)
def test_a_reference_is_private_if_all_of_its_table_may_be(tmp_path, mark):
    patients = "id,diagnosis\n" + "".join(f"MRN{n},flu\n" for n in range(30))
    visits = "id,patient_id\n" + "".join(f"{n},MRN{n % 30}\n" for n in range(60))
    book = Generated(tmp_path, {"patients.csv": patients}, private=["diagnosis"])
    book.edit("20_silver", r"silver\.private\(", f"silver.{mark}\nsilver.private(").run()
    assert add(book, folder_with(tmp_path / "lab", visits=visits)) == 0
    assert published_records(book.run().out)["silver"].private["silver.visits"] == {"patient_id": True}


def test_an_added_source_names_itself_and_guards_its_history(book, tmp_path):
    january = folder_with(tmp_path / "january", sales="id,amount\n1,5\n")
    assert add(book.run(), january, "--history") == 0
    source = published_records(book.run().out)["bronze"].source
    assert source["label"] == "the folder data and the folder january"
    folder_with(tmp_path / "february", sales="id,amount\n2,6\n", stray=REFUNDS)
    described = book.folder / "notebooks" / "workbook.toml"
    described.write_text(described.read_text().replace("january", "february"))
    with pytest.raises(AssayError, match="workbook.toml"):
        book.run()
    (tmp_path / "february" / "stray.csv").unlink()
    with pytest.raises(CheckFailed, match="sales.csv"):
        book.run()


@pytest.mark.slow
def test_a_restore_holds_back_the_file_of_an_added_source(book, tmp_path, capsys):
    where = [str(book.folder), "--out", str(book.out)]
    assert add(book, other := folder_with(tmp_path / "other", refunds_1=REFUNDS)) == 0
    assay("run", *where, cwd=tmp_path)
    (other / "refunds_2.csv").write_text("refund_id,order_id,reason\n3,8,wet\n")
    assay("run", *where, cwd=tmp_path)
    assert main(["restore", *where]) == 0 and "no longer in the source" not in capsys.readouterr().out
    with pytest.raises(AssayError, match="took back the build that was made from these files: refunds_2"):
        book.run()


def test_a_file_in_an_ignored_folder_is_a_source_of_its_own(tmp_path):
    book = Generated(tmp_path, {"orders.csv": ORDERS, "old/refunds.csv": REFUNDS}, ignore=["old"]).run()
    assert add(book, book.data / "old" / "refunds.csv") == 0
    assert len(book.run().rows("refunds")) == 2
