"""JupyterLab in a browser, as `assay lab` starts it."""

import os
import socket
import subprocess

import pytest
import requests
from playwright.sync_api import expect

from browsing import browser_page
from support import command, query

pytestmark = pytest.mark.slow


@pytest.fixture
def lab(shop, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--port={port}",
        "--IdentityProvider.token=t",
    ]
    private = {
        name: str(tmp_path / name) for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
    }
    arguments = command("lab", shop.root, "--out", shop.out, *options, "--expose-app-in-browser")
    with subprocess.Popen(arguments, env=os.environ | private, stderr=subprocess.PIPE, text=True) as server:
        assert any("is running at" in line for line in server.stderr)
        yield f"http://127.0.0.1:{port}"
        server.terminate()
        server.communicate()


def run_all(page, until):
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
    )
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    expect(page.locator(".jp-Notebook:visible")).to_contain_text(until)


def test_notebooks_publish_from_lab_twice_over_and_never_block_a_run(shop, lab):
    build = "SELECT value FROM silver._assay.record WHERE field = 'build_id'"
    with browser_page(lab) as (page, troubles):
        page.set_default_timeout(120_000)
        page.set_viewport_size({"width": 1280, "height": 3000})  # Lab draws only the cells in view
        page.goto(f"{lab}/?token=t")
        run_all(page, "Published bronze")
        silver = "{path: 'notebooks/20_silver.ipynb'}"
        page.evaluate(f"jupyterapp.commands.execute('docmanager:open', {silver}).then(() => 0)")
        run_all(page, "Published silver")
        rows, from_lab = shop.orders(), query(shop.out, build)

        shop.run("--force")
        headless = query(shop.out, build)
        run_all(page, "Published silver")

        assert len({*from_lab, *headless, *query(shop.out, build)}) == 3
        assert shop.orders() == rows and len(rows) == 3
        assert [trouble for trouble in troubles if not trouble.startswith("console")] == []
    session = requests.Session()
    session.trust_env = False
    assert session.get(f"{lab}/lab/api/news?token=t", timeout=30).json() == {"news": []}
