"""A notebook that is no step of a run: it needs no imports, changes nothing, and can be shared."""

import shutil

import pytest
from bs4 import BeautifulSoup
from cells import sql
from IPython.core.completer import provisionalcompleter

import assay
from assay import AssayError, cli
from assay.core.workbook import Workbook
from support import Shop, edit_notebook, last_run, write_notebook

CHART = """from assay.charts import chart
with chart({}, "prices", "Tea is cheap", x="Order", y="Price") as axes:
    axes.bar([1], [2])"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("exploring"))
    (shop.root / "sql" / "macros.sql").write_text("CREATE MACRO with_tax(price) AS price * 1.2")
    edit_notebook(shop.notebooks / "20_silver.ipynb", "silver.publish()", PRIVATE)
    shop.run("--source", shop.deliver("1,Zebedee Quill,2.5", "2,Yolanda Marsh,3.5"))
    return shop


PRIVATE = 'silver.private("orders", "item")\nsilver.publish()'


@pytest.fixture
def lab(built, bare_shell, monkeypatch):
    """A kernel as `assay lab` starts it, for a notebook in a folder of the user's own."""
    folder = built.root / "ideas" / "tea"
    folder.mkdir(parents=True, exist_ok=True)
    write_notebook(folder / "01_first.ipynb", "")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("ASSAY_OUT", str(built.out))
    monkeypatch.setenv("ASSAY_WORKBOOK", str(built.notebooks))
    bare_shell.extension_manager.load_extension("assay.layer.exploring")
    return bare_shell


def files_of(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and not p.name.startswith(".")}


def test_the_first_query_needs_no_import_and_has_the_macros(lab):
    assert sql(lab, "SELECT with_tax(max(price)) FROM silver.orders")[0][0] == 4.2


def test_the_first_command_may_be_sqlcmd(lab):
    assert {"bronze.orders", "silver.orders"} < {row.name for row in lab.run_line_magic("sqlcmd", "tables")}


def test_a_subfolder_belongs_to_its_project_outside_lab_too(built):
    for folder in (built.root / "sql", built.notebooks / "a" / "b"):
        assert Workbook.around(folder).folder == built.notebooks


@pytest.mark.parametrize(
    ("cell", "first"),
    [
        ("%%sql\nFROM sil|", ["silver", "silver.orders", "silver.quarantine"]),
        ("%%sql\nFROM silver.|", ["orders", "quarantine"]),
        ("%%sql\nSELECT 'a.b' FROM ord|", ["bronze.orders", "silver.orders"]),
        ("%%sql\nSELECT pri|\nFROM silver.orders", ["price"]),
        ("%%sql\nSELECT o.| FROM silver.orders AS o", ["id", "item", "price"]),
        ('%%sql\nSELECT sum(orders."PR| FROM silver.orders', ["price"]),
        ("%%sql\nSELECT silver.orders.i|", ["id", "item"]),
        ("%%sql\nSELECT with_t|", ["with_tax"]),
        ("%%sql\nSELECT uni| FROM odd", ['"unit price"', '"union"']),
        ("%%sql\nFROM odd QUALI|", ["QUALIFY"]),
        ("rows = %sql FROM silver.q|", ["quarantine"]),
        ("%sqlcmd columns --table silver.o|", ["orders"]),
        ("%%sql\nSELECT {{ wante|", ["wanted"]),
        ("db = assay.c|", ["check", "connect"]),
    ],
)
def test_tab_completes(lab, cell, first):
    lab.user_ns |= {"assay": assay, "wanted": 1}
    lab.Completer.use_jedi = False  # it is slow to start
    if "odd" in cell:
        sql(lab, 'CREATE TEMP TABLE odd ("unit price" INT, "union" INT)')
    with provisionalcompleter():
        found = [each.text for each in lab.Completer.completions(cell.replace("|", ""), cell.index("|"))]
    found = [text.removeprefix(".") for text in found]
    assert sorted(found[: len(first)]) == sorted(first)


def test_the_magic_has_help(lab):
    assert "| literal" in lab.object_inspect_text("%sql")


def test_an_open_notebook_says_when_a_newer_build_is_published(lab, built, tmp_path, monkeypatch, capsys):
    out = shutil.copytree(built.out, tmp_path / "out")
    monkeypatch.setenv("ASSAY_OUT", str(out))
    lab.run_cell("%sql FROM silver.orders")
    assert "newer" not in capsys.readouterr().err
    shutil.copy(out / "silver.duckdb", out / "next")
    (out / "next").replace(out / "silver.duckdb")
    lab.run_cell("%sql FROM silver.orders")
    assert "A newer build of silver has been published" in capsys.readouterr().err
    lab.run_cell("import assay; db = assay.connect()")
    assert "newer" not in capsys.readouterr().err


