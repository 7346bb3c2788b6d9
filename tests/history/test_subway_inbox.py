"""The real subway weeks, delivered one at a time."""

import shutil

import pytest

from assay.record import published_records
from support import as_far_as_gold, assay, edit_notebook, last_run, query, real_data


def checksums(out):
    """Of each gold table, whatever the order of its rows."""
    tables = published_records(out)["gold"].columns
    return {name: query(out, f"SELECT count(*), sum(hash(_row)) FROM gold.{name} AS _row") for name in tables}


@pytest.mark.slow
@pytest.mark.lengthy
def test_seven_weeks_through_an_emptied_inbox_give_the_gold_of_all_at_once(tmp_path):
    weeks = sorted(real_data("subway").glob("*.gz"))
    workbook, inbox = as_far_as_gold("subway", tmp_path), tmp_path / "inbox"
    assay("run", workbook, "--source", real_data("subway"), "--out", tmp_path / "at once")
    edit_notebook(workbook / "10_bronze.ipynb", 'file_column="file"', 'file_column="file", history=True')
    inbox.mkdir()
    for week in weeks:
        shutil.copyfile(week, inbox / week.name)
        assert f"New: {week.name}" in assay("run", workbook, "--source", inbox, "--out", tmp_path / "weekly")
        (inbox / week.name).unlink()

    assert len(weeks) == 7 and last_run(tmp_path / "weekly")["status"] == "passed"
    expected = checksums(tmp_path / "at once")
    assert checksums(tmp_path / "weekly") == expected and expected["station_day"][0][0] > 10_000
