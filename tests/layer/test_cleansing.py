"""The quarantine and the row accounting."""

import json

import duckdb
import pytest

import assay
from assay import AssayError, CheckFailed
from assay.checks import at_least_one, unique
from assay.core.sql_text import literal
from assay.record import published_records
from support import query

STAGED = """CREATE OR REPLACE TEMP VIEW staged_t AS
SELECT TRY_CAST(Id AS INTEGER) AS id, TRY_CAST(Size AS INTEGER) AS size, string_split(Tags, ',') AS tags,
    CASE WHEN Tags = 'test' THEN 'a test row' END AS row_filter,
    CASE WHEN raw.Id = '404' THEN 'unknown parent' END AS row_fault,
    CASE WHEN raw.Size LIKE '-%' THEN 'negative' END AS size_fault,
    raw.Size = '0' AS size_unknown,
    ['bad'] AS tags_trim, 'unknown tag' AS tags_fault,
    raw AS original
FROM bronze.t AS raw"""


@pytest.fixture
def stage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def stage(rows, **parameters):
        bronze = assay.open_layer("bronze", tmp_path)
        values = ", ".join(f"({', '.join(f'CAST({literal(v)} AS VARCHAR)' for v in row)})" for row in rows)
        bronze.execute(f"CREATE TABLE bronze.t AS FROM (VALUES {values}) AS _(Id, Size, Tags)")
        bronze.check("t", at_least_one("Id"))
        bronze.publish()
        silver = assay.open_layer("silver", tmp_path, **parameters)
        silver.execute(STAGED)
        return silver

    return stage


def finish(silver, where="true"):
    silver.execute(f"CREATE TABLE silver.t AS FROM clean_t WHERE {where}")
    silver.check("t", unique("id"))
    silver.publish()


def test_each_fault_costs_only_what_it_must_and_cleansing_twice_changes_nothing(stage, tmp_path):
    rows = [
        *[(1, 5, "a")] * 2,
        *[(2, None, "a"), (2, 7, "a")],
        *[("x", 1, "a"), (None, 1, "a"), (404, "big", "a")],
        *[(3, "big", "a,bad,b"), (4, -1, None), (5, 0, "a"), (6, 1, "test")],
    ]
    silver = stage(rows, max_rejected=1)
    silver.cleanse("t", key="id")
    silver.cleanse("t", key="id")
    finish(silver)

    assert query(tmp_path, "FROM silver.t ORDER BY id") == [
        (1, 5, ["a"]),
        (2, 7, ["a"]),
        (3, None, ["a", "b"]),
        (4, None, None),
        (5, None, ["a"]),
    ]
    assert query(
        tmp_path, "SELECT action, reason, column_name, value FROM silver.quarantine ORDER BY ALL"
    ) == [
        ("dropped", "exact duplicate", None, None),
        *[("dropped", "invalid key", None, None)] * 2,
        ("dropped", "repeated key", None, None),
        ("dropped", "unknown parent", None, None),
        ("nulled", "negative", "Size", "-1"),
        ("nulled", "not a valid whole number", "Size", "big"),
        ("trimmed", "unknown tag", "Tags", "bad"),
    ]
    ((original,),) = query(tmp_path, "SELECT original FROM silver.quarantine WHERE reason = 'negative'")
    assert json.loads(original) == {"Id": "4", "Size": "-1", "Tags": None}
    account = published_records(tmp_path)["silver"].accounts["t"]
    assert [account[key] for key in ("read", "kept", "dropped")] == [11, 5, 5]
    assert (account["filtered"], account["unknown"]) == ({"a test row": 1}, {"Size": 1})


def test_a_row_left_out_in_silence_stops_publishing(stage):
    silver = stage([(1, 1, "a"), (2, 1, "a")])
    silver.cleanse("t", key="id")
    with pytest.raises(CheckFailed, match=r"2 read ≠ 1 kept \+ 0 dropped"):
        finish(silver, where="id = 1")


@pytest.mark.parametrize(("bad", "what"), [(("x", 1, "a"), "rows"), ((99, "big", "a"), "values of Size")])
def test_losing_too_much_says_what_why_and_how_to_allow_it(stage, bad, what):
    silver = stage([*((n, 1, "a") for n in range(9)), bad])
    with pytest.raises(
        CheckFailed, match=rf"(?s)1 of 10 {what} in bronze.t were rejected.*-p max_rejected 0.1\b"
    ):
        silver.cleanse("t", key="id")


