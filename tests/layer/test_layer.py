"""Drafts, and what `publish` refuses."""

import duckdb
import pytest

import assay
from assay import AssayError, CheckFailed
from assay.checks import not_null, relationships, row_count, unique
from assay.core.workbook import Workbook
from assay.layer import chunked_write
from assay.layer.drafts.draft import sweep
from assay.layer.layer import Layer
from assay.record import published_records
from support import query


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "out"


def draft(out, name="bronze", rows=4, **options):
    layer = assay.open_layer(name, out, **options)
    layer.execute(f"CREATE OR REPLACE TABLE {name}.t AS SELECT range AS id FROM range({rows})")
    layer.check("t", unique("id"))
    return layer


def count(out, table="bronze.t"):
    return query(out, f"SELECT count(*) FROM {table}")[0][0]


def test_nothing_shows_before_publish_and_the_record_goes_with_the_data(out):
    layer = draft(out)
    assert not (out / "bronze.duckdb").exists()
    layer.publish()

    record = published_records(out)["bronze"]
    assert record.rows == {"t": 4}
    assert [statement["target"] for statement in record.statements] == ["bronze.t"]
    assert [(check["name"], check["examined"]) for check in record.checks] == [("unique(id)", 4)]


def test_opening_again_keeps_the_draft_and_publishing_again_does_nothing(out):
    layer = draft(out)
    assert assay.open_layer("bronze", out) is layer
    layer.publish()
    published = (out / "bronze.duckdb").stat()
    layer.publish()
    assert (out / "bronze.duckdb").stat().st_ino == published.st_ino


def test_a_failure_blocks_until_it_is_mended(out):
    layer = draft(out)
    layer.execute("INSERT INTO bronze.t VALUES (1)")
    with pytest.raises(CheckFailed):
        layer.check("t", unique("id"))
    layer.check("t", not_null("id"))
    with pytest.raises(CheckFailed, match="unique"):
        layer.publish()
    draft(out).publish()
    assert count(out) == 4


def test_a_reference_is_checked_again_when_its_parent_changes(out):
    layer = draft(out)
    layer.execute("CREATE TABLE bronze.child AS SELECT 3 AS id")
    layer.check("child", relationships("id", to="t", field="id"))
    with pytest.raises(CheckFailed, match="relationships"):
        draft(out, rows=2).publish()


@pytest.mark.parametrize("rows", [0, 2])
def test_an_emptied_or_halved_table_needs_accepting(out, rows):
    draft(out).publish()
    with pytest.raises(CheckFailed, match=f"has {rows} rows, down from 4"):
        draft(out, rows=rows).publish()
    assert count(out) == 4
    draft(out, rows=rows).publish(accept_changes=True)
    assert count(out) == rows


def test_a_vanished_table_is_refused_and_keep_carries_it_over(out):
    draft(out).publish()
    for keep in (False, True):
        layer = assay.open_layer("bronze", out, keep=keep)
        layer.execute("CREATE TABLE bronze.u AS SELECT 1 AS id")
        layer.check("u", unique("id"))
        if not keep:
            with pytest.raises(CheckFailed, match="missing from the draft"):
                layer.publish()
    layer.publish()
    assert (count(out), count(out, "bronze.u")) == (4, 1)


def test_other_parameters_may_give_fewer_rows(out):
    draft(out, tag="a").publish()
    draft(out, rows=1, tag="b").publish()
    assert count(out) == 1
    with pytest.raises(CheckFailed, match="has 0 rows"):  # no parameter empties a file
        draft(out, rows=0, tag="c").publish()


def test_opening_again_after_editing_a_macro_uses_the_new_one(out, tmp_path):
    (tmp_path / "sql").mkdir()
    for rate in (1, 2):
        (tmp_path / "sql" / "macros.sql").write_text(f"CREATE MACRO rate() AS {rate}")
        assert assay.open_layer("bronze", out).con.sql("SELECT rate()").fetchall() == [(rate,)]


def test_publishing_again_does_not_pass_over_a_later_failure(out):
    layer = draft(out)
    layer.publish()
    with pytest.raises(CheckFailed):
        layer.check("t", row_count(min_value=9))
    with pytest.raises(CheckFailed):
        layer.publish()


def test_a_changed_input_or_target_is_refused(out):
    draft(out).publish()
    silver, rival = draft(out, "silver"), Layer("bronze", out, Workbook.here(), True, {})
    draft(out, rows=5).publish()
    for layer in (silver, rival):
        with pytest.raises(AssayError, match="Another run has published bronze"):
            layer.publish()


def test_a_model_cell_can_run_again_after_publishing(out):
    layer = draft(out)
    layer.publish()
    layer.execute("CREATE OR REPLACE TABLE bronze.t AS SELECT range AS id FROM range(7)")
    assert count(out) == 4
    layer.check("t", unique("id"))
    layer.publish()
    assert count(out) == 7


