"""A comment in a model describes its table or column, and what passes through keeps its description."""

from datetime import date

import pytest
from tracing import open_draft, origins

import assay
from assay.checks import row_count
from assay.core.database import relations
from assay.lineage import trace
from assay.record import published_records
from live_notebook import LiveNotebook
from support import edit_notebook, query

DESCRIBED = """-- One row per thing.
CREATE OR REPLACE TABLE bronze.t AS SELECT
    id,  -- Its id.
    x,  -- Its x.
    y
FROM seeds.a;"""


@pytest.fixture
def layer(tmp_path, monkeypatch):
    return open_draft(tmp_path, monkeypatch)


def published(layer, sql=""):
    """The comments in the published file, which are those of its record too."""
    layer.execute(sql, quiet=True)
    for table in relations(layer.con, layer.name):
        layer.check(table, row_count(min_value=0))
    layer.publish()
    comments = published_records(layer.out)[layer.name].comments
    in_file = query(
        layer.out,
        "SELECT table_name, column_name, comment FROM duckdb_columns()"
        f" WHERE database_name = '{layer.name}' AND comment IS NOT NULL",
    )
    assert set(in_file) == {(t, c, text) for t, own in comments.items() for c, text in own.items() if c}
    return comments


PLACES = {
    "beside": ('SELECT id, -- A.\n x -- B\'s; "é".\nFROM seeds.a', {"id": "A.", "x": 'B\'s; "é".'}),
    "above": (
        "SELECT\n-- A,\n-- at length.\nid,\n/* B. */\nupper(x) AS x FROM seeds.a",
        {"id": "A, at length.", "x": "B."},
    ),
    "continued": (
        "SELECT\n    id,  -- A,\n         -- at length.\n    x  -- B.\n    -- , y\nFROM seeds.a",
        {"id": "A, at length.", "x": "B."},
    ),
    "windows": ("SELECT\r\n-- A.\r\nid,\r\nx -- B.\r\nFROM seeds.a", {"id": "A.", "x": "B."}),
    "commas_first": (
        "SELECT id -- A.\n, x -- B.\n-- C.\n, y FROM seeds.a",
        {"id": "A.", "x": "B.", "y": "C."},
    ),
    "one_line": ("SELECT id /* A. */, x, y, -- C.\nFROM seeds.a", {"id": "A.", "y": "C."}),
    "long": (
        "SELECT\n-- A.\nCASE\n-- why\nWHEN x = '' THEN 1 -- why\nEND AS n,"
        " count(*) AS m -- B.\nFROM seeds.a GROUP BY x",
        {"n": "A.", "m": "B."},
    ),
    "elsewhere": ("\n-- why\nSELECT '--' AS n, x\n-- why\nFROM seeds.a -- why\nWHERE x <> '' -- why\n", {}),
    "left_out": ("SELECT id,\n-- x,\ny FROM seeds.a", {}),
    "left_out_described": ("SELECT id,\n-- upper(x) AS x,  -- B.\ny FROM seeds.a", {}),
    "cte": (
        "WITH c AS (SELECT x, -- A.\ny -- B.\nFROM seeds.a) SELECT x AS n, upper(y) AS y FROM c",
        {"n": "A."},
    ),
    "union": ("SELECT x -- A.\nFROM seeds.a UNION ALL SELECT upper(z) FROM seeds.b", {"x": "A."}),
    "using": ("SELECT id -- A.\nFROM seeds.a FULL JOIN seeds.b USING (id)", {"id": "A."}),
    "replace": ("SELECT * REPLACE (\nupper(x) AS x -- A.\n) FROM seeds.a", {"x": "A."}),
    "untraced": ('SELECT column0 AS "N n", -- A.\n* FROM repeat_row(1, num_rows := 1)', {"N n": "A."}),
    "header": ("-- Rows.\nSELECT 1 AS n", {"": "Rows."}),
}


def test_a_comment_describes_what_it_stands_beside(layer):
    models = (f'CREATE TABLE bronze."{name}" AS {sql}\n; -- why\n' for name, (sql, _) in PLACES.items())
    comments = published(layer, "".join(models))
    assert {name: comments.get(name, {}) for name in PLACES} == {
        name: own for name, (_, own) in PLACES.items()
    }


def test_only_an_unchanged_column_inherits(layer):
    published(layer, DESCRIBED)
    comments = published(
        assay.open_layer("silver", layer.out),
        """CREATE TEMP VIEW v AS FROM bronze.t;
        CREATE TABLE silver.copy AS FROM v ORDER BY id;
        CREATE VIEW silver.some AS FROM silver.copy WHERE x <> '';
        CREATE TABLE silver.s AS SELECT id AS key, upper(x) AS x, max(id) AS top, x AS own  -- Its own.
            FROM v JOIN seeds.b USING (id, x) GROUP BY ALL;
        CREATE TABLE silver.u AS SELECT id, x, x AS n FROM v UNION ALL SELECT id, id, NULL FROM v;
        CREATE TABLE silver.w AS FROM v; UPDATE silver.w SET x = 'other' WHERE id = '1'""",
    )
    assert comments == {
        "copy": {"": "One row per thing.", "id": "Its id.", "x": "Its x."},
        "some": {"id": "Its id.", "x": "Its x."},
        "s": {"key": "Its id.", "own": "Its own."},
        "u": {"id": "Its id.", "n": "Its x."},
        "w": {"id": "Its id."},
    }


def test_a_name_need_not_be_english(layer):
    published(layer, 'CREATE TABLE bronze."Übel" AS SELECT x AS "Ärger %"  -- Größe.\nFROM seeds.a')
    silver = assay.open_layer("silver", layer.out)
    assert published(silver, 'CREATE TABLE silver.t AS FROM bronze."Übel"') == {"t": {"Ärger %": "Größe."}}


