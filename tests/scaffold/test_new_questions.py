"""What invented files leave open, and the option of `assay new` that settles it."""

import pytest
from generated import Generated

from assay import AssayError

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
