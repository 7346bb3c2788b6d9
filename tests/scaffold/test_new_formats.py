"""Invented files of every shape that `assay new` reads, through the notebooks that it writes."""

import gzip
import io
import json
import signal
import zipfile
from datetime import date, datetime, time
from decimal import Decimal

import duckdb
import openpyxl
import pytest
import xlwt
from generated import Generated, saved, xlsx
from openpyxl.worksheet.table import Table

from assay import AssayError, CheckFailed
from assay.cli import main
from assay.record import published_records
from assay.scaffold import deciding
from assay.scaffold.scratch import scratch_near


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def skipped(book, table):
    lines = published_records(book.out)["bronze"].loads[table]["skipped"]
    return [(line["line"], line["text"], line["reason"]) for line in lines]


# Each has its own columns, so that one workbook can hold them all.
SHAPES = {
    "said.tsv": (
        'a1\ta2\ta3\nx\t"well\t1\ny\tno\t2\nz\tso"\t3\n',
        [("x", '"well', 1), ("y", "no", 2), ("z", 'so"', 3)],
    ),
    "wrapped.tsv": ('b1\tb2\nx\t"two\nlines"\n', [("x", "two\nlines")]),
    "stores.csv": (",c2\n101,40\n205,35\n", [(101, 40), (205, 35)]),
    "clicks.txt": ('{"d1":"a","d2":1}\n{"d1":"b","d2":2}\n', [("a", 1), ("b", 2)]),
    "banner.csv": ("Made,by,us,\nfor,,the,board\ne1,e2,e3,e4\nAl,cook,31,x\n", [("Al", "cook", 31, "x")]),
    "grouped.csv": ("f0,Sales,,Costs\nf1,q,r,q\nAl,7,2,3\n", [("Al", 7, 2, 3)]),
    "twice.csv": ("g1,Sum,Sum\nx,1,2\n", [("x", 1, 2)]),
    "wide.txt": ("h1\th2\r\nÖl\t2,25\r\n".encode("utf-16"), [("Öl", 2.25)]),
    "colons.dat": ("i1::i2\nDoor, The::a:b\n", [("Door, The", "a:b")]),
    "tildes.out": ('j1~|~j2\nx~|~"a~|~b"\n', [("x", "a~|~b")]),
    "web.xls": ("k1\tk2\nx\t1\n", [("x", 1)]),
    "census.json": ('[["l1","l2"],["x","1"],["y","2"]]', [("x", 1), ("y", 2)]),
    "keyed.json": ('{"x":{"m1":1},"y":{"m1":2}}', [("x", 1), ("y", 2)]),
    "deep.json": ('{"ok":true,"body":{"n":1,"docs":[{"n1":"x"}]}}', [("x",)]),
    "places.geojson": (
        '{"type":"X","features":[{"s1":[[1,2.5]],"s2":[-1,2],"s3":[{"a":1}]},{"s1":[[[1,2]]],"s2":[],"s3":[]}]}',
        [([["1", "2.5"]], [-1, 2], ['{"a":1}']), ([["[1,2]"]], [], [])],
    ),
    "fenced.csv": ("```csv\nt1,t2\nZoe\u0308,1\n```\n", [("Zo\xeb", 1)]),
    "remarked.csv": ("# made, by us\n# today\n# at noon, or so\nu1,u2\nx,1\n", [("x", 1)]),
    "cards.csv": ("o1,o2\nLidl,70\n*AMZN Mktp,\n", [("*AMZN Mktp", None), ("Lidl", 70)]),
    "banks.csv": ("p1,p2\nAldi,70\n\nBank of Ireland,\n", [("Aldi", 70), ("Bank of Ireland", None)]),
    "films.csv": (
        "q1,q2\nHeat,1\n1917,3\nAlien: Covenant,\n",
        [("1917", 3), ("Alien: Covenant", None), ("Heat", 1)],
    ),
    "terms.csv": (
        "r1,r2,r3\nx,2024-01-13,2024-01-14\n\ny,2024-01-15,2024-01-16\nz,2024-01-17,2024-01-18\n",
        [
            (name, date(2024, 1, day), date(2024, 1, day + 1))
            for name, day in zip("xyz", (13, 15, 17), strict=True)
        ],
    ),
}


def test_every_shape_gives_its_rows(tmp_path):
    book = Generated(tmp_path, {name: content for name, (content, _) in SHAPES.items()}).run()
    assert {name: book.rows(name.split(".")[0]) for name in SHAPES} == {
        n: rows for n, (_, rows) in SHAPES.items()
    }
    assert list(book.types("twice")) == ["g1", "sum", "sum_2"]
    assert skipped(book, "banner") == [
        (1, "Made,by,us,", "above the header"),
        (2, "for,,the,board", "above the header"),
    ]


