"""`assay diff`, and the same for a draft."""

import json
import random
from collections import Counter

import duckdb
import pytest

import assay
from assay import AssayError
from assay.builds.comparing import diff
from assay.checks import row_count, unique
from assay.checks.run import evaluate
from assay.cli import main
from assay.layer.diff import Side, compare
from handmade import publish_gold
from support import MARKUP


@pytest.fixture(scope="module")
def con():
    with duckdb.connect() as con:
        con.execute("ATTACH ':memory:' AS old; ATTACH ':memory:' AS gold")
        yield con


def between(con, before, now, *checks, key=()):
    """How table t differs, if each side has run these checks."""
    sides = []
    for name, sql in (("gold", now), ("old", before)):
        con.execute(f"CREATE OR REPLACE TABLE {name}.t AS {sql}")
        results = evaluate(con, f"{name}.t", checks) if checks else []
        sides.append(Side(name, [result.summary() | {"table": "gold.t"} for result in results]))
    return next(compare(con, "gold", *sides, ["t"], key), None)


def rows(text, columns="id, amount, note"):
    return f"FROM (VALUES {text}) AS v({columns})"


def test_rows_are_matched_by_the_key_that_a_check_has_proven(con):
    before = rows("(1, 10, 'a'), (2, 20, NULL), (3, 30, 'c'), (10, 1, 'd')")
    now = rows("(1, 10, 'a'), (2, 21, 'b'), (4, 40, 'd'), (10, NULL, 'd')")
    found = between(con, before, now, unique("id"))
    assert found.as_json() == {"added": 1, "removed": 1, "changed": 2, "columns": {"amount": 2, "note": 1}}
    assert found.rows.examples.rows == [
        ["added", "4", "40", "d"],
        ["removed", "3", "30", "c"],
        ["was", "2", "20", None],
        ["is now", "2", "21", "b"],
        ["was", "10", "1", "d"],
        ["is now", "10", None, "d"],
    ]
    assert between(con, before, f"{before} ORDER BY id DESC", unique("id")) is None


@pytest.mark.parametrize("repeated", ["1", "NULL"])
def test_a_key_that_repeats_in_either_version_gives_way_to_whole_rows(con, repeated):
    before, now = rows(f"({repeated}, 1, ''), ({repeated}, 1, ''), (2, 2, '')"), rows("(2, 3, '')")
    found = between(con, before, now, unique("id"))
    assert (found.key, found.rows.added, found.rows.removed) == ([], 1, 3)
    with pytest.raises(AssayError, match="id is no key of gold.t"):
        between(con, before, now, key=["id"])


def test_columns_and_types_are_told_apart_from_values(con):
    before = "SELECT 1 AS id, 12.5::DOUBLE AS price, 2 AS n, '7' AS code, DATE '2024-01-01' AS day, 0 AS old"
    now = "SELECT 1::BIGINT AS ID, 12.50 AS price, 2.01 AS n, 7 AS code, TIMESTAMP '2024-01-01' AS day"
    now += ", 0 AS new"
    found = between(con, before, now, key=["Id"]).as_json()
    assert (found["columns"], found["columns_added"], found["columns_removed"]) == (
        {"n": 1},
        ["new"],
        ["old"],
    )
    assert found["types"]["price"] == ["DOUBLE", "DECIMAL(4,2)"] and len(found["types"]) == 5
    assert between(con, "SELECT 1 AS a", "SELECT 1 AS b").rows.added == 1


@pytest.mark.parametrize(
    ("was", "now", "kept", "lost"),
    [
        ("BIGINT", "FLOAT", "1073741824", "123456789"),
        ("DOUBLE", "FLOAT", "0.5", "0.123456789"),
        ("BIGINT", "DOUBLE", "4611686018427387904", "9007199254740993"),
        ("DECIMAL(38, 20)", "DOUBLE", "0.1", "0.10000000000000000001"),
        ("DECIMAL(9, 2)", "FLOAT", "12.5", "1234567.89"),
        ("TIMESTAMP_NS", "TIMESTAMP", "2024-01-01 00:00:00.5", "2024-01-01 00:00:00.000000001"),
    ],
)
def test_what_a_change_of_type_loses_is_a_change(con, was, now, kept, lost):
    values = rows(f"(1, '{kept}'), (2, '{lost}'), (3, NULL)", "id, x")
    wide, narrow = (f"SELECT id, x::{was}::{type_} AS x {values}" for type_ in (was, now))
    for versions in ((wide, narrow), (narrow, wide)):
        found = between(con, *versions, key=["id"]).rows
        assert (found.changed, found.examples.rows[0][1]) == (1, "2")


@pytest.mark.parametrize(
    ("was", "now", "changed"),
    [
        ("1e37::HUGEINT", "0.25::DECIMAL(38, 2)", 1),
        ("3e38::UHUGEINT", "1", 1),
        ("0", "'-0.0'::DOUBLE", 0),
        ("'a' COLLATE nocase", "'A' COLLATE nocase", 1),
    ],
)
def test_values_are_compared_beyond_a_type_or_a_collation(con, was, now, changed):
    found = between(con, f"SELECT 1 AS id, {was} AS x", f"SELECT 1 AS id, {now} AS x", key=["id"])
    assert found.rows.changed == changed


