"""The graph library on a handmade gold: what each target holds, what is refused, and how it is published."""

import datetime as dt
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import neo4j_reader
import pytest

from assay import AssayError, CheckFailed
from assay.core.sql_text import literal
from assay.graph import open_graph
from handmade import files_in, publish_gold

TEXTS = ["a;b", 'say "hi"', "two\nlines\r\n", " padded ", "back\\", '\\"', "Åsa, 東京", "unit\x1fseparator"]
GOLD = f"""
CREATE TABLE film AS
SELECT id, {literal(TEXTS)}[id] AS title, 'tv_miniSeries' AS kind, {literal(TEXTS)} AS texts,
    [{{'order': id, 'name': title, 'fee': 1.5}}] AS "cast", [1, NULL] AS holes, '' AS blank, id > 1 AS "end",
    DATE '0987-06-05' AS day, [day] AS days, TIMESTAMP '2001-02-03 04:05:06.7' AS seen,
    TIMESTAMPTZ '2001-02-03 04:05:06+02' AS sent, 2.50 AS price, '-inf'::DOUBLE AS low, 7::HUGEINT AS total
FROM range(1, {len(TEXTS) + 1}) AS ids(id);
INSERT INTO film (id, texts) VALUES (99, []);
CREATE TABLE sequel AS FROM (VALUES (2, 1, ['x;y']), (3, 2, NULL)) AS v(id, original_id, notes);
CREATE TABLE tag AS SELECT ' a,"b" ' AS word;
CREATE TABLE tagged AS SELECT 1 AS id, word FROM tag;
"""


def described(out):
    graph = open_graph(out, objects=["film"], size=3)
    graph.node("Film", "gold.film", key="id", label="kind")
    graph.edge("Film", "FOLLOWS", "Film", "gold.sequel", hierarchy=True)
    return graph


def published(graph):
    graph.build()
    graph.publish()
    return graph


@pytest.fixture
def out(tmp_path):
    return publish_gold(tmp_path / "out", GOLD)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    graph = described(publish_gold(tmp_path_factory.mktemp("graph") / "it's a {shop} [1]", GOLD))
    graph.node("Tag", "gold.tag", key="word")
    graph.edge("Film", "TAGGED", "Tag", "gold.tagged")
    return published(graph)


def test_ladybug_holds_every_value_with_its_lists_and_structs(built):
    rows = built.cypher("MATCH (f:Film) RETURN f.* ORDER BY f.id").rows
    sent = dt.datetime(2001, 2, 3, 2, 5, 6, tzinfo=dt.UTC)
    gold = built.con.sql("SELECT * EXCLUDE (sent) FROM gold.film ORDER BY id").fetchall()
    assert [row.pop(11) for row in rows] == [sent] * len(TEXTS) + [None]
    assert [tuple(row) for row in rows] == gold
    edges = built.cypher("MATCH (a)-[e:FOLLOWS]->(b) RETURN a.id, b.id, e.notes ORDER BY a.id").rows
    assert edges == [[2, 1, ["x;y"]], [3, 2, None]]


def test_cypher_takes_parameters_cannot_write_and_loads_no_extension(built):
    assert built.cypher("MATCH (f:Film {title: $title}) RETURN f.id", title=TEXTS[1]).rows == [[2]]
    assert built.cypher("CALL show_loaded_extensions() RETURN *").rows == []
    with pytest.raises(AssayError, match="read-only"):
        built.cypher("CREATE (:Tag {word: 'new'})")


