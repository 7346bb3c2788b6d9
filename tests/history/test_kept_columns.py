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
        "INSERT INTO bronze.t SELECT * FROM arrived UNION ALL FROM arrived EXCEPT FROM bronze.t",
        "INSERT INTO bronze.t AS kept SELECT DISTINCT a.* FROM arrived AS a RETURNING id",
        "WITH new AS (FROM arrived) INSERT OR REPLACE INTO bronze.t (SELECT * FROM new)",
        "INSERT INTO bronze.t WITH new AS (FROM arrived) FROM new ON CONFLICT DO NOTHING",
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
        ("BEGIN; INSERT INTO bronze.t VALUES (1, DEFAULT, 2); COMMIT", (1, None, 2)),
        ("INSERT INTO bronze.t BY POSITION FROM arrived", (1, 2, 10)),
        ("INSERT INTO bronze.t FROM (VALUES (1, 10, 2))", (1, 10, 2)),
    ],
)
def test_names_and_an_order_that_is_spelt_out_stand(layer, sql, row):
    layer.execute(sql)
    assert layer.con.execute("FROM bronze.t").fetchall() == [row]


def collect(out, value, made="AS FROM arrived LIMIT 0", then=""):
    """One run of a model that collects this value."""
    layer = assay.open_layer("bronze", out, keep=True)
    layer.execute(
        f"""BEGIN; CREATE TEMP VIEW arrived AS SELECT {value} AS "Öl";
        CREATE TABLE IF NOT EXISTS bronze.t {made}; {then};
        INSERT INTO bronze.t BY NAME FROM arrived; COMMIT"""
    )
    layer.check("t", not_null("Öl"))
    layer.publish()
    return layer.con.execute("SELECT CAST(Öl AS VARCHAR) FROM bronze.t ORDER BY rowid").fetchall()


@pytest.mark.parametrize(
    ("first", "later", "both"),
    [
        ("1", "2.5e0", ["1.0", "2.5"]),
        ("1.25::DECIMAL(18, 2)", "2.125::DECIMAL(9, 3)", ["1.250", "2.125"]),
        ("1.25::DECIMAL(38, 2)", "2.1255::DECIMAL(38, 4)", ["1.2500", "2.1255"]),
        ("7", "'007'", ["7", "007"]),
        ("DATE '2024-01-01'", "TIMESTAMP '2024-01-02 09:30'", ["2024-01-01 00:00:00", "2024-01-02 09:30:00"]),
        ("[1]", "[2.5]", ["[1.0]", "[2.5]"]),
        ("1.5e0", "2", ["1.5", "2.0"]),
        ("'a'", "2.5", ["a", "2.5"]),
    ],
)
def test_a_column_is_widened_where_its_query_now_gives_more(inbox, first, later, both):
    collect(inbox.out, first)
    assert collect(inbox.out, later) == [(value,) for value in both]


def test_no_kept_value_is_rounded_to_make_room(inbox):
    collect(inbox.out, "9007199254740993")
    with pytest.raises(
        AssayError, match="bronze.t.Öl is BIGINT, and its query now gives DOUBLE, .* change 1 "
    ):
        collect(inbox.out, "2.5e0")


@pytest.mark.parametrize(
    "made", ["AS FROM arrived WITH NO DATA", '("Öl") AS SELECT Öl AS x FROM arrived LIMIT 0']
)
def test_so_it_is_however_the_table_is_made(inbox, made):
    collect(inbox.out, "1", made)
    assert collect(inbox.out, "2.5e0", made) == [("1.0",), ("2.5",)]


def test_so_it_is_if_another_statement_first_made_it(inbox):
    first = assay.open_layer("bronze", inbox.out)
    first.execute("CREATE TABLE bronze.t AS SELECT 1 AS Öl")
    first.check("t", not_null("Öl"))
    first.publish()
    assert collect(inbox.out, "2.5e0") == [("1.0",), ("2.5",)]


@pytest.mark.parametrize(
    "remaking",
    [
        "CREATE OR REPLACE TABLE bronze.t AS SELECT 1.5::DECIMAL(9, 1) AS Öl",
        "CREATE TABLE bronze.u AS SELECT 1.5 AS Öl; DROP TABLE bronze.t; ALTER TABLE bronze.u RENAME TO t",
    ],
)
def test_so_it_is_if_another_statement_has_made_it_anew(inbox, remaking):
    collect(inbox.out, "1")
    between = assay.open_layer("bronze", inbox.out, keep=True)
    between.execute(remaking)
    between.check("t", not_null("Öl"))
    between.publish(accept_changes=True)
    assert collect(inbox.out, "2.25::DECIMAL(9, 2)") == [("1.50",), ("2.25",)]


def test_a_narrower_type_between_does_not_hide_a_wider_one(inbox):
    collect(inbox.out, "1.5::DECIMAL(9, 1)")
    collect(inbox.out, "2")
    assert collect(inbox.out, "2.25::DECIMAL(9, 2)") == [("1.50",), ("2.00",), ("2.25",)]


def test_a_type_that_the_user_gave_it_stays(inbox):
    collect(inbox.out, "1.1e0")
    collect(inbox.out, "2.2e0", then="ALTER TABLE bronze.t ALTER Öl TYPE DECIMAL(9, 2)")
    assert collect(inbox.out, "3.333e0") == [("1.10",), ("2.20",), ("3.33",)]


def test_an_index_is_in_the_way_only_of_a_type_that_rounds(inbox):
    index = "CREATE INDEX IF NOT EXISTS i ON bronze.t (Öl)"
    collect(inbox.out, "1", then=index)
    assert collect(inbox.out, "2::BIGINT", then=index) == [("1",), ("2",)]
    with pytest.raises(AssayError, match="now gives Öl as DOUBLE(.|\n)*Drop its indexes"):
        collect(inbox.out, "2.5e0", then=index)


def test_a_type_that_is_spelt_out_stands(layer):
    layer.execute("CREATE TABLE IF NOT EXISTS bronze.t (id INT, amount INT, tax INT)")
    layer.execute("INSERT INTO bronze.t BY NAME SELECT 1.25 AS tax")
    assert layer.con.execute("SELECT tax FROM bronze.t").fetchall() == [(1,)]
