"""A file that comes page by page."""

import csv
from pathlib import Path

import pytest

import socrata
from assay import AssayError
from assay.sources import Paged, Publisher, fetch
from assay.sources.downloads import requesting

HEADER = ["id", "note"]
ROWS = [[str(n), ["plain", 'two\n"lines"', "Zoë, too\n"][n % 3] + str(n)] for n in range(25)]


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(requesting, "PAUSES", (0, 0))
    with socrata.serving(HEADER, ROWS) as server:
        yield server


def get(server, source="download", offset="$offset", **options):
    pages = Paged(f"{server.url}/t.csv?$order=:id", limit="$limit", offset=offset, rows=10)
    files = {"t": "t.csv"}
    delivery = fetch(
        source, "out", publisher=Publisher("Acme"), files=files, downloads={"t.csv": pages}, **options
    )
    with Path("out", delivery.folder, "t.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def offsets(server):
    return [int(request["$offset"]) for request in server.requests]


@pytest.mark.parametrize(("count", "asked"), [(25, [0, 10, 20, 25]), (20, [0, 10, 20]), (0, [0])])
@pytest.mark.parametrize("compresses", [False, True])
def test_pages_are_joined_under_one_header(server, count, asked, compresses):
    server.rows, server.compresses = ROWS[:count], compresses
    assert get(server) == [HEADER, *ROWS[:count]]
    assert offsets(server) == asked


def test_a_short_page_is_not_the_end(server):
    server.most = 7
    assert get(server) == [HEADER, *ROWS]


@pytest.mark.parametrize("quoting", [csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
def test_a_page_cut_at_any_of_its_last_bytes_loses_no_row(server, quoting):
    server.quoting = quoting
    for lost in range(1, 45):
        server.faults, server.modified = [None, slice(-lost)], server.modified + 1
        assert get(server) == [HEADER, *ROWS]


@pytest.mark.parametrize("modified", [1_700_000_000, None])
def test_a_page_that_fails_is_asked_for_again(server, modified):
    server.compresses, server.modified = True, modified
    server.faults = [None, 503, slice(-9), None, 500, 429]
    assert get(server) == [HEADER, *ROWS]
    assert offsets(server) == [0, 10, 10, 10, 20, 20, 20, 25]


@pytest.mark.parametrize(("modified", "goes_on_from"), [(1_700_000_000, 20), (None, 0)])
def test_a_later_run_goes_on_if_the_server_dates_its_data(server, tmp_path, modified, goes_on_from):
    server.faults, server.modified = [None, None, 404], modified
    with pytest.raises(AssayError, match="404"):
        get(server, optional=["t"])
    assert not list(tmp_path.rglob("t.csv"))
    with next(tmp_path.rglob("*.part")).open("a") as part:
        part.write('"20","half a ro')
    assert get(server) == [HEADER, *ROWS]
    assert offsets(server)[3] == goes_on_from


@pytest.mark.parametrize("change", [{"modified": 1_800_000_000}, {"header": ["id", "remark"]}])
def test_data_that_changes_between_pages_starts_again(server, change):
    server.faults = [None, lambda: vars(server).update(change, rows=ROWS[1:])]
    assert get(server) == [server.header, *ROWS[1:]]


def test_unchanged_data_takes_one_request_and_reuse_none(server):
    get(server)
    server.requests.clear()
    assert get(server) == get(server, source=None) == [HEADER, *ROWS]
    assert offsets(server) == [0]
    server.rows, server.modified = ROWS[:3], server.modified + 1
    assert get(server) == [HEADER, *ROWS[:3]]


def test_a_server_that_ignores_the_offset_is_refused(server):
    with pytest.raises(AssayError, match="same page for two offsets"):
        get(server, offset="skip")


def test_a_page_has_rows():
    with pytest.raises(AssayError, match="at least one row"):
        Paged("http://127.0.0.1/", rows=0)
