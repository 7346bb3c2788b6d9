"""The lineage of the IMDb workbook, against what its notebooks say, and the ways to show it."""

from xml.etree import ElementTree

import duckdb
import nbformat
import pytest

import assay
from assay import AssayError
from assay.checks import row_count
from assay.cli import main
from assay.core.database import relations
from assay.lineage import draw, trace
from assay.record import published_records
from assay.testing import InMemoryLayer
from browsing import browser_page
from support import ROOT


class Models(InMemoryLayer):
    """Runs a notebook's models in a real layer, with no kernel and none of its checks or charts."""

    def __init__(self, out):
        super().__init__(duckdb.connect(), {}, out)
        self.out, self.real_open_layer = out, assay.open_layer  # a model's run gets this object's

    def open_layer(self, name, out, **parameters):
        self.layer = self.real_open_layer(name, self.out, **parameters)
        return self.layer

    def execute(self, sql):
        self.layer.execute(sql)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder, notebooks = tmp_path_factory.mktemp("imdb"), ROOT / "notebooks"
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(notebooks)
        monkeypatch.setenv("ASSAY_OUT", str(folder))
        download = nbformat.read(notebooks / "00_download.ipynb", as_version=4)
        exec("\n".join(cell.source for cell in download.cells if cell.cell_type == "code"), {})
        models = Models(folder)
        for name in ("10_bronze", "20_silver", "30_gold"):
            models.run(notebooks / f"{name}.ipynb", {})
            for table in relations(models.layer.con, models.layer.name):
                models.layer.check(table, row_count(min_value=1))
            models.layer.publish()
    return folder


@pytest.fixture(scope="module")
def graph(out):
    return trace(published_records(out))


@pytest.mark.parametrize(
    ("column", "parents", "sources"),
    [
        ("title.title_id", ["title_basics.tconst"], ["title.basics.tconst"]),
        ("title.num_votes", ["title_ratings.num_votes"], ["title.ratings.numVotes"]),
        # A series that ends before it starts loses its end.
        ("title.end_year", ["title_basics.end_year"], ["title.basics.endYear", "title.basics.startYear"]),
        ("person.known_for", ["name_basics.known_for_titles"], ["name.basics.knownForTitles"]),
        ("alias.title_id", ["title_akas.title_id"], ["title.akas.titleId"]),
        ("credit.job", ["title_principals.category"], ["title.principals.category"]),
        ("credit.roles", ["title_principals.characters"], ["title.principals.characters"]),
        ("credit.credited_for", ["title_principals.job"], ["title.principals.job"]),
        (
            "credit.person_id",
            ["title_crew.directors", "title_crew.writers", "title_principals.nconst"],
            ["title.crew.directors", "title.crew.writers", "title.principals.nconst"],
        ),
    ],
)
def test_gold_columns_come_from_where_the_notebooks_say(graph, column, parents, sources):
    origin = graph.column(*f"gold.{column}".rsplit(".", 1))
    assert [f"{table}.{name}" for table, name in origin.parents] == [f"silver.{p}" for p in parents]
    assert [f"{file.removesuffix('.tsv.gz')}.{name}" for file, name in origin.sources] == sources


def test_no_column_is_untraced(graph):
    origins = {(t, c): graph.column(t, c) for t in graph.tables for c in graph.columns(t)}
    assert len(origins) > 100
    assert {name: origin.untraced for name, origin in origins.items() if origin.untraced} == {}
    assert graph.column("silver.quarantine", "action").note == "a constant"


def test_tables_and_their_statements(graph):
    assert graph.parents("gold.title") == [
        "silver.title_basics",
        "silver.title_episode",
        "silver.title_ratings",
    ]
    assert graph.parents("bronze.title_akas") == ["title.akas.tsv.gz"]
    assert {"gold.title", "silver.name_basics"} < set(graph.children("silver.title_basics"))
    assert [(s.target, s.generated) for s in graph.statements("silver.title_basics")] == [
        ("temp.staged_title_basics", False),
        ("temp.repeated_title_basics", True),
        ("temp.suspect_title_basics", True),
        ("temp.clean_title_basics", True),
        ("silver.title_basics", False),
    ]


def test_without_the_earlier_layers_tables_keep_their_parents(out, graph):
    alone = trace(published_records(out, ("gold",)))
    assert alone.parents("gold.title") == graph.parents("gold.title")
    assert alone.column("gold.alias", "region").untraced == "the record of silver.title_akas is missing"
    assert ElementTree.fromstring(alone.svg()).find(".//*[@data-from='silver.title_akas']") is not None


def test_the_command_prints_a_tree(out, capsys):
    assert main(["lineage", "imdb", "--out", str(out), "silver.title_akas.REGION"]) == 0
    assert capsys.readouterr().out.splitlines()[:11] == [
        "silver.title_akas.region",
        "",
        "Comes from",
        "└─ temp.clean_title_akas.region",
        "   ├─ temp.staged_title_akas.region",
        "   │  └─ bronze.title_akas.region",
        "   │     └─ title.akas.tsv.gz: region",
        "   └─ temp.suspect_title_akas.region",
        "      └─ temp.staged_title_akas.region (see above)",
        "",
        "Used by",
    ]
    assert main(["lineage", "--out", str(out), "title.ratings.tsv.gz"]) == 0
    assert "Used by\n└─ bronze.title_ratings\n" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("title_basics", "bronze.title_basics\n  silver.title_basics"),
        ("person.known_for", "gold.person.known_for"),
        ("gold.titel", "Did you mean 'gold.title'?"),
        ("gold.title.genre", "Did you mean 'genres'?"),
        ("zzz", "There are: bronze.name_basics"),
    ],
)
def test_a_name_that_is_not_exact_gets_the_candidates(out, capsys, name, advice):
    assert main(["lineage", "--out", str(out), name]) == 2
    assert advice in capsys.readouterr().err


def test_the_command_says_when_nothing_is_published(tmp_path, capsys):
    assert main(["lineage", "--out", str(tmp_path), "gold.title"]) == 2
    assert "Nothing is published" in capsys.readouterr().err


def test_draw_keeps_to_what_is_around_a_table(out, capsys):
    db = assay.connect(out)
    draw(db, "gold.person")
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "bronze.name_basics ← name.basics.tsv.gz"
    assert lines[-1] == "gold.person ← silver.name_basics"
    assert not any("title_akas" in line for line in lines)
    with pytest.raises(AssayError, match="gold.person"):
        draw(db, "person")


@pytest.mark.slow
def test_in_a_browser_labels_fit_and_links_work(graph, tmp_path):
    (tmp_path / "page.html").write_text(graph.svg(href=lambda table: f"#{table}"), encoding="utf-8")
    with browser_page() as (page, troubles):
        page.goto((tmp_path / "page.html").as_uri())
        for node in page.locator(".node").all():
            box, text = (node.locator(tag).bounding_box() for tag in ("rect", "text"))
            assert text["x"] + text["width"] < box["x"] + box["width"]
        page.click('[data-table="gold.title"]')
        assert (page.url.endswith("#gold.title"), troubles) == (True, [])
