"""The Stack Exchange workbook from dump to gold, dump after dump."""

import json
import shutil
from collections import Counter, defaultdict
from contextlib import chdir
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from xml.etree import ElementTree

import duckdb
import py7zr
import pytest

from assay import AssayError, open_layer
from assay.checks import row_count
from assay.record import published_records
from assay.record.journal import Told
from openlineage_rules import assert_every_table_completed, assert_gold_is_traced
from support import assay, copy_project, edit_notebook, last_run, query, real_data

TABLES = ["questions", "answers", "votes", "users"]


def run(project, *numbers, **parameters):
    """The cells of these notebooks, in this process: a kernel for each would take most of the time."""
    folder = project / "notebooks" / "stackexchange"
    for number in numbers:
        names = {}
        for cell in json.loads(next(folder.glob(f"{number:02}_*")).read_text(encoding="utf-8"))["cells"]:
            source = "".join(cell["source"])
            if source.startswith("%%sql"):
                layer = names.get("gold") or names.get("silver")
                (layer or names["db"]).execute(source[5:])
                (layer.con if layer else names["db"]).fetchall()
            elif cell["cell_type"] == "code":
                with chdir(folder):
                    exec(source, names)
            if "parameters" in cell["metadata"].get("tags", []):
                names |= {"out": project / "out", **parameters}
    return published_records(project / "out").get("gold")


def rows(project):
    return {table: {row[0]: row for row in query(project / "out", f"FROM gold.{table}")} for table in TABLES}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    project = copy_project(tmp_path_factory.mktemp("first"))
    run(project, 0, 10, 20, 30, scale=0.3)
    return project


@pytest.fixture
def project(first, tmp_path):
    return shutil.copytree(first, tmp_path / "project")


def test_a_later_dump_from_elsewhere_is_merged_and_its_changes_are_told(project, monkeypatch):
    before, earlier = rows(project), published_records(project / "out")["gold"]
    run(project, 0, scale=0.3, dump=5)
    later = shutil.copytree(project / "out" / "sample", project / "later")
    for path in later.glob("*.xml"):
        with py7zr.SevenZipFile(later / f"invented.com-{path.stem}.7z", "w") as archive:
            archive.write(path, path.name)
        path.unlink()
    monkeypatch.setenv("ASSAY_RUN", json.dumps({"journal": str(project / "notes")}))
    record = run(project, 0, 10, 20, 30, source=later, tag=" SENSORS")
    told = ["Merging into the published gold."]
    for table, new in rows(project).items():
        old = before[table]
        counts = len(new.keys() - old), sum(old[k] != new[k] for k in new.keys() & old), len(old.keys() - new)
        assert all(counts) or table == "votes"
        told.append("gold.{}: {:,} inserted, {:,} updated, {:,} deleted".format(table, *counts))
    files, *notes = Told.read(project / "notes").notes
    assert files.startswith("New: invented.com-") and notes == told
    assert [s["target"] for s in record.statements] == [s["target"] for s in earlier.statements]
    versions = "SELECT question_id, score FROM gold.question_history WHERE {} ORDER BY ALL".format
    scores = [
        sorted((row[0], row[8]) for row in each["questions"].values()) for each in (before, rows(project))
    ]
    first_seen = "valid_from = (SELECT min(valid_from) FROM gold.question_history)"
    assert [query(project / "out", versions(when)) for when in (first_seen, "valid_to IS NULL")] == scores
    assert len(record.checks) == len(earlier.checks)
    traced = assay("lineage", "stackexchange", "--out", project / "out", "gold.user_stats.answer_up_votes")
    assert "invented.com-Votes.7z/Votes.xml" in traced

    again = run(project, 30)
    assert {count for counts in again.changes.values() for count in counts.values()} == {0}


def changed_column(project):
    gold = project / "notebooks" / "stackexchange" / "30_gold.ipynb"
    edit_notebook(gold, "closed_at, score, view_count\n", "closed_at, score, view_count, 1 AS one\n")
    return {}


def changed_macro(project):
    with (project / "sql" / "stackexchange" / "macros.sql").open("a") as file:
        file.write("CREATE OR REPLACE MACRO one() AS 1;")
    return {}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda _: {"tag": "O'Scope"}, "tag was sensors and is now o'scope"),
        (lambda _: {"since": "2022-01-01"}, "since was not set and is now 2022-01-01"),
        (changed_column, "the model has changed"),
        (changed_macro, "the model has changed"),
    ],
)
def test_another_slice_or_model_is_rebuilt(project, capsys, change, reason):
    before = rows(project)
    record = run(project, 30, **change(project))
    assert f"Rebuilding gold: {reason}." in capsys.readouterr().out
    for table, new in rows(project).items():
        came, went = len(new.keys() - before[table]), len(before[table].keys() - new)
        assert record.changes[table] == {"inserted": came, "updated": 0, "deleted": went}
    assert record.rows["questions"] and not any(s["sql"].startswith("DROP") for s in record.statements)