def test_a_view_that_would_break_alone_is_refused(out):
    layer = draft(out)
    layer.execute("CREATE VIEW bronze.v AS FROM memory.seeds.iso_countries")
    layer.check("v", unique("code"))
    with pytest.raises(AssayError, match="would break when bronze.duckdb is opened alone"):
        layer.publish()


def test_a_singular_test_gates_the_layer_that_it_names(out, tmp_path):
    (tmp_path / "sql" / "tests").mkdir(parents=True)
    (tmp_path / "sql" / "tests" / "small.sql").write_text("SELECT * FROM bronze.t WHERE id > 3;")
    draft(out).publish()
    with pytest.raises(CheckFailed, match="small"):
        draft(out, rows=5).publish()


def test_only_dead_drafts_are_swept(out):
    layer = draft(out)
    dead = out / ".drafts" / "bronze-dead"
    dead.mkdir()
    sweep(out)
    assert (dead.exists(), layer.draft.file.exists()) == (False, True)


def test_a_stale_log_beside_the_target_is_removed(out):
    layer = draft(out)
    (out / "bronze.duckdb.wal").write_bytes(b"left by another program" * 50)
    layer.publish()
    assert count(out) == 4


def test_somebody_elses_files_are_never_overwritten(out, tmp_path):
    draft(out).publish()
    (tmp_path / "workbook.toml").write_text('name = "another"')
    with pytest.raises(AssayError, match="which another would overwrite"):
        assay.open_layer("bronze", out)
    duckdb.connect(tmp_path / "bronze.duckdb").close()
    with pytest.raises(AssayError, match="was not written by Assay"):
        assay.open_layer("bronze", tmp_path)


def test_storing_in_ranges_gives_the_whole_view_and_records_one_model(out, monkeypatch):
    layer = assay.open_layer("bronze", out)
    layer.execute(
        "CREATE TEMP TABLE skewed AS SELECT nullif(1000 // (range + 1), 3) AS k, range AS v FROM range(900);"
        "CREATE TEMP VIEW gathered AS SELECT k, list_sort(list(v)) AS vs FROM skewed GROUP BY k"
    )
    layer.con.execute("SET memory_limit = '100MB'")
    monkeypatch.setattr(chunked_write, "BYTES_PER_ROW", 10**6)
    assert len(chunked_write.ranges(layer.con, "k", "skewed", 900, "SELECT 0 AS key LIMIT 0", "BIGINT")) > 5

    layer.store("t", "gathered", by="k", weigh="skewed")

    stored, whole = (layer.con.sql(f"FROM {name} ORDER BY k").fetchall() for name in ("bronze.t", "gathered"))
    assert stored == whole
    assert layer.record.statements[-1]["sql"].endswith('AS SELECT * FROM "gathered"')


@pytest.mark.parametrize(
    ("weighed", "stored"),
    [
        ("CAST(n AS VARCHAR)", "n"),
        ("n", "CAST(n AS VARCHAR)"),
        ("word", "word COLLATE nocase"),
        ("word COLLATE nocase", "word COLLATE nocase"),
        ("word COLLATE noaccent", "word COLLATE nocase"),
        ("unhex(md5(word))", "unhex(md5(word))"),
        ("CAST(word[1] AS ENUM('c', 'a', 'D', 'B'))", "CAST(word[1] AS ENUM('c', 'a', 'D', 'B'))"),
    ],
)
def test_ranges_take_each_row_once_whatever_the_type_of_the_key(out, monkeypatch, weighed, stored):
    layer = assay.open_layer("bronze", out)
    layer.execute(
        "CREATE TEMP TABLE line AS SELECT range AS n, 'aBcD'[n % 4 + 1] || n AS word FROM range(200);"
        f"CREATE TEMP VIEW weighed AS SELECT {weighed} AS k FROM line;"
        f"CREATE TEMP VIEW whole AS SELECT {stored} AS k, n FROM line"
    )
    monkeypatch.setattr(chunked_write, "MOST_ROWS", 30)

    layer.store("t", "whole", by="k", weigh="weighed")

    assert layer.con.sql("SELECT list(n ORDER BY n) FROM bronze.t").fetchall() == [([*range(200)],)]


def test_a_range_that_runs_out_of_memory_is_halved(out):
    layer = assay.open_layer("bronze", out)
    layer.execute(
        "CREATE TEMP TABLE few AS SELECT range AS k FROM range(4000);"
        "CREATE TEMP VIEW wide AS SELECT k, len(list(repeat('x', 2000 + n))) AS items"
        " FROM few, range(20) AS _(n) GROUP BY k UNION ALL SELECT NULL, 1"
    )
    layer.con.execute("SET memory_limit = '100MB'; SET threads = 1")
    with pytest.raises(duckdb.OutOfMemoryException):
        layer.con.execute("CREATE TEMP TABLE at_once AS FROM wide")

    layer.store("t", "wide", by="k", weigh="few")

    assert layer.con.sql("SELECT count(*), count(DISTINCT k), sum(items) FROM bronze.t").fetchall() == [
        (4001, 4000, 80_001)
    ]
