"""What the report says, from records that are made in this process."""

import html
import re
import uuid

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat import v4

import assay
from assay import report
from assay.checks import not_null, unique
from assay.core import secrets
from assay.core.files import read_json, write_json
from assay.profiling import profile
from assay.record import published_records
from assay.report import neighbourhoods
from assay.sources import Layout, Publisher, fetch
from support import MARKUP


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def publish(out, select, name="bronze", missing=None):
    layer = assay.open_layer(name, out)
    layer.execute(f"CREATE TABLE {name}.t AS {select}")
    layer.check("t", not_null("v", severity="warn"))
    layer.publish()
    if missing is not None:
        columns = [{"name": "v", "missing": missing}]
        write_json(
            out / "profile.json",
            {"tables": {f"{name}.t": {"build_id": layer.record.build_id, "columns": columns, "rows": 0}}},
        )


def page(out):
    run = {"id": uuid.uuid4().hex, "status": "passed", "title": "Shop", "started_at": "2026-01-01T00:00:00"}
    run |= {"workbook": "shop"}
    run |= {"seconds": 1, "source": None, "parameters": {}, "failure": None, "checks": []}
    write_json(out / "run.json", run | {"notebooks": [{"name": "x", "status": "not run", "seconds": 0}]})
    return report.write(out, str).read_text(encoding="utf-8")


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup.partition("<body>")[2])).split())


def test_the_verdict_counts_what_published_layers_carry(out):
    assert "Nothing has been checked yet" in words(page(out))
    publish(out, "SELECT 1 AS v")
    assert "The data passed every check, 1 in all" in words(page(out))
    publish(out, "SELECT NULL::INTEGER AS v")
    assert "0 of 1 check passed, and 1 gave a warning" in words(page(out))


def test_changes_in_rows_schema_missing_values_and_verdicts_are_listed(out):
    publish(out, "SELECT range AS v, 1 AS old FROM range(4)", missing=0)
    assert "first run" in words(page(out))
    assert "has changed since the run of" in words(page(out))
    publish(out, "SELECT nullif(range, 0)::INTEGER AS v FROM range(5)", missing=1)
    said = words(page(out))
    for change in [
        "rows 4 5 (+25.0%)",
        "column v BIGINT INTEGER",
        "column old INTEGER absent",
        "missing in v 0% 20.0%",
        "check not_null(v) pass warn",
    ]:
        assert f"bronze.t {change}" in said


def test_what_describes_an_earlier_build_is_left_out(out):
    publish(out, "SELECT 1 AS v")
    publish(out, "FROM bronze.t", "silver", missing=0)
    builds = {layer: record.build_id for layer, record in published_records(out).items()}
    cells = [v4.new_markdown_cell(f"# Why?\nBecause **so**. {MARKUP}"), v4.new_code_cell("secret_code()")]
    (out / "notebooks").mkdir()
    notebook = v4.new_notebook(cells=cells, metadata={"assay": {"status": "passed", "builds": builds}})
    nbformat.write(notebook, out / "notebooks" / "50_analysis.ipynb")

    first = page(out)
    assert "<h3>Why?</h3>" in first and "complete" in words(first)
    assert "secret_code" not in first and "onerror" not in first

    publish(out, "SELECT 2 AS v")
    assert "Silver is older than its input" in words(page(out))
    publish(out, "FROM bronze.t", "silver")
    assert not re.search("Why|complete|older than", words(page(out)))


def test_a_secret_leaves_the_history_and_spares_the_script(out):
    page(out)
    history = read_json(out / "history.json")
    write_json(out / "history.json", [history[0] | {"id": "old", "parameters": {"api_token": "FAKE_old"}}])
    shown = report.write(out, secrets.hider(["test", "root"])).read_text(encoding="utf-8")
    assert "FAKE_old" not in shown + (out / "history.json").read_text(encoding="utf-8")
    assert ":root" in shown and ".test(" in shown


def test_the_top_names_the_gold_that_a_missing_file_left_empty(out):
    (out / "in").mkdir()
    (out / "in" / "a.csv").write_text("Sales\nHolder: Quixote\nv\n1\n")
    fetch("in", out, publisher=Publisher("Shop"), files={"a": "a.csv", "b": "b.csv"}, optional=["b"])
    for name, earlier in [("bronze", None), ("silver", "bronze"), ("gold", "silver")]:
        layer = assay.open_layer(name, out)
        for table in "ab":
            if earlier:
                layer.execute(f"CREATE TABLE {name}.{table} AS FROM {earlier}.{table}")
            else:
                layer.load(table, ["v"], Layout())
            layer.check(table, not_null("v"))
        layer.publish()
    said = words(page(out))
    assert "Empty for want of a file. Without b.csv: gold.b " in said
    assert "a.csv 1 above the header Sales" in said and "Quixote" not in said


def test_a_large_lineage_opens_on_one_table(out, monkeypatch):
    monkeypatch.setattr(neighbourhoods, "MOST_LINES", 2)
    layer = assay.open_layer("bronze", out)
    for table, select in {
        "a": "SELECT 1 AS v",
        "b": "FROM bronze.a",
        "c": "FROM bronze.a",
        "d": "FROM bronze.c",
    }.items():
        layer.execute(f"CREATE TABLE bronze.{table} AS {select}")
        layer.check(table, not_null("v"))
    layer.publish()
    around = BeautifulSoup(page(out), "html.parser").find(id="around~bronze.d")
    assert [box["data-table"] for box in around.select("a")] == ["bronze.a", "bronze.c", "bronze.d"]


def write_analysis(out, code, *outputs):
    builds = {layer: record.build_id for layer, record in published_records(out).items()}
    cells = [v4.new_code_cell(code, outputs=list(outputs))]
    notebook = v4.new_notebook(cells=cells, metadata={"assay": {"status": "passed", "builds": builds}})
    (out / "notebooks").mkdir()
    nbformat.write(notebook, out / "notebooks" / "50_analysis.ipynb")


def test_an_analysis_keeps_its_order_and_goes_with_any_layer_that_it_read(out):
    publish(out, "SELECT 1 AS v")
    publish(out, "FROM bronze.t", "silver")
    outputs = [
        output
        for name in ("Sales", "Refunds")
        for output in (
            v4.new_output("stream", text=f"{name}:"),
            v4.new_output("display_data", {"text/html": f"<p>{name} table</p>"}),
        )
    ]
    write_analysis(out, "db.sql('FROM bronze.t')", *outputs)
    assert "Sales: Sales table Refunds: Refunds table" in words(page(out))
    publish(out, "SELECT 2 AS v")
    assert "Sales" not in words(page(out))


def test_values_are_shown_unrounded_and_a_key_with_gaps_proves_no_grain(out):
    layer = assay.open_layer("bronze", out)
    layer.execute(
        "CREATE TABLE bronze.t AS"
        " FROM (VALUES (1, 99.999, 1234567890123456789), (NULL, 12345.67, 5)) _(k, v, n)"
    )
    layer.check("t", unique("k"))
    layer.publish()
    profile(assay.connect(out), "bronze")
    shown = words(page(out))
    assert "Least 99.999 Greatest 12,345.67" in shown and "Greatest 1,234,567,890,123,456,789" in shown
    assert "One row per" not in shown
