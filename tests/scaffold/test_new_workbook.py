"""The workbook that `assay new` writes: its names, its source, and the real files that it must read."""

import csv
import io
import re
import shlex
from datetime import date, timedelta

import pytest
from generated import Generated

from assay import AssayError, CheckFailed
from assay.cli import main
from assay.core.workbook import Workbook
from assay.runner.parameters import declared, resolve
from support import MARKUP, ROOT, assay, last_run, query, real_data

NAMES = [
    *("", "original", "row_fault", "a", "A", "a_fault", "price", "price %", "raw", "source_file", "select"),
    *("{{ 1 / 0 }}", 'it\'s "x"; --', "Open (USD)", "current_date", "environment", "two\n#%% py\nlines"),
    *("金额", "2024 ½", "?", "back\\slash $x :y", "`|", "from 'a.csv'", MARKUP),
]


def oddly_named(home):
    text = io.StringIO()
    csv.writer(text).writerows([NAMES, ["x", *range(1, len(NAMES))], ["y", *range(1, len(NAMES))]])
    labels = (
        "who,n,m,k,fee\n,it's :x << 1 $y %z,{{ 1 / 0 }},Open (USD),\nx,1,1,1,2 EUR\ny,2,1,1,2 EUR\n,3,2,2,\n"
    )
    return Generated(
        home, {"d'été [1] {{x}}.csv": text.getvalue(), "requests.csv": labels, "order.csv": "b\n"}
    )


def test_names_stay_text_and_apart(tmp_path):
    book = oddly_named(tmp_path).run("*")
    assert book.rows("d_ete_x") == [(first, *range(1, len(NAMES))) for first in "xy"]
    prose = "\n".join(cell.source for cell in book.cells() if cell.cell_type == "markdown")
    assert MARKUP in prose
    assert "<img" not in re.sub("`[^`\n]*`", "", prose)


def test_the_workbook_reads_its_own_source_and_holds_none_of_it(tmp_path, capsys):
    book = Generated(tmp_path, {"t.csv": "id,who\n" + "".join(f"{n},Secret{n}\n" for n in range(99))})
    assert not any(b"Secret" in path.read_bytes() for path in book.folder.rglob("*") if path.is_file())
    assert not any(cell.get("outputs") for cell in book.cells())
    assert repr(declared(book.folder / "notebooks" / "20_silver.ipynb")["max_rejected"]) == "0.0"
    assert resolve(Workbook.at(book.folder), book.out, None, []).source == str(book.data)
    assert main(["refresh", str(book.folder)]) == 2
    assert "would put their rows in git" in capsys.readouterr().err
    with pytest.raises(AssayError, match="not an empty folder"):
        Generated(tmp_path)


def test_an_empty_folder_is_filled(tmp_path):
    (tmp_path / "book").mkdir()
    book = Generated(tmp_path, {"t.csv": "a\n1\n"})
    assert len(Workbook.at(book.folder).notebooks) == 5
    assert not list(book.folder.glob(".assay*"))


def test_real_shop(tmp_path):
    book = Generated(tmp_path, source=real_data("own") / "shop").run("*")
    assert [len(book.rows(f"raw_{name}")) for name in ("customers", "orders", "payments")] == [100, 99, 113]
    assert book.query("SELECT sum(amount_sum) FROM gold.raw_payments_summary") == [(167_200,)]
    assert book.types("raw_orders")["order_date"] == "DATE"
    assert any('relationships("order_id", to="raw_orders", field="id")' in c.source for c in book.cells())


def test_real_election(tmp_path):
    book = Generated(tmp_path, source=real_data("own") / "election").run("[0-3]*")
    assert len(book.types("btw21_kerg2")) == 18
    facts = "count(*), sum(anzahl), max(wahltag), min(gebietsnummer), list(prozent ORDER BY rowid)[2]"
    expected = (18_818, 883_645_896, date(2021, 9, 26), "001", 76.583339)
    assert book.query(f"SELECT {facts} FROM silver.btw21_kerg2") == [expected]
    assert book.query("SELECT DISTINCT gebietsnummer FROM silver.btw21_kerg2 WHERE gebietsnummer = '01'")


def test_real_temperature(tmp_path):
    book = Generated(tmp_path, source=real_data("own") / "temperature").run("[0-3]*")
    facts = "count(*), round(sum(jan), 9), count(djf), typeof(max(djf))"
    assert book.query(f"SELECT {facts} FROM silver.glb_ts_d_sst") == [(143, 8.32, 142, "DOUBLE")]


def test_real_bikes(tmp_path):
    with pytest.raises(AssayError, match="bikes.csv.*--encoding"):
        Generated(tmp_path, source=real_data("own") / "bikes")
    book = Generated(tmp_path, source=real_data("own") / "bikes", encodings=["latin-1"]).run("[0-3]*")
    facts = "count(*), sum(berri_1), max(date)"
    assert book.query(f"SELECT {facts} FROM silver.bikes") == [(310, 925_365, date(2012, 11, 5))]