@pytest.mark.slow
def test_real_data_after_the_sample_and_another_site_are_rebuilt(project, capsys):
    real = shutil.copytree(project / "out" / "sample", project / "real", ignore=shutil.ignore_patterns(".*"))
    run(project, 0, 10, 20, 30, source=real, site="tea")
    assert "Rebuilding gold: the source was invented and is now real." in capsys.readouterr().out
    run(project, 0, 10, 20, 30, source=real, site="Coffee")
    assert "site was tea.stackexchange.com and is now coffee.stackexchange.com" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("number", "parameters", "message"),
    [
        (30, {"tag": "sensor"}, "No question in this dump has the tag 'sensor'. Near it: sensors"),
        (30, {"tag": "zzz"}, "Most used: sensors"),
        (30, {"since": "01/02/2021"}, "since must be a date"),
        (30, {"since": "2021-02-30"}, "since must be a date"),
        (0, {"site": "tea/cake"}, "is not a site"),
        (0, {"release": "latest"}, "release is the date of a dump"),
    ],
)
def test_a_bad_parameter_is_named_and_gold_stays(project, number, parameters, message):
    before = rows(project)
    with pytest.raises(AssayError, match=message):
        run(project, number, **parameters)
    assert rows(project) == before


def test_the_archive_of_another_site_is_refused(project):
    (project / "tea.stackexchange.com.7z").touch()
    with pytest.raises(AssayError, match="different sites: coffee.stackexchange.com, tea.stackexchange.com"):
        run(project, 0, source=project, site="coffee")


@pytest.fixture
def archive_org(project, monkeypatch):
    """A loopback server in the Internet Archive's place. Gives its address, and a way to upload."""

    def upload(path):
        (file := project / "served" / path).parent.mkdir(parents=True, exist_ok=True)
        with py7zr.SevenZipFile(file, "w", filters=[{"id": py7zr.FILTER_COPY}]) as archive:
            for xml in (project / "out" / "sample").glob("*.xml"):
                archive.write(xml, xml.name)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=project / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            notebook = project / "notebooks" / "stackexchange" / "00_download.ipynb"
            edit_notebook(notebook, "https://archive.org/download", url)
            yield url, upload
        finally:
            server.shutdown()


PER_TABLE = [f"stackoverflow.com-{table}.7z" for table in ("Posts", "Users", "Votes")]
LATER = "stackexchange_20251231/stackexchange_20251231"


@pytest.mark.parametrize(
    ("site", "release", "base", "folder", "names"),
    [
        ("coffee", "", None, "stackexchange", ["coffee.stackexchange.com.7z"]),
        ("coffee", "2025-12-31", None, LATER, ["coffee.stackexchange.com.7z"]),
        ("stackoverflow", "", None, "stackexchange", PER_TABLE),
        ("stackoverflow", "2022-10-05", None, "stackexchange_20221005", PER_TABLE),
        ("stackoverflow", 20251231, None, LATER, ["stackoverflow.com.7z"]),
        ("stackoverflow", "", "stackexchange_20250630_rev2", None, ["stackoverflow.com.7z"]),
        ("stackoverflow", "2025-12-31", "mirror", None, ["stackoverflow.com.7z"]),
        ("stackoverflow", "", "mirror", None, PER_TABLE),
    ],
)
def test_each_dump_is_downloaded_from_its_place(
    project, archive_org, capsys, site, release, base, folder, names
):
    url, upload = archive_org
    for name in names:
        upload(f"{base or folder}/{name}")
    run(project, 0, source=f"{url}/{base}" if base else "download", site=site, release=release)
    files = json.loads((project / "out" / "source.json").read_text())["files"]
    assert len(files) == 3 and {f["origin"] for f in files} == {f"{url}/{base or folder}/{n}" for n in names}
    assert ("frozen in April 2024" in capsys.readouterr().err) == (folder == "stackexchange")


def test_planted_posts_in_stack_overflows_single_archive_are_quarantined(project, archive_org):
    before, posts = rows(project), project / "out" / "sample" / "Posts.xml"
    common = 'OwnerUserId="-1" CreationDate="2025-06-01T01:00:00.100" Score="1"'
    planted = f"""<row Id="1000000001" PostTypeId="1" AcceptedAnswerId="1000000010" Tags="|sensors|"
        {common}/>
        <row Id="1000000010" PostTypeId="2" ParentId="1000000001" {common}/></posts>"""
    posts.write_bytes(posts.read_bytes().replace(b"</posts>", planted.encode()))
    archive_org[1](f"{LATER}/stackoverflow.com.7z")
    run(project, 0, 10, 20, 30, source="download", site="stackoverflow", release="2025-12-31")

    quarantined = "SELECT original ->> 'Id' AS id, action, reason FROM silver.quarantine WHERE len(id) = 10"
    assert sorted(query(project / "out", quarantined)) == [
        ("1000000001", "dropped", "planted by the publisher"),
        ("1000000010", "dropped", "planted by the publisher"),
    ]
    assert rows(project) == before


