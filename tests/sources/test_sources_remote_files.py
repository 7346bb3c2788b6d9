"""The URL of one file, on a loopback web server, and objects on a loopback S3 server."""

import csv
import gzip
import os
import sqlite3
import zipfile
from base64 import b64encode
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

import servers
from assay import AssayError, CheckFailed, open_layer
from assay.checks import row_count
from assay.core import urls
from assay.core.workbook import Workbook
from assay.scaffold.choices import Choices
from assay.scaffold.creating import create
from assay.sources import Layout, Publisher, fetch
from assay.sources.downloads.downloaded_file import DownloadedFile
from assay.sources.downloads.paging import Page
from support import assay, query

ORDERS, MORE = b"id,amount\n1,2.5\n", b"id,amount\n1,2.5\n2,4.5\n"


@pytest.fixture
def web(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("served").mkdir()
    Path("served/my orders.csv").write_bytes(ORDERS)
    os.utime("served/my orders.csv", (1e9, 1e9))
    with servers.web(tmp_path / "served") as server:
        server.orders = f"{server.url}/my%20orders.csv"
        yield server


def get(source, pattern="*orders*.csv", **options):
    """The bytes of each file, by its name."""
    delivery = fetch(source, "out", publisher=Publisher("Shop"), files={"orders": pattern}, **options)
    return {path.name: path.read_bytes() for path in delivery.paths(Path("out"), "orders")}


def stored_source(url):
    create(Path("book").resolve(), url, Choices())
    return Workbook.at(Path("book")).source


def test_a_file_is_asked_for_on_each_run_and_sent_when_it_has_changed(web, capsys):
    assert get(f"{web.orders}?format=csv") == get(None) == {"my orders.csv": ORDERS}
    Path("served/my orders.csv").write_bytes(MORE)
    assert get(None) == {"my orders.csv": MORE}
    assert web.requests == [("/my%20orders.csv?format=csv", None, 200)] * 3
    assert capsys.readouterr().out.count("is unchanged on the server") == 1


def test_an_older_file_in_the_place_of_the_last_is_news(web):
    get(web.orders)
    Path("served/my orders.csv").write_bytes(older := ORDERS.replace(b"2.5", b"1.5"))
    os.utime("served/my orders.csv", (9e8, 9e8))
    assert get(None) == {"my orders.csv": older}


@pytest.mark.parametrize(
    ("name", "body", "message"),
    [
        ("my orders.csv", b"\n<!DOCTYPE html><title>Log in</title>", "a web page, not data"),
        ("orders.zip", b"PK\x03\x04 and no more", "cut short"),
        ("orders.parquet", b"PAR1 and no more", "cut short"),
    ],
)
def test_what_is_no_data_or_not_whole_leaves_the_last_download(web, name, body, message):
    get(web.orders)
    Path("served", name).write_bytes(body)
    with pytest.raises(AssayError, match=message):
        get(f"{web.url}/{name}".replace(" ", "%20"))
    assert [path.read_bytes() for path in Path("out/downloads").rglob("[!.]*.*") if path.is_file()] == [
        ORDERS
    ]


@pytest.mark.parametrize("kind", ["zip", "gz"])
def test_an_archive_is_known_by_its_bytes_where_the_url_has_no_suffix(web, capsys, kind):
    with zipfile.ZipFile("served/download", "w") as archive:
        archive.writestr("orders.csv", MORE)
    if kind == "gz":
        Path("served/download").write_bytes(gzip.compress(MORE))
    stored_source(f"{web.url}/download")
    assert "2 rows of 2 columns" in capsys.readouterr().out


def test_a_token_reaches_the_server_as_it_is(monkeypatch):
    monkeypatch.setenv("TOKEN", "a+b&c/d==")
    query = urls.with_environment("https://example.org/a.csv?token=${TOKEN}&n=1").partition("?")[2]
    assert parse_qsl(query) == [("token", "a+b&c/d=="), ("n", "1")]


def test_history_is_not_lost_to_another_query(web):
    def load(year):
        fetch(f"{web.orders}?year={year}", "out", publisher=Publisher("Shop"), files={"orders": "*.csv"})
        bronze = open_layer("bronze", "out")
        bronze.load("orders", ["id", "amount"], Layout(), history=True)
        bronze.check("orders", row_count())
        bronze.publish()

    load(2023)
    Path("served/my orders.csv").write_bytes(b"id,amount\n7,1\n")
    with pytest.raises(CheckFailed, match="another folder or URL, and lacks 1 of its 1 rows"):
        load(2024)


def test_a_file_that_came_after_the_fetch_is_named(web, capsys):
    get(Path("served").resolve())
    Path("served/orders_2.csv").write_bytes(MORE)
    bronze = open_layer("bronze", "out")
    bronze.load("orders", ["id", "amount"], Layout())
    bronze.check("orders", row_count())
    bronze.publish()
    assert "what has arrived since: orders_2.csv." in capsys.readouterr().out


def test_a_url_is_no_output_folder(web):
    with pytest.raises(AssayError, match="not to s3://"):
        open_layer("bronze", "s3://bucket/out")


def test_a_login_and_a_token_are_not_stored_but_come_from_the_environment(web, monkeypatch, capsys, tmp_path):
    url = web.orders.replace("//", "//ann:hunter2@") + "?id=7&token=hunter2%2B"
    source = stored_source(url)
    login, token = urls.variables(source)
    with pytest.raises(AssayError, match=f"set {login} and {token}"):
        get(source)
    assert get(url) == get(None) == {"my orders.csv": ORDERS}
    assert len(web.requests) == 2 and "Reusing the my orders.csv" in (said := capsys.readouterr().out)

    monkeypatch.setenv(login, "ann:hunter2")
    monkeypatch.setenv(token, "id=7&token=hunter2%2B")
    get(None)
    login = "Basic " + b64encode(b"ann:hunter2").decode()
    assert web.requests[2] == ("/my%20orders.csv?id=7&token=hunter2%2B", login, 200)
    assert b"hunter2" not in said.encode() + servers.everything_in(tmp_path)


def test_no_two_addresses_share_a_variable():
    hosts = ["a.example.org/x.csv", "b.example.org/x.csv", "a.example.org:8443/x.csv", "a.example.org/y.csv"]
    names = [name for host in hosts for name in urls.variables(urls.storable(f"https://u:p@{host}?key=k"))]
    assert len(set(names)) == 8


def test_a_new_version_with_the_same_size_and_date_does_not_pass_for_the_last(tmp_path):
    file, part = (DownloadedFile(tmp_path / name, "") for name in ("orders.csv", "part"))
    states = []
    for body in (b"20", b"20", b"99"):
        part.append([body])
        file.take(part, 1e9)
        states.append(file.state)
    assert states[0] == states[1] != states[2]


def test_a_page_may_have_a_long_field():
    csv.field_size_limit(131_072)
    assert Page.parse(b"id,shape\n1," + b"x" * 200_000 + b"\n").count == 1


def test_a_query_may_say_what_format_the_file_has(web, capsys):
    Path("served/pub").write_text('[{"id": 1}, {"id": 2}]')
    stored_source(f"{web.url}/pub?output=json")
    assert "2 rows of 1 column from pub*.json" in capsys.readouterr().out


@pytest.mark.slow
def test_a_run_asks_with_the_query_of_the_last_good_run_or_of_the_workbook(web):
    def asked(*options, expect=0):
        web.requests.clear()
        assay("run", "book", *options, cwd=".", expect=expect)
        return [path.partition("?")[2] for path, _, _ in web.requests]

    stored, toml = stored_source(f"{web.orders}?year=2024"), Path("book/notebooks/workbook.toml")
    assert asked("--source", f"{web.orders}?year=2024") == ["year=2024"]
    assert "Reusing the my orders.csv" in assay("run", "book", cwd=".") and not asked("--strict", expect=1)
    toml.write_text(toml.read_text().replace(stored, f"{web.orders}?year=2025"))
    assert asked() == asked() == ["year=2025"]
    assert asked("--source", f"{web.orders}?gid=1") == ["gid=1"]
    Path("served/my orders.csv").write_bytes(b"id,amount\n1,oops\n")
    assert asked("--source", f"{web.orders}?gid=2", expect=1) == ["gid=2"]
    Path("served/my orders.csv").write_bytes(MORE)
    assert asked() == ["gid=1"]


@pytest.mark.slow
def test_another_sheet_at_the_same_address_can_be_added_but_not_the_same_one(web):
    stored_source(f"{web.orders}?gid=1")
    assert "already reads" in assay("add", "book", "--source", f"{web.orders}?gid=1", cwd=".", expect=2)
    assay("add", "book", "--source", f"{web.orders}?gid=2", cwd=".")
    web.requests.clear()
    assay("run", "book", cwd=".")
    assert [path[-5:] for path, _, _ in web.requests] == ["gid=1", "gid=2"]
    assert len([*Path("book/build/book/downloads").glob("*/files/*.csv")]) == 2


@pytest.mark.parametrize("query", ["", "?accessType=DOWNLOAD", "?format=csv&key=${SHOP_KEY}"])
def test_a_url_with_nothing_secret_is_stored_whole(web, monkeypatch, query):
    monkeypatch.setenv("SHOP_KEY", "hunter2")
    assert stored_source(web.orders + query) == web.orders + query
    assert web.requests[0][0] == "/my%20orders.csv" + query.replace("${SHOP_KEY}", "hunter2")


def test_a_database_at_a_url_is_read_as_a_database(web, capsys):
    with closing(sqlite3.connect("served/shop.sqlite")) as con:
        con.executescript("CREATE TABLE orders (id INTEGER PRIMARY KEY); INSERT INTO orders VALUES (1)")
    assert list(get(stored_source(f"{web.url}/shop.sqlite"), "orders.parquet")) == ["orders.parquet"]
    assert "orders: 1 row" in capsys.readouterr().out


@pytest.mark.parametrize(("path", "message"), [("/", "names no file"), ("/gone.csv", "404")])
def test_a_url_with_no_file_is_refused_and_leaves_nothing(web, path, message):
    with pytest.raises(AssayError, match=message):
        stored_source(web.url + path)
    assert [path.name for path in Path().iterdir()] == ["served"]


@pytest.fixture(scope="module")
def s3():
    with servers.s3() as client:
        yield client


@pytest.fixture
def bucket(s3, tmp_path, monkeypatch):
    """Puts an object into a new bucket, and returns its URL."""
    monkeypatch.chdir(tmp_path)
    name = f"shop-{len(s3.list_buckets()['Buckets'])}"
    s3.create_bucket(Bucket=name)

    def put(key, body):
        if body is None:
            s3.delete_object(Bucket=name, Key=key)
        else:
            s3.put_object(Bucket=name, Key=key, Body=body)
        return f"s3://{name}/{key}"

    return put


@pytest.mark.slow
def test_a_prefix_is_mirrored_as_a_folder_would_be_read(bucket):
    prefix = bucket("in/orders_1.csv", ORDERS).removesuffix("orders_1.csv")
    for key in ("in/", "in/photo.png", "in/../orders_0.csv", "inner/orders_9.csv"):
        bucket(key, b"")
    assert get(prefix, ignore=[]) == {"orders_1.csv": ORDERS}
    (first,) = Path("out").rglob("*.csv")
    before = first.stat().st_ino
    bucket("in/orders_2.csv", MORE)
    assert get(None, ignore=[]) == {"orders_1.csv": ORDERS, "orders_2.csv": MORE}
    assert first.stat().st_ino == before
    bucket("in/orders_1.csv", None), bucket("in/orders_2.csv", ORDERS)
    assert get(None, ignore=[]) == {"orders_2.csv": ORDERS}
    bucket("in/refunds.csv", ORDERS)
    with pytest.raises(AssayError, match="no table's pattern matches refunds.csv"):
        get(None, ignore=[])


@pytest.mark.slow
def test_a_prefix_may_have_an_empty_object_for_a_folder_and_may_be_emptied(bucket):
    prefix = bucket("in", b"")
    bucket("in/orders.csv", ORDERS)
    assert get(prefix) == {"orders.csv": ORDERS}
    bucket("in", None), bucket("in/orders.csv", None)
    emptied = fetch(prefix, "out", publisher=Publisher("Shop"), files={"t": "*.csv"}, optional=["t"])
    assert emptied.files == []


@pytest.mark.slow
def test_an_object_that_is_emptied_and_deleted_is_no_prefix(bucket):
    assert get(bucket("orders.csv", ORDERS)) == {"orders.csv": ORDERS}
    assert get(bucket("orders.csv", b"")) == {"orders.csv": b""}
    with pytest.raises(AssayError, match="There is no object or prefix"):
        get(bucket("orders.csv", None))


@pytest.mark.slow
def test_a_missing_or_damaged_object_is_refused(bucket):
    url = bucket("orders.csv.gz", gzip.compress(ORDERS)[:-3])
    with pytest.raises(AssayError, match="cut short"):
        get(url)
    with pytest.raises(AssayError, match="There is no object or prefix s3://"):
        get(url + "x")


@pytest.mark.slow
def test_a_workbook_on_s3_reads_each_new_version_and_keeps_no_key(bucket):
    said = assay("new", "book", "--source", bucket("orders.csv", ORDERS), cwd=".")
    Path("book/notebooks/40_profiling.ipynb").unlink()
    said += assay("run", "book", cwd=".")
    bucket("orders.csv", MORE)
    said += assay("run", "book", cwd=".")
    assert query("book/build/book", "SELECT sum(amount) FROM silver.orders") == [(7,)]
    assert b"hunter2" not in said.encode() + servers.everything_in(Path("book"))
