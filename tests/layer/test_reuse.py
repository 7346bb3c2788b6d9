"""Macros, seeds and checks from `sql/` and from installed packages."""

import pytest

import assay
from assay import AssayError, CheckFailed

CHECKS = """
from assay.checks import RowRule, define

@define
def even(table, column_name):
    return RowRule(f"twice({table.column(column_name)}) % 4 = 0")
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sql" / "seeds").mkdir(parents=True)
    return tmp_path


def test_a_package_supplies_macros_and_checks_and_the_project_overrides_it(project, monkeypatch):
    site = project / "site"
    for name, text in {
        "shared_rules/__init__.py": CHECKS,
        "shared_rules/macros.sql": "CREATE MACRO twice(n) AS 2 * n; CREATE MACRO who() AS 'package'",
        "shared_rules-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: shared-rules\nVersion: 1",
        "shared_rules-1.dist-info/entry_points.txt": "[assay.macros]\nshared_rules = shared_rules",
    }.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)
    monkeypatch.syspath_prepend(site)
    (project / "sql" / "macros.sql").write_text("CREATE OR REPLACE MACRO who() AS 'project'")
    from shared_rules import even

    bronze = assay.open_layer("bronze", project)
    bronze.execute("CREATE TABLE bronze.t AS SELECT range AS n, who() FROM range(3)")

    assert bronze.con.sql("FROM bronze.t LIMIT 1").fetchall() == [(0, "project")]
    with pytest.raises(CheckFailed, match="1 of 3 rows"):
        bronze.check("t", even("n"))


def test_a_seed_is_text_as_a_spreadsheet_saves_it(project):
    (project / "sql/seeds/codes.csv").write_bytes(
        b'\xef\xbb\xbfcode,name\r\n007,"O\'Hare, IL"\r\nNA,\r\n,\r\n'
    )
    con = assay.open_layer("bronze", project).con
    assert con.sql("SELECT code, name FROM seeds.codes").fetchall() == [("007", "O'Hare, IL"), ("NA", None)]
    assert con.sql("SELECT name FROM seeds.iso_countries WHERE code = 'NA'").fetchall() == [("Namibia",)]


@pytest.mark.parametrize(
    "text", ["a;b\n1,5;x\n", "a, net;b\n1,5;x\n", 'a;z,b\n"1,5",x\n', "a\tb\n1,5\tx\n", 'a,b,,\n"1,5",x,,\n']
)
def test_a_seed_may_have_another_separator_or_empty_columns(project, text):
    (project / "sql/seeds/a.csv").write_text(text)
    assert assay.open_layer("bronze", project).con.sql("FROM seeds.a").fetchall() == [("1,5", "x")]


@pytest.mark.parametrize("mark", ";\t")
def test_a_comma_may_be_in_every_name_and_value(project, mark):
    (project / "sql/seeds/a.csv").write_text(f"city, state{mark}n\nAustin, TX{mark}1\n")
    assert assay.open_layer("bronze", project).con.sql("FROM seeds.a").fetchall() == [("Austin, TX", "1")]


@pytest.mark.parametrize("line", ["{};\t{}", "{}, \t{}", "{},{}\t", "{},{};", "{},{};notes", "{},{} [a;b]"])
def test_a_seed_is_split_between_its_names(project, line):
    (project / "sql/seeds/a.csv").write_text(f"{line.format('code', 'tags')}\n{line.format('A', 'x')}\n")
    assert assay.open_layer("bronze", project).con.sql("SELECT code FROM seeds.a").fetchall() == [("A",)]


def test_a_decimal_comma_is_no_separator(project):
    (project / "sql/seeds/a.csv").write_text("Artikel;Preis,netto\nTee;1,50\n")
    assert assay.open_layer("bronze", project).con.sql("FROM seeds.a").fetchall() == [("Tee", "1,50")]


def test_a_semicolon_in_brackets_is_no_separator(project):
    (project / "sql/seeds/a.csv").write_text('code,tags (a;b)\nA,x;y\n"B, C" ,"say ""z"" , y" \n')
    rows = assay.open_layer("bronze", project).con.sql("FROM seeds.a").fetchall()
    assert rows == [("A", "x;y"), ("B, C", 'say "z" , y')]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("seeds/a.csv", b"a,b\n1\n", "a.csv, line 2: 1 fields, not 2"),
        ("seeds/a.csv", b'a,b\n\n1,"x\n2,y\n', "a.csv, line 3: a quote is out of place"),
        ("seeds/a.csv", b"a,\n1,2\n", "a name of its own for each column"),
        ("seeds/a.csv", b"a,A\n1,2\n", "a name of its own for each column"),
        ("seeds/a.csv", b"a\n\xe9\n", "not UTF-8"),
        ("macros.sql", b"CREATE MACRO", "sql/macros.sql: Parser Error"),
    ],
)
def test_a_broken_file_is_named(project, file, content, message):
    (project / "sql" / file).write_bytes(content)
    with pytest.raises(AssayError, match=message):
        assay.open_layer("bronze", project)


def test_a_macro_that_names_a_table_is_told_how_to_take_it(project):
    (macros := project / "sql" / "macros.sql").write_text("CREATE MACRO paid() AS TABLE FROM silver.orders")
    with pytest.raises(AssayError, match="before any layer is opened") as refusal:
        assay.open_layer("bronze", project / "out")
    macros.write_text(str(refusal.value).splitlines()[-1])
    bronze = assay.open_layer("bronze", project / "out")
    bronze.execute("CREATE TABLE bronze.t AS SELECT unnest(['paid', 'open']) AS status")
    assert bronze.con.execute("FROM paid('bronze.t')").fetchall() == [("paid",)]


def test_a_singular_test_may_be_of_a_seed_alone(project):
    (project / "sql" / "tests").mkdir()
    (project / "sql" / "seeds" / "rates.csv").write_text("currency\nEUR\nEUR\n")
    (project / "sql" / "tests" / "once.sql").write_text(
        "SELECT currency FROM seeds.rates GROUP BY 1 HAVING count(*) > 1"
    )
    bronze = assay.open_layer("bronze", project / "out")
    bronze.execute("CREATE TABLE bronze.t AS SELECT 1 AS id")
    bronze.check("t", assay.checks.unique("id"))
    with pytest.raises(CheckFailed, match="seeds.rates: once"):
        bronze.publish()
