"""Folders, archives and the names of invented files, and what `assay new` leaves behind."""

import os
import signal
import sys
from datetime import date

import pytest
from generated import Generated, zipped

from assay import AssayError
from assay.cli import main
from assay.scaffold import deciding
from assay.scaffold.scratch import scratch_near


def test_a_killed_new_leaves_nothing_for_long(tmp_path, monkeypatch):
    with scratch_near(tmp_path / "other") as running:
        (left := tmp_path / "book" / ".assay-new-killed").mkdir(parents=True)
        (left / ".assay-scratch").touch()
        Generated(tmp_path, {"t.csv": "a,b\nx,1\n"})
        assert running.exists() and not left.exists()
    monkeypatch.setattr(deciding, "with_checks", lambda *_: signal.raise_signal(signal.SIGTERM))
    assert main(["new", str(tmp_path / "ended"), "--source", str(tmp_path / "data")]) == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["book", "data"]


def test_a_question_mark_in_the_path(tmp_path):
    (home := tmp_path / "why?").mkdir()
    book = Generated(home, {"t.csv": "a,b\nx,1\n"})
    with pytest.raises(AssayError, match="question mark.*--out"):
        book.run()
    book.out = tmp_path / "out"
    assert book.run().rows("t") == [("x", 1)]


def test_zips_and_subfolders(tmp_path):
    feed = zipped(
        {"gtfs/stops.txt": "stop,n\nx,1\n", "../../calls.csv": "call,m\ny,2\n", "__MACOSX/a.csv": "?"}
    )
    files = {
        "feed.zip": feed,
        "north/sales.csv": "a,b\nx,1\n",
        "south/sales.csv": "a,b\ny,2\n",
        "old/t.csv": "?",
    }
    book = Generated(tmp_path, files, ignore=["old"]).deliver({"west/sales.csv": "a,b\nz,3\n"}).run()
    assert (book.rows("stops"), book.rows("calls")) == ([("x", 1)], [("y", 2)])
    assert book.query("SELECT a, source_file FROM bronze.sales ORDER BY a") == [
        ("x", "north/sales.csv"),
        ("y", "south/sales.csv"),
        ("z", "west/sales.csv"),
    ]
    assert all(path.is_relative_to(book.out / "unpacked") for path in tmp_path.rglob("calls.csv"))
    book.deliver(
        {"feed.zip": zipped({"gtfs/stops.txt": "stop,n\nw,5\n", "calls.csv": "call,m\ny,2\n"})}
    ).run()
    assert book.rows("stops") == [("w", 5)]
    assert len(list((book.out / "unpacked").iterdir())) == 2
    with pytest.raises(AssayError, match="no table's pattern matches late/March.csv"):
        book.deliver({"late/March.csv": "a,b\nw,4\n"}).run()


def test_a_zip_as_the_source(tmp_path):
    (source := tmp_path / "feed.zip").write_bytes(
        zipped({"stops.csv": "a,b\nx,1\n", "calls.csv": "c,d\ny,2\n"})
    )
    book = Generated(tmp_path, source=source).run()
    assert (book.rows("stops"), book.rows("calls")) == ([("x", 1)], [("y", 2)])


def test_what_only_the_names_say_becomes_a_column(tmp_path):
    files = {
        "top-2023.csv": "firm,sold\nx,1\n",
        "top-2024.csv": "firm,sold\nx,2\n",
        "till_07.csv": "item,taken\nx,1\n",
        "till_12.csv": "item,taken\nx,2\n",
        "rain/year=2024/region=EU/part-0.csv": "town,mm\nx,1\n",
        "stock_20240131.csv": "id,held\n1,5\n",
        "orders_2024-01.csv": "day,paid\n2024-01-13,1\n",
    }
    book = Generated(tmp_path, files).deliver({"stock_20240229.csv": "id,held\n1,5\n2,6\n"}).run()
    assert book.rows("top") == [("x", 1, 2023), ("x", 2, 2024)]
    assert book.rows("till") == [("x", 1, 7), ("x", 2, 12)]
    assert book.query("SELECT town, year, region FROM silver.rain") == [("x", 2024, "EU")]
    assert book.rows("stock") == [(1, 5, date(2024, 2, 29)), (2, 6, date(2024, 2, 29))]
    assert list(book.types("orders")) == ["day", "paid"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_name_that_is_not_utf_8_is_refused(tmp_path):
    with pytest.raises(AssayError, match=r"caf\\udce9.csv' is not UTF-8. Rename"):
        Generated(tmp_path, {os.fsdecode(b"caf\xe9.csv"): "id,n\n1,2\n"})
