"""The subway workbook from files to verdict, on the invented sample and on real weeks."""

import csv
import gzip
import json
import re
import shutil
from datetime import date
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import duckdb
import pytest

import socrata
from openlineage_rules import assert_every_table_completed, assert_gold_is_traced
from support import ROOT, as_far_as_gold, assay, edit_notebook, last_run, query, real_data

LAST_WEEK = "turnstile_240323.txt"


def invent(folder, **variables):
    """Write the sample's files. The connection still has the table `truth`, which they were made from."""
    folder.mkdir()
    con = duckdb.connect()
    for name, value in {"folder": str(folder), **variables}.items():
        con.execute(f"SET VARIABLE {name} = ?", [value])
    return con.execute((ROOT / "sql" / "subway" / "sample.sql").read_text(encoding="utf-8"))


def rewrite(path, change):
    """Put each line but the header through `change`, which leaves a line out by returning nothing."""
    opener = partial(gzip.open, compresslevel=1) if path.suffix == ".gz" else open
    with opener(path, "rt", newline="") as file:
        header, *lines = file
    with opener(path, "wt", newline="") as file:
        file.writelines([header, *filter(None, map(change, lines))])


def without(pattern):
    return lambda line: None if re.search(pattern, line) else line


def warnings(out):
    return {
        check["name"]: json.dumps(check) for check in last_run(out)["checks"] if check["status"] != "pass"
    }