ASKED = {
    "no header": (
        "Ana,F,70\nBen,M,26\n",
        "--columns",
        {"columns": ["a,b,c"]},
        [("Ana", "F", 70), ("Ben", "M", 26)],
    ),
    "only words": ("Ana,F\nBea,F\n", "--columns", {"columns": ["t.*=a,b"]}, [("Ana", "F"), ("Bea", "F")]),
    "colons": ("1::Door, The\n2::Hill\n", "--columns", {"columns": ["a,b"]}, [(1, "Door, The"), (2, "Hill")]),
    "short rows": (
        "a,b\nx,p\ny\nz,q\n",
        "line 3.*--short-rows pad",
        {"short_rows": ["pad"]},
        [("x", "p"), ("y", None), ("z", "q")],
    ),
    "row names": (
        "a\tb\nx\t1\t2\n",
        "--columns",
        {"columns": ["n,a,b"], "header_lines": ["1"]},
        [("x", 1, 2)],
    ),
    "spaces": (
        "a   b\nx   1\nyy 22\n",
        "--delimiter space",
        {"delimiters": ["space"]},
        [("x", 1), ("yy", 22)],
    ),
    "quotes": ('a,b\n"x,1\ny",2\n', "--quote none", {"quotes": ["none"]}, [('"x', 1), ('y"', 2)]),
    "gap": (
        "a,b\nx,1\n\ny,due\nz,2\n",
        "--tables one",
        {"tables": ["one"]},
        [("x", "1"), ("y", "due"), ("z", "2")],
    ),
    "words": ("a,b,c\nx,y,z\n\nd,e\np,q\n", "--tables several", {"tables": ["several"]}, [("x", "y", "z")]),
    "word banner": ("Our,staff\n\na,b\nx,y\n", "--header-line", {"header_lines": ["3"]}, [("x", "y")]),
    "banner above usual names": (
        "Staff list,Acme\nName,Team\nAl,Sales\n",
        "line 1 may be the header, or a title",
        {"header_lines": ["2"]},
        [("Al", "Sales")],
    ),
    "banner above other names": (
        "Personal,Acme\nKonto,Land\nA1,DE\nB2,AT\nC3,CH\n",
        "line 1 may be the header, or a title",
        {"header_lines": ["2"]},
        [("A1", "DE"), ("B2", "AT"), ("C3", "CH")],
    ),
    "words below words": (
        "a,b\nx,y\n\nProduct,Supplier\np,q\n",
        "line 4.*--tables several",
        {"tables": ["several"]},
        [("x", "y")],
    ),
    "no gap above words": (
        "a,b\nx,y\nProduct,Supplier\np,q\n",
        "line 3.*--tables several",
        {"tables": ["several"]},
        [("x", "y")],
    ),
    "no gap above numbers": (
        "a,b,c\nx,1,2\nd,e,f\np,3,4\n",
        "line 3.*--tables several",
        {"tables": ["several"]},
        [("x", 1, 2)],
    ),
    "full banner": (
        "p,q\nr,s\nt,u\nv,w\nx,y\na,b\nx,1\n",
        "--header-line",
        {"header_lines": ["6"]},
        [("x", 1)],
    ),
}


@pytest.mark.parametrize("name", ASKED)
def test_what_is_open_is_asked_and_one_option_settles_it(tmp_path, name):
    content, message, options, rows = ASKED[name]
    with pytest.raises(AssayError, match=f"(?s)t.csv.*{message}"):
        Generated(tmp_path, {"t.csv": content})
    assert Generated(tmp_path, **options).run().rows("t") == rows


def test_an_option_for_no_file_is_refused(tmp_path):
    with pytest.raises(AssayError, match="An option is for 'u.csv'"):
        Generated(tmp_path, {"t.csv": "a,b\nx,1\n"}, delimiters=["u.csv=;"])


def test_a_file_that_is_no_table_names_its_way_out(tmp_path, capsys):
    files = {"t.csv": "a,b\nx,1\n", "run.log": "10:00:00,123 up\n10:00:01,456 down\n", "u.csv": "x,1\n"}
    with pytest.raises(AssayError, match="--ignore u.csv"):
        Generated(tmp_path, files)
    assert Generated(tmp_path, ignore=["u.csv"]).run().rows("t") == [("x", 1)]
    assert "Not read: run.log, u.csv." in capsys.readouterr().out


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