def test_a_layer_reworked_by_hand_is_rebuilt(project, capsys):
    with chdir(project / "notebooks" / "stackexchange"):
        gold = open_layer("gold", project / "out", keep=True)
    gold.execute("ALTER TABLE gold.votes ADD COLUMN note VARCHAR")
    for table in [*TABLES, "topic", "question_stats", "answer_stats", "summary_daily", "user_stats"]:
        gold.check(table, row_count(min_value=1))
    gold.publish()
    assert "note" not in run(project, 30).columns["votes"]
    printed = capsys.readouterr().out
    assert "Rebuilding gold: it was not built for merging." in printed and "votes: 0 rows" not in printed


def test_an_empty_topic_still_has_an_analysis(project, capsys):
    assert run(project, 30, 50, since="2030-01-01").rows["questions"] == 0
    assert "Chart: [sensors] had 0 questions in the last year" in capsys.readouterr().out


def test_the_sample_has_its_flaws_and_deleted_posts_are_not_one(first):
    faults = query(first / "out", "SELECT reason FROM silver.quarantine ORDER BY 1")
    assert faults == [
        ("exact duplicate",),
        ("invalid key",),
        ("no such user",),
        ("not a valid whole number",),
    ]
    assert published_records(first / "out")["silver"].accounts["votes"]["filtered"]["on a deleted post"] > 0


def test_the_views_work_in_gold_alone_under_any_name(first, tmp_path):
    with duckdb.connect(shutil.copy(first / "out" / "gold.duckdb", tmp_path / "topic.duckdb")) as con:
        assert len(con.execute("FROM user_stats").fetchall()) == len(rows(first)["users"])


def counted_from_xml(folder, tag):
    posts, votes = (
        [row.attrib for row in ElementTree.parse(folder / f"{n}.xml").getroot()] for n in ("Posts", "Votes")
    )
    cast = Counter((vote["PostId"], vote["VoteTypeId"]) for vote in votes)
    questions = {p["Id"]: p for p in posts if p["PostTypeId"] == "1" and f"<{tag}>" in p["Tags"]}
    answers = {p["Id"]: p for p in posts if p["PostTypeId"] == "2" and p["ParentId"] in questions}
    days, users = defaultdict(lambda: ([], [])), defaultdict(lambda: [0] * 7)
    for kind, group in enumerate([questions, answers]):
        for number, post in group.items():
            owner = post.get("OwnerUserId")
            days[post["CreationDate"][:10]][kind].append(owner)
            users[owner][kind] += 1
            users[owner][2 + 2 * kind] += cast[number, "2"]
            users[owner][3 + 2 * kind] += cast[number, "3"]
            if kind:
                users[questions[post["ParentId"]].get("OwnerUserId")][6] += 1
    return {
        "question_id, up_votes, down_votes FROM gold.question_stats": [
            (int(n), cast[n, "2"], cast[n, "3"]) for n in questions
        ],
        "answer_id, up_votes, down_votes FROM gold.answer_stats": [
            (int(n), cast[n, "2"], cast[n, "3"]) for n in answers
        ],
        "day::VARCHAR, questions, answers, askers, answerers FROM gold.summary_daily": [
            (day, len(q), len(a), len({*q} - {None}), len({*a} - {None})) for day, (q, a) in days.items()
        ],
        "* EXCLUDE (display_name, accepted_answers) FROM gold.user_stats": [
            (int(user), *counts) for user, counts in users.items() if user
        ],
    }


def test_a_large_real_tag_equals_a_count_from_the_xml(tmp_path):
    source = real_data("stackexchange")
    with py7zr.SevenZipFile(source / "iota.stackexchange.com.7z") as archive:
        archive.extractall(tmp_path / "xml")
    record = run(copy_project(tmp_path), 0, 10, 20, 30, source=source, tag="tangle")
    assert record.rows["questions"] > 100
    for select, expected in counted_from_xml(tmp_path / "xml", "tangle").items():
        assert sorted(query(tmp_path / "out", f"SELECT {select}")) == sorted(expected)
    assert run(tmp_path, 30, tag="iot").rows["questions"] == 4


@pytest.mark.slow
def test_the_command_on_real_data_credits_its_authors(tmp_path):
    assay(
        "run", "stackexchange", "--out", tmp_path, "--source", real_data("stackexchange"), "-p", "tag", "iot"
    )
    assert query(tmp_path, "SELECT count(*) FROM gold.questions") == [(4,)]
    assert last_run(tmp_path)["status"] == "passed"
    assert "licensed CC BY-SA" in (tmp_path / "report" / "index.html").read_text(encoding="utf-8")
    assert_every_table_completed(tmp_path)
    assert_gold_is_traced(tmp_path)
