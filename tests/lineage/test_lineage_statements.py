"""Tables that several statements wrote, and lineage across layers."""

import pytest
from tracing import open_draft, origins, traced

import assay
from assay.checks import row_count
from assay.lineage import trace
from assay.record import published_records

START = "CREATE OR REPLACE TABLE bronze.t AS SELECT id, x FROM seeds.a;"
MERGE = "MERGE INTO bronze.t USING (SELECT z AS x, id FROM seeds.b) AS s USING (id)"


@pytest.fixture
def layer(tmp_path, monkeypatch):
    return open_draft(tmp_path, monkeypatch)


def publish(layer, *tables):
    for table in tables:
        layer.check(table, row_count(min_value=0))
    layer.publish()
    return trace(published_records(layer.out))


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("INSERT INTO bronze.t SELECT z, x FROM seeds.b", ["a.id b.z", "a.x b.x"]),
        ("INSERT INTO bronze.t (x) SELECT z FROM seeds.b", ["a.id", "a.x b.z"]),
        ("WITH c AS (FROM seeds.b) INSERT INTO bronze.t BY NAME SELECT z AS x FROM c", ["a.id", "a.x b.z"]),
        ("INSERT INTO bronze.t SELECT COLUMNS('id|x') FROM seeds.b", ["?", "?"]),
        (
            "CREATE OR REPLACE TABLE bronze.t (id TEXT PRIMARY KEY, x TEXT, n INT DEFAULT 1);"
            "INSERT INTO bronze.t (id) SELECT z FROM seeds.b ON CONFLICT DO UPDATE SET x = excluded.id",
            ["b.z", "b.z", "its default"],
        ),
        ("UPDATE bronze.t SET x = id, id = x", ["a.x", "a.id"]),
        ("UPDATE bronze.t SET x = z FROM seeds.b WHERE b.id = t.id", ["a.id", "a.x b.z"]),
        (
            "UPDATE bronze.t AS o SET x = y || o.id FROM seeds.b JOIN seeds.a USING (id)",
            ["a.id", "a.id a.x a.y"],
        ),
        ("WITH c AS (FROM seeds.b) UPDATE bronze.t SET x = c.z FROM c", ["a.id", "a.x b.z"]),
        ("INSERT INTO bronze.t VALUES ('2', (SELECT max(z) FROM seeds.b))", ["a.id", "a.x b.z"]),
        ("DELETE FROM bronze.t WHERE id IN (SELECT id FROM seeds.b)", ["a.id", "a.x"]),
        ("TRUNCATE bronze.t; INSERT INTO bronze.t SELECT x, z FROM seeds.b", ["b.x", "b.z"]),
        (f"{MERGE} WHEN MATCHED THEN UPDATE SET x = s.x || t.id", ["a.id", "a.id a.x b.z"]),
        (f"{MERGE} WHEN MATCHED THEN UPDATE", ["a.id b.z", "a.x b.id"]),
        (f"{MERGE} WHEN MATCHED THEN UPDATE BY NAME", ["a.id b.id", "a.x b.z"]),
        (f"{MERGE} WHEN NOT MATCHED THEN INSERT BY POSITION", ["a.id b.z", "a.x b.id"]),
        (f"{MERGE} WHEN NOT MATCHED THEN INSERT BY NAME", ["a.id b.id", "a.x b.z"]),
        (f"{MERGE} WHEN NOT MATCHED THEN INSERT (x) VALUES (id)", ["a.id", "a.x b.id"]),
        (f"{MERGE} WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.x)", ["a.id b.id", "a.x b.z"]),
        (
            f"{MERGE} WHEN NOT MATCHED THEN INSERT * WHEN NOT MATCHED BY SOURCE THEN DELETE",
            ["a.id b.z", "a.x b.id"],
        ),
        ("ALTER TABLE bronze.t RENAME x TO w; ALTER TABLE bronze.t DROP id", ["a.x"]),
        ("ALTER TABLE bronze.t ADD w TEXT; UPDATE bronze.t SET w = upper(x)", ["a.id", "a.x", "a.x"]),
        ("ALTER TABLE bronze.t ALTER x TYPE INT USING length(id)", ["a.id", "a.id"]),
        (
            "CREATE TABLE bronze.u AS FROM seeds.b; DROP TABLE bronze.t; ALTER TABLE bronze.u RENAME TO t",
            ["b.id", "b.x", "b.z"],
        ),
        ("CREATE OR REPLACE TABLE bronze.t AS SELECT x AS id, id AS x FROM bronze.t", ["a.x", "a.id"]),
        ("CREATE OR REPLACE TABLE bronze.t AS SELECT z FROM seeds.b", ["b.z"]),
        ("CREATE TABLE IF NOT EXISTS bronze.t AS FROM seeds.b", ["a.id", "a.x"]),
        ("BEGIN; UPDATE bronze.t SET x = id; ROLLBACK", ["a.id", "a.x"]),
        ("USE bronze; UPDATE t SET x = (SELECT max(id) FROM t)", ["a.id", "a.id"]),
    ],
)
def test_each_write_changes_the_origin_as_it_changes_the_data(layer, sql, expected):
    graph = traced(layer, START + sql)
    assert origins(graph) == expected
    assert "bronze.t" not in graph.parents("bronze.t")


