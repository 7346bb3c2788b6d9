"""Names with capitals outside ASCII, which DuckDB tells from their lower case and the record does not."""

import pytest

import assay
from assay import CheckFailed
from assay.checks import unique
from assay.core.options import VARIABLE, Options
from assay.lineage import trace
from assay.record import published_records
from assay.sources import Layout, Publisher, fetch
from live_notebook import LiveNotebook
from support import query

NAMES = ["Übersicht", "İller", "ΠΕΛΑΤΕΣ"]


def build(folder, name, rows=(), model="id"):
    """Each table, and its key, has that name."""
    if rows:
        (folder / "in.csv").write_text("\n".join([f"{name},n", *rows, ""]), encoding="utf-8")
    fetch(folder / "in.csv", out := folder / "out", publisher=Publisher("Shop"), files={name: "*.csv"})
    bronze = assay.open_layer("bronze", out)
    bronze.load(name, [name, "n"], Layout())
    bronze.check(name, unique(name))
    bronze.publish()
    silver = assay.open_layer("silver", out, max_rejected=1)
    silver.execute(
        f"CREATE TEMP VIEW staged_{name} AS"
        f" SELECT {name}, TRY_CAST(n AS INTEGER) AS n, raw AS original FROM bronze.{name} AS raw"
    )
    silver.cleanse(name, key=name)
    silver.execute(f"CREATE TABLE silver.{name} AS FROM clean_{name}")
    silver.check(name, unique(name))
    silver.private(name, "n")
    silver.publish()
    gold = assay.open_layer("gold", out, keep=True)
    gold.merge_or_rebuild(model=model)
    gold.execute(
        f"""CREATE TABLE IF NOT EXISTS gold.{name} AS FROM silver.{name} LIMIT 0;
        INSERT INTO gold.{name} BY NAME FROM silver.{name} ANTI JOIN gold.{name} USING ({name})"""
    )
    gold.check(name, unique(name))
    gold.snapshot(f"{name}_versions", f"silver.{name}", key=name)
    changes = gold.changes(**{name: name}).rows
    gold.publish()
    return changes[0][1:]


@pytest.mark.parametrize("name", NAMES)
def test_they_are_reused_merged_traced_and_guarded(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(VARIABLE, Options(installed="1", reuse=True).environment()[VARIABLE])
    assert build(tmp_path, name, ["a,1", "b,x"]) == ["2", "0", "0"]
    assert build(tmp_path, name) == ["0", "0", "0"]
    records = published_records(out := tmp_path / "out")
    assert f"silver.{name}".lower() in records["silver"].reused
    assert query(out, "SELECT source, value FROM silver.quarantine") == [(name, "x")]
    origin = trace(records).column(f"silver.{name}".lower(), "n")
    assert (origin.untraced, [column for _, column in origin.parents]) == (None, ["n"])
    assert build(tmp_path, name, ["a,2", "c,3"]) == ["1", "0", "0"]
    assert query(out, f"SELECT count(*) FROM gold.{name}_versions") == [(4,)]
    with pytest.raises(CheckFailed, match="would lose 1 of its 3 rows"):
        build(tmp_path, name, model="another")


@pytest.mark.slow
def test_a_live_notebook_updates_and_drops_them(tmp_path):
    cells = [
        'import assay\nfrom assay.checks import *\nbronze = assay.open_layer("bronze", "out")',
        *(f"%%sql\nCREATE OR REPLACE TABLE bronze.{name} AS SELECT 1 AS n" for name in NAMES),
        "%%sql\nUPDATE bronze.Übersicht SET n = 2",
        'bronze.check("Übersicht", unique("n"))',
        "bronze.publish()",
    ]
    notebook = LiveNotebook(tmp_path / "n.ipynb", cells)
    try:
        assert "No check has run" in notebook.run_all()
        for name in NAMES[1:]:
            notebook.delete(notebook.find(name))
        notebook.save()
        assert notebook.publish() is None
    finally:
        notebook.stop()
    assert published_records(tmp_path / "out")["bronze"].rows == {"Übersicht": 1}
