"""`assay export`: the files give back gold's values, and nothing else in the folder is touched."""

import csv
import json
import re
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from filelock import FileLock

from assay.core.errors import AssayError
from assay.core.sql_text import literal
from assay.export import export
from handmade import INVENTED, files_in, publish_gold
from support import assay, query

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "'=1"]
TEXTS = [*FORMULAS, "-5", "'71", 'a,"b"\nc', "x;=1", "Åsa", "", None]
GOLD = f"""
CREATE TABLE film AS
SELECT id, {literal(TEXTS)}[id] AS title, -id AS debt, -id / 4 AS share, DATE '1999-12-31' AS day,
    [{{'name': title, 'billing': id}}] AS "cast", CASE WHEN id > 1 THEN ['a;b', NULL] ELSE [] END AS tags
FROM range(1, {len(TEXTS) + 1}) AS ids(id);
COMMENT ON TABLE film IS 'One row per film.';
COMMENT ON COLUMN film.title IS 'It''s the name.';
CREATE VIEW total AS SELECT sum(id) + 9007199254740993 AS "=big", [{{'n': "=big"}}] AS nested FROM film;
"""


@pytest.fixture
def out(tmp_path):
    return publish_gold(tmp_path / "o ut", GOLD)


@pytest.fixture
def to(tmp_path):
    return tmp_path / "it's" / "new"


def rows_of(file):
    with file.open(newline="", encoding="utf-8") as lines:
        return list(csv.DictReader(lines))


def test_parquet_keeps_values_types_and_comments(out, to):
    said = assay("export", "--out", out, "--to", to)
    file = literal(str(to / "film.parquet"))
    assert duckdb.sql(f"FROM {file}").fetchall() == query(out, "FROM gold.film")
    assert duckdb.sql(f"DESCRIBE FROM {file}").fetchall() == query(out, "DESCRIBE gold.film")
    kept = dict(duckdb.sql(f"SELECT decode(key), decode(value) FROM parquet_kv_metadata({file})").fetchall())
    assert kept["assay.comment"] == "One row per film."
    assert json.loads(kept["assay.column_comments"])["title"] == "It's the name."
    for label in (said, kept["assay.source"], (to / "README-parquet.txt").read_text()):
        assert "INVENTED" in label


def test_a_view_is_exported_and_its_sums_are_not_rounded(out, to):
    export("imdb", out, to, "parquet")
    exact = 9007199254740993 + sum(range(len(TEXTS) + 1))
    [(plain, nested)] = duckdb.sql(f"FROM {literal(str(to / 'total.parquet'))}").fetchall()
    assert (str(plain), str(nested[0]["n"])) == (str(exact), str(exact))


def test_an_interval_that_parquet_cannot_hold_is_written_as_text(tmp_path, to, capsys):
    gold = """CREATE TABLE waits AS SELECT INTERVAL '14 months 3 days 1.5 seconds' AS plain,
        INTERVAL '-2 days' AS early, INTERVAL '1 day' - INTERVAL '1 hour' AS mixed,
        to_microseconds(7) AS fine,
        [{'by': INTERVAL '-1 month', 'n': 9007199254740993::HUGEINT}] AS nested"""
    export("imdb", out := publish_gold(tmp_path / "out", gold), to, "parquet")
    rows = duckdb.read_parquet(str(to / "waits.parquet"))
    assert [*map(str, rows.types[:4])] == ["INTERVAL", "VARCHAR", "VARCHAR", "VARCHAR"]
    [table] = json.loads((to / "schema-parquet.json").read_text())["tables"]
    restored = rows.select(", ".join(f"CAST({c['name']} AS {c['type']})" for c in table["columns"]))
    assert restored.fetchall() == query(out, "FROM gold.waits")
    assert table["as_text"] == ["early", "mixed", "fine", "nested"]
    for said in (capsys.readouterr().out, (to / "README-parquet.txt").read_text()):
        assert "gold.waits has early, mixed, fine, nested as text" in said


def test_a_hash_of_39_digits_is_written_as_text(tmp_path, to):
    gold = (
        "CREATE TABLE keys AS SELECT 170141183460469231731687303715884105728::UHUGEINT AS k, 5::HUGEINT AS n"
    )
    export("imdb", publish_gold(tmp_path / "out", gold), to, "parquet")
    assert duckdb.read_parquet(str(to / "keys.parquet")).fetchall() == [(str(2**127), 5)]


def test_a_time_keeps_its_offset(tmp_path, to):
    gold = "CREATE TABLE opens AS SELECT TIMETZ '10:00:00+02' AS t, [TIMETZ '09:00:00-05'] AS ts"
    export("imdb", publish_gold(tmp_path / "out", gold), to, "parquet")
    assert duckdb.read_parquet(str(to / "opens.parquet")).fetchall() == [("10:00:00+02", ["09:00:00-05"])]


def test_csv_has_json_and_numbers_that_pandas_reads(out, to):
    export("imdb", out, to, "csv")
    frame = pd.read_csv(to / "film.csv")
    assert (frame.debt[0], frame.share[0], frame.day[0]) == (-1, -0.25, "1999-12-31")
    assert [json.loads(cast)[0]["name"] for cast in frame["cast"]] == TEXTS
    assert [json.loads(tags) for tags in frame.tags[:2]] == [[], ["a;b", None]]