def inflated(out, whole):
    """The station-days that have more entries or exits than they have when nothing is missing."""
    days = "SELECT station_id, day, coalesce(entries, 0), coalesce(exits, 0) FROM gold.station_day"
    most = {(station, day): counts for station, day, *counts in query(whole, days)}
    return [
        (station, day)
        for station, day, entries, exits in query(out, days)
        if entries > most[station, day][0] or exits > most[station, day][1]
    ]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Run the workbook as far as gold."""
    workbook = as_far_as_gold("subway", tmp_path_factory.mktemp("project"))
    return lambda source, out, *more, **options: assay(
        "run", workbook, "--source", source, "--out", out, *more, **options
    )


@pytest.fixture
def files(tmp_path):
    invent(tmp_path / "files").close()
    return tmp_path / "files"


@pytest.fixture(scope="module")
def sample(build, tmp_path_factory):
    out = tmp_path_factory.mktemp("sample")
    build("sample", out)
    return out


def test_the_sample_has_every_flaw_and_none_is_worth_a_warning(sample):
    assert last_run(sample)["status"] == "passed"
    conditions = query(sample, "SELECT DISTINCT condition FROM gold.turnstile_health ORDER BY 1")
    assert [name for (name,) in conditions] == ["backward", "gap", "glitch", "jump", "reset", "sound"]
    reasons = query(sample, "SELECT DISTINCT reason FROM silver.quarantine ORDER BY 1")
    assert [why for (why,) in reasons] == [
        "exact duplicate",
        "no turnstile",
        "not a time of day",
        "repeated key",
    ]
    assert query(sample, "SELECT count(*) FROM gold.station WHERE station = 'QUINCE ST'") == [(3,)]
    assert query(sample, "SELECT file, new_faults FROM gold.delivery WHERE is_newest") == [(LAST_WEEK, 1)]


def test_counted_intervals_hold_exactly_the_people_who_were_invented(sample, tmp_path):
    with invent(tmp_path / "files") as con:
        sql = "SELECT concat_ws(' ', control_area, unit, scp), moment, came, went FROM truth"
        truth = {(turnstile, moment): people for turnstile, moment, *people in con.execute(sql).fetchall()}
    intervals = query(
        sample, "SELECT turnstile_id, started_at, ended_at, entries, exits FROM gold.turnstile_interval"
    )
    wrong = [
        (turnstile, end)
        for turnstile, start, end, *counts in intervals
        for count, before, after in zip(counts, truth[turnstile, start], truth[turnstile, end], strict=True)
        if count not in (None, after - before)
    ]
    assert wrong == []
    assert sum(entries is None for *_, entries, _ in intervals) == 5  # two resets, a jump, a dip and its blip


def test_each_table_is_a_completed_openlineage_job(sample):
    assert_every_table_completed(sample)


def test_gold_is_traced_to_source_columns(sample):
    assert_gold_is_traced(sample)


def test_every_table_and_column_has_a_comment(sample):
    ours = "database_name IN ('silver', 'gold') AND schema_name = 'main'"
    no_grain = "coalesce(comment, '') NOT LIKE 'One row per %'"
    assert query(sample, f"SELECT table_name FROM duckdb_tables() WHERE {ours} AND {no_grain}") == []
    assert query(sample, f"SELECT column_name FROM duckdb_columns() WHERE {ours} AND comment IS NULL") == []


def test_the_sample_follows_its_seed_and_scale(tmp_path):
    def made(name, **variables):
        invent(tmp_path / name, **variables).close()
        return (tmp_path / name / LAST_WEEK).read_bytes()

    small = made("small", scale=0.001)
    assert small == made("again", scale=0.001) != made("other", scale=0.001, seed=2)
    assert len(made("larger", scale=0.048)) == pytest.approx(2 * len(small), rel=0.05)


def test_all_that_is_missing_is_named_and_no_day_is_inflated(build, sample, files, tmp_path):
    rewrite(files / "240302.csv.gz", without(","))
    rewrite(files / LAST_WEEK, without(",PTH,|,03/22/2024,"))
    (files / LAST_WEEK).rename(files / "0_sorts_first.txt")
    printed = build(files, tmp_path / "out")
    found = warnings(tmp_path / "out")
    named = {
        "every file has rows": ["240302.csv.gz"],
        "no day is missing": ["2024-02-24", "2024-03-22"],
        "no division is missing from the newest file": ["PTH"],
        "no station has fallen silent": ["QUINCE ST (PATH)"],
    }
    assert found.keys() == named.keys()
    assert [
        (c, w) for c, words in named.items() for w in words if w not in found[c] or w not in printed
    ] == []
    assert inflated(tmp_path / "out", sample) == []


def test_a_file_saved_day_first_is_refused_by_name(build, files, tmp_path):
    rewrite(files / "turnstile_240316.txt", without("03/1[3-5]/"))  # so every date is valid either way
    rewrite(files / "turnstile_240316.txt", partial(re.sub, r"(\d\d)/(\d\d)/", r"\2/\1/"))
    rewrite(files / "turnstile_240224.txt", partial(re.sub, r"(\d\d)/(\d\d)/", r"\2.\1."))
    printed = build(files, tmp_path / "out", expect=1)
    assert re.search(r"saved day first.*\n(.*\n){1,3}.*turnstile_240316.txt", printed)
    assert re.search(r"dates are MM/DD/YYYY.*\n(.*\n){1,3}.*turnstile_240224.txt", printed)
    assert not (tmp_path / "out" / "silver.duckdb").exists()


@pytest.mark.slow
def test_a_week_unlike_the_others_warns(build, files, tmp_path):
    def frozen_at_zero(line):
        return re.sub(r"(REGULAR|RECOVR AUD),\d+,", "MANUAL,0,", line)

    rewrite(files / LAST_WEEK, frozen_at_zero)
    build(files, tmp_path / "out")
    assert warnings(tmp_path / "out").keys() == {
        "known descriptions in the newest file",
        "the newest week's entries are within 30% of earlier weeks",
        "few faults are new",
    }


@pytest.mark.slow
def test_a_ruined_newest_file_cannot_hide_among_good_ones(build, files, tmp_path):
    rewrite(files / LAST_WEEK, lambda line: line.replace(",01:00:00,", ",noon,").replace(",05:00:00,", ",,"))
    assert "invalid rows of the newest file" in build(files, tmp_path / "out", expect=1)


@pytest.mark.slow
def test_an_old_gap_can_be_accepted_and_a_vanished_last_file_is_named(build, files, tmp_path):
    (files / "240302.csv.gz").unlink()
    build(files, tmp_path / "out", "-p", "accept_gaps_until", "2024-03-01")
    assert warnings(tmp_path / "out") == {}
    (files / LAST_WEEK).unlink()
    assert f"assay forget subway {LAST_WEEK}" in build(files, tmp_path / "out", expect=1)
    assay("forget", "subway", LAST_WEEK, "--out", tmp_path / "out")
    build(files, tmp_path / "out")
    assert "2024-03-16" in warnings(tmp_path / "out")["no day has gone since the last run"]


@pytest.mark.slow
def test_an_earlier_file_that_is_cut_short_warns_until_it_is_accepted(build, files, tmp_path):
    rewrite(files / "turnstile_240316.txt", without(",IND,"))
    rewrite(files / LAST_WEEK, without(",03/22/2024,"))
    build(files, tmp_path / "out")
    assert "turnstile_240316.txt" in warnings(tmp_path / "out")["no earlier file is cut short"]
    build(files, tmp_path / "out", "-p", "accept_gaps_until", "2024-03-22")
    assert warnings(tmp_path / "out").keys().isdisjoint(["no earlier file is cut short", "no day is missing"])


@pytest.mark.slow
def test_a_year_is_downloaded_by_its_number(build, files, tmp_path):
    (files / "archive_export.csv").rename(files / "turnstile_2019.csv")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=files)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/"
            build(url, tmp_path / "out", "-p", "year", 2019)
            assert "from 2014 to 2022" in build(url, tmp_path / "out", "-p", "year", 1999, expect=2)
        finally:
            server.shutdown()
    assert query(tmp_path / "out", "SELECT file, days FROM gold.delivery") == [("turnstile_2019.csv", 8)]


@pytest.mark.slow
def test_the_apis_pages_give_the_same_days_as_the_exported_year(build, files, tmp_path):
    with (files / "archive_export.csv").open(newline="") as file:
        _, *rows = csv.reader(file)
    for row in rows:
        row[6] = re.sub(r"(\d\d)/(\d\d)/(\d{4}).*", r"\3-\1-\2T00:00:00.000", row[6])
    header = [
        "c_a",
        "unit",
        "scp",
        "station",
        "line_name",
        "division",
        "date",
        "time",
        "description",
        "entries",
        "exits",
    ]
    workbook = as_far_as_gold("subway", tmp_path / "project")
    with socrata.serving(header, rows) as server:
        server.most = 2000
        edit_notebook(workbook / "00_download.ipynb", "https://data.ny.gov", server.url)
        assay("run", workbook, "--source", "download", "--out", tmp_path / "api", "-p", "year", 2022)
        assert {request["path"] for request in server.requests} == {"/resource/k7j9-jnct.csv"}
        assert len(server.requests) > 3
    build(files / "archive_export.csv", tmp_path / "export")
    days = "FROM gold.station_day ORDER BY ALL"
    assert query(tmp_path / "api", days) == query(tmp_path / "export", days) != []
    assert query(tmp_path / "api", "SELECT count(*) FROM bronze.reading WHERE \"DATE\" LIKE '%T%'") == [
        (len(rows),)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("kept", ["Z000,.*,03/12/2024,", "Z000,R900,00-00-00,.*,03/12/2024,01:"])
def test_every_notebook_runs_on_one_day_and_on_one_row(files, tmp_path, kept):
    week = files / "turnstile_240316.txt"
    rewrite(week, lambda line: line if re.match(kept, line) else None)
    assay("run", "subway", "--source", week, "--out", tmp_path / "out")
    found = warnings(tmp_path / "out")
    assert {"no day is missing", "each file has enough dates to tell month first from day first"} <= set(
        found
    )
    assert (tmp_path / "out" / "report" / "charts" / "ridership.png").exists()


@pytest.mark.slow
def test_the_publishers_cut_file_is_refused_by_file_and_line(build, tmp_path):
    printed = build(real_data("subway_original"), tmp_path, expect=2)
    assert "turnstile_170603.txt, line 13820" in printed


@pytest.mark.slow
def test_the_publishers_file_runs_without_its_last_line(tmp_path):
    whole = (real_data("subway_original") / "turnstile_170603.txt").read_bytes().rpartition(b"\n")[0]
    (tmp_path / "turnstile_170603.txt").write_bytes(whole + b"\n")
    assay("run", "subway", "--source", tmp_path, "--out", tmp_path / "out")
    assert warnings(tmp_path / "out") == {}
    assert query(tmp_path / "out", "SELECT rows, first_day, days, new_faults FROM gold.delivery") == [
        (13_818, date(2017, 5, 27), 7, None)
    ]


@pytest.fixture(scope="module")
def seven_weeks(real_build):
    return real_build("subway")


@pytest.mark.slow
def test_seven_real_weeks_pass_and_agree_with_published_totals(seven_weeks):
    assert last_run(seven_weeks)["status"] == "passed"
    [(entries,)] = query(seven_weeks, "SELECT sum(entries) FROM gold.station_day")
    assert 80e6 < entries < 84e6
    assert query(seven_weeks, "SELECT count(*) FROM gold.station WHERE station = '23 ST'") == [(5,)]
    assert query(seven_weeks, "SELECT count(*) FROM gold.station WHERE station = '14 ST-UNION SQ'") == [(1,)]


REMOVALS = {
    "a week": (
        "240127.csv.gz",
        None,
        ["2024-01-20", "2024-01-26"],
        "day BETWEEN '2024-01-20' AND '2024-01-26'",
    ),
    "a day": ("240217.csv.gz", ",02/14/2024,", ["2024-02-14"], "day = '2024-02-14'"),
    "a division": ("240217.csv.gz", ",PTH,", ["PTH"], "division = 'PTH' AND day >= '2024-02-10'"),
}


@pytest.mark.slow
@pytest.mark.parametrize("removal", REMOVALS)
def test_what_is_removed_from_real_weeks_is_named(build, seven_weeks, tmp_path, removal):
    name, pattern, words, hole = REMOVALS[removal]
    folder, out = tmp_path / "files", tmp_path / "out"
    folder.mkdir()
    for file in real_data("subway").glob("*.gz"):
        if pattern or file.name != name:
            shutil.copyfile(file, folder / file.name)
    if pattern:
        rewrite(folder / name, without(pattern))
    printed = build(folder, out)
    assert last_run(out)["status"] == "warned"
    assert [word for word in words if word not in printed or word not in str(warnings(out))] == []
    assert query(out, f"SELECT DISTINCT entries, coverage FROM gold.station_day WHERE {hole}") == [(None, 0)]
    assert inflated(out, seven_weeks) == []
