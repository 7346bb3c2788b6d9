"""The SQL of the Stack Exchange cells, without a kernel."""

import random
from collections import Counter
from datetime import datetime, timedelta

import pytest

from assay.core import database
from assay.core.reusable_sql import load_reusable_sql
from assay.core.sql_text import literal
from assay.core.workbook import Workbook
from assay.testing import InMemoryLayer, run_model

BOOK = Workbook.find("stackexchange")
TABLES = ["questions", "answers", "votes", "users"]
VIEWS = ["question_stats", "answer_stats", "summary_daily", "user_stats"]
TAGS = ["c", "c++", "c#", "o'c"]


class Gold(InMemoryLayer):
    """Runs the gold notebook again and again, and counts the rows that its merges touch."""

    def __init__(self, scratch):
        super().__init__(database.open_connection(), {}, scratch)
        load_reusable_sql(self.db, BOOK)
        self.db.execute("SET threads = 1")
        for notebook in BOOK.notebooks[1:3]:
            self.run(notebook, {})

    def execute(self, sql, parameters=None, **options):
        for statement in self.db.extract_statements(sql):
            if statement.type.name == "MERGE_INTO":
                self.touched.append(self.db.execute(statement).fetchone()[0])
            elif statement.type.name != "SELECT" and not statement.query.lstrip().startswith("COMMENT"):
                self.db.execute(statement)

    def take(self, site, **parameters):
        for table, rows in site.items():
            self.db.execute(f"DELETE FROM silver.{table}")
            if rows:
                self.db.execute(
                    f"INSERT INTO silver.{table} BY NAME SELECT r.* FROM unnest({literal(rows)}) t(r)"
                )
        self.touched = []
        self.run(BOOK.notebooks[3], parameters)
        return {name: self.db.execute(f"FROM gold.{name} ORDER BY ALL").fetchall() for name in TABLES + VIEWS}

    def forget(self):
        self.db.execute("DETACH gold; ATTACH ':memory:' AS gold")
        return self


@pytest.fixture(scope="module")
def benches(tmp_path_factory):
    return [Gold(tmp_path_factory.mktemp("scratch")) for _ in range(2)]


def post(number, day=1, parent=None, owner=None, tags=None):
    return {
        "post_id": number,
        "post_type_id": 2 if parent else 1,
        "parent_id": parent,
        "owner_user_id": owner,
        "created_at": datetime(2020, 1, 1) + timedelta(day - 1),
        "tags": tags,
        "title": None,
        "score": 0,
    }


def snapshots(chance, count):
    """Each differs from the last by late rows, edits, retags, deletions and old users' first posts."""
    users = [{"user_id": n, "display_name": f"user {n}", "reputation": 1} for n in range(30)]
    posts, votes, numbers = [], [], iter(chance.sample(range(1, 10_000), 2000))  # ids come in no order
    for _ in range(count):
        for _ in range(20):
            questions = [p["post_id"] for p in posts if not p["parent_id"]]
            parent = chance.choice(questions) if questions and chance.random() < 0.5 else None
            tags = None if parent else chance.sample(TAGS, 2)
            posts.append(
                post(next(numbers), chance.randint(1, 20), parent, chance.choice(users)["user_id"], tags)
            )
            voted = {"post_id": chance.choice(posts)["post_id"], "vote_type_id": chance.choice([1, 2, 2, 3])}
            votes.append({"vote_id": next(numbers), **voted})
        for row in chance.sample(posts, 10):
            row |= chance.choice(
                [{"title": chance.choice([None, "", "edited"])}, {"score": chance.randint(1, 9)}]
            )
            if not row["parent_id"] and chance.random() < 0.5:
                row["tags"] = chance.sample(TAGS, 2)
        for row in chance.sample(users, 5):
            row |= {"display_name": chance.choice([None, "renamed"]), "reputation": chance.randint(1, 9)}
        chance.choice(votes)["vote_type_id"] = 3
        gone, leaver = chance.choice(posts)["post_id"], users.pop(chance.randrange(len(users)))["user_id"]
        posts = [p for p in posts if gone not in (p["post_id"], p["parent_id"])]
        posts = [p | {"owner_user_id": None} if p["owner_user_id"] == leaver else p for p in posts]
        votes = [v for v in votes[1:] if v["post_id"] in {p["post_id"] for p in posts}]
        yield {"users": users, "posts": posts, "votes": votes}


