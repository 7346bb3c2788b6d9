"""The steps in docs/export.md, on a real Trino if `trino-server` is on the PATH."""

import re
import shutil
import socket
import subprocess
import time

import pytest
import requests

from support import ROOT, as_far_as_gold, assay, query

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("trino-server"), reason="trino-server is not on the PATH"),
]
STEPS = (ROOT / "docs" / "export.md").read_text(encoding="utf-8")
SAME_IN_DUCKDB = """
SELECT primary_title, genres, rating.votes, member.name
FROM gold.business_title, unnest("cast") AS members(member)
WHERE member.billing = 1
ORDER BY rating.votes DESC, primary_title, member.name
LIMIT 10"""


def block(holding):
    (found,) = [text for text in re.findall(r"```\w+\n(.*?)```", STEPS, re.S) if holding in text]
    return found


def ask(port, sql):
    answer = requests.post(
        f"http://127.0.0.1:{port}/v1/statement", sql, headers={"X-Trino-User": "me"}
    ).json()
    rows = []
    while "nextUri" in answer:
        answer = requests.get(answer["nextUri"]).json()
        rows += answer.get("data", [])
    assert "error" not in answer, answer["error"]["message"]
    return [tuple(row) for row in rows]


def test_trino_answers_from_nested_columns_as_duckdb_does(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    workbook, out = as_far_as_gold("imdb", tmp_path), tmp_path / "out"
    assay("run", workbook, "--out", out, "-p", "scale", "0.0002")
    assay("export", workbook, "--out", out, "--to", tmp_path / "parquet")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    subprocess.run(
        ["sh", "-ec", block("trino-server start").replace("8080", str(port))], cwd=tmp_path, check=True
    )
    try:
        log, deadline = tmp_path / "trino/data/var/log/server.log", time.monotonic() + 300
        while not log.exists() or "SERVER STARTED" not in log.read_text():
            assert time.monotonic() < deadline, "Trino did not start"
            time.sleep(1)
        statements = block("CREATE SCHEMA").replace("/path/to", str(tmp_path)).split(";")[:-1]
        *_, rows = [ask(port, statement) for statement in statements]
    finally:
        stop = ["sh", "-c", "trino-server stop --etc-dir trino/etc --data-dir trino/data"]
        subprocess.run(stop, cwd=tmp_path, check=True)
    assert len(rows) == 10 and rows == query(out, SAME_IN_DUCKDB)