def test_awkward_names_and_values(con):
    columns = '"c1", "a ""b", "_kind", "order"'
    before = rows("('it''s', [{'x': 'a, b'}], 'nan'::DOUBLE, 1), (NULL, [], 0, 1)", columns)
    now = rows("('it''s', [{'x': 'a, b'}], 'nan'::DOUBLE, 1), (NULL, NULL, 0, 1)", columns)
    found = between(con, before, now, key=["c1", "order"])
    assert (found.rows.columns, len(found.rows.examples.rows)) == ({'a "b': 1}, 2)
    assert between(con, before, now).as_json() == {"added": 1, "removed": 1, "changed": 0, "columns": {}}


@pytest.mark.parametrize("seed", range(5))
def test_the_counts_agree_with_python(con, seed):
    chance, values = random.Random(seed), ["NULL", "1", "2"]
    keys = [(a, b) for a in [*values, "3", "4"] for b in values]
    old, new = ({key: tuple(chance.choices(values, k=2)) for key in chance.sample(keys, 11)} for _ in "ab")
    before, now = (
        rows(", ".join(f"({', '.join(key + row)})" for key, row in side.items()), "a, b, x, y")
        for side in (old, new)
    )
    both = old.keys() & new.keys()
    assert between(con, before, now, key=["a", "b"]).as_json() == {
        "added": len(new) - len(both),
        "removed": len(old) - len(both),
        "changed": sum(old[key] != new[key] for key in both),
        "columns": Counter(name for key in both for n, name in enumerate("xy") if old[key][n] != new[key][n]),
    }
    found, counts = between(con, f"SELECT x, y {before}", f"SELECT x, y {now}"), Counter(new.values())
    assert found.rows.added == found.rows.removed == (counts - Counter(old.values())).total()


def test_the_command_compares_two_folders(tmp_path, capsys):
    old = publish_gold(tmp_path / "old", f"CREATE TABLE t AS {rows('(1, 1, 1)')}; CREATE TABLE gone (a INT)")
    new = publish_gold(tmp_path / "new", f"CREATE TABLE t AS {rows('(1, 2, 1)')}; CREATE VIEW v AS FROM t")

    def said(*arguments, expect=0):
        assert main(["diff", "--out", str(new), "--against", str(old), *arguments]) == expect
        return "".join(capsys.readouterr())

    nothing = {"added": 0, "removed": 0, "changed": 0, "columns": {}}
    assert json.loads(said("--json"))["tables"] == {
        "gold.gone": nothing | {"table": "removed"},
        "gold.t": nothing | {"added": 1, "removed": 1},
        "gold.v": nothing | {"added": 1, "table": "added"},
    }
    assert "gold.t, by id: 0 added, 0 removed, 1 changed\n  Changed: amount in 1" in said(
        "--table=t", "--key=id"
    )
    assert "Did you mean 'gold.gone'" in said("--table", "gold.gon", expect=2)
    assert "Did you mean 'id'" in said("--table", "gold.t", "--key", "idd", expect=2)
    assert "There is no folder" in said("--against", "no/where", expect=2)
    assert "No table differs." in said("--against", str(new))


@pytest.mark.slow
def test_long_lists_that_are_larger_than_the_memory_limit(tmp_path):
    length = "if(range % 5000 = 0, 20000, if(range < 20000, 150, 8))"
    item = "{'n': i, 'title': 'an invented title ' || i * range % 100000, 'roles': ['a role']}"
    table = (
        f"CREATE TABLE t AS SELECT range AS id, list_transform(range({length}), lambda i: {item}) AS items"
    )
    old = publish_gold(tmp_path / "old", f"{table} FROM range(200000)")
    edit = "UPDATE t SET items = list_reverse(items) WHERE id IN (7, 100001)"
    new = publish_gold(tmp_path / "new", f"{table} FROM range(200000); {edit}")
    for key in (["id"], []):
        (found,) = diff(new, str(old), "t", key, memory_limit="250MB")[1].tables.values()
        assert found.rows.changed + found.rows.added == 2
    with pytest.raises(AssayError, match="gold.t cannot be compared within the memory limit"):
        diff(new, str(old), "t", memory_limit="20MB")


def test_a_draft_is_compared_with_the_published_layer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def draft(values):
        bronze = assay.open_layer("bronze", tmp_path / "out")
        bronze.execute(f"CREATE TABLE bronze.t AS {rows(values)}")
        bronze.check("t", unique("id"), row_count(min_value=1))
        return bronze

    first = draft("(1, 1, '')")
    assert first.diff().tables["bronze.t"].table == "added"
    first.publish()
    assert not first.diff()
    second = draft(f"(1, 1, '{MARKUP}')")
    assert second.diff("t").tables["bronze.t"].rows.columns == {"note": 1}
    assert MARKUP in repr(second.diff()) and "<img" not in second.diff()._repr_html_()
    second.execute("INSERT INTO bronze.t VALUES (1, 2, '')")  # its check is out of date now
    assert second.diff().tables["bronze.t"].key == []


def test_the_command_shows_no_private_value(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("Ada Quill", "Bo Inkwell"):
        bronze = assay.open_layer("bronze", tmp_path / "out")
        row = f"1 AS id, '{name}' AS buyer, {len(name)} AS amount, 'for Bo Inkwell' AS note"
        bronze.execute(f"CREATE TABLE bronze.t AS SELECT {row}")
        bronze.check("t", unique("id"))
        bronze.private("t", "buyer")
        bronze.publish()
    (found,) = diff(tmp_path / "out")[1].tables.values()
    assert found.rows.examples.rows == [
        ["was", "1", "[private]", "9", "for [private]"],
        ["is now", "1", "[private]", "10", "for [private]"],
    ]