def test_a_quick_look_takes_a_name_and_never_changes_the_report(lab, built, capsys):
    before = files_of(built.out)
    lab.run_cell("from assay.profiling import profile; from assay.lineage import draw").raise_error()
    assert list(lab.run_cell("profile('silver.orders')").result.tables) == ["silver.orders"]
    for cell in ("profile('silver')", "draw('silver.orders')", CHART.format("'silver.orders'")):
        lab.run_cell(cell).raise_error()
    assert "silver.orders ← bronze.orders" in capsys.readouterr().out
    assert files_of(built.out) == before
    for cell in ("profile('nothing')", "draw('nothing')", "draw(3)", CHART.format("").replace("(, ", "(")):
        assert isinstance(lab.run_cell(cell).error_in_exec, AssayError)


def test_a_draft_can_be_looked_at_and_keeps_the_magic(lab, built, capsys):
    lab.run_cell("import assay; from assay.profiling import profile; from assay.lineage import draw")
    lab.run_cell("gold = assay.open_layer('gold')").raise_error()
    sql(lab, "CREATE VIEW gold.cheap AS FROM silver.orders WHERE price < 3")
    profiled = lab.run_cell("profile(gold)").result
    assert lab.run_cell("profile(gold, 'cheap')").result.tables == profiled.tables
    assert profiled.tables["gold.cheap"]["rows"] == 1 and "Zebedee" not in str(profiled.shared)
    for cell in ("draw(gold, 'cheap')", CHART.format("gold"), "db = assay.connect()"):
        lab.run_cell(cell).raise_error()
    assert "gold.cheap ← silver.orders" in capsys.readouterr().out
    assert sql(lab, "SELECT count(*) FROM gold.cheap")[0][0] == 1
    assert [entry["target"] for entry in lab.user_ns["gold"].record.statements] == ["gold.cheap"]
    assert not (built.out / "profile.json").exists() and not (built.out / "report" / "charts").exists()
    lab.user_ns["gold"].close()


def test_a_duplicate_is_no_step_and_the_run_says_so(built, capsys):
    copy = shutil.copy(built.notebooks / "20_silver.ipynb", built.notebooks / "20_silver-Copy1.ipynb")
    try:
        said = built.run()
    finally:
        copy.unlink()
    assert "20_silver-Copy1.ipynb is a copy, and is not run" in said
    assert [step["name"] for step in last_run(built.out)["notebooks"]] == ["10_bronze", "20_silver"]


def share(built, *cells):
    notebook, page = built.root / "sql" / "tea.ipynb", built.root / "pages" / "tea.html"
    page.unlink(missing_ok=True)
    write_notebook(notebook, "out = None", *cells)
    try:
        return cli.main(["share", str(notebook), "--out", str(built.out), "--to", str(page)]), page
    finally:
        notebook.unlink()


def test_a_shared_page_is_whole_offline_and_holds_nothing_private(built, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "an-invented-token")
    before = files_of(built.out)
    status, page = share(
        built,
        "%%sql\nSELECT with_tax(price) AS gross, item, upper(item) AS loud FROM silver.orders",
        "%%sql\nSELECT list(repeat(item, 9)) AS folded FROM bronze.orders",
        "%sql SUMMARIZE silver.orders",
        "rows = %sql FROM silver.orders\nprint(rows.DataFrame().item.str[:7].tolist())",
        "import assay; print(assay.secret('SHOP_TOKEN'), out)",
        "from assay.profiling import profile; profile('silver')",
        CHART.format("assay.connect(out)"),
        "silver = assay.open_layer('silver', out, keep=True); silver.publish()",
    )
    text = page.read_text()
    html = BeautifulSoup(text, "html.parser")
    assert status == 0 and "4.2" in [cell.text for cell in html.find_all("td")]
    assert html.img["src"].startswith("data:image/png") and not html.script
    assert all(link["href"].startswith("#") for link in html.find_all("a"))
    for hidden in ("zebedee", "yolanda", "an-invented-token", built.root.parent.name):
        assert hidden not in text.lower()
    assert files_of(built.out) == before


def test_a_notebook_that_fails_is_not_shared(built, capsys):
    status, page = share(built, "%%sql\nFROM silver.order_lines")
    assert status == 2 and not page.exists()
    assert "tea.ipynb, cell 2" in capsys.readouterr().err


def test_share_writes_over_nothing_but_a_page(built, capsys):
    notebook = str(built.notebooks / "20_silver.ipynb")
    assert cli.main(["share", notebook, "--to", notebook]) == 2
    assert "ends in .html" in capsys.readouterr().err
