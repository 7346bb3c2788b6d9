"""What the reader accepts and refuses, on small files and on real ones."""

import bz2
import gzip
import json
import random
from pathlib import Path

import pytest

import assay
from assay import AssayError, CheckFailed
from assay.core import database
from assay.core.options import Options
from assay.sources import Layout, Publisher, fetch
from assay.sources.csv import delimited, tidy
from assay.sources.files.archives import File
from assay.sources.target import Target

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
real = pytest.mark.skipif(not DATA.is_dir(), reason="the real files are not in ../shared/data")

CSV, TSV, ESCAPED = Layout(), Layout("\t", quote="", null="\\N"), Layout(null="\\N", escape="\\")
COLUMNS = ["id", "fullName", "city"]
HEAD, ONE, TWO = b"id,fullName,city\n", b"1,Zo\xc3\xab,NA\n", b"02,Al,\n"
GOOD = HEAD + ONE + TWO
ROWS = [("1", "Zoë", "NA"), ("02", "Al", None)]
PACKED = gzip.compress(GOOD)
TURNSTILE = [
    "C/A",
    "UNIT",
    "SCP",
    "STATION",
    "LINENAME",
    "DIVISION",
    "DATE",
    "TIME",
    "DESC",
    "ENTRIES",
    "EXITS",
]


@pytest.fixture(autouse=True)
def workbook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def bronze_of(source, pattern="*"):
    fetch(source, "out", publisher=Publisher("Acme"), files={"t": pattern})
    return assay.open_layer("bronze", "out")


def deliver(files, folder="in"):
    Path(folder).mkdir(exist_ok=True)
    for name, data in files.items():
        Path(folder, name).write_bytes(data)
    return bronze_of(folder)


def rows(bronze):
    return bronze.con.execute("FROM bronze.t").fetchall()


def read(data, layout=CSV, name="t.csv", columns=COLUMNS):
    bronze = deliver({name: data})
    bronze.load("t", columns, layout)
    return rows(bronze)