def keys_of_the_slice(site, tag, since):
    posts = site["posts"]
    questions = {p["post_id"] for p in posts if tag in (p["tags"] or []) and str(p["created_at"]) >= since}
    answers = {p["post_id"] for p in posts if p["parent_id"] in questions}
    votes = {v["vote_id"] for v in site["votes"] if v["post_id"] in questions | answers}
    users = {p["owner_user_id"] for p in posts if p["post_id"] in questions | answers} - {None}
    return [sorted(keys) for keys in (questions, answers, votes, users)]


@pytest.mark.parametrize("seed", range(4))
def test_merging_any_series_of_snapshots_equals_a_rebuild(benches, seed):
    merging, rebuilding = benches[0].forget(), benches[1]
    parameters = {"tag": TAGS[seed], "since": "2020-01-05" if seed % 2 else ""}
    before, seen = {table: {} for table in TABLES}, Counter()
    for site in snapshots(random.Random(seed), 6):
        merged = merging.take(site, **parameters)
        assert merged == rebuilding.forget().take(site, **parameters)
        assert [[row[0] for row in merged[table]] for table in TABLES] == keys_of_the_slice(
            site, **parameters
        )
        for table, touched in zip(TABLES, merging.touched, strict=True):
            old, new = before[table], {row[0]: row for row in merged[table]}
            differing = [key for key in {*old, *new} if old.get(key) != new.get(key)]
            assert touched == len(differing)
            seen.update((key in old, key in new) for key in differing)
            before[table] = new
        assert merging.take(site, **parameters) == merged and merging.touched == [0, 0, 0, 0]
    assert len(seen) == 3  # the series had inserts, updates and deletes


def test_the_views_count_each_post_and_vote_once(benches):
    posts = [
        post(1, owner=7, tags=["c"]),
        post(2, tags=["c"]),
        post(3, day=2, parent=1, owner=8),
        post(4, day=2, parent=1, owner=8),
        post(5, owner=9, tags=["c++"]),
    ]
    cast = [(1, 2), (1, 2), (1, 3), (1, 5), (3, 2), (4, 3), (5, 2)]
    votes = [{"vote_id": n, "post_id": on, "vote_type_id": kind} for n, (on, kind) in enumerate(cast)]
    site = {"users": [{"user_id": n} for n in (7, 8, 9)], "posts": posts, "votes": votes}
    gold = benches[0].forget().take(site, tag="c")
    assert [row[4:7] for row in gold["question_stats"]] == [(2, 1, 2), (0, 0, 0)]
    assert [row[4:6] for row in gold["answer_stats"]] == [(1, 0), (0, 1)]
    assert [(day.day, *counts) for day, *counts in gold["summary_daily"]] == [
        (1, 2, 0, 1, 0),
        (2, 0, 2, 0, 1),
    ]
    assert gold["user_stats"] == [(7, None, 1, 0, 2, 1, 0, 0, 0, 2), (8, None, 0, 2, 0, 0, 1, 1, 0, 0)]


def test_a_tag_matches_whole_in_both_spellings():
    tags = ["<c++><x>", "|x|c++|", "|C++|", "<c>", "<c++11>", "|objective-c++|", "c++", "<c++", None]
    posts = [{"Id": str(n), "PostTypeId": "1", "Tags": text} for n, text in enumerate(tags)]
    rows = run_model(
        "stackexchange",
        "gold.questions",
        {"bronze.posts": posts},
        columns=["tags"],
        parameters={"tag": "c++"},
    )
    assert [row["tags"] for row in rows] == [["c++"], ["c++", "x"], ["x", "c++"]]
