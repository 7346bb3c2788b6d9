"""A check is a standing rule: it holds for the rows that are published, however they were written."""

import gc

import pandas as pd
import psutil
import pytest

import assay
from assay import AssayError, CheckFailed
from assay.checks import expression_is_true, no_rows, row_count, unique
from assay.record import published_records


@pytest.fixture
def layer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    layer = assay.open_layer("bronze", tmp_path / "out")
    layer.execute("CREATE TABLE bronze.t AS SELECT range AS id FROM range(4)")
    layer.check("t", unique("id"), row_count(min_value=4))
    return layer


WRITES = [
    "INSERT INTO bronze.t VALUES (1)",
    '/* late */ UPDATE "bronze".main."T" SET id = 1',
    "CREATE OR REPLACE TABLE bronze.t AS SELECT 1 AS id FROM range(4)",
    "WITH one AS (SELECT 1) INSERT INTO bronze.t FROM one",
    "WITH x AS (INSERT INTO bronze.t VALUES (1) RETURNING id) SELECT * FROM x",
    "EXPLAIN ANALYZE INSERT INTO bronze.t VALUES (1)",
    "EXPLAIN (ANALYZE) INSERT INTO bronze.t VALUES (1)",
    "MERGE INTO bronze.t USING (SELECT 2 AS id) USING (id) WHEN MATCHED THEN UPDATE SET id = 1",
    "USE bronze; DELETE FROM t WHERE id = 1",
    "TRUNCATE bronze.t",
    "ALTER TABLE bronze.t ALTER id TYPE BOOLEAN",
    "CREATE TABLE bronze.u AS SELECT 1 AS id; DROP TABLE bronze.t; ALTER TABLE bronze.u RENAME TO t",
    "PREPARE p AS INSERT INTO bronze.t VALUES (1); EXECUTE p",
    "COPY (SELECT 1 AS id) TO 'more.csv'; COPY bronze.t FROM 'more.csv' (HEADER)",
    "BEGIN; INSERT INTO bronze.t VALUES (1); COMMIT",
]
DOORS = {
    "a cell": lambda layer, sql: layer.execute(sql),
    "the connection": lambda layer, sql: layer.con.execute(sql).fetchall(),
    "a cursor": lambda layer, sql: layer.con.cursor().execute(sql).fetchall(),
}


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize("write", WRITES)
def test_a_check_runs_again_after_any_write(layer, write, door):
    DOORS[door](layer, write)
    with pytest.raises(CheckFailed, match="unique|row_count"):
        layer.publish()
    assert not published_records(layer.out)


@pytest.mark.parametrize(
    "write",
    [
        lambda con: con.sql("SELECT 1").insert_into("bronze.t"),
        lambda con: con.table("bronze.t").insert([1]),
        lambda con: con.executemany("INSERT INTO bronze.t VALUES (?)", [[7], [1]]),
        lambda con: (con.execute("USE bronze"), con.append("t", pd.DataFrame({"id": [1]}))),
    ],
)
def test_a_check_runs_again_after_a_write_without_sql(layer, write):
    write(layer.con)
    with pytest.raises(CheckFailed, match="unique"):
        layer.publish()


def test_the_recorded_results_are_those_of_the_published_rows(layer):
    layer.execute("INSERT INTO bronze.t VALUES (4), (5)")
    layer.publish()
    checks = published_records(layer.out)["bronze"].checks
    assert [(check["name"], check["examined"]) for check in checks][0] == ("unique(id)", 6)


def test_a_later_check_does_not_take_the_place_of_an_earlier_one(layer):
    layer.execute("CREATE OR REPLACE TABLE bronze.t AS SELECT 1 AS id FROM range(4)")
    layer.check("t", row_count(min_value=1))
    with pytest.raises(CheckFailed, match="unique"):
        layer.publish()


def test_a_check_follows_what_it_reads_through_views_and_macros(layer):
    layer.execute("CREATE TEMP TABLE codes AS FROM range(4); CREATE TEMP VIEW known AS FROM codes")
    layer.execute("CREATE TEMP MACRO is_code(x) AS x IN (FROM known)")
    layer.check("t", expression_is_true("is_code(id)"))
    layer.execute("DELETE FROM codes WHERE range = 3")
    with pytest.raises(CheckFailed, match="is_code"):
        layer.publish()


def test_a_new_table_needs_a_check(layer):
    layer.con.execute("CREATE TABLE bronze.other AS SELECT 1")
    with pytest.raises(AssayError, match="No check has run on other"):
        layer.publish()


def test_a_table_without_its_layers_name_is_refused(layer):
    layer.execute("CREATE TABLE orders AS SELECT 1 AS id")
    with pytest.raises(CheckFailed, match="Write bronze.orders"):
        layer.publish()


def test_a_singular_test_of_an_empty_table_is_no_pass(layer, tmp_path):
    (tmp_path / "sql" / "tests").mkdir(parents=True)
    (tmp_path / "sql" / "tests" / "small.sql").write_text("FROM bronze.none WHERE id > 3")
    layer = assay.open_layer("bronze", tmp_path / "other")
    layer.execute("CREATE TABLE bronze.none (id INTEGER)")
    layer.check("none", no_rows("FROM bronze.none WHERE id < 0"))
    layer.publish()
    assert [check["status"] for check in published_records(layer.out)["bronze"].checks] == ["empty"] * 2


def test_singular_tests_in_subfolders_run_and_old_copies_do_not(layer, tmp_path):
    for folder in ("finance", ".ipynb_checkpoints"):
        (tmp_path / "sql" / "tests" / folder).mkdir(parents=True)
        (tmp_path / "sql" / "tests" / folder / "small.sql").write_text("FROM bronze.t WHERE id > 2")
    layer = assay.open_layer("bronze", tmp_path / "other")
    layer.execute("CREATE TABLE bronze.t AS SELECT 3 AS id")
    layer.check("t", unique("id"))
    with pytest.raises(CheckFailed, match="finance/small"):
        layer.publish()
    (tmp_path / "sql" / "tests" / "finance" / "small.sql").unlink()
    layer.publish()


@pytest.mark.parametrize(("when", "checks"), [(False, 2), (True, 3)])
def test_when_may_be_a_bool(layer, when, checks):
    layer.check("t", expression_is_true("id < 9"), when=when)
    layer.publish()
    assert len(published_records(layer.out)["bronze"].checks) == checks


def test_a_record_that_could_not_be_read_back_is_not_published(layer):
    layer.record.snapshots["t"] = False
    with pytest.raises(AssayError, match="Bronze is not published.*snapshots"):
        layer.publish()
    assert published_records(layer.out) == {}


def test_opening_a_layer_again_frees_the_one_before(layer):
    def use():
        again = assay.open_layer("bronze", layer.out)
        again.execute("CREATE OR REPLACE TABLE bronze.t AS SELECT range AS id FROM range(4)")
        again.check("t", unique("id"))
        again.publish()
        gc.collect()
        return psutil.Process().num_fds(), len(list(layer.out.glob(".drafts/*/")))

    use()
    second, *later = [use() for _ in range(4)]
    assert all(files <= second[0] and drafts == 1 for files, drafts in later)
    with pytest.raises(AssayError, match="has been opened again"):
        layer.execute("SELECT 1")