HARMLESS = {
    "as it should be": GOOD,
    "CRLF": GOOD.replace(b"\n", b"\r\n"),
    "CR": GOOD.replace(b"\n", b"\r"),
    "mixed line ends": HEAD + ONE.replace(b"\n", b"\r\n") + TWO,
    "no last line end": GOOD[:-1],
    "BOM": b"\xef\xbb\xbf" + GOOD,
    "UTF-16 with a BOM": GOOD.decode().encode("utf-16"),
    "blank lines": b"\n" + HEAD + b"\n" + ONE + TWO + b"\n\n",
    "lines of spaces": HEAD + ONE + b"  \n" + TWO + b"\t\n",
    "rows of separators": HEAD + b",,\n" + ONE + TWO + b" , ,\n",
    "title rows": b'"People,\nby city",,\nA 5" disk\n"open\n\n' + GOOD,
    "header spelt otherwise": b' ID ,"Full\nName",CITY   \n' + ONE + TWO,
    "columns in another order": b"city,id,fullName\nNA,1,Zo\xc3\xab\n,02,Al\n",
    "semicolons": b"sep=;\n" + GOOD.replace(b",", b";"),
    "tabs": GOOD.replace(b",", b"\t"),
    "a separator at each line's end": GOOD.replace(b"\n", b",\n"),
    "a space after each separator": b'id, fullName, city\n1, "Zo\xc3\xab", NA\n02, Al, \n',
    "index column": b"," + HEAD + b"0," + ONE + b"1," + TWO,
    "two files end to end": HEAD + ONE + HEAD + TWO,
    "two files with a BOM end to end": b"".join(
        b'\xef\xbb\xbf"id","fullName","city"\n' + r for r in (ONE, TWO)
    ),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_harmless_variation_gives_the_same_rows(name):
    bronze = deliver({"t.csv": HARMLESS[name]})
    bronze.load("t", COLUMNS, CSV)
    assert rows(bronze) == ROWS
    assert bronze.con.table("bronze.t").columns == COLUMNS
    assert bronze.record.loads["t"]["warnings"] == []


REFUSED = {
    "no bytes": (b"", "t.csv is empty"),
    "no header": (ONE + TWO, "t.csv has no header"),
    "missing column": (b"id,city\n1,x\n", "t.csv has no column fullName"),
    "repeated column": (b"id,fullName,city,ID\n", "t.csv has the column id more than once"),
    "data above the header": (ONE + HEAD + TWO, "t.csv, line 1: this looks like data"),
    "short line": (GOOD + b"3,Bo\n" + ONE, "t.csv, line 4: 2 fields, not 3"),
    "header again, reordered": (GOOD + b"City,ID,fullName\n", "t.csv, line 4: the header comes again"),
    "cut last line": (GOOD + b"3", "t.csv, line 4: 1 field, not 3"),
    "surplus empty field": (GOOD + b"3,Bo,Rome,\n", "t.csv, line 4: 4 fields, not 3"),
    "lines counted as an editor does": (b"Title\n" + HEAD + b'1,"a\nb",c\n\n2\n', "t.csv, line 6: 1 field"),
    "open quote": (HEAD + ONE + b'2,Al,"Rome\n' + TWO, "t.csv, line 3: a quote is not closed"),
    "Latin-1": (GOOD + b"3,Zo\xeb,x\n", "t.csv, line 4: the text is not UTF-8"),
    "UTF-16 with no mark": (GOOD.decode().encode("utf-16-le"), "t.csv: the text is not UTF-8"),
    "endless line": (GOOD + b"3,x," + b"y" * 2_100_000 + b"\n" + ONE, "t.csv, line 4: .*too long"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_fault_is_refused_by_file_and_line(name):
    data, message = REFUSED[name]
    with pytest.raises(AssayError, match=message):
        read(data)


@pytest.mark.parametrize(
    ("name", "data"), [("t.csv.gz", PACKED), ("t.csv.bz2", bz2.compress(GOOD))], ids=["gzip", "bzip2"]
)
def test_archive_is_read(name, data):
    assert read(data, name=name) == ROWS


LONG = gzip.compress(GOOD + ONE * 50_000)  # the header search must not reach its end
DAMAGED = {
    "wrong checksum": ("t.csv.gz", LONG[:-8] + bytes(4) + LONG[-4:], "damaged"),
    "no checksum": ("t.csv.gz", LONG[:-8], "cut short"),
    "half a gzip": ("t.csv.gz", LONG[: len(LONG) // 2], "cut short"),
    "half a bzip2": ("t.csv.bz2", bz2.compress(GOOD)[:40], "cut short"),
    "not packed": ("t.csv.gz", GOOD, "not a .gz archive"),
}


@pytest.mark.parametrize("fault", DAMAGED)
@pytest.mark.parametrize("layout", [CSV, Layout(footnotes=True)], ids=["plain", "footnotes"])
def test_damaged_archive_leaves_no_table(fault, layout):
    name, data, message = DAMAGED[fault]
    bronze = deliver({name: data})
    with pytest.raises(AssayError, match=f"{name} .*{message}"):
        bronze.load("t", COLUMNS, layout)
    assert bronze.con.execute("SHOW TABLES FROM bronze").fetchall() == []
    assert bronze.record.loads == {}


@pytest.mark.parametrize("ending", [b"", b" \r\n"], ids=["fast", "slow"])
def test_unquoted_file_keeps_quotes_and_empty_text(ending):
    data = b'id\tfullName\tcity\n1\t"Open\t\\N\n2\t\t"x" \n\\N\t\\N\t\\N\n' + ending
    assert read(data, TSV) == [("1", '"Open', None), ("2", "", '"x" '), (None, None, None)]


def test_surplus_null_field_is_refused():
    with pytest.raises(AssayError, match="line 2: 4 fields, not 3"):
        read(b"id\tfullName\tcity\n1\ta\tb\t\\N\n", TSV)


@pytest.mark.parametrize(
    "data", [b'id,fullName,city\n1,"a, b",\\N\n', b'"id"\t"fullName"\t"city"\n"1"\t"a, b"\t\\N\n']
)
def test_resaved_file_is_read_with_ordinary_quoting(data):
    assert read(data, TSV) == [("1", "a, b", None)]


def test_backslash_escapes():
    data = b'"id","fullName","city"\n"1","a \\"b\\"\\\nc\\\\",\\N\n"2","N","x\\\\N"\n'
    assert read(data, ESCAPED) == [("1", 'a "b"\nc\\', None), ("2", "N", "x\\N")]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_named_encoding(encoding):
    assert read(GOOD.decode().encode(encoding), Layout(encoding=encoding)) == ROWS


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.csv.bz2"])
def test_each_skipped_line_is_recorded_with_its_text(name):
    data = b"People\n\n" + HEAD + ONE + b",,\n" + HEAD + HEAD + TWO + b"\nSource: invented\n"
    pack = {"gz": gzip.compress, "bz2": bz2.compress}.get(name.rpartition(".")[2], bytes)
    bronze = deliver({name: pack(data)})
    bronze.load("t", COLUMNS, Layout(footnotes=True))
    assert rows(bronze) == ROWS
    assert [tuple(line.values()) for line in bronze.record.loads["t"]["skipped"]] == [
        (name, 1, "People", "above the header", 1),
        (name, 5, ",,", "blank row", 1),
        (name, 6, "id,fullName,city", "repeated header", 2),
        (name, 10, "Source: invented", "footnote", 1),
    ]


@pytest.mark.parametrize(
    ("record", "footer"),
    [
        ("Al,a,b", "Exported by,Anna"),
        ("Al,a,b", "Exported by,Anna,"),
        ("Al,a", "Exported by,Anna"),
        ("Al,a,b", "\nReport generated on,2024-01-31\nPrinted by,Anna\nRows,1"),
        ("Al,a", "\nExported by,Anna\nExported on,2024-01-31"),
        ("Al,a,b", ",,\nCreated by,Anna,"),
        ("Al,a,b", "\nBearbeiter,Anna\nSource: invented"),
        ("1,a,b", "Bearbeiter,Anna"),
    ],
)
def test_a_footer_of_two_fields_is_a_footnote(record, footer):
    columns = COLUMNS[: record.count(",") + 1]
    bronze = deliver({"t.csv": f"{','.join(columns)}\n{record}\n{footer}\n".encode()})
    bronze.load("t", columns, Layout(footnotes=True))
    assert rows(bronze) == [tuple(record.split(","))]
    notes = [line["text"] for line in bronze.record.loads["t"]["skipped"] if line["reason"] == "footnote"]
    assert notes == [line for line in footer.splitlines() if line.strip(",")]


@pytest.mark.parametrize("end", [b"Al,a,b\nBo,a\n", b"1,a,b\n2,a\n", b"1,a,b\nBo,a\nCy,a\n"])
def test_a_record_that_is_cut_short_is_no_footer(end):
    with pytest.raises(AssayError, match="line 3: 2 fields, not 3"):
        read(HEAD + end, Layout(footnotes=True))


def test_a_record_that_starts_as_a_footer_might_is_kept():
    records = [("Printed", "5", None), ("Created by", "Al", None)]
    assert read(HEAD + b"Printed,5,\nCreated by,Al,\n", Layout(footnotes=True)) == records


def test_header_alone_gives_no_rows():
    assert read(HEAD) == []


def test_lone_column_keeps_a_value_equal_to_its_name():
    assert read(b"word\nword\n", columns=["word"]) == [("word",)]


def test_columns_that_differ_only_in_punctuation():
    assert read(b"tax %,tax\n1,2\n", columns=["tax", "tax %"]) == [("2", "1")]


def test_extra_column_warns_and_is_left_out():
    bronze = deliver({"t.csv": b"id,age,fullName,city\n1,9,a,b\n"})
    bronze.load("t", COLUMNS, CSV)
    [warning] = bronze.record.loads["t"]["warnings"]
    assert (warning["status"], warning["detail"]) == ("warn", "Not loaded from t.csv: age.")
    assert rows(bronze) == [("1", "a", "b")]


def test_unnamed_column_warns_if_it_has_a_value():
    bronze = deliver({"t.csv": b"id,fullName,city,,\n1,a,b,,\n2,a,b,,x\n"})
    bronze.load("t", COLUMNS, CSV)
    assert bronze.record.loads["t"]["warnings"][0]["detail"] == "Not loaded from t.csv: (unnamed, field 5)."


def test_extra_column_fails_under_strict(monkeypatch):
    monkeypatch.setenv(*Options(strict=True).environment().popitem())
    with pytest.raises(CheckFailed, match="age"):
        read(b"id,age,fullName,city\n")


def test_many_files_each_with_its_own_header(tmp_path, monkeypatch):
    copied, copy = [], tidy.copy
    monkeypatch.setattr(tidy, "copy", lambda path, *rest: copied.append(path.name) or copy(path, *rest))
    files = {
        "a[1].csv": HEAD + ONE,
        "a1.csv": HEAD + TWO + b" \n",
        "b's.csv.gz": gzip.compress(b"Town;id;full_name\nRome;3;Bo\n"),
        "c.csv": HEAD,
    }
    bronze = deliver(files, folder="city=x*")
    for _ in range(2):
        bronze.load("t", COLUMNS, CSV, aliases={"town": "city"}, file_column="file")
    assert set(rows(bronze)) == {
        (*ROWS[0], "a[1].csv"),
        (*ROWS[1], "a1.csv"),
        ("3", "Bo", "Rome", "b's.csv.gz"),
    }
    counts = {file["name"]: file["rows"] for file in bronze.record.loads["t"]["files"]}
    assert counts == {"a[1].csv": 1, "a1.csv": 1, "b's.csv.gz": 1, "c.csv": 0}
    assert set(copied) == {"a1.csv"}
    assert not list(bronze.draft.folder.rglob("*.csv"))
    assert str(tmp_path) not in json.dumps([bronze.record.statements, bronze.record.loads])


def test_bad_file_among_many_is_named():
    with pytest.raises(AssayError, match="b.csv, line 4"):
        deliver({"a.csv": GOOD, "b.csv": GOOD + b"x\n", "c.csv": GOOD}).load("t", COLUMNS, CSV)


def test_file_changed_since_the_fetch_is_refused():
    bronze = deliver({"t.csv": GOOD})
    Path("in/t.csv").write_bytes(GOOD + ONE)
    with pytest.raises(AssayError, match="t.csv has changed since it was fetched"):
        bronze.load("t", COLUMNS, CSV)
    fetch("in", "out", publisher=Publisher("Acme"), files={"t": "*"})
    with pytest.raises(AssayError, match="fetched after this draft was opened"):
        bronze.load("t", COLUMNS, CSV)


def test_load_before_any_fetch_is_refused():
    with pytest.raises(AssayError, match="Nothing has been fetched"):
        assay.open_layer("bronze", "out").load("t", COLUMNS, CSV)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("tt", {}, "Did you mean 't'"),
        ("t", {"aliases": {"town": "cty"}}, "Did you mean 'city'"),
        ("t", {"file_column": "ID"}, "differ from each other"),
    ],
)
def test_slip_in_the_call_is_explained(table, options, message):
    with pytest.raises(AssayError, match=message):
        deliver({"t.csv": GOOD}).load(table, COLUMNS, CSV, **options)


@real
@pytest.mark.parametrize(
    ("pattern", "columns", "layout", "count"),
    [
        ("imdb/title.basics.tsv", ["tconst", "primaryTitle"], TSV, 75),
        ("imdb/title.principals.tsv", ["tconst", "characters"], TSV, 572),
        ("omdb/movie_abstracts_en.csv", ["movie_id", "abstract"], ESCAPED, 2_769),
        ("subway/*.csv", TURNSTILE, CSV, 1_768_123),
    ],
)
def test_real_files_lose_no_row(pattern, columns, layout, count):
    bronze = bronze_of((DATA / pattern).parent, Path(pattern).name)
    bronze.load("t", columns, layout, file_column="file")
    assert sum(file["rows"] for file in bronze.record.loads["t"]["files"]) == count


@real
def test_real_cut_download_is_refused_until_its_last_line_goes():
    original = DATA / "subway_original" / "turnstile_170603.txt"
    data = original.read_bytes()
    bronze = deliver({original.name: data})
    with pytest.raises(AssayError, match="turnstile_170603.txt, line 13820: 4 fields, not 11"):
        bronze.load("t", TURNSTILE, CSV)
    Path("in", original.name).write_bytes(data.rstrip().rpartition(b"\n")[0] + b"\n")
    fetch("in", "mended", publisher=Publisher("MTA"), files={"t": "*"})
    bronze = assay.open_layer("bronze", "mended")
    bronze.load("t", TURNSTILE, CSV)
    assert len(rows(bronze)) == 13_818


def test_cutting_footnotes_off_gives_what_parsing_every_row_gives(tmp_path, monkeypatch):
    records = ["1,a,b", "2,a,b", "3,,", "Al,a,b", '4,"two\nSource: lines",b', '5,12" pie,b', '6,"a\rb",c']
    endings = ["", ",,", "Source: x", "Note: y,,", "Three plain words,,", "7,a", "id,fullName,city", "8,a,b"]
    pick, con, file, cuts = random.Random(1), database.open_connection(), tmp_path / "t.csv", []

    def loaded(cut):
        monkeypatch.setattr(tidy, "cut_footnotes", cut)
        target = Target(con, "memory", "t", COLUMNS, [File(file, "t.csv")], tmp_path)
        try:
            return delimited.load(target, Layout(footnotes=True)).skipped, con.execute("FROM t").fetchall()
        except AssayError as error:
            return str(error)

    def cut_and_count(*arguments, cut=tidy.cut_footnotes):
        cuts.append(cut(*arguments))
        return cuts[-1]

    for _ in range(80):
        lines = [*["Title"] * pick.randrange(2), "id,fullName,city", *pick.choices(records, k=6)]
        lines += [*pick.choices(endings, k=pick.randrange(3)), "Source: invented", ""]
        file.write_text(pick.choice(["\n", "\r\n"]).join(lines), newline="")
        monkeypatch.setattr(tidy, "_END", pick.randrange(20, 120))
        assert loaded(cut_and_count) == loaded(lambda *_: None), lines
    assert sum(map(bool, cuts)) > 10
