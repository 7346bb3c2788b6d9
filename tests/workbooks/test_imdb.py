"""The IMDb workbook on real rows."""

import nbformat
import pytest

from assay.core.workbook import Workbook
from assay.record import published_records
from openlineage_rules import assert_every_table_completed, assert_gold_is_traced
from support import assay, copy_project, last_run, nbval, query, real_data


@pytest.fixture(scope="module")
def out(real_build):
    return real_build("imdb")


def test_every_line_of_every_file_is_accounted_for(out):
    accounts = published_records(out)["silver"].accounts
    files = sorted(real_data("imdb").glob("*.tsv"))
    assert len(files) == len(accounts) == 7
    for file in files:
        table, lines = file.stem.replace(".", "_"), file.read_bytes().count(b"\n") - 1
        ((read, kept, dropped),) = query(
            out,
            f"""SELECT (SELECT count(*) FROM bronze.{table}), (SELECT count(*) FROM silver.{table}),
                (SELECT count(*) FROM silver.quarantine WHERE source = '{table}' AND action = 'dropped')""",
        )
        assert lines == read == kept + dropped == accounts[table]["read"]


def test_known_values_reach_gold(out):
    assert query(
        out,
        """SELECT tconst, primary_title, original_title, start_year, runtime_minutes
           FROM gold.title WHERE title_id = 2535470""",
    ) == [("tt2535470", "Wyrmwood: Road of the Dead", "Wyrmwood", 2014, 98)]
    assert query(out, "SELECT average_rating, num_votes FROM gold.title WHERE title_id = 10854062") == [
        (6.0, 33)
    ]


def test_credits_equal_an_independent_reading_of_the_files(out):
    def rows(name):
        lines = (real_data("imdb") / f"{name}.tsv").read_text(encoding="utf-8").splitlines()[1:]
        return [line.split("\t") for line in lines]

    people = {row[0] for row in rows("name.basics")}
    expected = {(title, person, job) for title, _, person, job, *_ in rows("title.principals")}
    for title, *lists in rows("title.crew"):
        for job, ids in zip(["director", "writer"], lists, strict=True):
            expected |= {(title, person, job) for person in ids.split(",")}
    credits = "gold.credit JOIN gold.title USING (title_id) JOIN gold.person USING (person_id)"
    assert sorted(query(out, f"SELECT tconst, nconst, job FROM {credits}")) == sorted(
        credit for credit in expected if credit[1] in people
    )


def test_every_table_and_column_has_a_comment(out):
    ours = "database_name IN ('silver', 'gold') AND schema_name = 'main' AND comment IS NULL"
    assert query(out, f"SELECT table_name FROM duckdb_tables() WHERE {ours}") == []
    assert query(out, f"SELECT table_name, column_name FROM duckdb_columns() WHERE {ours}") == []


def test_the_pages_carry_imdbs_credit(out):
    pages = list(out.glob("report/**/*.html"))
    assert len(pages) > len(last_run(out)["notebooks"])
    assert [page.name for page in pages if "Information courtesy of IMDb" not in page.read_text()] == []


def test_each_table_is_a_completed_openlineage_job(out):
    assert_every_table_completed(out)


def test_gold_is_traced_to_source_columns(out):
    assert_gold_is_traced(out)


def test_the_notebooks_read_nothing_that_keeps_them_from_being_skipped(out):
    assert "Nothing has changed" in assay("run", "--out", out)


def test_outputs_from_real_data_fail_nbval(out, tmp_path):
    notebooks = Workbook.at(copy_project(tmp_path)).notebooks[:2]
    executed = nbformat.read(out / "notebooks" / notebooks[1].name, 4)
    executed.cells = [cell for cell in executed.cells if "injected-parameters" not in cell.metadata.tags]
    nbformat.write(executed, notebooks[1])
    done = nbval(notebooks, tmp_path / "out")
    assert done.returncode == 1 and "Cell outputs differ" in done.stdout