def test_a_cell_run_twice_counts_once_and_comments_not_at_all(layer):
    cell = """CREATE OR REPLACE TEMP VIEW v AS FROM seeds.a;
        CREATE OR REPLACE TEMP VIEW unused AS FROM seeds.b;
        CREATE OR REPLACE TABLE bronze.t AS FROM v; COMMENT ON TABLE bronze.t IS 'Rows.';"""
    graph = traced(layer, cell * 2)
    assert [(s.target, s.generated) for s in graph.statements("bronze.t")] == [
        ("temp.v", False),
        ("bronze.t", False),
    ]
    assert (graph.parents("bronze.t"), graph.children("seeds.a")) == (["seeds.a"], ["bronze.t"])


def test_a_view_shows_its_table_as_it_is_when_read_and_a_table_does_not(layer):
    graph = traced(
        layer,
        """CREATE TEMP TABLE s AS SELECT x FROM seeds.a; CREATE TEMP VIEW v AS FROM s;
        CREATE TEMP TABLE c AS FROM s;
        CREATE OR REPLACE TEMP TABLE s AS SELECT x FROM seeds.b; CREATE TABLE bronze.t AS FROM v, c""",
    )
    assert origins(graph) == ["b.x", "a.x"]


def test_a_cte_hides_a_view_of_its_name_only_after_itself(layer):
    views = "CREATE TEMP VIEW v AS FROM seeds.a; CREATE TEMP VIEW w AS FROM seeds.b;"
    graph = traced(
        layer, f"{views} CREATE TABLE bronze.t AS WITH v AS (SELECT y FROM v), w AS (FROM v) FROM w"
    )
    assert (origins(graph), graph.parents("bronze.t")) == (["a.y"], ["seeds.a"])


def test_a_macro_is_traced_as_it_was_defined_at_the_time(layer):
    graph = traced(
        layer,
        """CREATE MACRO m(p, q) AS p; CREATE TABLE bronze.t AS SELECT m(x, y) FROM seeds.a;
        CREATE OR REPLACE MACRO m(p, q) AS q; CREATE TABLE bronze.u AS SELECT m(x, y) FROM seeds.a""",
    )
    assert (origins(graph), origins(graph, "bronze.u")) == (["a.x"], ["a.y"])


def test_layers_are_joined_and_their_temporary_names_are_not(layer):
    layer.execute(
        "CREATE TEMP VIEW v AS FROM seeds.a; CREATE TABLE bronze.t AS SELECT {'x': x, 'y': y} AS s FROM v"
    )
    publish(layer, "t")
    silver = assay.open_layer("silver", layer.out)
    silver.con.execute("CREATE TEMP VIEW v AS SELECT 1 AS x")
    silver.execute(
        "CREATE TABLE silver.t AS SELECT s.y, x FROM bronze.t, v;"
        " CREATE VIEW silver.w AS SELECT y FROM silver.t"
    )
    graph = publish(silver, "t", "w")
    assert origins(graph, "silver.t") == ["a.y", "a constant"]
    assert graph.column("silver.t", "y").parents == [("bronze.t", "s")]
    assert graph.column("silver.w", "y").parents == [("silver.t", "y")]
    assert graph.dependents("bronze.t", "s") == [("silver.t", "y")]


def test_an_incremental_table_keeps_the_lineage_of_earlier_runs(layer):
    layer.execute(START)
    publish(layer, "t")
    again = assay.open_layer("bronze", layer.out, keep=True)
    again.execute("INSERT INTO bronze.t SELECT id, z FROM seeds.b")
    assert origins(publish(again, "t")) == ["a.id b.id", "a.x b.z"]

    fresh = assay.open_layer("bronze", layer.out)
    fresh.execute("CREATE TABLE bronze.t AS FROM previous.t")
    assert "an earlier build" in publish(fresh, "t").column("bronze.t", "x").untraced


def test_a_write_through_the_connection_is_traced_too(layer):
    layer.con.execute("CREATE TABLE bronze.t AS FROM seeds.a")
    assert origins(publish(layer, "t")) == ["a.id", "a.x", "a.y"]


def test_cleansing_again_forgets_the_staged_view_that_was_replaced(layer):
    layer.execute("CREATE TABLE bronze.t AS FROM seeds.a; CREATE TABLE bronze.u AS FROM seeds.b")
    publish(layer, "t", "u")
    silver = assay.open_layer("silver", layer.out)
    for also in ("SEMI JOIN bronze.u USING (id)", ""):
        silver.execute(
            "CREATE OR REPLACE TEMP VIEW staged_t AS"
            f" SELECT id, x, raw AS original FROM bronze.t AS raw {also}"
        )
        silver.cleanse("t", key="id")
    graph = trace({"bronze": layer.record, "silver": silver.record})
    assert graph.parents("silver.quarantine") == ["bronze.t"]
    assert origins(graph, "silver.quarantine")[-2:] == ["a.id a.x", "a.id a.x a.y"]


def test_a_view_finds_a_bare_name_in_its_own_layer(layer):
    sql = "CREATE TABLE bronze.base AS FROM seeds.a; CREATE VIEW bronze.t AS SELECT x FROM base"
    graph = traced(layer, sql)
    assert (origins(graph), graph.parents("bronze.t")) == (["a.x"], ["bronze.base"])


def test_a_variable_that_a_query_has_set_is_no_parameter(layer):
    sql = """SET VARIABLE most = (SELECT max(id) FROM seeds.a); SET VARIABLE rate = 2;
    CREATE TABLE bronze.t AS SELECT getvariable('most') AS most, getvariable('rate') AS rate"""
    assert origins(traced(layer, sql)) == ["?", "a parameter"]
