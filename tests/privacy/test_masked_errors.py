"""What is shared of an error that may quote a private value."""

from dataclasses import replace

import duckdb
import pytest
from nbformat import v4
from test_masked_outputs import PAY, TOWN

import assay
from assay.core import database
from assay.privacy import MASKED, Mask
from assay.privacy.notebooks import masked_notebook
from assay.record import Record
from assay.sources import Layout
from assay.sources.csv import delimited, header
from assay.sources.files.archives import File
from assay.sources.target import Target


@pytest.mark.parametrize(
    ("code", "kind", "message", "is_shared"),
    [
        ("%%sql\nSELECT name[2:]::INT FROM silver.people", "AssayError", "Conversion Error: 'ill'", False),
        (
            "%%sql\nCREATE TEMP TABLE t AS SELECT pay * pay FROM silver.people",
            "AssayError",
            "Out of Range Error: 102468 * 102468",
            False,
        ),
        ("%%sql\nSELECT nmae FROM silver.people", "AssayError", "Binder Error: no nmae", True),
        ("%%sql\nSELECT name::INT FROM gold.store", "AssayError", "Conversion Error: 'Corner'", True),
        ('silver.cleanse("people")', "ConversionException", "Conversion Error: 'ill'", False),
        ('silver.check("people", rule)', "AssayError", "x cannot run. Conversion Error: 'ill'", False),
        ('silver.check("people", *[])', "AssayError", "x cannot run. There is no column 'nmae'", True),
        (
            'db.sql("SELECT count(*) FROM silver.people WHERE name[2:]::INT > 0").df()',
            "ConversionException",
            "Conversion Error: 'ill'",
            False,
        ),
        (
            f"""db.sql("FROM t WHERE name = '" + {PAY}.name[1] + "'")""",
            "ParserException",
            "Parser Error: at Hara\n\nLINE 1: ... = 'Zoë O'Hara'\n   ^",
            False,
        ),
        ('db.sql("SELEC pay")', "ParserException", "Parser Error: at pay\n\nLINE 1: SELEC pay\n   ^", True),
        (f"assert {PAY}.pay.max() < 5, {PAY}.pay.sum()", "AssertionError", "51241", False),
        (f'{PAY}["pya"]', "KeyError", "'pya'", True),
        (f"{PAY}.pay + bonus", "NameError", "name 'bonus' is not defined", True),
        (f"int({TOWN}.town[0])", "ValueError", "invalid literal: 'York'", True),
    ],
)
def test_an_error_is_shared_only_if_it_can_quote_no_part_of_a_private_value(
    out, code, kind, message, is_shared
):
    error = v4.new_output("error", ename=kind, evalue=message, traceback=[message])
    cells = [v4.new_code_cell("import assay\ndb = assay.connect()"), v4.new_code_cell(code, outputs=[error])]
    (shared,) = masked_notebook(v4.new_notebook(cells=cells), Mask(out)).cells[-1].outputs
    assert [message in text for text in (shared.evalue, *shared.traceback)] == [is_shared, is_shared]
    assert "'ill'" not in shared.evalue and "Hara" not in shared.evalue


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("SELECT nmae FROM silver.people WHERE name = '{{ who }}'", 'Referenced column "nmae"'),
        ("SELECT p.nmae FROM silver.people AS p WHERE name = '{{ who }}'", 'a column named "nmae"'),
        ("SELECT '{{ who }}' FROM silver.poeple", "poeple"),
        ("SELECT id FROM silver.people WHERE name = {{ who }}", "is not shared"),
        ("FROM silver.{{ who }}", "is not shared"),
    ],
)
def test_a_misspelt_name_is_told_beside_a_fetched_value(out, sql, said):
    with assay.connect(out) as db, pytest.raises(duckdb.Error) as raised:
        db.execute(sql.replace("{{ who }}", "lliW"))
    error = v4.new_output("error", ename="AssayError", evalue=str(raised.value), traceback=[])
    cells = [v4.new_code_cell(f"who = {PAY}"), v4.new_code_cell(f"%%sql\n{sql}", outputs=[error])]
    (shared,) = masked_notebook(v4.new_notebook(cells=cells), Mask(out)).cells[-1].outputs
    assert said in shared.evalue and "lliW" not in str(shared)


def test_a_failed_load_quotes_no_line_of_a_file_with_private_columns(out):
    mask = Mask(out, draft=Record("bronze", "shop", "new"))
    message = (
        "CSV Error on Line: 4\nOriginal Line: 3,Someone New\nIt has: 4, Another, a@example.org\nIt has: id"
    )
    assert (
        mask.error(message) == f"CSV Error on Line: 4\nOriginal Line: {MASKED}\nIt has: {MASKED}\nIt has: id"
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("who,pay\nNew, Jr,8.456\n", f"t.csv, line 2: 3 fields, not 2.\nIt reads: {MASKED}"),
        ('who,pay\nNew,8.456\nNew,"8,4"\n', f"t.csv, column pay: {MASKED} can be read in two ways"),
        ("who;pay\nNew;8.456\n", f"t.csv, column pay: {MASKED} can be read in two ways"),
        ("New,8.456\n", f"It starts: {MASKED}"),
    ],
)
def test_a_refused_file_is_named_without_its_values(out, tmp_path, text, said):
    (file := tmp_path / "t.csv").write_text(text)
    target = Target(
        database.open_connection(), "memory", "t", ["who", "pay"], [File(file, "t.csv")], tmp_path
    )
    with pytest.raises(assay.AssayError) as refusal:
        delimited.load(replace(target, file_column="file"), Layout(), by_locale={"pay": "point"})
    shared = Mask(out, draft=Record("bronze", "shop", "new")).error(str(refusal.value))
    assert said in shared and "New" not in shared and "456" not in shared


def test_a_record_with_a_columns_name_is_not_quoted_as_the_header(tmp_path):
    (file := tmp_path / "t.csv").write_text("New,8456,email\n")
    with pytest.raises(assay.AssayError, match="has no header.*\nIt starts: New"):
        header.find(File(file, "t.csv"), ["who", "pay", "email"], Layout(), {})