def test_neo4j_files_give_back_lists_dates_and_awkward_text(built):
    nodes, edges = neo4j_reader.read(built.folder / "neo4j")
    first, *_, bare = nodes["Film"]
    assert [film["title"] for film in nodes["Film"][:-1]] == TEXTS
    assert json.loads(first.pop("cast")) == [{"order": 1, "name": "a;b", "fee": 1.5}]
    assert first == {
        "id": 1, ":LABEL": ["TvMiniSeries"], "title": "a;b", "kind": "tv_miniSeries", "texts": TEXTS,
        "holes": "[1,null]", "blank": "", "end": False, "day": dt.date(987, 6, 5),
        "seen": dt.datetime(2001, 2, 3, 4, 5, 6, 700000), "price": 2.5, "low": -math.inf, "total": 7,
        "sent": dt.datetime(2001, 2, 3, 2, 5, 6, tzinfo=dt.UTC), "days": [dt.date(987, 6, 5)],
    }  # fmt: skip
    assert bare == {"id": 99}
    assert nodes["Tag"] == [{"word": ' a,"b" '}]
    assert edges["FOLLOWS"][0] == {":START_ID": ("Film", "2"), ":END_ID": ("Film", "1"), "notes": ["x;y"]}


def test_the_import_script_takes_a_database_and_options(built):
    words = neo4j_reader.arguments(built.folder / "neo4j", "films", "--verbose")
    assert (words[3], words[-1]) == ("films", "--verbose")
    assert neo4j_reader.arguments(built.folder / "neo4j", "--verbose")[3] == "neo4j"


def test_the_import_script_overwrites_a_database_only_when_told_to(built, tmp_path):
    (admin := tmp_path / "neo4j-admin").write_text(  # as it behaves when the database exists
        '#!/bin/sh\ncase "$*" in *--overwrite-destination*) exit 0 ;; esac\nexit 70\n'
    )
    admin.chmod(0o755)

    def run(*options):
        script, path = built.folder / "neo4j" / "import.sh", f"{tmp_path}:{os.environ['PATH']}"
        done = subprocess.run([script, *options], env={"PATH": path}, capture_output=True, text=True)
        return done.returncode, done.stderr

    status, advice = run()
    assert status == 70 and "neo4j exists" in advice and "add --overwrite-destination. That deletes" in advice
    assert run("--overwrite-destination") == (0, "")


def test_the_folder_says_what_it_holds_and_where_it_came_from(built):
    about = json.loads((built.folder / "graph.json").read_text())
    assert about["ladybug"] == {"nodes": {"Film": 9, "Tag": 1}, "edges": {"FOLLOWS": 2, "TAGGED": 1}}
    assert about["parameters"] == {"size": 3}
    assert "INVENTED" in (built.folder / "SOURCE.txt").read_text()


@pytest.mark.parametrize(
    ("flaw", "check"),
    [
        ("INSERT INTO film (id) VALUES (1)", "unique"),
        ("INSERT INTO film (id) VALUES (NULL)", "not_null"),
        ("INSERT INTO sequel VALUES (4, NULL, [])", "not_null"),
        ("INSERT INTO sequel VALUES (4, 404, [])", "original_id is in gold.film"),
        ("INSERT INTO sequel VALUES (404, 4, [])", "id is in gold.film"),
        ("INSERT INTO sequel VALUES (1, 3, [])", "FOLLOWS has no cycle"),
        ("INSERT INTO sequel VALUES (4, 4, [])", "FOLLOWS has no cycle"),
    ],
)
def test_an_unsound_graph_is_not_written(out, flaw, check):
    graph = described(publish_gold(out, GOLD + flaw))
    with pytest.raises(CheckFailed, match=check):
        graph.build()
    with pytest.raises(AssayError, match="not built"):
        graph.publish()
    assert not graph.folder.exists()


def test_the_two_targets_must_have_the_same_nodes(out):
    graph = open_graph(out)
    graph.node("Film", key="id", ladybug="gold.film", neo4j="gold.sequel")
    with pytest.raises(CheckFailed, match="Film is alike in both targets"):
        graph.build()


def test_empty_tables_warn_and_still_load(out, capsys):
    graph = published(described(publish_gold(out, GOLD + "DELETE FROM film; DELETE FROM sequel")))
    assert "the graph has some FOLLOWS" in capsys.readouterr().out
    assert graph.cypher("MATCH ()-[e:FOLLOWS]->() RETURN count(*)").rows == [[0]]


