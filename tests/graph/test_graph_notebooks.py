"""`make graph` on the samples and on real files, set against gold by SQL of its own."""

import shutil
import subprocess
from contextlib import closing

import ladybug
import neo4j_reader
import pytest

from support import ROOT, as_far_as_gold, assay, query

pytestmark = pytest.mark.slow
# What follows FROM in a query with one row for each node or edge.
IMDB = {
    "Title": "gold.title",
    "Person": "gold.person",
    "CREDITED": "gold.credit",
    "EPISODE_OF": "gold.title WHERE series_id IS NOT NULL",
    "KNOWN_FOR": "(SELECT unnest(known_for) FROM gold.person)",
}
OMDB = {
    **{name: f"gold.{name}" for name in ["Category", "Character", "Content", "Image", "Job", "Person"]},
    **dict.fromkeys(["Cast", "HAS_CAST", "WORKED_AS", "DONE_AS"], "gold.credit"),
    "PARENT_CATEGORY": "gold.category WHERE parent_id IS NOT NULL",
    "ROOT_CATEGORY": "gold.category WHERE root_id IS NOT NULL",
    "HAS_CATEGORY": "(SELECT unnest(categories) FROM gold.business_content)",
    "HAS_KEYWORD": "(SELECT unnest(keywords) FROM gold.business_content)",
    "IN_SEASON": "gold.business_content WHERE season_id IS NOT NULL",
    "IN_SERIES": "gold.business_content WHERE series_id IS NOT NULL",
    "IN_MOVIE_SERIES": """gold.business_content
        WHERE movie_series_id IS NOT NULL AND content_type IN ('movie', 'series')""",
    "HAS_PARENT": """gold.business_content WHERE parent_id NOT IN (coalesce(season_id, 0),
        coalesce(series_id, 0), coalesce(if(content_type IN ('movie', 'series'), movie_series_id, 0), 0))""",
}


def sample(workbook, folder):
    assay("run", as_far_as_gold(workbook, folder), "--out", folder / "out")
    return folder / "out"


def make_graph(workbook, out, arguments=""):
    words = [
        "make",
        "-o",
        ".venv/.installed",
        "graph",
        f"WORKBOOK={workbook}",
        f"OUT={out}",
        f"ARGS={arguments}",
    ]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return out


def cypher(out, text):
    with closing(ladybug.Database(out / "graph" / "graph.lbdb", read_only=True)) as db:
        return ladybug.Connection(db).execute(text).get_all()


def assert_counts_equal_golds(out, wanted):
    loaded = cypher(out, "MATCH (x) RETURN label(x), count(*)")
    loaded += cypher(out, "MATCH ()-[x]->() RETURN label(x), count(*)")
    gold = {name: query(out, f"SELECT count(*) FROM {rows}")[0][0] for name, rows in wanted.items()}
    assert dict(loaded) == {name: count for name, count in gold.items() if count}


def remotest(out, credits):
    """The first person with a credit, someone as far from them as any, and the titles between the two."""
    return query(
        out,
        f"""WITH RECURSIVE parts(person, title) AS ({credits}), walk(person, hops) AS (
            SELECT min(person), 0 FROM parts
            UNION
            SELECT b.person, hops + 1
            FROM (SELECT DISTINCT title, hops FROM walk JOIN parts USING (person))
            JOIN parts AS b USING (title)
            WHERE hops < 7
        )
        SELECT (SELECT min(person) FROM parts), person, min(hops) AS hops
        FROM walk GROUP BY person ORDER BY hops DESC, person LIMIT 1""",
    )[0]


def shortest(out, edges, first, last):
    ends = [f"(:Person {{person_id: {person}}})" for person in (first, last)]
    return cypher(out, f"MATCH p = {ends[0]}-[:{edges}* SHORTEST 1..30]-{ends[1]} RETURN length(p)")[0][0]


def test_imdb_sample_is_sliced_by_votes_and_its_paths_agree_with_sql(tmp_path):
    out = make_graph("imdb", sample("imdb", tmp_path))
    popular = "gold.credit JOIN gold.title USING (title_id) WHERE num_votes >= 1000"
    first, last, hops = remotest(out, f"SELECT person_id, title_id FROM {popular}")
    assert hops >= 3 and shortest(out, "CREDITED", first, last) == 2 * hops

    titles = query(out, "FROM gold.business_title WHERE rating.votes >= 1000 ORDER BY title_id")
    assert [*map(tuple, cypher(out, "MATCH (t:Title) RETURN t.* ORDER BY t.title_id"))] == titles
    nodes, _ = neo4j_reader.read(out / "graph" / "neo4j")
    credits = [(c["title_id"], c["person_id"], c["job"], c.get("roles", [])) for c in nodes["Credit"]]
    assert sorted(credits) == sorted(query(out, f"SELECT title_id, person_id, job, roles FROM {popular}"))
    assert {"Movie", "TvEpisode"} <= {title[":LABEL"][0] for title in nodes["Title"]}


def test_omdb_sample_has_golds_counts_and_its_paths_agree_with_sql(tmp_path):
    out = make_graph("omdb", sample("omdb", tmp_path))
    assert_counts_equal_golds(out, OMDB)
    first, last, hops = remotest(out, "SELECT person_id, content_id FROM gold.credit")
    assert hops >= 3 and shortest(out, "WORKED_AS|HAS_CAST", first, last) == 4 * hops

    nodes, _ = neo4j_reader.read(out / "graph" / "neo4j")
    english = {(a["content_id"], a["text"]) for a in nodes["Abstract"] if a["language"] == "en"}
    assert english == {
        *query(out, "SELECT content_id, abstract_en FROM gold.abstract WHERE abstract_en > ''")
    }
    assert {"Movie", "MovieSeries", "Episode"} <= {entry[":LABEL"][0] for entry in nodes["Content"]}


@pytest.mark.parametrize(
    ("workbook", "arguments", "wanted"),
    [("imdb", "-p min_votes 0", IMDB), ("omdb", "", OMDB)],
    ids=["imdb", "omdb"],
)
def test_real_files_give_golds_counts(real_build, tmp_path, workbook, arguments, wanted):
    out = shutil.copytree(real_build(workbook), tmp_path / "out")
    assert_counts_equal_golds(make_graph(workbook, out, arguments), wanted)
