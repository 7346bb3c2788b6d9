"""Nothing that is planted reaches a file that docs/privacy.md calls shareable. All of it is invented."""

import json
import os
import re

import duckdb
import nbformat
import pytest

from assay.privacy import MASKED
from support import ROOT, Shop, assay, edit_notebook, last_run, query, write_notebook

PEOPLE = range(12)
IN_THE_SOURCE = [
    *(f"zq{n}@example.org" for n in PEOPLE),
    *("Xanthe", "Quillfeather", "rehtaeflliuq", "555-01", "91370", "sk_live_", "only.here"),
]
SECRETS = ["FAKE_tok_12345", "FAKE_pw_678", "FAKE_env_901", "FAKE_typed_234", "FAKE_var_567"]
GIVEN = ["-p", "api_token", SECRETS[0], "-p", "dsn", f"host=db user=me password={SECRETS[1]}"]

BRONZE = """import assay
from assay.checks import row_count
from assay.sources import Layout, Publisher, fetch
shop = Publisher("Shop", "CC0", "")
fetch(source, out, publisher=shop, files={"people": "people.csv"}, downloads={}, sample={})
bronze = assay.open_layer("bronze", out)
bronze.load("people", ["id", "Who", "mail", "tel", "pay", "town", "key", "note"], Layout())
bronze.check("people", row_count(min_value=1))
bronze.publish()"""
SILVER = [
    """import sys, assay
from assay.checks import accepted_range, accepted_values, unique
silver = assay.open_layer("silver", out, max_rejected=0)
print(api_token, dsn, assay.secret("SHOP_" + "LOGIN"))
print(api_token, file=sys.stderr)""",
    """%%sql
CREATE SECRET (TYPE http, BEARER_TOKEN 'FAKE_typed_234');
SET VARIABLE password = 'FAKE_var_567';
SET VARIABLE given = '{{ api_token }}';
CREATE OR REPLACE TEMP VIEW staged_people AS
SELECT TRY_CAST(id AS INT) AS id, Who AS name, mail, tel, TRY_CAST(pay AS INT) AS pay, town, key, note,
    raw AS original
FROM bronze.people AS raw""",
    'silver.cleanse("people", key="id", renamed={"name": "Who"})',
    "%%sql\nCREATE OR REPLACE TABLE silver.people AS FROM clean_people;\nFROM silver.people",
    'silver.private("people", "name", "pay")',
    """silver.check(
    "people",
    accepted_values("town", values=["Leeds", "York"], severity="warn", group_by_columns=["name"]),
    accepted_range("pay", max_value=10_000_000),
)""",
    "silver.publish()",
]
GOLD = [
    'import assay\nfrom assay.checks import row_count\ngold = assay.open_layer("gold", out)',
    """%%sql
CREATE TABLE gold.town AS
SELECT town, count(DISTINCT mail) AS people, list(reverse(lower(name))) AS signs
FROM silver.people GROUP BY 1""",
    'frame = gold.con.sql("SELECT name[2:] AS rest FROM silver.people").df()\nframe',
    "%%sql\nCREATE TABLE gold.rest AS FROM frame",
    'for table in ("town", "rest"):\n    gold.check(table, row_count(min_value=1))\ngold.publish()',
]
ANALYSIS = [
    "import assay\nfrom assay.profiling import profile\ndb = assay.connect(out)\nprofile(db)",
    "%%sql\nSELECT town, upper(name[3:]) AS cut, pay + 1 AS more FROM silver.people ORDER BY id",
    'print(db.sql("SELECT reverse(lower(name)) FROM silver.people").fetchall())',
]


def deliver(shop, town="Leeds", pay="9137000", first_id="0"):
    lines = ["id,Who,mail,tel,pay,town,key,note"]
    for n in PEOPLE:
        own = (n, f"91370{n:02}", "York", "fine") if n else (first_id, pay, town, "ask only.here@example.org")
        who = f"Xanthe{'abcdefghijkl'[n]} Quillfeather,zq{n}@example.org,(202) 555-01{n:02}"
        lines.append(f"{own[0]},{who},{own[1]},{own[2]},sk_live_{n:016},{own[3]}")
    (shop.data / "people.csv").write_text("\n".join(lines) + "\n")


def shareable(out):
    section = (
        (ROOT / "docs" / "privacy.md").read_text().partition("| file | shareable")[2].partition("\n\n")[0]
    )
    rows = [row.split("|") for row in section.splitlines()[2:]]
    names = [
        name for row in rows if row[2].strip().startswith("yes") for name in re.findall("`(.*?)`", row[1])
    ]
    return [file for name in names for file in [out / name, *(out / name).rglob("*")] if file.is_file()]


