"""Optional files: an empty table and one warning, however many checks lie downstream."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import assay
from assay import AssayError, CheckFailed
from assay.checks import at_least_one, each, equal_rowcount, equality, relationships, unique
from assay.core.options import Options
from assay.lineage import trace
from assay.privacy import Mask
from assay.record import published_records
from assay.report.row_flow import flows
from assay.sources import Layout, Publisher, fetch

FILES = {"films": "films.csv", "tags": "tags.csv"}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    deliver("in", "films")


def deliver(folder, *tables):
    Path(folder).mkdir(exist_ok=True)
    for table in tables:
        Path(folder, FILES[table]).write_text("id\n1\n")


def get(source, optional=("tags",)):
    downloads = dict.fromkeys(FILES.values(), "unused")
    return fetch(
        source, "out", publisher=Publisher("Acme"), files=FILES, optional=optional, downloads=downloads
    )


def build(source):
    """Publish bronze, and return a draft of silver."""
    get(source)
    bronze = assay.open_layer("bronze", "out")
    for table in FILES:
        bronze.load(table, ["id"], Layout())
        bronze.check(table, at_least_one("id"))
    bronze.publish()
    silver = assay.open_layer("silver", "out")
    for table in FILES:
        silver.execute(
            f"CREATE TEMP VIEW staged_{table} AS SELECT id, raw AS original FROM bronze.{table} raw"
        )
        silver.cleanse(table, key="id")
        silver.execute(f"CREATE TABLE silver.{table} AS FROM clean_{table}")
        silver.check(table, unique("id"))
    return silver


def test_one_warning_names_the_file_and_idle_checks_are_not_passed():
    build("in").publish()
    gold = assay.open_layer("gold", "out")
    gold.execute("CREATE TABLE gold.tag AS FROM silver.tags")
    gold.execute(
        "CREATE TABLE gold.film AS SELECT id, (SELECT list(id) FROM gold.tag) AS tags FROM silver.films"
    )
    gold.check("tag", unique("id"))
    gold.check("film", unique("id"), relationships(each("tags"), to="tag", field="id"))
    gold.publish()

    records = published_records(Path("out"))
    checks = [check for record in records.values() for check in record.checks]
    [warning] = [check for check in checks if check["status"] != "pass"]
    assert (warning["status"], warning["table"]) == ("warn", "bronze.tags")
    assert "tags.csv is missing from the folder in" in warning["detail"]
    assert all(check["examined"] for check in checks)
    assert records["gold"].starved == dict.fromkeys(["bronze.tags", "silver.tags", "gold.tag"], "tags.csv")
    assert trace(records).column("gold.tag", "id").sources == [("tags.csv (missing)", "id")]
    shown = flows(assay.connect("out"), records, Mask(Path("out")))
    assert [flow.files for flow in shown] == [["films.csv"], ["tags.csv (missing)"]]


def test_a_table_that_is_empty_for_another_reason_still_warns():
    silver = build("in")
    silver.execute("CREATE TEMP VIEW everything AS FROM silver.films UNION ALL FROM silver.tags")
    silver.execute("CREATE TABLE silver.none AS FROM everything WHERE id = 'x'")
    assert [result.status for result in silver.check("none", unique("id"))] == ["empty"]


def test_a_real_failure_is_not_excused():
    with pytest.raises(CheckFailed):
        build("in").check("tags", equal_rowcount("films"))


def test_strict_wants_every_file(monkeypatch):
    monkeypatch.setattr(Options, "current", lambda: Options(strict=True))
    with pytest.raises(CheckFailed, match="tags.csv"):
        build("in")


def test_a_file_may_be_missing_from_another_copy_but_not_vanish_from_this_one():
    deliver("full", "films", "tags")
    build("full").publish()
    Path("full/tags.csv").unlink()
    with pytest.raises(CheckFailed, match="not emptied or halved"):
        build("full")
    build("in").publish()
    assert published_records(Path("out"))["silver"].rows["tags"] == 0


def test_required_files_and_misspelt_tables_are_refused():
    with pytest.raises(AssayError, match="Missing from the folder in: tags.csv"):
        get("in", optional=["films"])
    with pytest.raises(AssayError, match="not 'tag'.*tags"):
        get("in", optional=["tag"])


@pytest.fixture
def server(tmp_path, monkeypatch):
    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            self.server.requests.append(self.path)
            status = self.server.statuses.get(self.path)
            self.send_error(status) if status else super().do_GET()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "in")) as server:
        server.requests, server.statuses, server.url = [], {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_404_is_remembered_until_the_server_is_asked_again(server):
    assert get(server.url).missing == {"tags": "tags.csv"}
    deliver("in", "tags")
    assert get(None).missing == {"tags": "tags.csv"} and len(server.requests) == 2
    assert get(server.url).missing == get(None).missing == {}
    Path("in/tags.csv").unlink()
    assert get(server.url).missing == get(None).missing == {"tags": "tags.csv"}


@pytest.mark.parametrize("status", [403, 404, 410])
def test_an_optional_file_that_the_server_does_not_give_is_missing(server, status, capsys):
    server.statuses["/tags.csv"] = status
    build(server.url)
    checks = published_records(Path("out"))["bronze"].checks
    assert ["tags.csv" in check["detail"] for check in checks if check["status"] == "warn"] == [True]
    assert f"tags.csv counts as missing: the server answered {status}" in capsys.readouterr().err
    with pytest.raises(AssayError, match=f"tags.csv could not be downloaded.*{status}"):
        get(server.url, optional=["films"])


def test_no_other_refusal_of_an_optional_file_is_forgiven(server):
    server.statuses["/tags.csv"] = 401
    with pytest.raises(AssayError, match="tags.csv could not be downloaded.*401"):
        get(server.url)


def test_a_missing_file_does_not_excuse_a_table_that_it_did_not_empty():
    silver = build("in")
    joined = "silver.films LEFT JOIN silver.tags USING (id)"
    silver.execute(f"CREATE TABLE silver.t AS SELECT id, 1 AS tags FROM {joined} LIMIT 0")
    with pytest.raises(CheckFailed):
        silver.check("t", at_least_one("id"))


def test_a_subquery_of_the_missing_table_excuses_nothing():
    silver = build("in")
    silver.execute(
        "CREATE TABLE silver.t AS FROM silver.films WHERE id = 'typo' AND id NOT IN (FROM silver.tags)"
    )
    with pytest.raises(CheckFailed):
        silver.check("t", at_least_one("id"))


def test_a_table_that_must_equal_the_missing_one_may_be_empty_too():
    silver = build("in")
    silver.execute("CREATE TEMP VIEW unpacked AS SELECT unnest([]::VARCHAR[]) AS id FROM silver.films")
    assert silver.check("unpacked", equality("tags")) == []


def test_a_file_that_is_left_out_is_not_read_although_it_is_there():
    deliver("in", "tags")
    fetch("in", "out", publisher=Publisher("Acme"), files=FILES, left_out=["tags"])
    bronze = assay.open_layer("bronze", "out")
    bronze.load("tags", ["id"], Layout())
    assert bronze.con.sql("FROM bronze.tags").fetchall() == []
    assert "tags.csv was left out on request" in bronze.record.loads["tags"]["warnings"][0]["detail"]
