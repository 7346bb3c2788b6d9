"""`assay add` on an edited workbook of invented orders."""

import json
import sqlite3
from contextlib import closing
from os.path import commonprefix

import pytest
from generated import Generated

from assay import CheckFailed
from assay.cli import main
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
        (book.data / "orders_1.csv", "already reads"),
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