@pytest.mark.parametrize(
    ("describe", "message"),
    [
        (lambda g: g.node("Tag", "gold.tag", key="wort"), "Did you mean 'word'"),
        (lambda g: g.node("Tag", "gold.tags", key="word"), "gold.tags cannot be read"),
        (lambda g: g.node("Tag", key="word"), "needs a table"),
        (lambda g: g.node("A:B", "gold.tag", key="word"), "must be a letter"),
        (lambda g: g.node("film", "gold.tag", key="word"), "another name"),
        (lambda g: g.node("Day", "gold.film", key="day"), "not an integer or text"),
        (lambda g: g.edge("Film", "IS", "Flim", "gold.sequel"), "Did you mean 'Film'"),
        (lambda g: g.edge("Film", "IS", "Film", "gold.tagged"), "word is VARCHAR"),
        (lambda g: g.edge("Film", "IS", "Film", "gold.tag"), "two columns"),
        (lambda g: g.edge("Film", "IS", "Tag", "gold.tagged", hierarchy=True), "within one node"),
    ],
)
def test_a_faulty_description_is_explained(out, describe, message):
    graph = described(out)
    with pytest.raises(AssayError, match=message):
        describe(graph)
        graph.build()


@pytest.mark.parametrize(
    "until",
    [
        "DATE 'infinity'",
        "TIMESTAMPTZ '-infinity'",
        "[NULL, DATE '12000-01-01']",
        "[{'note': 'a', 'days': [TIMESTAMP '0044-03-15 (BC)']}]",
    ],
)
def test_a_date_that_would_kill_the_kernel_is_refused(tmp_path, until):
    graph = open_graph(
        publish_gold(tmp_path / "out", f"CREATE TABLE lease AS SELECT 1 AS id, {until} AS until")
    )
    graph.node("Lease", "gold.lease", key="id")
    with pytest.raises(AssayError, match="gold.lease: until has a date outside the years 1 to 9999"):
        graph.build()


def test_what_is_missing_is_named_with_its_remedy(out, tmp_path, monkeypatch):
    with pytest.raises(AssayError, match="make all WORKBOOK=imdb"):
        open_graph(tmp_path / "none")
    with pytest.raises(AssayError, match="no business_film.*-p objects true"):
        open_graph(out, objects=["business_film"])
    monkeypatch.setitem(sys.modules, "ladybug", None)
    with pytest.raises(AssayError, match="pip install ladybug"):
        open_graph(out)


def test_a_graph_is_replaced_whole_or_not_at_all(out, monkeypatch):
    published(described(out)).publish()
    before = files_in(out / "graph")
    graph = open_graph(out)
    graph.node("Tag", "gold.tag", key="word")
    graph.build()
    rename = Path.rename

    def interrupted(path, target):
        if ".drafts" in path.parts:
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", interrupted)
        graph.publish()
    assert files_in(out / "graph") == before
    (out / "graph").rename(out / ".graph-replaced")  # as a kill between the two renames leaves it
    open_graph(out)
    assert files_in(out / "graph") == before
    graph.publish()
    assert set(files_in(out / "graph" / "neo4j")) == {"Tag.csv", "import.sh"}


def test_ladybug_gets_no_more_threads_than_its_memory_can_feed(out):
    graph = described(out)
    graph.con.execute("SET threads = 16; SET memory_limit = '1600MB'")
    graph.build()
    assert int(graph.cypher("CALL current_setting('threads') RETURN *").rows[0][0]) == 2


def test_a_graph_of_replaced_gold_is_not_published(out):
    graph = described(out)
    graph.build()
    publish_gold(out, GOLD)
    with pytest.raises(AssayError, match="Gold has changed"):
        graph.publish()


def test_someone_elses_folder_is_left_alone(out):
    (out / "graph").mkdir()
    (out / "graph" / "notes.txt").write_text("mine")
    with pytest.raises(AssayError, match="not written by Assay"):
        open_graph(out)
