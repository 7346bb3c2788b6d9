"""Events, in the file and on a loopback server that answers as Marquez does."""

import json
import os
import socket
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import ModuleType

import pytest
from jsonschema import ValidationError
from openlineage.client import event_v2, facet_v2

from assay.core.workbook import Workbook
from assay.runner.openlineage import event_log, sender
from assay.runner.openlineage.events import FACETS, WorkbookRun, as_namespace
from openlineage_rules import MARQUEZ_NAMESPACE, valid_runs, validate
from support import edit_notebook, last_run, real_data

pytestmark = pytest.mark.slow


@contextmanager
def marquez(answer=lambda event: 201):
    """`answer` gives the status for an event. With no status, it never answers."""
    received, over = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.append((self.path, self.headers["Authorization"], body))
            if (status := answer(body)) is None:
                return over.wait()
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", received
        over.set()
        server.shutdown()


def run_of(shop):
    return WorkbookRun(Workbook.at(shop.root), shop.out, "0b0e1f4e-7c0f-4d0c-9d57-3f1f5f3f9a11", 0)


def test_a_run_is_told_to_the_file_and_the_server_and_so_is_a_failure(shop):
    model = "AS FROM clean_orders"
    comments = "; COMMENT ON TABLE silver.orders IS 'One row per order.';"
    comments += " COMMENT ON COLUMN silver.orders.id IS 'Its id.'"
    edit_notebook(shop.notebooks / "20_silver.ipynb", model, model + comments)
    with marquez() as (address, received):
        settings = {"OPENLINEAGE_URL": f"http://{address}", "OPENLINEAGE_API_KEY": "hunter2", "NO_PROXY": "*"}
        said = shop.run("--source", shop.deliver("1,tea,2", "2,jam,3"), env=os.environ | settings)

    runs = valid_runs(shop.out)
    assert list(runs) == ["shop", "shop.bronze.orders", "shop.silver.quarantine", "shop.silver.orders"]
    assert [request[:2] for request in received] == [("/api/v1/lineage", "Bearer hunter2")] * 8
    assert "OpenLineage" not in said and "hunter2" not in said + (shop.out / "lineage.jsonl").read_text()
    (file,) = runs["shop.bronze.orders"][1]["inputs"]
    assert (file["namespace"], file["name"]) == ("file", str(shop.data / "orders.csv"))
    end = runs["shop.silver.orders"][1]
    assert end["run"]["facets"]["parent"]["run"]["runId"] == last_run(shop.out)["id"]
    assert "TRY_CAST(price AS DOUBLE)" in end["job"]["facets"]["sql"]["query"]
    (bronze,), (output,) = end["inputs"], end["outputs"]
    assert bronze["name"] == runs["shop.bronze.orders"][1]["outputs"][0]["name"] == "bronze.main.orders"
    assert output["outputFacets"]["outputStatistics"]["rowCount"] == 2
    facets = output["facets"]
    assert facets["documentation"]["description"] == "One row per order."
    assert (
        facets["schema"]["fields"][0].items()
        >= {"name": "id", "type": "INTEGER", "description": "Its id."}.items()
    )
    assert [field["field"] for field in facets["columnLineage"]["fields"]["price"]["inputFields"]] == [
        "price"
    ]
    assert [a["success"] for a in facets["dataQualityAssertions"]["assertions"]] == [True, True, False]
    (loaded,) = runs["shop.bronze.orders"][1]["outputs"]
    (edge,) = loaded["facets"]["columnLineage"]["fields"]["price"]["inputFields"]
    assert (edge["name"], edge["field"]) == (file["name"], "price")

    edit_notebook(shop.notebooks / "20_silver.ipynb", "max_value=100", "max_value=2")
    shop.run(expect=1)
    ends = {name: end for name, (_, end) in valid_runs(shop.out).items()}
    assert {name: end["eventType"] for name, end in ends.items()} == dict.fromkeys(
        ["shop", "shop.silver.quarantine", "shop.silver.orders"], "FAIL"
    )
    assert "accepted_range(price)" in ends["shop.silver.orders"]["run"]["facets"]["errorMessage"]["message"]

    edit_notebook(shop.notebooks / "20_silver.ipynb", model, "AS SELECT nothing_such FROM clean_orders")
    shop.run(expect=2)
    assert "nothing_such" in valid_runs(shop.out)["shop.silver.orders"][1]["job"]["facets"]["sql"]["query"]


@pytest.mark.parametrize(("line", "table"), [("1,tea,x", "silver.orders"), ("1,tea,2,3", "bronze.orders")])
def test_a_table_that_fails_at_its_load_or_its_cleansing_has_failed(shop, line, table):
    shop.run("--source", shop.deliver(line, "2,jam,3"), expect=1 if "x" in line else 2)
    assert valid_runs(shop.out)[f"shop.{table}"][1]["eventType"] == "FAIL"