def test_csv_guards_formulas_and_the_stated_rule_undoes_it(out, to, capsys):
    export("imdb", out, to, "csv")
    titles = [row["title"] for row in rows_of(to / "film.csv")]
    assert titles[:-1] == [f"'{text}" if text in FORMULAS else text for text in TEXTS[:-1]]
    assert "'=big" in rows_of(to / "total.csv")[0]
    assert f"before {len(FORMULAS)} text values" in capsys.readouterr().out
    rule = (to / "README-csv.txt").read_text().split("matches ")[1].strip()
    assert [text[1:] if re.match(rule, text) else text for text in titles[:-1]] == TEXTS[:-1]


@pytest.mark.parametrize("verbatim", [False, True])
def test_csv_guards_every_type_that_can_hold_text(out, to, verbatim):
    kinds = ["VARIANT", "BLOB", "BLOB::VARIANT", "ENUM('=A1')", "VARCHAR"]
    texts = [f"'=A1'::{kind} AS text_{number}" for number, kind in enumerate(kinds)]
    others = {
        "'x;=A1'::BLOB": "x;=A1",
        "(-5)::VARIANT": "-5",
        "NULL::VARIANT": "",
        "-1.5e30": "-1.5e+30",
        "INTERVAL '-1 day'": "-1 day",
        "union_value(a := '=A1')": '{"a":"=A1"}',
    }
    publish_gold(out, f"CREATE TABLE t AS SELECT {', '.join([*texts, *others])}")
    export("imdb", out, to, "csv", verbatim=verbatim)
    (row,) = rows_of(to / "t.csv")
    assert list(row.values()) == ["=A1" if verbatim else "'=A1"] * len(kinds) + list(others.values())
    assert ',"x;=A1",' in (to / "t.csv").read_text().splitlines()[1]
    (table,) = json.loads((to / "schema-csv.json").read_text())["tables"]
    assert table["guarded"] == (0 if verbatim else len(kinds))


def test_verbatim_csv_is_exact_and_keeps_null_apart_from_empty(out, to):
    assay("export", "--out", out, "--to", to, "--format", "csv", "--verbatim")
    read = f"SELECT title FROM read_csv({literal(str(to / 'film.csv'))}, allow_quoted_nulls = false)"
    assert [title for (title,) in duckdb.sql(read).fetchall()] == TEXTS


def test_real_data_carries_its_credit_and_no_path(out, to):
    real = {"invented": False, "label": "dump", "date": "2024-01-01", "credit": "Courtesy of the shop."}
    publish_gold(out, GOLD, source=INVENTED | real | {"location": "/secret/place"})
    export("imdb", out, to, "csv")
    label = (to / "README-csv.txt").read_text()
    assert "Courtesy of the shop." in label and "CC0" in label and "INVENTED" not in label
    assert not any(b"/secret" in content for content in files_in(to).values())


def test_a_new_export_replaces_only_its_own_files(out, to):
    export("imdb", out, to, "csv")
    export("imdb", out, to, "parquet")
    (to / "mine.csv").write_text("mine")
    publish_gold(out, "CREATE TABLE film AS SELECT 1 AS id")
    export("imdb", out, to, "csv")
    assert {path.name for path in to.glob("*.csv")} == {"film.csv", "mine.csv"}
    assert rows_of(to / "film.csv") == [{"id": "1"}] and (to / "total.parquet").exists()


@pytest.mark.parametrize("exported_before", [False, True])
def test_a_strange_or_edited_file_stops_the_export(out, to, exported_before):
    to.mkdir(parents=True)
    if exported_before:
        export("imdb", out, to, "csv")
    (to / "total.csv").write_text("mine")
    before = files_in(to)
    with pytest.raises(AssayError, match="did not write.*total.csv"):
        export("imdb", out, to, "csv")
    assert files_in(to) == before


def test_a_failure_halfway_leaves_the_last_export(out, to):
    export("imdb", out, to, "csv")
    before = files_in(to)
    publish_gold(out, "CREATE TABLE film AS SELECT 'x' AS id; CREATE VIEW total AS SELECT id::INT FROM film")
    with pytest.raises(AssayError, match="gold.total cannot be exported"):
        export("imdb", out, to, "csv")
    assert files_in(to) == before


def test_an_export_interrupted_among_its_renames_can_be_repeated(out, to, monkeypatch):
    rename = Path.replace

    def interrupted(path, target):
        if target.name == "total.csv":
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupted)
        export("imdb", out, to, "csv")
    export("imdb", out, to, "csv")
    assert len(rows_of(to / "total.csv")) == 1


def test_two_exports_or_two_workbooks_do_not_share_a_folder(out, to):
    export("imdb", out, to, "csv")
    with FileLock(to / ".assay-export" / "lock"), pytest.raises(AssayError, match="Another export"):
        export("imdb", out, to, "csv")
    with pytest.raises(AssayError, match="export of the imdb workbook"):
        export("omdb", publish_gold(out, GOLD, workbook="omdb"), to, "csv")


def test_bad_places_are_named(out, to, tmp_path):
    assert "make all" in assay("export", "--out", tmp_path / "none", "--to", to, expect=2)
    assert "is a file" in assay("export", "--out", out, "--to", out / "gold.duckdb", expect=2)
    with pytest.raises(AssayError, match="holds the imdb workbook, not omdb"):
        export("omdb", out, to, "csv")
    assert not to.exists()


def test_null_in_the_only_column_is_no_empty_line(tmp_path, to):
    out = publish_gold(tmp_path / "out", "CREATE TABLE t AS SELECT nullif(range, 1) AS n FROM range(3)")
    export("imdb", out, to, "csv")
    assert pd.read_csv(to / "t.csv").n.isna().tolist() == [False, True, False]
    assert duckdb.read_csv(to / "t.csv").fetchall() == [(0,), (None,), (2,)]