def test_comment_on_wins_and_is_inherited(layer):
    comments = published(
        layer,
        f"""{DESCRIBED} COMMENT ON COLUMN bronze.t.id IS 'Stated.'; COMMENT ON COLUMN bronze.t.x IS NULL;
        CREATE TEMP VIEW v AS FROM bronze.t; COMMENT ON COLUMN v.y IS 'Of the view.';
        CREATE TABLE bronze.u AS FROM v; COMMENT ON TABLE bronze.u IS 'Another.'""",
    )
    assert comments == {
        "t": {"": "One row per thing.", "id": "Stated."},
        "u": {"": "Another.", "id": "Stated.", "y": "Of the view."},
    }


def test_descriptions_pass_through_cleanse_and_store(layer):
    published(layer, DESCRIBED)
    silver = assay.open_layer("silver", layer.out)
    silver.execute(
        """-- One row per sound thing.
        CREATE TEMP VIEW staged_t AS SELECT
            CAST(id AS INTEGER) AS id,  -- A number.
            x,
            y,  -- Its y.
            CASE WHEN y = '' THEN 'empty' END AS y_fault,  -- Why not.
            raw AS original
        FROM bronze.t AS raw"""
    )
    silver.cleanse("t", key="id")
    silver.store("stored", "clean_t", by="id", weigh="clean_t")
    comments = published(silver, "CREATE TABLE silver.t AS FROM clean_t")
    expected = {"": "One row per sound thing.", "id": "A number.", "x": "Its x.", "y": "Its y."}
    assert (comments["t"], comments["stored"]) == (expected, expected)


def test_a_snapshot_has_the_origins_and_descriptions_of_its_source(layer):
    published(layer, DESCRIBED)
    for day in ("2024-01-01", "2024-01-02"):
        silver = assay.open_layer("silver", layer.out)
        silver.snapshot("versions", "bronze.t", key="id", at=date.fromisoformat(day))
        comments = published(silver)["versions"]
        assert (comments["x"], comments.keys()) == ("Its x.", {"id", "x", "valid_from", "valid_to"})
        assert origins(trace(published_records(layer.out)), "silver.versions")[:3] == ["a.id", "a.x", "a.y"]


def test_a_model_that_is_run_again_with_another_comment_changes_all_that_inherits_it(layer):
    view = "CREATE OR REPLACE TEMP VIEW v AS SELECT x {}\nFROM seeds.a"
    layer.execute(view.format("-- First."))
    assert published(layer, "CREATE TABLE bronze.t AS FROM v") == {"t": {"x": "First."}}
    assert published(layer, view.format("-- Second.")) == {"t": {"x": "Second."}}
    build = layer.record.build_id
    assert (published(layer), layer.record.build_id) == ({"t": {"x": "Second."}}, build)
    assert published(layer, view.format("")) == {}


def test_a_kept_table_takes_the_comments_of_todays_model(layer):
    def run(draft, comment, more=""):
        draft.merge_or_rebuild()
        model = f"""CREATE TABLE IF NOT EXISTS bronze.t (
            -- The key.
            id TEXT PRIMARY KEY,
            x DECIMAL(4, 2) NOT NULL,  -- {comment}
            y TEXT
        );
        INSERT OR REPLACE INTO bronze.t SELECT id, 1, y  -- Inserted.
        FROM seeds.a; {more}"""
        return published(draft, model)["t"]

    first = run(
        assay.open_layer("bronze", layer.out, keep=True), "Old.", "COMMENT ON TABLE bronze.t IS 'Rows.'"
    )
    assert first == {"": "Rows.", "id": "The key.", "x": "Old.", "y": "Inserted."}
    assert run(assay.open_layer("bronze", layer.out, keep=True), "New.") == first | {"x": "New."}


def test_in_jupyterlab_a_comment_is_changed_by_running_only_its_cell(tmp_path):
    cells = [
        'import assay\nfrom assay.checks import unique\nbronze = assay.open_layer("bronze", "out")',
        "%%sql\n-- The rows; all: 100%.\nCREATE OR REPLACE TEMP VIEW v AS\nSELECT 1 AS id  -- First <id>.",
        "%%sql\nCREATE OR REPLACE TABLE bronze.t AS FROM v;  -- why\nFROM bronze.t",
        'bronze.check("t", unique("id"))',
        "bronze.publish()",
    ]
    notebook = LiveNotebook(tmp_path / "10_bronze.ipynb", cells)
    try:
        assert notebook.run_all() is None
        assert notebook.run(notebook.edit("First", "Second")) is None
        assert notebook.publish() is None
    finally:
        notebook.stop()
    comments = published_records(tmp_path / "out")["bronze"].comments
    assert comments == {"t": {"": "The rows; all: 100%.", "id": "Second <id>."}}


@pytest.mark.slow
def test_a_run_takes_an_edited_description_to_the_later_layers(shop):
    bronze = shop.notebooks / "10_bronze.ipynb"
    comment = "bronze.execute(\"COMMENT ON COLUMN bronze.orders.item IS 'First.'\")"
    edit_notebook(bronze, "bronze.publish()", f"{comment}\nbronze.publish()")
    shop.run("--source", shop.deliver("1,tea,2.5"))
    edit_notebook(bronze, "First.", "Second.")
    edit_notebook(shop.notebooks / "20_silver.ipynb", "AS id,", "AS id,  -- Its number.\n")
    shop.run()
    edit_notebook(bronze, "Second.", "Third.")
    shop.run()
    assert published_records(shop.out)["silver"].comments["orders"] == {"id": "Its number.", "item": "Third."}
