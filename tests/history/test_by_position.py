"""Whole rows are not written into a kept layer's table that has their columns in another order."""

import pytest

import assay
from assay import AssayError

MERGE = "MERGE INTO bronze.t USING {} ON t.id = arrived.id WHEN MATCHED THEN {} WHEN NOT MATCHED THEN {}"


@pytest.fixture
def layer(inbox):
    layer = assay.open_layer("bronze", inbox.out, keep=True)
    layer.execute("CREATE TABLE bronze.t (id INT, amount INT, tax INT)")
    layer.execute("CREATE TEMP VIEW arrived AS SELECT 1 AS id, 2 AS tax, 10 AS amount")
    return layer


@pytest.mark.parametrize(
    "sql",
    [
        MERGE.format("arrived", "UPDATE", "INSERT BY NAME"),
        MERGE.format("(FROM arrived) AS arrived", "UPDATE SET tax = 0", "INSERT *"),
        "INSERT INTO bronze.t FROM arrived",
        "insert into bronze.t select * from arrived where id > 0",
    ],
)
def test_by_position_is_refused(layer, sql):
    with pytest.raises(AssayError, match="would put tax into bronze.t.amount"):
        layer.execute(sql)


@pytest.mark.parametrize(
    ("sql", "row"),
    [
        (MERGE.format("arrived", "UPDATE BY NAME", "INSERT BY NAME"), (1, 10, 2)),
        (MERGE.format("arrived", "DELETE", "INSERT VALUES (id, amount, tax)"), (1, 10, 2)),
        ("INSERT INTO bronze.t BY NAME FROM arrived", (1, 10, 2)),
        ("INSERT INTO bronze.t (id, tax, amount) FROM arrived", (1, 10, 2)),
        ("INSERT INTO bronze.t SELECT id, tax, amount FROM arrived", (1, 2, 10)),
        ("INSERT INTO bronze.t FROM arrived SELECT id, tax, amount", (1, 2, 10)),
        ("INSERT INTO bronze.t FROM (VALUES (1, 10, 2))", (1, 10, 2)),
    ],
)
def test_names_and_an_order_that_is_spelt_out_stand(layer, sql, row):
    layer.execute(sql)
    assert layer.con.execute("FROM bronze.t").fetchall() == [row]
