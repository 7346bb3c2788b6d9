"""Row-per-element XML, plain and in 7z archives."""

import gzip
import subprocess
import sys

import py7zr
import pytest

import assay
from assay import AssayError
from assay.sources import OneOf, Publisher, XmlRows, fetch
from assay.sources.files import archives
from support import ROOT

WHOLE = b'<items>\n<row Id="1" Name="a" />\n<row Id="2" />\n</items>'
ROWS = [("1", "a"), ("2", None)]


def packed(path, members, **options):
    with py7zr.SevenZipFile(path, "w", **options) as archive:
        for name, data in members.items():
            archive.writestr(data, name)
    return path


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "da[t]a").mkdir()
    return tmp_path / "da[t]a"


def opened(data):
    out = data.parent / "o[u]t"
    fetch(data, out, publisher=Publisher("Shop"), files={"items": OneOf(["items.xml", "*.7z"])})
    return assay.open_layer("bronze", out)


def load(data, bronze=None):
    bronze = bronze or opened(data)
    bronze.load("items", ["Id", "Name"], XmlRows("items", "Items.xml"))
    return bronze.con.execute("FROM bronze.items ORDER BY ALL").fetchall()


def test_values_arrive_as_written_and_absent_ones_are_null(data, capsys):
    text = """﻿<?xml version="1.0" encoding="utf-8"?>\r\n<items><!-- note -->
        <row Id="007" Name=" &lt;b&gt;&amp;&#xA;&quot;\\N é😀" Body="x"/>
        <row Name='' Id='1'></row><row/></items>"""
    (data / "Items.xml").write_text(text, encoding="utf-8")
    assert load(data) == [("007", ' <b>&\n"\\N é😀'), ("1", ""), (None, None)]
    assert "Not loaded from Items.xml: Body." in capsys.readouterr().out


@pytest.mark.parametrize("between", [0, 1 << 21])
@pytest.mark.parametrize("names", [("Id", "id"), ("id", "Id"), ("ID", "id")])
def test_rows_may_spell_an_attribute_in_different_cases(data, names, between):
    one, other = names
    (data / "Items.xml").write_text(
        f'<items><row {one}="1" Name="a"/>{" " * between}<row {other}="2"/></items>'
    )
    assert load(data) == ROWS


def test_two_spellings_in_one_row_are_two_attributes(data):
    (data / "Items.xml").write_text('<items><row Id="1" Name="a" name="x"/><row Id="2" name="y"/></items>')
    assert load(data) == ROWS
    (data / "Items.xml").write_text('<items><row id="1" ID="2"/></items>')
    with pytest.raises(AssayError, match="has the column Id more than once"):
        load(data)


def test_no_rows_make_an_empty_table(data):
    (data / "Items.xml.gz").write_bytes(gzip.compress(b"<items/>"))
    assert load(data) == []


def test_one_file_of_an_archive_is_read_and_recorded(data):
    packed(data / "shop.7z", {"Other.xml": b"not XML", "shop/items.XML": WHOLE})
    bronze = opened(data)
    assert load(data, bronze) == ROWS
    assert bronze.record.loads["items"]["files"] == [{"name": "shop.7z/Items.xml", "rows": 2}]
    assert str(data.parent) not in str(bronze.record.statements)


@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (WHOLE[:-9], "is cut short"),
        (WHOLE[:20], "is cut short"),
        (WHOLE.replace(b'"a"', b'"a&b"'), "line 2: malformed XML"),
        (WHOLE.replace(b'"a"', b'"\xe9"'), "line 2: malformed XML"),
        (WHOLE + WHOLE, "line 4: malformed XML"),
        (b'<!DOCTYPE items [<!ENTITY a "b">]>' + WHOLE, "a DTD or entity declaration"),
        (b'<!DOCTYPE items SYSTEM "items.dtd">' + WHOLE, "a DTD or entity declaration"),
        (b'<?xml version="1.0" encoding="none"?>' + WHOLE, "encoding"),
        (WHOLE.replace(b"items", b"users"), "<users> stands where <items> should"),
        (WHOLE.replace(b'<row Id="2"', b'row Id="2"'), "line 3: text outside"),
        (b"<items><row><Id>1</Id></row></items>", "<Id> is inside a row"),
    ],
)
def test_bad_xml_is_refused_by_file(data, content, message, is_packed):
    if is_packed:
        packed(data / "shop.7z", {"Items.xml": content})
    else:
        (data / "Items.xml").write_bytes(content)
    bronze = opened(data)
    with pytest.raises(AssayError, match=f"^Items.xml{' in shop.7z' * is_packed}.*{message}"):
        load(data, bronze)
    assert not bronze.record.statements and not bronze.record.loads


def test_an_open_comment_does_not_gather_the_file(data):
    (data / "Items.xml").write_bytes(b"<items><!--" + b"<row/>" * 3_000_000)
    with pytest.raises(AssayError, match="longer than 16 MB"):
        load(data)


@pytest.mark.parametrize(
    "damage",
    [lambda raw: raw[:-20], lambda raw: b"<html>", lambda raw: raw.replace(b'Name="a"', b'Name="b"')],
    ids=["cut", "no archive", "wrong checksum"],
)
def test_a_damaged_archive_is_refused_when_loaded_and_when_downloaded(data, damage):
    path = packed(data / "shop.7z", {"Items.xml": WHOLE}, filters=[{"id": py7zr.FILTER_COPY}])
    archives.verify(path, path.name)
    path.write_bytes(damage(path.read_bytes()))
    for read in (lambda: load(data), lambda: archives.verify(path, path.name)):
        with pytest.raises(AssayError, match="shop.7z is damaged"):
            read()


def test_an_archive_without_the_file_says_what_it_holds(data):
    packed(data / "shop.7z", {"Other.xml": WHOLE})
    with pytest.raises(AssayError, match="shop.7z must hold one Items.xml. It holds Other.xml"):
        load(data)


def test_two_archives_are_never_mixed_and_an_earlier_pattern_wins(data):
    for name in ("a.7z", "b.7z"):
        packed(data / name, {"Items.xml": b"<items/>"})
    with pytest.raises(AssayError, match="could hold items: a.7z, b.7z"):
        load(data)
    (data / "Items.xml").write_bytes(WHOLE)
    assert load(data) == ROWS


@pytest.mark.slow
def test_ten_times_the_xml_is_not_held_in_memory():
    command = [sys.executable, ROOT / "bench" / "xml_memory.py", "20000"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[1:]
    plain, plain_tenfold, archive, archive_tenfold = (int(line.split()[-1]) for line in lines)
    # The XML grows by 169 MB. DuckDB's buffers fill with the rows that it stores, which is the rest.
    assert plain_tenfold - plain < 85 and archive_tenfold - archive < 85