def test_exact_duplicates_and_trimmed_elements_are_not_rejections(stage, tmp_path):
    silver = stage([(1, 1, "bad")] * 3, max_rejected=0)
    silver.cleanse("t", key="id")
    finish(silver)
    assert query(tmp_path, "FROM silver.t") == [(1, 1, [])]


def test_a_renamed_column_cannot_hide_its_failed_casts(stage):
    silver = stage([(1, "big", "a")], max_rejected=1)
    silver.execute(STAGED.replace("AS size,", "AS bytes,").replace("size_", "bytes_"))
    with pytest.raises(AssayError, match="staged_t.bytes has no bronze column.*one of Size"):
        silver.cleanse("t", key="id")
    assert silver.cleanse("t", key="id", renamed={"bytes": "Size"}).rows[0][:2] == ("nulled", "Size")


def test_a_key_that_cleansing_would_blank_drops_its_row(stage):
    silver = stage([(1, 0, "a"), (2, 5, "a")], max_rejected=1)
    silver.cleanse("t", key="size")
    assert silver.con.sql("SELECT size FROM clean_t").fetchall() == [(5,)]


def test_a_source_has_one_account(stage):
    silver = stage([(1, 1, "a")])
    silver.cleanse("t", key="id")
    with pytest.raises(AssayError, match="already cleansed into t"):
        silver.cleanse("tags", key="tags", source="T")


def test_an_edited_staged_view_must_be_cleansed_again_and_an_unchanged_one_need_not(stage):
    silver = stage([(1, 1, "a")])
    silver.cleanse("t", key="id")
    silver.execute(STAGED)
    silver.execute("FROM clean_t")
    silver.execute(STAGED.replace("'-%'", "'%'"))
    with pytest.raises(duckdb.CatalogException, match="clean_t"):
        silver.execute("FROM clean_t")


def test_one_part_of_a_key_may_be_blank(stage):
    silver = stage([(1, 0, "a")])
    silver.cleanse("t", key=["id", "size"])
    assert silver.con.sql("SELECT id, size FROM clean_t").fetchall() == [(1, None)]


def test_ignore_takes_one_name_and_only_a_columns(stage):
    silver = stage([(1, 1, "a"), (1, 2, "a"), (2, 1, "a"), (2, 1, "b")], max_rejected=1)
    silver.execute(STAGED.replace("AS tags,", "AS tags, Tags AS s,"))
    for ignore in ("size", ["size", "id"]):
        silver.cleanse("t", key="id", ignore=ignore)
        reasons = silver.con.sql("SELECT original ->> 'Id', reason FROM silver.quarantine ORDER BY 1")
        assert reasons.fetchall() == [("1", "exact duplicate"), ("2", "repeated key")]
    with pytest.raises(AssayError, match="no column 'szie'"):
        silver.cleanse("t", key="id", ignore=["szie"])


def test_the_fullest_row_is_judged_by_the_values_that_it_keeps(stage):
    rows = [(1, 0, "a"), (1, 5, "a"), (2, -1, "a"), (2, 5, "a"), (3, 5, ""), (3, 5, "a")]
    silver = stage(rows, max_rejected=1)
    silver.execute(STAGED.replace("AS tags,", "AS tags, raw.Tags AS label,"))
    silver.cleanse("t", key="id")
    assert silver.con.sql("SELECT size, label FROM clean_t").fetchall() == [(5, "a")] * 3


@pytest.mark.parametrize(
    ("trim", "kept", "cut"), [("['bad']", ["a", None], ["bad"]), ("['bad', NULL]", ["a"], ["bad", None])]
)
def test_trimming_takes_only_the_elements_that_it_names(stage, trim, kept, cut):
    silver = stage([(1, 1, "a")])
    silver.execute(STAGED.replace("['bad']", trim).replace("string_split(Tags, ',')", "[Tags, NULL, 'bad']"))
    silver.cleanse("t", key="id")
    assert silver.con.sql("SELECT tags FROM clean_t").fetchall() == [(kept,)]
    assert silver.con.sql("SELECT list(value ORDER BY value) FROM silver.quarantine").fetchall() == [(cut,)]