def leaks(shop, said):
    files = {file.name: file.read_text(errors="replace") for file in shareable(shop.out)} | {"terminal": said}
    assert {"index.html", "run.json", "20_silver.ipynb", "10_bronze.html", "lineage.jsonl"} <= files.keys()
    planted = [*IN_THE_SOURCE, "anthe", "uillfeather", *SECRETS]
    found = [(name, word) for name, text in files.items() for word in planted if word.lower() in text.lower()]
    stored = [file for file in shop.out.rglob("*") if file.is_file()]
    return found + [
        (file.name, word) for file in stored for word in SECRETS if word.encode() in file.read_bytes()
    ]


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("people"))
    write_notebook(
        shop.notebooks / "10_bronze.ipynb", "out = None\nsource = None", BRONZE, "%%sql\nFROM bronze.people"
    )
    write_notebook(shop.notebooks / "20_silver.ipynb", 'out = None\napi_token = ""\ndsn = ""', *SILVER)
    write_notebook(shop.notebooks / "30_gold.ipynb", "out = None", *GOLD)
    write_notebook(shop.notebooks / "50_analysis.ipynb", "out = None", *ANALYSIS)
    return shop


def run(shop, *arguments, **options):
    """What it printed, and its JUnit file."""
    junit, env = shop.root / "junit.xml", os.environ | {"SHOP_LOGIN": SECRETS[2]}
    return (
        shop.run("--source", shop.data, "--junit", junit, *arguments, env=env, **options) + junit.read_text()
    )


@pytest.mark.slow
def test_no_build_shares_what_is_planted(people):
    deliver(people, first_id="x")  # it stops before the cell that marks anything private
    assert leaks(people, run(people, *GIVEN, expect=1)) == []

    deliver(people)
    assert (leaks(people, run(people, *GIVEN)), last_run(people.out)["status"]) == ([], "passed")
    profile = json.loads((people.out / "profile.json").read_text())["tables"]
    columns = {(table, c["name"]): c for table, figures in profile.items() for c in figures["columns"]}
    assert (columns["silver.people", "mail"]["distinct"], columns["gold.town", "people"]["max"]) == (12, 11)
    assert columns["silver.people", "town"]["frequent"][0] == {"value": "York", "count": 11}
    assert query(people.out, "SELECT mail FROM silver.people WHERE id = 1") == [("zq1@example.org",)]
    shown = nbformat.read(people.out / "notebooks" / "50_analysis.ipynb", 4).cells[3].outputs[0].data
    assert "Leeds  [private]  [private]" in shown["text/plain"]

    page = people.root / "page.html"
    said = assay(
        "share", people.notebooks / "50_analysis.ipynb", "--out", people.out, "--to", page, cwd=people.root
    )
    assert leaks(people, said + page.read_text()) == [] and "York" in page.read_text()

    deliver(people, town="Hull")
    assert (leaks(people, run(people, *GIVEN)), last_run(people.out)["status"]) == ([], "warned")

    deliver(people, town="Hull", pay="91370000")
    said = run(people, *GIVEN, expect=1)
    assert leaks(people, said) == [] and "1 of 12 rows fails" in said
    (failed,) = [check for check in last_run(people.out)["checks"] if check["status"] == "fail"]
    assert duckdb.read_parquet(str(people.out / failed["rows_file"])).select("pay").fetchall() == [
        (91370000,)
    ]

    deliver(people)
    pieces = 'piece = db.sql("SELECT name[3:] FROM silver.people").fetchall()[0][0]\n'
    for cell in (
        pieces + "import warnings\nwarnings.warn(piece)\nint(piece)",
        "%%sql\nSELECT CAST(name[3:] AS INTEGER) FROM silver.people",
    ):
        write_notebook(people.notebooks / "60_broken.ipynb", "out = None", ANALYSIS[0], cell)
        said = run(people, *GIVEN, expect=2)
        assert leaks(people, said) == [] and "failing_rows/error.txt" in said
        assert "uillfeather" in (people.out / "failing_rows" / "error.txt").read_text()

    deliver(people, town="Bath")
    assert "20_silver.ipynb needs api_token, which is a secret" in run(people, expect=2)


