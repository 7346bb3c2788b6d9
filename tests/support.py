"""What the tests share: the real data, the command, and a tiny invented workbook."""

import bz2
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import nbformat
import psutil
import pytest
from nbformat import v4

ROOT = Path(__file__).parents[1]
MARKUP = "</script><img src=x onerror=alert(1)>"


def real_data(name):
    folder = ROOT.parent / "shared" / "data" / name
    if not folder.exists():
        pytest.skip(f"the real data is not at ../shared/data/{name}")
    return folder


def command(*arguments):
    return [sys.executable, "-m", "assay", *map(str, arguments)]


def assay(*arguments, expect=0, cwd=ROOT, **options):
    """Run the command, assert its exit status, and return all that it printed."""
    done = subprocess.run(
        command(*arguments), cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    assert done.returncode == expect, done.stdout
    return done.stdout


def wait_for_end(process):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.05)
    pytest.fail("a process was left behind")


def nbval(notebooks, out):
    options = ["-q", "-x", "-p", "no:cacheprovider", "--nbval", "--nbval-current-env"]
    return subprocess.run(
        [sys.executable, "-m", "pytest", *options, *notebooks],
        env=os.environ | {"ASSAY_OUT": str(out), "IPYTHONDIR": str(out / "ipython")},
        capture_output=True,
        text=True,
    )


def query(out, sql):
    """Ask the published layers in plain DuckDB."""
    with duckdb.connect() as con:
        for file in Path(out).glob("*.duckdb"):
            path = str(file).replace("'", "''")
            con.execute(f"ATTACH '{path}' AS {file.stem} (READ_ONLY)")
        return con.execute(sql).fetchall()


def last_run(out):
    return json.loads((Path(out) / "run.json").read_text(encoding="utf-8"))


def write_notebook(path, parameters, *cells):
    first = v4.new_code_cell(parameters, metadata={"tags": ["parameters"]})
    spec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = v4.new_notebook(cells=[first, *map(v4.new_code_cell, cells)], metadata={"kernelspec": spec})
    nbformat.write(notebook, path)


def edit_notebook(path, old, new):
    notebook = nbformat.read(path, as_version=4)
    (cell,) = [cell for cell in notebook.cells if old in cell.source]
    cell.source = cell.source.replace(old, new)
    nbformat.write(notebook, path)


def copy_project(to):
    for folder in ("notebooks", "sql"):
        shutil.copytree(ROOT / folder, to / folder)
    return to


def as_far_as_gold(workbook, folder):
    """A copy of a workbook without its profiles and analysis, which cost the most on little data."""
    notebooks = copy_project(folder) / "notebooks" / ("" if workbook == "imdb" else workbook)
    for notebook in notebooks.glob("[45]0_*.ipynb"):
        notebook.unlink()
    return notebooks


def omdb_with_flaws(folder):
    """The real files with some flawed, invented rows planted at their ends."""
    planted = {
        "all_movies": '"9000001","Planted","999999","2001-02-30"\n"9000002","Planted","9000002","0-0-0"\n',
        "all_episodes": '"9000003","Planted","9000001","soon","9999999"\n',
        "all_people": '"9000004","Planted","1950-13-01","1990-01-01","1"\n',
    }
    folder.mkdir(exist_ok=True)
    for file in real_data("omdb").glob("*.bz2"):
        rows = planted.get(file.name.removesuffix(".csv.bz2"), "")
        (folder / file.name).write_bytes(file.read_bytes() + (bz2.compress(rows.encode()) if rows else b""))
    return folder


FETCH = """from assay.sources import Publisher, fetch
shop = Publisher("Shop", licence="CC0", credit="Courtesy of the shop.")
fetch(source, out, publisher=shop, files={"orders": "orders.csv"}, downloads={}, sample={})"""
LOAD = """import assay
from assay.checks import row_count
from assay.sources import Layout
bronze = assay.open_layer("bronze", out)
bronze.load("orders", ["id", "item", "price"], Layout())
bronze.check("orders", row_count(min_value=0))
bronze.publish()"""
OPEN = """import assay
from assay.checks import accepted_range, accepted_values, unique
silver = assay.open_layer("silver", out, max_rejected=max_rejected)"""
STAGE = """%%sql
CREATE OR REPLACE TEMP VIEW staged_orders AS
SELECT TRY_CAST(id AS INTEGER) AS id, item, TRY_CAST(price AS DOUBLE) AS price, raw AS original
FROM bronze.orders AS raw"""
CHECK = """silver.check(
    "orders",
    unique("id"),
    accepted_range("price", max_value=100),
    accepted_values("item", values=["tea", "cake"], severity="warn"),
)"""
SAMPLE = """COPY (SELECT range AS id, 'tea' AS item, 2.5 AS price FROM range(3))
TO (getvariable('folder') || '/orders.csv')"""


class Shop:
    """A workbook of two notebooks and one table, in folders whose names need quoting."""

    def __init__(self, folder):
        self.root = folder / "it's a {shop}"
        self.notebooks, self.out, self.data = (
            self.root / "notebooks",
            self.root / "o ut",
            folder / "de livery",
        )
        for new in (self.notebooks, self.root / "sql", self.data):
            new.mkdir(parents=True)
        (self.root / "sql" / "sample.sql").write_text(SAMPLE)
        (self.notebooks / "workbook.toml").write_text('name = "shop"')
        write_notebook(self.notebooks / "10_bronze.ipynb", "out = None\nsource = None", FETCH, LOAD)
        write_notebook(
            self.notebooks / "20_silver.ipynb",
            "out = None\nmax_rejected = 0.05",
            OPEN,
            STAGE,
            'silver.cleanse("orders", key="id")',
            "%%sql\nCREATE OR REPLACE TABLE silver.orders AS FROM clean_orders",
            CHECK,
            "silver.publish()",
        )

    def deliver(self, *lines):
        (self.data / "orders.csv").write_text("\n".join(["id,item,price", *lines]) + "\n")
        return self.data

    def run(self, *arguments, **options):
        return assay("run", self.root, "--out", self.out, *arguments, cwd=self.root, **options)

    def statuses(self):
        return [notebook["status"] for notebook in last_run(self.out)["notebooks"]]

    def orders(self):
        return query(self.out, "FROM silver.orders ORDER BY id")
