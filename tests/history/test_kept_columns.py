"""A kept layer's table whose columns differ from the new rows' in order or type."""

import pytest

import assay
from assay import AssayError
from assay.checks import not_null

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


def collect(out, value):
    """One run of a model that collects this value."""
    layer = assay.open_layer("bronze", out, keep=True)
    layer.execute(
        f"""CREATE TEMP VIEW arrived AS SELECT {value} AS "Amount";
        CREATE TABLE IF NOT EXISTS bronze.t AS FROM arrived LIMIT 0;
        INSERT INTO bronze.t BY NAME FROM arrived"""
    )
    layer.check("t", not_null("Amount"))
    layer.publish()
    return layer.con.execute("SELECT CAST(Amount AS VARCHAR) FROM bronze.t ORDER BY rowid").fetchall()


@pytest.mark.parametrize(
    ("first", "later", "both"),
    [
        ("1", "2.5e0", ["1.0", "2.5"]),
        ("1.25::DECIMAL(18, 2)", "2.125::DECIMAL(9, 3)", ["1.250", "2.125"]),
        ("7", "'007'", ["7", "007"]),
        ("DATE '2024-01-01'", "TIMESTAMP '2024-01-02 09:30'", ["2024-01-01 00:00:00", "2024-01-02 09:30:00"]),
        ("[1]", "[2.5]", ["[1.0]", "[2.5]"]),
        ("1.5e0", "2", ["1.5", "2.0"]),
    ],
)
def test_a_column_is_widened_where_its_query_now_gives_more(inbox, first, later, both):
    collect(inbox.out, first)
    assert collect(inbox.out, later) == [(value,) for value in both]


def test_no_kept_value_is_rounded_to_make_room(inbox):
    collect(inbox.out, "9007199254740993")
    with pytest.raises(AssayError, match="bronze.t.amount would become DOUBLE, which changes 1 value"):
        collect(inbox.out, "2.5e0")


def test_a_type_that_is_spelt_out_stands(layer):
    layer.execute("CREATE TABLE IF NOT EXISTS bronze.t (id INT, amount INT, tax INT)")
    layer.execute("INSERT INTO bronze.t BY NAME SELECT 1.25 AS tax")
    assert layer.con.execute("SELECT tax FROM bronze.t").fetchall() == [(1,)]