@pytest.mark.slow
def test_odd_names_pass_through_a_kernel_and_are_not_run_twice(tmp_path):
    book = oddly_named(tmp_path)
    assay("run", book.folder, cwd=tmp_path)
    assert len(query(book.folder / "build" / "book", "FROM silver.d_ete_x")) == 2
    assert query(book.folder / "build" / "book", "SELECT sum(n), sum(fee) FROM silver.requests") == [(3, 4)]
    assert assay("run", cwd=book.folder).count("unchanged") == len(Workbook.at(book.folder).notebooks)


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    """A csv block is saved under the name before it, and an sh block is run."""
    text = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    blocks = re.findall(r"(?:`([^`\n]+)`:\n\n)?```(csv|sh|text)\n(.*?)```", text, re.DOTALL)
    printed = ""
    for name, kind, body in blocks:
        if kind == "csv":
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(body, encoding="utf-8")
        elif kind == "text":
            assert all(line.strip() in printed for line in body.splitlines()), printed
        elif body.startswith("assay "):
            printed = ""
            for line in body.splitlines():
                status = 1 if "# fails" in line else 0
                printed += assay(*shlex.split(line, comments=True)[1:], cwd=tmp_path, expect=status)
    out = tmp_path / "sales" / "build" / "sales"
    assert last_run(out)["status"] == "passed"
    assert query(out, "SELECT count(*), sum(amount) FROM silver.orders") == [(6, 1401)]
    assert "orders_summary" in (out / "report" / "index.html").read_text(encoding="utf-8")
    assert (tmp_path / "tables" / "orders_summary.csv").exists()


def sales(days, per_day=10):
    """Invented. The price is that of one item, and so has no sum."""
    return "id,day,kind,email,price,amount,latitude\n" + "".join(
        f"{day * 100 + n},{date(2024, 1, 1) + timedelta(day)},{['tea', 'jam'][n % 2]},"
        f"p{n}@example.org,2.50,{5 + n % 2}.00,52.5\n"
        for day in days
        for n in range(per_day)
    )


def test_the_starter_sums_what_adds_up_and_describes_and_draws_it(tmp_path):
    rows = re.sub(r"email,|p\d+@example.org,", "", sales(range(8)))  # with those, only a run saves charts
    book = Generated(tmp_path, {"sales_1.csv": rows}).run("*")
    described = "SELECT column_name, comment FROM duckdb_columns() WHERE table_name = 'sales_summary'"
    comments = dict(book.query(described))
    assert list(comments) == ["month", "kind", "amount_sum", "amount_mean", "price_mean", "row_count"]
    assert comments["kind"] == 'The column "kind" of the files.' and all(comments.values())
    assert {path.stem for path in book.out.glob("report/charts/*.png")} == {"over_time", "largest"}


@pytest.mark.parametrize(
    "edit", [("GROUP BY", "WHERE kind = 'tea' GROUP BY"), ("sum(amount)", "max(amount)")]
)
def test_golds_checks_catch_a_wrong_edit(tmp_path, edit):
    book = Generated(tmp_path, {"sales_1.csv": sales(range(8))})
    gold = book.folder / "notebooks" / "30_gold.ipynb"
    gold.write_text(gold.read_text().replace(*edit, 1))
    with pytest.raises(CheckFailed, match="adds up to silver"):
        book.run("[0-3]*")


def test_as_usual_waits_for_a_past_and_then_warns(tmp_path, capsys):
    book = Generated(tmp_path, {"sales_1.csv": sales(range(8))}).run()
    assert re.search(r"Published silver: .* 0 warnings", capsys.readouterr().out)
    book.deliver({"sales_2.csv": sales(range(8, 30)), "sales_3.csv": sales([30], per_day=3)}).run()
    assert re.findall(r"! silver.sales: as_usual\((\w+)", capsys.readouterr().out) == ["count", "sum"]


def test_a_mistyped_year_is_warned_of_and_switches_nothing_off(tmp_path, capsys):
    Generated(tmp_path, {"sales_1.csv": sales(range(30)).replace("2024-01-20", "2025-01-20", 1)}).run()
    assert capsys.readouterr().out.count("2025-01-20 is the newest, and comes long after 2024-01-30") == 2


def test_private_columns_are_written_down_and_their_values_are_not(tmp_path):
    with pytest.raises(AssayError, match="--private: there is no column 'knd'.*kind"):
        Generated(tmp_path, {"sales_1.csv": sales(range(20))}, private=["knd"])
    text = "\n".join(cell.source for cell in Generated(tmp_path, private=["sales.kind"]).cells())
    assert 'silver.private("sales", "kind", "email")' in text
    assert "example.org" not in text and "jam" not in text


@pytest.mark.slow
def test_explore_lists_the_tables_and_queries_one(tmp_path):
    book = Generated(tmp_path, {"sales_1.csv": sales(range(2))}).run("[0-3]*")
    assay("run", book.folder, "--out", book.out, "--only", "explore", cwd=tmp_path)
    shown = (book.out / "notebooks" / "explore.ipynb").read_text(encoding="utf-8")
    assert "sales_summary" in shown and "jam" in shown