def test_tables_below_each_other(tmp_path):
    text = "period,gain\nx,1.5\ny,2.5\n\nYearly figures\nperiod,gain\nz,4.5\n\nCopyright nobody\n"
    book = Generated(tmp_path, {"returns.csv": text}).run()
    assert (book.rows("returns"), book.rows("yearly_figures")) == ([("x", 1.5), ("y", 2.5)], [("z", 4.5)])
    assert skipped(book, "returns") == [(5, "Yearly figures", "outside the table")]
    with pytest.raises(AssayError, match="returns.csv has 1 table, from line 1, and should have 2"):
        book.deliver({"returns.csv": "period,gain\nx,1.5\n"}).run()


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


def test_nested_json_becomes_columns_and_lists(tmp_path):
    rows = [
        {"n": 1, "at": {"depth": 2.5, "by": {"who": "x"}}, "tags": ["a"], "xy": [1, 2], "odd": {"a": 1}},
        {"n": 2, "at": None, "tags": [], "xy": [3], "odd": "none at all"},
    ]
    book = Generated(tmp_path, {"t.jsonl": "\n".join(map(json.dumps, rows))}).run()
    assert book.query("SELECT at_depth, at_by_who, tags, xy, odd FROM silver.t ORDER BY n") == [
        (2.5, "x", ["a"], [1, 2], '{"a":1}'),
        (None, None, [], [3], "none at all"),
    ]
    for later in ([1.5], ["x"]):
        with pytest.raises(CheckFailed, match="xy"):
            book.deliver({"t_b.jsonl": json.dumps({**rows[0], "n": 3, "xy": later})}).run()


def test_parquet_keeps_its_types(tmp_path):
    values = {
        "DECIMAL(12,4)": ("12.3456", Decimal("12.3456")),
        "INTEGER[]": ("[1, NULL]", [1, None]),
        "TIME": ("'10:30'", time(10, 30)),
        "BIGINT": ("9007199254740993", 9007199254740993),
        "VARCHAR": ("'12'", "12"),
        "DOUBLE": ("'inf'", float("inf")),
        "STRUCT(a DATE)": ("{'a': '2024-01-13'}", {"a": date(2024, 1, 13)}),
        "TIMESTAMP": ("'2024-01-13 10:00'", datetime(2024, 1, 13, 10)),
        "BLOB": ("'\\x00a'", b"\0a"),
    }
    columns = ", ".join(f"CAST({sql} AS {kind}) AS c{n}" for n, (kind, (sql, _)) in enumerate(values.items()))
    (tmp_path / "data").mkdir()
    duckdb.sql(f"SELECT {columns}").write_parquet(str(tmp_path / "data" / "t.parquet"))
    book = Generated(tmp_path).run()
    assert list(book.types("t").values()) == list(values)
    assert book.rows("t") == [tuple(value for _, value in values.values())]
    duckdb.sql(f"SELECT * REPLACE (0.00001 AS c0) FROM (SELECT {columns})").write_parquet(
        str(book.data / "t.parquet")
    )
    with pytest.raises(CheckFailed, match="c0"):
        book.run()


SPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
)
ODS = f"""<d {SPACES}><office:body><office:spreadsheet>
<table:table table:name="A">{{}}</table:table></office:spreadsheet></office:body></d>"""


def ods(rows):
    def cell(text):
        kind = f'"float" office:value="{int(text)}"' if text.isdigit() else '"string"'
        return f"<table:table-cell office:value-type={kind}><text:p>{text}</text:p></table:table-cell>"

    content = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<m/>", "content.xml": ODS.format(content)})


def test_each_kind_of_spreadsheet_keeps_a_postcodes_zeros(tmp_path):
    new, old = openpyxl.Workbook(), xlwt.Workbook()
    new.active.append(["a", "b"])
    new.active.append(["x", 1067])
    new.active["B2"].number_format = "00000"
    sheet = old.add_sheet("A")
    for row, column, value in [(0, 0, "a"), (0, 1, "b"), (1, 0, "y"), (1, 1, 1068)]:
        sheet.write(row, column, value, xlwt.easyxf(num_format_str="00000"))
    files = {"t.xlsx": saved(new), "t.xls": saved(old), "t.ods": ods([["a", "b"], ["z", "01069"]])}
    assert Generated(tmp_path, files).run().rows("t") == [("x", "01067"), ("y", "01068"), ("z", "01069")]