@pytest.mark.slow
def test_a_column_that_becomes_private_leaves_the_charts_and_the_kept_builds(tmp_path):
    shop = Shop(tmp_path)
    chart = """with chart(db, "{0}", "By {0}", x="", y="") as axes:
    axes.plot(db.sql("SELECT {0} FROM silver.orders").df())"""
    start = "import assay\nfrom assay.charts import chart\nfrom assay.profiling import profile\n"
    cells = [start + "db = assay.connect(out)\nprofile(db)", *map(chart.format, ("id", "price"))]
    write_notebook(shop.notebooks / "50_analysis.ipynb", "out = None", *cells, "%%sql\nFROM silver.orders")

    def holding_a_price(folder):
        return [file.name for file in shareable(folder) if b"73.125" in file.read_bytes()]

    def charts(folder):
        in_report = (folder / "report" / "index.html").read_text().count('alt="By ')
        return in_report, sorted(file.stem for file in folder.glob("report/charts/*"))

    shop.run("--source", shop.deliver("1,tea,2", "2,scone,73.125"))
    assert "index.html" in holding_a_price(shop.out) and charts(shop.out) == (2, ["id", "price"])

    private = 'silver.private("orders", "price")\nsilver.publish()'
    edit_notebook(shop.notebooks / "20_silver.ipynb", "silver.publish()", private)
    shop.run()
    assert (holding_a_price(shop.out), holding_a_price(shop.out / ".builds" / "1")) == ([], [])
    assert charts(shop.out) == (1, ["id"])
    assert "Nothing has changed" in shop.run()

    assay("restore", shop.root, "--out", shop.out)
    assert (holding_a_price(shop.out), charts(shop.out)[0]) == ([], 1)
    assert "scone" in (shop.out / "report" / "index.html").read_text()


@pytest.mark.slow
def test_a_snapshot_keeps_a_dropped_column_private_even_from_a_restored_build(tmp_path):
    shop, silver = Shop(tmp_path), "CREATE OR REPLACE TABLE silver.orders AS "
    gold = """import assay
gold = assay.open_layer("gold", out)
gold.snapshot("versions", "silver.orders", key="id")
gold.publish()"""
    profiling = "import assay\nfrom assay.profiling import profile\nprofile(assay.connect(out), 'gold')"
    write_notebook(shop.notebooks / "30_gold.ipynb", "out = None", gold)
    write_notebook(shop.notebooks / "40_profiling.ipynb", "out = None", profiling)

    def run_with(columns, last_line=""):
        write_notebook(
            shop.notebooks / "20_silver.ipynb",
            "out = None",
            'import assay\nfrom assay.checks import unique\nsilver = assay.open_layer("silver", out)',
            f"%%sql\n{silver}SELECT {columns} FROM bronze.orders",
            f'silver.check("orders", unique("id"))\n{last_line}\nsilver.publish()',
        )
        shop.run("--source", shop.data)
        return [file.name for file in shareable(shop.out) if b"RETHAZ" in file.read_bytes()]

    shop.deliver("1,zahter,2", "2,scone,3")
    columns = "id, upper(reverse(item)) AS code"
    assert "profile.json" in run_with(columns)
    assert run_with(columns, 'silver.private("orders", "code")') == []
    assay("restore", shop.root, "--out", shop.out)
    assert run_with("id") == []
    assert ("RETHAZ",) in query(shop.out, "SELECT code FROM gold.versions")


@pytest.mark.slow
def test_a_reason_that_quotes_private_values_is_in_no_shared_file(tmp_path):
    shop = Shop(tmp_path)
    write_notebook(
        shop.notebooks / "20_silver.ipynb",
        "out = None\nmax_rejected = 0.05",
        'import assay.checks\nsilver = assay.open_layer("silver", out, max_rejected=max_rejected)',
        """%%sql
CREATE TEMP VIEW staged_orders AS
SELECT *, raw AS original,
    CASE WHEN id = '1' THEN item[:6] || ' again' WHEN item = 'x' THEN 'no name' END AS row_fault
FROM bronze.orders AS raw""",
        'silver.cleanse("orders", key="id")',
        "%%sql\nCREATE TABLE silver.orders AS FROM clean_orders",
        'silver.private("orders", "item")',
        'silver.check("orders", assay.checks.unique("id"))\nsilver.publish()',
    )
    shop.deliver("1,Xanthe Quillfeather,2", "2,x,3", "3,scone,4")
    for said in (run(shop, expect=1), run(shop, "-p", "max_rejected", "1")):
        assert leaks(shop, said) == [] and f"no name (1), {MASKED}" in said
