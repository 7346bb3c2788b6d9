"""Cleansing reads a hidden copy of a small staged view, and nothing that a notebook sees may show it."""

import random

import duckdb
import pytest
from test_cleansing import STAGED, stage  # noqa: F401 (a fixture)

from assay.layer.cleansing import staged_copy

SCALED = """CREATE OR REPLACE TEMP VIEW staged_t AS
SELECT CAST(Id AS INTEGER) AS id, CAST(Size AS INTEGER) * factor AS size, raw AS original
FROM bronze.t AS raw, scale"""


@pytest.fixture
def silver(request):
    return request.getfixturevalue("stage")([(1, 5, "a"), (2, 7, "A"), ("Total", 12, "b")], max_rejected=1)


def rows(layer, sql="FROM clean_t"):
    return layer.con.execute(f"FROM ({sql}) ORDER BY ALL").fetchall()


def copies(layer):
    return rows(layer, "SELECT table_name FROM duckdb_tables() WHERE starts_with(table_name, '__')")


@pytest.mark.parametrize("seed", range(4))
def test_the_rows_the_quarantine_and_the_record_are_the_same_without(request, monkeypatch, seed):
    chance, found = random.Random(seed), []
    values = [[*"1234x", None, 404], [*"057", -1, "big", None], ["a", "a,bad", "test", None]]
    given = [[*map(chance.choice, values)] for _ in range(40)]
    for share in (staged_copy.SHARE_OF_MEMORY, 0):
        monkeypatch.setattr(staged_copy, "SHARE_OF_MEMORY", share)
        layer = request.getfixturevalue("stage")(given, max_rejected=1)
        layer.cleanse("t", key=["id"][: seed % 2])
        assert bool(copies(layer)) == bool(share)
        statements = [entry["sql"] for entry in layer.record.statements]
        found.append([rows(layer), rows(layer, "FROM silver.quarantine"), layer.record.accounts, statements])
    assert found[0] == found[1]


def scaled(layer, scale="TABLE scale AS SELECT 1 AS factor"):
    layer.execute(f"CREATE {scale}")
    layer.execute(SCALED.replace("CAST(Id", "TRY_CAST(Id"))
    layer.cleanse("t", key="id")
    assert copies(layer)


STORE = "CREATE TABLE silver.t AS FROM clean_t"


def test_the_copy_goes_when_the_rows_are_stored(silver, capsys):
    scaled(silver)
    silver.execute(STORE)
    assert capsys.readouterr().out.endswith("silver.t: 2 rows\n")
    assert (rows(silver, "FROM silver.t"), copies(silver)) == ([(1, 5), (2, 7)], [])
    assert rows(silver) == [(1, 5), (2, 7)]


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE scale SET factor = 10",
        "BEGIN; UPDATE scale SET factor = 3; ROLLBACK; UPDATE scale SET factor = 10",
        "DROP TABLE scale; CREATE TABLE scale AS SELECT 10 AS factor",
        "CREATE TEMP TABLE scale AS SELECT 10 AS factor",
    ],
)
@pytest.mark.parametrize("door", ["cell", "con"])
def test_the_clean_view_follows_what_its_staged_view_reads(silver, change, door):
    scaled(silver)
    (silver if door == "cell" else silver.con).execute(change)
    assert rows(silver) == [(1, 50), (2, 70)]
    silver.execute(STORE)
    assert rows(silver, "FROM silver.t") == [(1, 50), (2, 70)]


def test_it_follows_a_file_too_and_no_result_is_lost(silver, tmp_path):
    (file := tmp_path / "scale.csv").write_text("factor\n1\n")
    scaled(silver, f"VIEW scale AS FROM '{file}'")
    file.write_text("factor\n10\n")
    silver.execute(f"{STORE}; SELECT sum(size) FROM silver.t")
    assert silver.con.fetchall() == [(120,)]


def test_a_cleansing_that_fails_leaves_the_view_a_view(silver):
    scaled(silver)
    with pytest.raises(duckdb.BinderException):
        silver.cleanse("t", key="id", prefer="sise")
    silver.execute(STAGED)
    silver.cleanse("t", key="id")
    assert rows(silver) == [(1, 5, ["a"]), (2, 7, ["A"])]


@pytest.mark.parametrize(
    ("columns", "key", "kept"),
    [
        ("CAST(Id AS INTEGER) AS id, CASE WHEN Tags = 'b' THEN 'a total' END AS row_filter", [], 2),
        ("Id AS id, NULL AS row_fault", "id", 3),
        ("Tags COLLATE NOCASE AS tags", "tags", 2),
    ],
)
def test_views_that_a_table_would_change(silver, columns, key, kept):
    silver.execute(
        f"CREATE OR REPLACE TEMP VIEW staged_t AS SELECT {columns}, raw AS original FROM bronze.t raw"
    )
    silver.cleanse("t", key=key)
    assert len(rows(silver)) == kept