def test_the_tables_of_a_sheet(tmp_path):
    file = openpyxl.Workbook()
    declared, beside, merged = file.active, file.create_sheet("Beside"), file.create_sheet("Merged")
    for row in [["Made by", "us", "today"], ["a", "b", "c", "d"], ["x", 1, "p", 7], ["y", 2]]:
        declared.append(row)
    declared.add_table(Table(displayName="Sales", ref="A2:B3"))
    declared.add_table(Table(displayName="Rates", ref="C2:D3"))
    for row in [["e", "f", None, "g", "h"], ["x", 1, None, "p", 7], ["y", 2]]:
        beside.append(row)
    for row in [["region", "shop", "rent"], ["North", "x", 9], [None, "y"]]:
        merged.append(row)
    merged.merge_cells("A2:A3")
    merged.merge_cells("C2:C3")
    book = Generated(tmp_path, {"t.xlsx": saved(file)}).run()
    assert book.rows("sales") == book.rows("beside") == [("x", 1), ("y", 2)]
    assert book.rows("rates") == book.rows("beside_2") == [("p", 7)]
    assert book.rows("merged") == [("North", "x", 9), ("North", "y", None)]
    assert skipped(book, "sales") == [(1, "Made by,us,today", "outside the table")]


def test_options_for_one_sheet(tmp_path):
    file = xlsx(Bare=[["x", 1]], Late=[["p", "q"], ["a", "b"], ["y", 2]], Junk=[[1, 2], [3]])
    options = {"columns": ["Bare=c,d"], "header_lines": ["t.xlsx[Late]=2"], "ignore": ["Junk"]}
    book = Generated(tmp_path, {"t.xlsx": file}, **options).run()
    assert (book.rows("bare"), book.rows("late")) == ([("x", 1)], [("y", 2)])


def test_later_files_of_another_kind(tmp_path):
    book = Generated(tmp_path, {"t.tsv": "a\tb\nJosé\t1\n".encode("cp1252")}, encodings=["cp1252"])
    late = "a\tb\n" + "x\t0\n" * 2000 + '"Net" pay\t3\n'
    book.deliver(
        {"t_b.tsv": "a\tb\nMüller\t2\n", "t_c.tsv": late, "t_d.tsv": 'a\tb\n"p\t4\nq"\t5\nSource: us\n'}
    ).run()
    assert book.query("SELECT a FROM silver.t WHERE b > 0 ORDER BY b") == [
        (text,) for text in ("José", "Müller", '"Net" pay', '"p', 'q"')
    ]
    assert skipped(book, "t") == [(4, "Source: us", "footnote")]
    account = published_records(book.out)["silver"].accounts["t"]
    assert (account["read"], account["skipped"]) == (2005, {"footnote": 1})


def test_a_later_amount_with_an_exponent(tmp_path):
    book = Generated(tmp_path, {"t.csv": "a,price\nx,1.25\n"})
    assert book.deliver({"t.csv": "a,price\nx,1.2345E+3\n"}).run().rows("t") == [("x", Decimal("1234.50"))]
    with pytest.raises(CheckFailed, match="price"):
        book.deliver({"t.csv": "a,price\nx,1.2345E+1\n"}).run()


PAST_A_LIMIT = {
    "line.csv": (lambda: "id,v\n1," + "x" * 2_100_000 + "\n", "line 2: the line is too long"),
    "line.csv.gz": (lambda: gzip.compress(b"id,v\n1,") + gzip.compress(b"x" * 10**7) * 300, "too long"),
    "deep.json": (lambda: '[{"a":' + "[" * 200 + "]" * 200 + "}]", "nested more than 100"),
    "deeper.json": (lambda: '{"a":' * 100_000 + "1" + "}" * 100_000, "nested more than 100"),
    "wide.csv": (lambda: ",".join(f"c{n}" for n in range(10_001)) + "\n", "the limit is 10,000"),
    "cut.zip": (lambda: zipped({"t.csv": "a,b\n"})[:40], "damaged"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused(tmp_path, name):
    content, message = PAST_A_LIMIT[name]
    with pytest.raises(AssayError, match=f"{name}.*{message}"):
        Generated(tmp_path, {name: content()})


@pytest.mark.parametrize("name", ["t.zip", "t.csv.gz"])
def test_an_archive_that_unpacks_too_far_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr("assay.sources.files.limits.ALWAYS_UNPACKED", 1000)
    rows = b"a,b\n" + b"x,1\n" * 500_000
    with pytest.raises(AssayError, match=f"{name} unpacks to more than"):
        Generated(tmp_path, {name: zipped({"t.csv": rows}) if name == "t.zip" else gzip.compress(rows)})
