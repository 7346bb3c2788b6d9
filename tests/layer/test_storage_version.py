"""The layers open in the DuckDB versions that BI tools embed."""

import json
import subprocess
import sys

import duckdb
import pytest

import assay
from assay.checks import row_count
from assay.core.database import relations
from assay.record import seals
from support import query

EVERYTHING = """
CREATE TYPE mood AS ENUM ('calm', 'busy');
CREATE SEQUENCE ticket;
CREATE TABLE visit (id INTEGER PRIMARY KEY DEFAULT nextval('ticket'), mood mood, stops STRUCT(name TEXT)[]);
INSERT INTO visit (mood, stops) VALUES ('busy', [{'name': 'Zoë'}]), ('calm', []);
CREATE VIEW busy AS
SELECT id, list_transform(stops, lambda s: s.name) AS names FROM visit WHERE mood = 'busy';
COMMENT ON TABLE visit IS 'One row per visit.';
COMMENT ON COLUMN visit.mood IS 'How it felt.';
"""
ASK = """import duckdb, json, sys
with duckdb.connect(sys.argv[1], read_only=True) as con:
    print(json.dumps(con.sql(sys.argv[2]).fetchall()))"""


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "out"


def publish(out, sql="CREATE OR REPLACE TABLE bronze.t AS SELECT 1 AS id", **options):
    layer = assay.open_layer("bronze", out, **options)
    layer.execute(sql)
    for table in relations(layer.con, "bronze"):
        layer.check(table, row_count(min_value=1))
    layer.publish()
    return layer


def in_duckdbs_own_format(out, sql):
    """Publish a layer as Assay 0.1.0 did, with what `sql` makes in it."""
    publish(out).con.close()
    with duckdb.connect(out / "new") as con:
        con.execute(f"ATTACH '{out / 'bronze.duckdb'}' AS old; COPY FROM DATABASE old TO new; {sql}")
    (out / "new").replace(out / "bronze.duckdb")
    (out / seals.FILE).unlink()
    assert storage_version(out) == "v2.0.0+"


def storage_version(out):
    return query(out, "SELECT tags['storage_version'] FROM duckdb_databases() WHERE path IS NOT NULL")[0][0]


def test_a_layer_keeps_the_older_format_when_it_is_kept_or_written_after_publishing(out):
    publish(out)
    assert storage_version(out) == "v1.4.0+"
    layer = publish(out, "INSERT INTO bronze.t VALUES (2)", keep=True)
    layer.execute("INSERT INTO bronze.t VALUES (3)")
    layer.check("t", row_count(min_value=1))
    layer.publish()
    assert (storage_version(out), query(out, "FROM bronze.t")) == ("v1.4.0+", [(1,), (2,), (3,)])


def test_a_kept_layer_in_the_newer_format_is_carried_over_whole(out):
    in_duckdbs_own_format(out, EVERYTHING)
    publish(out, "INSERT INTO bronze.visit (mood) VALUES ('calm')", keep=True)

    assert storage_version(out) == "v1.4.0+"
    assert query(out, "SELECT id, mood FROM bronze.visit") == [(1, "busy"), (2, "calm"), (3, "calm")]
    assert query(out, "FROM bronze.busy") == [(1, ["Zoë"])]
    comments = "SELECT comment FROM duckdb_tables() UNION SELECT comment FROM duckdb_columns()"
    assert {"One row per visit.", "How it felt."} <= {comment for (comment,) in query(out, comments)}


def test_a_kept_layer_that_the_older_format_cannot_hold_stays_whole_in_its_own(out, capsys):
    in_duckdbs_own_format(out, "CREATE TABLE loose AS SELECT 'a'::VARIANT AS value")
    publish(out, "INSERT INTO bronze.t VALUES (2)", keep=True)

    said = capsys.readouterr().out
    assert "bronze.duckdb stays in a format that needs DuckDB 2.0" in said and "VARIANT" in said
    assert query(out, "FROM bronze.loose, bronze.t ORDER BY id") == [("a", 1), ("a", 2)]


@pytest.mark.parametrize(("value", "name"), [("1::VARIANT", "VARIANT"), ("[(1, 2)]", "TUPLE")])
def test_a_type_that_the_older_format_cannot_hold_is_published_and_pointed_out(out, capsys, value, name):
    publish(out, f"CREATE TABLE bronze.t AS SELECT {value} AS value")
    assert f"{name} columns make bronze.duckdb need DuckDB 2.0" in capsys.readouterr().out
    assert query(out, "FROM bronze.t") == query(out, f"SELECT {value}")


def test_the_type_that_duckdb_lets_through_is_pointed_out(out, capsys):
    publish(out, "CREATE TABLE bronze.t AS SELECT [now()::TIMESTAMPTZ_NS] AS seen")
    assert "bronze.t.seen holds TIMESTAMPTZ_NS, so bronze.duckdb needs DuckDB 2.0" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize("version", ["1.4", "1.5"])
def test_an_older_duckdb_reads_a_new_layer_and_a_converted_one(out, tmp_path, version):
    def ask(out, sql):
        command = [sys.executable, "-c", ASK, out / "bronze.duckdb", sql]
        return subprocess.run(command, env={"PYTHONPATH": tmp_path / "older"}, capture_output=True, text=True)

    install = ["pip", "install", "--quiet", "--target", tmp_path / "older", f"duckdb=={version}.*"]
    subprocess.run([sys.executable, "-m", "uv", *install], check=True)

    publish(out, "CREATE TABLE bronze.t AS SELECT range AS id, 'row ' || range AS name FROM range(99999)")
    assert json.loads(ask(out, "SELECT version()[:4], max(name) FROM t").stdout) == [
        [f"v{version}", "row 99998"]
    ]

    in_duckdbs_own_format(converted := tmp_path / "converted", EVERYTHING)
    assert "version" in ask(converted, "FROM busy").stderr
    publish(converted, keep=True)
    assert json.loads(ask(converted, "FROM busy").stdout) == [[1, ["Zoë"]]]