def test_a_table_with_capitals_has_its_count(shop):
    edit_notebook(shop.notebooks / "20_silver.ipynb", "TABLE silver.orders", "TABLE silver.Orders")
    shop.run("--source", shop.deliver("1,tea,2"))
    (output,) = valid_runs(shop.out)["shop.silver.orders"][1]["outputs"]
    assert output["outputFacets"]["outputStatistics"]["rowCount"] == 1


@pytest.mark.parametrize("server", ["refusing", "silent", "dead"])
def test_a_bad_server_costs_one_warning_that_keeps_the_password(shop, monkeypatch, capfd, server):
    monkeypatch.setattr(sender, "PATIENCE", 30 if server == "refusing" else 0.5)
    monkeypatch.setenv("NO_PROXY", "*")
    with marquez(lambda _: 401 if server == "refusing" else None) as (address, _), socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}" if server == "dead" else address
        monkeypatch.setenv("OPENLINEAGE_URL", f"http://ann:hunter2@{address}")
        event_log.EventLog(run_of(shop)).close(None)

    (warning,) = capfd.readouterr().err.splitlines()
    assert warning.startswith("! OpenLineage events were not all sent") and "hunter2" not in warning
    assert ("answered 401" in warning) == (server == "refusing")
    assert list(valid_runs(shop.out)) == ["shop"]


@pytest.mark.parametrize("second", [201, 422, 500])
def test_a_slow_server_gets_every_event_even_after_it_refuses_one(shop, monkeypatch, capfd, second):
    def answer(event):
        time.sleep(0.25)
        return second if event["eventType"] == "OTHER" else 201

    monkeypatch.setattr(sender, "PATIENCE", 2)  # less than all the events take together
    monkeypatch.setenv("NO_PROXY", "*")
    with marquez(answer) as (address, received):
        monkeypatch.setenv("OPENLINEAGE_URL", f"http://{address}")
        log = event_log.EventLog(run := run_of(shop))
        log.emit(run.event(state, 1) for state in ["OTHER", *["RUNNING"] * 8])
        log.close(None)
        assert [event["eventType"] for *_, event in received[-9:]] == [*["RUNNING"] * 8, "COMPLETE"]
    assert ("not all sent: the server answered" in capfd.readouterr().err) == (second != 201)


@pytest.mark.parametrize("place", ["openlineage.yml", ".openlineage/openlineage.yml"])
def test_a_file_of_settings_names_a_server_too(shop, monkeypatch, tmp_path, place):
    monkeypatch.setattr(os, "environ", {"NO_PROXY": "*", "HOME": str(tmp_path)})
    monkeypatch.chdir(tmp_path)
    assert event_log.EventLog(run_of(shop)).sender is None
    with marquez() as (address, received):
        (tmp_path / place).parent.mkdir(exist_ok=True)
        (tmp_path / place).write_text(f"transport:\n  type: http\n  url: http://{address}\n")
        event_log.EventLog(run_of(shop)).close(None)
    assert [event["eventType"] for *_, event in received] == ["START", "COMPLETE"]


def test_each_schema_is_the_one_that_the_client_names(shop):
    modules = [module for module in vars(facet_v2).values() if isinstance(module, ModuleType)]
    for name, edition in FACETS.values():
        (facet,) = {getattr(module, name) for module in modules if hasattr(module, name)}
        assert facet._get_schema().endswith(f"/{edition}/{name}.json#/$defs/{name}")
    assert run_of(shop).event("START", 1)["schemaURL"] == event_v2.RunEvent._get_schema()


def test_each_path_has_a_namespace_of_its_own_that_marquez_takes():
    paths = ["/a b", "/a_b", "/a%20b", "/café", "/cafè", "/数据", "/" + "x" * 2000, "/" + "x" * 2001]
    names = [as_namespace(f"duckdb://{path}/gold.duckdb") for path in paths]
    assert all(map(MARQUEZ_NAMESPACE.fullmatch, names)) and len(set(names)) == len(paths)
    assert names[1] == "duckdb:///a_b/gold.duckdb"


@pytest.mark.parametrize(
    ("right", "wrong"),
    [('"FAIL"', '"DONE"'), ('"runId": "', '"runId": "x'), ("+00:00", ""), ('"message":', '"text":')],
)
def test_the_official_schemas_take_an_event_and_refuse_a_wrong_one(shop, right, wrong):
    real_data("openlineage")
    event = json.dumps(run_of(shop).event("FAIL", 1, "It broke."))
    validate(json.loads(event))
    with pytest.raises(ValidationError):
        validate(json.loads(event.replace(right, wrong)))
