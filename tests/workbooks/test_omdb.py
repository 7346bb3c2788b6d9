"""The OMDB workbook from end to end: on the sample with files taken away, and on real rows."""

import bz2
import re
import shutil
from datetime import date

import pytest

from assay.core.workbook import Workbook
from assay.record import published_records
from assay.sources import samples
from openlineage_rules import assert_every_table_completed, assert_gold_is_traced
from support import assay, last_run, query

FIELD = re.compile(r'(?:\\N|"((?:[^"\\]|\\.)*)"|([^,\n]*))(,|\n)', re.DOTALL)


def parse(text):
    """OMDB's dialect, read without Python's csv or DuckDB. The header is left out."""
    rows, row = [], []
    for field in FIELD.finditer(text):
        quoted, bare, end = field.groups()
        row.append(
            re.sub(r"(?s)\\(.)", r"\1", quoted) if quoted and "\\" in quoted else quoted or bare or quoted
        )
        if end == "\n":
            rows.append(tuple(row))
            row = []
    return rows[1:]


def warnings(out):
    checks = [check for record in published_records(out).values() for check in record.checks]
    return sorted(check["detail"].split()[0] for check in checks if check["status"] != "pass")


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return samples.generate(Workbook.find("omdb"), tmp_path_factory.mktemp("sample"), {"seed": 2}, None)


def test_the_samples_first_actor_is_several_films_from_its_last(sample):
    casts = {}
    for movie, person, job, *_ in parse((sample / "all_casts.csv").read_text(encoding="utf-8")):
        if job == "15" and "9999" not in (movie, person):
            casts.setdefault(movie, set()).add(int(person))
    reached, last = {1}, max(map(max, casts.values()))
    within = []
    for _ in range(12):
        reached = reached.union(*(cast for cast in casts.values() if cast & reached))
        within.append(last in reached)
    assert not within[2] and within[-1]


@pytest.mark.slow
def test_the_required_files_are_enough_and_objects_can_be_left_out(sample, tmp_path):
    required = ["movies", "movieseries", "series", "seasons", "episodes", "people", "categories"]
    source, out = shutil.copytree(sample, tmp_path / "in"), tmp_path / "out"
    missing = sorted(file.name for file in source.glob("*.csv") if file.stem[4:] not in required)
    for name in missing:
        (source / name).unlink()
    assay("run", "omdb", "--source", source, "--out", out, "-p", "objects", "false")

    assert warnings(out) == missing
    assert query(out, "SELECT table_name FROM duckdb_tables() WHERE table_name LIKE 'business%'") == []
    assert query(out, "SELECT content_type, count(*) FROM gold.content GROUP BY ALL ORDER BY ALL") == [
        ("episode", 900),
        ("movie", 800),
        ("movie_series", 60),
        ("season", 180),
        ("series", 60),
    ]
    assert query(out, "SELECT count(*) FROM gold.person") == [(1500,)]


@pytest.fixture(scope="module")
def real(real_build):
    out = real_build("omdb")
    return out.with_name("in"), out


@pytest.mark.slow
class TestRealRows:
    def test_bronze_equals_an_independent_parse(self, real):
        source, out = real
        total = 0
        for file in source.iterdir():
            expected = parse(bz2.decompress(file.read_bytes()).decode())
            found = query(out, f"FROM bronze.{file.name.removesuffix('.csv.bz2')}")
            assert (len(found), set(found)) == (len(expected), set(expected)), file.name
            total += len(found)
        assert total == 2_125_713 + 4

    def test_no_entry_or_person_is_dropped(self, real):
        _, out = real
        files = ["movies", "movieseries", "series", "seasons", "episodes"]
        entries = " UNION ALL ".join(f"SELECT id FROM bronze.all_{name}" for name in files)
        assert query(out, "SELECT count(*) FROM gold.content") == query(
            out, f"SELECT count(*) FROM ({entries})"
        )
        assert query(out, "SELECT count(*) FROM gold.person") == [(250_109 + 1,)]
        assert query(
            out,
            "SELECT content_id, parent_id, release_date FROM gold.content WHERE title = 'Planted' ORDER BY 1",
        ) == [(9000001, None, None), (9000002, None, None), (9000003, 9000001, None)]
        assert query(
            out, "SELECT birth_date, death_date, gender FROM gold.person WHERE name = 'Planted'"
        ) == [(None, date(1990, 1, 1), "female")]

    def test_the_only_warnings_are_the_missing_files(self, real):
        assert last_run(real[1])["status"] == "warned"
        assert warnings(real[1]) == ["all_casts.csv", "all_characters.csv", "all_games.csv"]

    def test_unknown_amounts_are_null_and_large_ones_whole(self, real):
        [(smallest, largest)] = query(real[1], "SELECT min(budget), max(revenue) FROM gold.content")
        assert smallest > 0 and largest > 2**31

    def test_every_table_and_column_has_a_comment(self, real):
        ours = "database_name IN ('silver', 'gold') AND schema_name = 'main' AND comment IS NULL"
        assert query(real[1], f"SELECT table_name FROM duckdb_tables() WHERE {ours}") == []
        assert query(real[1], f"SELECT table_name, column_name FROM duckdb_columns() WHERE {ours}") == []

    def test_objects_nest_one_level_and_hold_no_decimal(self, real):
        columns = published_records(real[1])["gold"].columns
        objects = [table for table in columns if table.startswith("business_")]
        assert len(objects) == 7
        for kind in (kind for table in objects for kind in columns[table].values()):
            assert "DECIMAL" not in kind and kind.count("[]") <= 1 and kind.count("STRUCT") <= 1

    def test_each_table_is_a_completed_openlineage_job(self, real):
        assert_every_table_completed(real[1])

    def test_gold_is_traced_to_source_columns(self, real):
        assert_gold_is_traced(real[1])
