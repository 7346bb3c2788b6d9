"""What users stored with the released commit opens whole. That commit's code is taken from git."""

import io
import json
import os
import shutil
import subprocess
import tarfile

import pytest

from assay.record import published_records
from support import ROOT, assay, edit_notebook, last_run, query, write_notebook

RELEASED = "6f2b976"
pytestmark = pytest.mark.slow
ACCUMULATING = """%%sql
CREATE TABLE IF NOT EXISTS gold.orders AS FROM silver.orders LIMIT 0;
MERGE INTO gold.orders AS kept USING silver.orders AS arrived ON kept.id = arrived.id
WHEN MATCHED AND kept IS DISTINCT FROM arrived THEN UPDATE
WHEN NOT MATCHED THEN INSERT;
COMMENT ON TABLE gold.orders IS 'One row per order, ever.'"""


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASED], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this copy lacks the project's history")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


@pytest.fixture
def released(checkout):
    return {"env": os.environ | {"PYTHONPATH": str(checkout / "lib")}, "cwd": checkout}


def versions(out):
    sql = "SELECT value::INTEGER FROM {}._assay.record WHERE field = 'format_version'"
    return {query(out, sql.format(file.stem))[0][0] for file in out.glob("*.duckdb")}


def contents(out):
    """The rows and the descriptions of silver and gold."""
    ours = "WHERE database_name IN ('silver', 'gold') AND schema_name = 'main' ORDER BY ALL"
    tables = query(out, f"SELECT database_name || '.' || table_name, comment FROM duckdb_tables() {ours}")
    return {table: (comment, query(out, f"FROM {table} ORDER BY ALL")) for table, comment in tables}


def verdicts(out):
    return {(check["table"], check["name"], check["status"]) for check in last_run(out)["checks"]}


def test_a_generated_workbook_and_its_output_open_export_trace_and_run_again(released, tmp_path):
    data, book, out = tmp_path / "data", tmp_path / "book", tmp_path / "out"
    data.mkdir()
    (data / "customers.csv").write_text("id,town\n" + "".join(f"{n},Town {n % 3}\n" for n in range(1, 31)))
    orders = "".join(f"{n},{n % 30 + 1},2024-01-{n % 28 + 1:02},{n}.50\n" for n in range(1, 101))
    (data / "orders.csv").write_text("id,customer_id,ordered_on,amount\n" + orders)
    assay("new", book, "--source", data, **released)
    assay("run", book, "--out", out, **released)
    before, checked = contents(out), verdicts(out)
    assert versions(out) == {1}

    assert published_records(out)["silver"].rows["orders"] == 100
    assay("export", book, "--out", out, "--to", tmp_path / "export")
    table = max(published_records(out)["gold"].rows)
    exported = query(out, f"FROM '{tmp_path}/export/{table}.parquet' ORDER BY ALL")
    assert exported == before[f"gold.{table}"][1]
    assert "bronze.orders.amount" in assay("lineage", book, "silver.orders.amount", "--out", out)

    copy = shutil.copytree(out, tmp_path / "copy")
    assay("run", book, "--out", copy, "--only", "30")  # on the released silver
    assay("run", book, "--out", out)
    assert contents(out) == contents(copy) == before and verdicts(out) >= checked
    assert 1 not in versions(out) and len(json.loads((out / "history.json").read_text())) == 2


def test_an_incremental_layer_is_merged_into_with_all_its_rows(released, shop):
    write_notebook(
        shop.notebooks / "30_gold.ipynb",
        "out = None",
        'import assay\nfrom assay.checks import unique\ngold = assay.open_layer("gold", out, keep=True)',
        "gold.merge_or_rebuild()",
        ACCUMULATING,
        'gold.check("orders", unique("id"))\ngold.changes(orders="id")',
        "gold.publish()",
    )
    for lines in ("1,tea,2", "2,tea,3"), ("2,tea,4", "3,tea,5"):
        assay("run", shop.root, "--out", shop.out, "--source", shop.deliver(*lines), **released)
    assert versions(shop.out) == {1}

    shop.deliver("3,tea,5", "4,tea,6")
    assert "Merging into the published gold" in shop.run()
    edit_notebook(shop.notebooks / "30_gold.ipynb", "CREATE TABLE", "-- Kept for good.\nCREATE  TABLE")
    assert "Merging into the published gold" in shop.run()
    assert query(shop.out, "SELECT id, price FROM gold.orders ORDER BY id") == [
        (1, 2),
        (2, 4),
        (3, 5),
        (4, 6),
    ]


@pytest.mark.parametrize("workbook", ["stackexchange", "subway", "omdb", "imdb"])
def test_a_copy_of_a_bundled_workbook_runs_unedited(checkout, tmp_path, workbook):
    for folder in ("notebooks", "sql"):
        shutil.copytree(checkout / folder, tmp_path / folder)
    for notebook in tmp_path.glob("notebooks/**/[45]0_*.ipynb"):
        notebook.unlink()
    assert "Report:" in assay("run", workbook, "--out", tmp_path / "out", cwd=tmp_path)
    assert published_records(tmp_path / "out")["gold"].rows
