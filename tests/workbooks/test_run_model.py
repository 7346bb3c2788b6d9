"""What `run_model` does with the rows that it is given."""

from datetime import datetime

import pytest

from assay.testing import run_model
from support import write_notebook

MERGE = "MERGE INTO gold.t USING silver.t AS a ON gold.t.id = a.id WHEN MATCHED THEN UPDATE"
OLD = [{"id": 1, "v": "old"}, {"id": 9, "v": "old"}]
NEW = [{"id": 1, "v": "new"}, {"id": 2, "v": "new"}]


def as_cell(code):
    return code if code.startswith("gold.") else f"%%sql\n{code}"


def workbook(folder, *gold):
    (folder / "workbook.toml").write_text('name = "shop"')
    silver = ["CREATE TABLE silver.t (id INT, v TEXT)", "INSERT INTO silver.t VALUES (0, 'unknown')"]
    gold = ["CREATE TABLE IF NOT EXISTS gold.t (id INT PRIMARY KEY, v TEXT)", *gold]
    gold.append("CREATE OR REPLACE TABLE gold.copy AS FROM gold.t")
    for name, layer, cells in (("20_silver", "silver", silver), ("30_gold", "gold", gold)):
        opening = f"import assay\n{layer} = assay.open_layer('{layer}', None, keep={layer == 'gold'})"
        write_notebook(folder / f"{name}.ipynb", "out = None", opening, *map(as_cell, cells))
    return folder


@pytest.mark.parametrize("model", ["gold.t", "gold.copy"])
@pytest.mark.parametrize(
    "change",
    [
        f"{MERGE} WHEN NOT MATCHED THEN INSERT",
        "INSERT OR REPLACE INTO gold.t FROM silver.t; CREATE TABLE IF NOT EXISTS gold.t (id INT)",
    ],
)
def test_a_kept_table_starts_from_its_given_rows(tmp_path, model, change):
    assert run_model(workbook(tmp_path, change), model, {"gold.t": OLD, "silver.t": NEW}) == [*NEW, OLD[1]]


def test_a_table_that_is_only_an_input_holds_just_its_given_rows(tmp_path):
    book = workbook(tmp_path, f"{MERGE} WHEN NOT MATCHED BY SOURCE THEN DELETE")
    assert run_model(book, "gold.copy", {"gold.t": OLD}) == OLD
    assert run_model(book, "gold.t", {"gold.t": OLD}) == []


def test_a_snapshot_goes_on_from_its_given_versions(tmp_path):
    book = workbook(tmp_path, "gold.snapshot('h', 'silver.t', key='id', at='2024-02-01')")
    given = {"gold.h": [OLD[0] | {"valid_from": "2024-01-01"}], "silver.t": NEW[:1]}
    assert run_model(book, "gold.h", given, columns=["v", "valid_to"]) == [
        {"v": "new", "valid_to": None},
        {"v": "old", "valid_to": datetime(2024, 2, 1)},
    ]


def test_an_empty_row_is_all_null(tmp_path):
    book = workbook(tmp_path, "CREATE TABLE gold.s AS FROM silver.t")
    assert run_model(book, "gold.s", {"silver.t": [{}]}) == [{"id": None, "v": None}]
