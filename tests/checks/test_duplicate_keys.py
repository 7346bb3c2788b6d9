"""Narrowing by hash, which only large tables get, finds just what plain SQL finds."""

import random

import duckdb
import pytest

import assay
from assay.checks import at_least_one, duplicate_keys, unique, unique_combination_of_columns
from assay.checks.run import evaluate
from assay.core import database


def narrow(monkeypatch, con, passes):
    monkeypatch.setattr(duplicate_keys, "WORTHWHILE", 1)
    monkeypatch.setattr(
        duplicate_keys, "MEMORY_SHARE", 8 * 1000 / (passes - 0.5) / database.memory_limit(con)
    )


@pytest.mark.parametrize("passes", [1, 3])
def test_each_shared_hash_is_found_once(monkeypatch, passes):
    con = duckdb.connect()
    narrow(monkeypatch, con, passes)
    rows = "(SELECT range AS k FROM range(995) UNION ALL SELECT unnest([7, 7, 500, NULL, NULL]))"
    expected = con.sql("SELECT hash(unnest([7, 500, NULL]::BIGINT[])) ORDER BY 1").fetchall()
    assert [(value,) for value in duplicate_keys.shared_hashes(con, "k", rows, 1000)] == expected
    assert duplicate_keys.shared_hashes(con, "k % 2", rows, 1000) is None
    assert duplicate_keys.shared_hashes(con, "k", "range(5000) AS _(k)", 1000) is None


@pytest.mark.parametrize(
    ("kind", "extra"),
    [
        ("INTEGER", []),
        ("INTEGER", ["NULL"]),
        ("INTEGER", ["NULL", "NULL"]),
        ("INTEGER", ["5"]),
        ("VARCHAR", ["'a'", "'A'"]),
        ("VARCHAR COLLATE NOCASE", ["'a'", "'A'"]),
        ("DOUBLE", ["'0.0'", "'-0.0'"]),
        ("DOUBLE", ["'nan'", "'-nan'"]),
    ],
)
def test_uniqueness_is_judged_as_without_hashes(monkeypatch, kind, extra):
    con = duckdb.connect()
    con.execute(
        f"CREATE TABLE t (k {kind}, n INTEGER); INSERT INTO t SELECT range, range % 2 FROM range(1, 999)"
    )
    for value in extra:
        con.execute(f"INSERT INTO t VALUES ({value}, 1)")
    checks = [unique("k"), unique("k", where="n = 0"), unique_combination_of_columns(["k", "n"]), unique("n")]
    plain = [result.summary() for result in evaluate(con, "t", checks)]
    narrow(monkeypatch, con, 2)
    assert [result.summary() for result in evaluate(con, "t", checks)] == plain


@pytest.mark.parametrize("copies", [0, 12])
def test_cleansing_keeps_and_records_the_same(tmp_path, monkeypatch, copies):
    monkeypatch.chdir(tmp_path)
    dice = random.Random(1)
    ids = [*range(980), *dice.choices(range(980), k=copies)]
    bronze = assay.open_layer("bronze", tmp_path)
    bronze.execute(
        "CREATE TABLE bronze.t AS SELECT unnest(?) AS id, unnest(?) AS size",
        [[dice.choice(["", "0"]) + str(id_) for id_ in ids], [dice.choice("12") for _ in ids]],
    )
    bronze.check("t", at_least_one("id"))
    bronze.publish()
    silver = assay.open_layer("silver", tmp_path)
    silver.execute(
        "CREATE TEMP VIEW staged_t AS SELECT id::INT AS id, size, raw AS original FROM bronze.t AS raw"
    )

    def cleansed():
        before = len(silver.record.statements)
        silver.cleanse("t", key="id")
        tables = [
            silver.con.sql(f"FROM {t} ORDER BY ALL").fetchall() for t in ("clean_t", "silver.quarantine")
        ]
        return *tables, [entry["sql"] for entry in silver.record.statements[before:]]

    cleansed()  # the first also describes the quarantine
    plain = cleansed()
    narrow(monkeypatch, silver.con, 2)
    assert cleansed() == plain
    assert (len(plain[0]), len(plain[1])) == (980, copies)
