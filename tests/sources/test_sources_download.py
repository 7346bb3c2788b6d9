"""Downloads, against a loopback server that misbehaves on request."""

import gzip
import random
import threading
import zlib
from base64 import b64encode
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from assay import AssayError
from assay.core.options import Options
from assay.sources import Publisher, fetch
from assay.sources.downloads import download, requesting
from assay.sources.files import archives

NAME = "t.csv.gz"
OLD, NEW = (gzip.compress(random.Random(seed).randbytes(300_000)) for seed in (1, 2))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, asked = self.server, self.headers
        server.requests.append({"path": self.path, **asked})
        fault = server.faults.pop(0) if server.faults else None
        body, modified = server.body, formatdate(server.modified, usegmt=True)
        status, headers = 200, {"Last-Modified": modified, **server.headers}
        if fault == "silence":
            return server.finished.wait()
        if isinstance(fault, int):
            status, body = fault, b"sorry"
        elif asked["If-Modified-Since"] == modified:
            status, body = 304, b""
        elif asked["Range"] and server.resumes(asked["If-Range"], modified):
            start = int(asked["Range"].removeprefix("bytes=").rstrip("-"))
            rest, total = body[start:][: server.longest_range], len(body) if server.states_length else "*"
            span = f"{start}-{start + len(rest) - 1}" if rest else "*"
            headers["Content-Range"] = f"bytes {span}/{total if rest else len(body)}"
            status, body = server.range_status if rest else 416, rest
        if fault in ("cut", "cut quietly"):
            body = body[: len(body) // 2]
        if fault == "too much":
            body += b"more"
        if fault != "cut quietly" and (server.states_length or status != 200):
            headers["Content-Length"] = len(body)
        elif fault == "drop":  # a chunk that stops early
            headers["Transfer-Encoding"], body = "chunked", b"%x\r\n%s" % (99_999, body)
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if fault == "drop and change":
            server.body, server.modified = NEW, server.modified + 86400
        self.wfile.write(body[: len(body) // 3] if str(fault).startswith("drop") else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(requesting, "PAUSES", (0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.modified, server.headers = OLD, 1_700_000_000, {}
        server.faults, server.requests, server.finished = [], [], threading.Event()
        server.resumes = lambda wanted, present: wanted == present
        server.longest_range, server.states_length, server.range_status = None, True, 206
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.finished.set()
        server.shutdown()


def get(source, url="unused", name=NAME):
    publisher = Publisher("Acme", licence="CC0", credit="By Acme.")
    return fetch(source, "out", publisher=publisher, files={"t": "t.csv"}, downloads={name: url})


def held(folder, name=NAME):
    return [path.read_bytes() for path in folder.rglob(name)]


def test_download_is_recorded_with_the_servers_date(server, tmp_path):
    source = get("download", f"{server.url}/rows?year=1").provenance()
    assert held(tmp_path) == [OLD]
    assert server.requests[0]["path"] == "/rows?year=1"
    assert source == {
        "missing": {},
        "location": "download",
        "label": "Acme",
        "invented": False,
        "publisher": "Acme",
        "licence": "CC0",
        "credit": "By Acme.",
        "date": "2023-11-14",
        "files": [
            {
                "table": "t",
                "name": NAME,
                "size": len(OLD),
                "date": "2023-11-14T22:13:20+00:00",
                "origin": f"{server.url}/rows",
            }
        ],
    }


def test_dropped_connections_resume_for_as_long_as_they_advance(server, tmp_path):
    server.faults = ["drop"] * 4
    get(server.url)
    assert held(tmp_path) == [OLD]
    assert server.requests[1]["Range"] == f"bytes={len(OLD) // 3}-"
    assert not held(tmp_path, "*.part")


def test_a_later_run_resumes_what_an_earlier_one_left(server, tmp_path):
    server.faults = ["drop", 503, 503]
    with pytest.raises(AssayError, match="503"):
        get(server.url)
    assert not held(tmp_path)
    get(server.url)
    assert "Range" in server.requests[-1]
    assert held(tmp_path) == [OLD]


@pytest.mark.parametrize("resumes", [str.__eq__, lambda *_: True, lambda *_: False])
def test_file_that_changes_midway_starts_again(server, tmp_path, resumes):
    server.faults, server.resumes = ["drop and change"], resumes
    get(server.url)
    assert held(tmp_path) == [NEW]


def test_a_file_whose_end_was_not_marked_is_fetched_again(server, tmp_path):
    server.faults, server.headers = ["cut quietly"], {"ETag": '"1"'}
    get(server.url, name="t.csv")
    get(server.url, name="t.csv")
    assert held(tmp_path, "t.csv") == [OLD] and "If-None-Match" not in server.requests[1]


def test_refused_range_starts_again(server, tmp_path):
    server.faults = ["drop", 416]
    get(server.url)
    assert held(tmp_path) == [OLD]


@pytest.mark.parametrize("states_length", [True, False])
@pytest.mark.parametrize("status", [206, 200])
def test_ranges_shorter_than_the_rest_are_followed_to_the_end(server, tmp_path, states_length, status):
    server.faults, server.longest_range = ["drop"], 40_000
    server.states_length, server.range_status = states_length, status
    get(server.url, name="t.csv")  # no checksum would give it away
    assert held(tmp_path, "t.csv") == [OLD]
    assert all("Range" in request for request in server.requests[1:]) and len(server.requests) > 5


@pytest.mark.parametrize("fault", ["cut", "cut quietly", "too much"])
def test_a_range_that_is_not_as_long_as_it_says_is_not_the_end(server, tmp_path, fault):
    server.faults = ["drop", fault]
    get(server.url, name="t.csv")
    assert held(tmp_path, "t.csv") == [OLD]


def test_a_file_of_another_length_under_the_same_date_is_not_spliced(server, tmp_path):
    server.faults = ["drop", 404]
    with pytest.raises(AssayError):
        get(server.url, name="t.csv")
    server.body = NEW + b"longer"
    get(server.url, name="t.csv")
    assert held(tmp_path, "t.csv") == [server.body]


@pytest.fixture
def whole_part(server, tmp_path, monkeypatch):
    """What a run leaves if it is stopped while it verifies the archive."""

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(archives, "verify", interrupt)
        get(server.url)
    return next(tmp_path.rglob("*.part"))


@pytest.mark.parametrize("knows_ranges", [True, False])
def test_a_complete_part_is_verified_and_not_fetched_again(server, whole_part, tmp_path, knows_ranges):
    server.body, server.resumes = bytes(len(OLD)), lambda *_: knows_ranges
    get(server.url)
    assert held(tmp_path) == [OLD] and len(server.requests) == 2


def test_a_complete_part_that_is_damaged_is_fetched_again(server, whole_part, tmp_path):
    whole_part.write_bytes(OLD[:-8] + bytes(8))
    get(server.url)
    assert held(tmp_path) == [OLD]


@pytest.mark.parametrize("resumes", [str.__eq__, lambda *_: True])
def test_a_complete_part_of_an_older_file_is_fetched_again(server, whole_part, tmp_path, resumes):
    server.body, server.modified, server.resumes = NEW, server.modified + 1, resumes
    get(server.url)
    assert held(tmp_path) == [NEW]


def test_only_a_changed_file_is_sent_again(server, tmp_path, capsys):
    first = get(server.url)
    assert get(server.url) == first
    assert "unchanged on the server" in capsys.readouterr().out
    server.body, server.modified = NEW, server.modified + 86400
    assert get(server.url).provenance()["date"] == "2023-11-15"
    assert held(tmp_path) == [NEW]


def test_a_date_alone_does_not_show_that_an_encoded_file_is_unchanged(server, tmp_path):
    server.headers = {"Content-Encoding": "gzip"}
    for server.body in (OLD, NEW):
        get(server.url, name="t.csv")
    assert held(tmp_path, "t.csv") == [gzip.decompress(NEW)]


def test_file_edited_on_disk_is_downloaded_again(server, tmp_path):
    get(server.url)
    next(tmp_path.rglob(NAME)).write_bytes(b"edited")
    get(None)
    assert held(tmp_path) == [OLD]


def test_reuse_asks_nothing_and_tells_the_age(server, monkeypatch, capsys):
    first = get(server.url)
    assert get(None) == first
    later = download.time.time() + 3.5 * 86400
    monkeypatch.setattr(download.time, "time", lambda: later)
    monkeypatch.setenv(*Options(reuse_downloads=True).environment().popitem())
    assert get(server.url) == first
    assert len(server.requests) == 1
    assert "1 file downloaded 3 days ago" in capsys.readouterr().out


def test_one_origins_file_is_not_taken_for_anothers(server, tmp_path, monkeypatch):
    monkeypatch.setenv(*Options(reuse_downloads=True).environment().popitem())
    get(f"{server.url}/a")
    get("download", f"{server.url}/rows?year=1")
    server.body = NEW
    for delivery in get(f"{server.url}/b"), get("download", f"{server.url}/rows?year=2"):
        assert delivery.paths(tmp_path / "out", "t")[0].read_bytes() == NEW


@pytest.mark.parametrize(("status", "tries"), [(404, 1), (403, 1), (500, 3)])
def test_error_status_stops_the_fetch(server, tmp_path, status, tries):
    server.faults = [status] * 9
    with pytest.raises(
        AssayError, match=f"{NAME} could not be downloaded from {server.url}.* {status}"
    ) as refusal:
        get(server.url)
    assert refusal.type is AssayError  # the terminal would show another type's name
    assert len(server.requests) == tries
    assert not held(tmp_path) and not held(tmp_path, "source.json")


def test_passing_error_is_tried_again(server, tmp_path):
    server.faults = [500, 429]
    get(server.url)
    assert held(tmp_path) == [OLD]


@pytest.mark.parametrize(
    ("status", "asked", "waited"),
    [
        (429, "7", 7),
        (403, "7", 7),
        (503, formatdate(1_700_000_090, usegmt=True), 90),
        (503, formatdate(1_600_000_000, usegmt=True), 0),
        (503, "soon", 0),
    ],
)
def test_retry_after_is_waited_for(server, tmp_path, monkeypatch, status, asked, waited):
    monkeypatch.setattr(requesting, "time", SimpleNamespace(sleep=(pauses := []).append))
    server.faults = [status]
    server.headers = {"Retry-After": asked, "Date": formatdate(1_700_000_000, usegmt=True)}
    get(server.url)
    assert (pauses, held(tmp_path)) == ([waited], [OLD])


def test_a_long_retry_after_stops_the_fetch_at_once(server):
    server.faults, server.headers = [429], {"Retry-After": "3600"}
    with pytest.raises(AssayError, match="429 Too Many Requests, and asks to wait 3,600 s"):
        get(server.url)
    assert len(server.requests) == 1


def test_silent_server_times_out(server, monkeypatch):
    monkeypatch.setattr(requesting, "TIMEOUT", (0.05, 0.05))
    server.faults = ["silence"] * 3
    with pytest.raises(AssayError, match="did not answer in time, after 3 tries"):
        get(server.url)


@pytest.mark.parametrize(
    ("body", "message"),
    [(NEW[:-8] + bytes(8), "damaged"), (NEW[:999], "cut short"), (b"<html>", "a web page"), (b"", "empty")],
    ids=["checksum", "cut", "web page", "empty"],
)
def test_bad_archive_does_not_replace_the_good_one(server, tmp_path, body, message):
    get(server.url)
    server.body, server.modified = body, server.modified + 1
    with pytest.raises(AssayError, match=message):
        get(server.url)
    assert held(tmp_path) == [OLD]
    assert not held(tmp_path, "*.part")


@pytest.mark.parametrize(
    ("name", "expected"), [(NAME, OLD), ("t.csv", gzip.decompress(OLD))], ids=["gz", "csv"]
)
def test_content_encoding_leaves_the_file_as_its_name_says(server, tmp_path, name, expected):
    server.headers = {"Content-Encoding": "gzip"}
    get(server.url, name=name)
    assert held(tmp_path, name) == [expected]


@pytest.mark.parametrize("fault", ["cut", "cut quietly"])
@pytest.mark.parametrize(
    ("encoding", "body"),
    [("gzip", OLD), ("gzip", gzip.compress(b"") + OLD), ("deflate", zlib.compress(gzip.decompress(OLD)))],
    ids=["gzip", "two members", "deflate"],
)
def test_a_cut_encoded_body_is_never_taken_for_the_file(server, tmp_path, fault, encoding, body):
    server.body, server.headers, server.faults = body, {"Content-Encoding": encoding}, [fault] * 4
    with pytest.raises(AssayError, match="cut short, after 3 tries"):
        get(server.url, name="t.csv")
    assert not held(tmp_path, "t.csv")
    get(server.url, name="t.csv")
    assert held(tmp_path, "t.csv") == [gzip.decompress(OLD)]


@pytest.mark.parametrize(("encoding", "message"), [("gzip", "damaged"), ("br", "the encoding br")])
def test_a_body_that_cannot_be_decoded_is_refused(server, encoding, message):
    server.body, server.headers = OLD[:-8] + bytes(8), {"Content-Encoding": encoding}
    with pytest.raises(AssayError, match=message):
        get(server.url, name="t.csv")


def test_credentials_reach_the_server_and_nothing_else(server, tmp_path, capsys):
    url = server.url.replace("//", "//ann:s3cret%2F@") + "/dumps/?token=s3cret"
    server.faults = [404, 500, "drop"]
    with pytest.raises(AssayError) as refusal:
        get(url)
    delivery = get(url)
    assert server.requests[-1]["Authorization"] == "Basic " + b64encode(b"ann:s3cret/").decode()
    assert server.requests[-1]["path"] == f"/dumps/{NAME}?token=s3cret"
    assert delivery.location == f"{server.url}/dumps"
    assert get(None) == delivery
    written = [(path, path.read_bytes()) for path in tmp_path.rglob("*") if path.is_file()]
    assert "s3cret" not in repr([refusal.value, delivery, capsys.readouterr(), written])


@pytest.mark.parametrize("url", ["http://ann:s3cret/x@127.0.0.1/", "ftp://ann:s3cret@127.0.0.1/", "http://"])
def test_bad_address_is_refused_without_being_shown(server, url):
    with pytest.raises(AssayError, match="not a valid http") as refusal:
        get(url)
    assert "s3cret" not in str(refusal.value)
