"""Folders, the sample, and what an output folder remembers."""

import os
import shutil
from pathlib import Path

import pytest

from assay import AssayError
from assay.core.files import write_json
from assay.sources import Publisher, fetch
from assay.sources.delivery import Delivery

SAMPLE = "COPY (FROM range(size()) AS numbers(n)) TO (getvariable('folder') || '/t.csv');"


@pytest.fixture(autouse=True)
def workbook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("sql/sample_size.sql", "CREATE MACRO size() AS getvariable('rows');")
    write("sql/sample.sql", SAMPLE)


def write(name, text="n\n1\n"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)


def get(source, rows=2, files=None, **options):
    publisher = Publisher("Acme", licence="CC0", credit="By Acme.")
    return fetch(
        source, "out", publisher=publisher, files=files or {"t": "t.csv"}, sample={"rows": rows}, **options
    )


def names(delivery):
    return [file.name for file in delivery.files]


def test_a_link_that_leads_nowhere_is_refused_only_if_a_table_wants_it():
    write("in/a1.csv")
    Path("in/b1.csv").symlink_to("unmounted/b1.csv")
    assert names(get("in", files={"t": "a*.csv"})) == ["a1.csv"]
    with pytest.raises(AssayError, match=r"b1\.csv is a link to unmounted/b1\.csv, which is not there"):
        get("in", files={"t": "*.csv"})


@pytest.mark.parametrize("other", ["t_a.csv", "t_A.CSV", "t_a.csv.gz"])
def test_of_names_that_differ_in_letter_case_none_is_passed_over(other):
    write("in/t_A.csv")
    write(f"in/{other}")
    with pytest.raises(AssayError, match="count as one name"):
        get("in", files={"t": "*.csv"})


def test_patterns_ignore_case_compression_and_hidden_files():
    for name in ["W1.CSV", "w2.csv.GZ", "w3.csv.bz2", "w4.txt", "._w1.csv", "w5.csv.part", "notes.md"]:
        write(f"in/{name}")
    assert names(get("in", files={"t": ["*.csv", "w?.txt"]})) == [
        "W1.CSV",
        "w2.csv.GZ",
        "w3.csv.bz2",
        "w4.txt",
    ]


@pytest.mark.parametrize(("older", "newer"), [("t.csv", "t.csv.gz"), ("t.csv.gz", "t.csv")])
def test_newer_twin_is_taken(older, newer):
    write(f"in/{older}")
    write(f"in/{newer}")
    os.utime(f"in/{older}", (1, 1))
    assert names(get("in")) == [newer]


def test_single_file_serves_a_single_table_under_any_name():
    write("in/export (1).csv")
    assert names(get("in/export (1).csv")) == ["export (1).csv"]


def test_missing_file_is_named_beside_what_is_there():
    write("in/t.csv")
    with pytest.raises(AssayError, match=r"Missing from the folder in: u\.csv.*\nIt holds t\.csv\."):
        get("in", files={"t": "t.csv", "u": "u.csv"})
    assert Delivery.current(Path("out")) is None


@pytest.mark.parametrize(
    ("source", "message"), [("smaple", "no folder"), ("download", "no files to download")]
)
def test_source_that_is_not_there_is_refused(source, message):
    with pytest.raises(AssayError, match=message):
        get(source)


def test_only_the_location_holds_a_path(tmp_path):
    write("<in>/t.csv")
    delivery = get("<in>", parameters={"year": 2020})
    source = delivery.provenance()
    assert source.pop("location") == str(tmp_path / "<in>")
    assert str(tmp_path) not in f"{source} {delivery} {delivery._repr_html_()}"
    assert "<in>" not in delivery._repr_html_()
    assert delivery.parameters == {"year": 2020}
    assert Delivery.current(Path("out")) == delivery


def test_no_source_means_the_last_one(tmp_path):
    write("first/t.csv")
    write("second/t.csv")
    assert get(None).invented
    get("first")
    assert get(None).label == "the folder first"
    write_json(Path("out/settings.json"), {"source": str(tmp_path / "second"), "parameters": {}})
    assert get(None).label == "the folder second"
    shutil.rmtree("second")
    with pytest.raises(AssayError, match="no folder"):
        get(None)


def test_sample_is_shown_as_invented_and_without_a_date():
    delivery = get("sample", parameters={"year": 2020})
    assert repr(delivery).splitlines() == [
        "Source: an INVENTED sample shaped like Acme data. Nothing in it is real.",
        "table  name   size  date",
        "t      t.csv  6 B   invented",
    ]
    assert delivery.parameters == {"rows": 2, "year": 2020}


def test_copy_of_the_sample_is_still_invented():
    get("sample")
    shutil.copytree("out/sample", "copy")
    assert get("copy").invented


def test_sample_is_written_again_only_when_it_would_differ():
    file = Path("out/sample/t.csv")
    get("sample")
    os.utime(file, (1, 1))
    get("sample")
    assert file.stat().st_mtime == 1
    get("sample", rows=3)
    assert file.read_text() == "n\n0\n1\n2\n"
    write("sql/sample_size.sql", "CREATE MACRO size() AS 1;")
    get("sample", rows=3)
    assert file.read_text() == "n\n0\n"
    file.unlink()
    assert names(get("sample", rows=3)) == ["t.csv"]


def test_failed_sample_leaves_the_last_one_whole():
    first = get("sample")
    write("sql/sample.sql", SAMPLE + "SELECT error('no good');")
    with pytest.raises(AssayError, match="sample.sql: .*no good"):
        get("sample", rows=5)
    assert Delivery.current(Path("out")) == first
    assert first.paths(Path("out"), "t")[0].read_text() == "n\n0\n1\n"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("scale", value) for value in (0, -1, "big", float("inf"), float("nan"), True)),
        *(("seed", value) for value in (1.5, "abc", "")),
    ],
)
def test_bad_scale_or_seed_is_refused(name, value):
    with pytest.raises(AssayError, match=f"{name} must be a"):
        fetch("sample", "out", publisher=Publisher("Acme"), files={"t": "t.csv"}, sample={name: value})


def test_somebody_elses_sample_folder_is_not_overwritten():
    Path("out").mkdir()
    write("out/sample/mine.csv")
    with pytest.raises(AssayError, match="did not write"):
        get("sample")


def test_workbook_without_a_sample_says_so():
    Path("sql/sample.sql").unlink()
    with pytest.raises(AssayError, match="has no sample"):
        get(None)
