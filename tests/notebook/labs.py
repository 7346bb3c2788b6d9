"""Starting JupyterLab as `assay lab` does, and working in it as a person would."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

from playwright.sync_api import expect

from support import command

PATIENCE = 120_000  # milliseconds


@contextmanager
def lab_server(home, *arguments):
    """Yield its address. `home` keeps the settings that it saves."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--port={port}",
        "--IdentityProvider.token=t",
    ]
    private = {name: str(home / name) for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")}
    with (home / "lab.log").open("w") as log:
        server = subprocess.Popen(
            command("lab", *arguments, *options, "--expose-app-in-browser"),
            env=os.environ | private,
            stdout=log,
            stderr=log,
        )
    try:
        while "is running at" not in (said := (home / "lab.log").read_text()):
            assert server.poll() is None, said
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


class Lab:
    def __init__(self, page, address):
        self.page = page
        page.set_default_timeout(PATIENCE)
        page.goto(f"{address}/?token=t")
        self.wait_for_kernel()

    def do(self, name, **arguments):
        """One of Lab's own commands, as from its menu."""
        script = "([name, args]) => jupyterapp.commands.execute(name, args).then(() => 0)"
        self.page.evaluate(script, [name, arguments])

    def wait_for_kernel(self):
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )

    def open(self, path):
        self.do("docmanager:open", path=path)
        self.wait_for_kernel()

    def new_notebook(self, folder):
        self.do("notebook:create-new", cwd=folder, kernelName="python3")
        self.wait_for_kernel()

    def cell(self, text):
        return self.page.locator(".jp-Notebook:visible .jp-CodeCell", has_text=text).first

    @property
    def last_cell(self):
        return self.page.locator(".jp-Notebook:visible .jp-CodeCell").last

    def type(self, source, cell=None):
        """In the place of what the cell has; by default, into the last one."""
        (cell or self.last_cell).locator(".cm-content").click()
        self.page.keyboard.press("Control+a")
        self.page.keyboard.insert_text(source)

    def run(self, source, until, cell=None):
        """Type it, press Shift+Enter, and return the output once it has the text `until`."""
        self.type(source, cell)
        number = self.page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex")
        self.page.keyboard.press("Shift+Enter")
        output = self.page.locator(
            f'.jp-Notebook:visible [data-windowed-list-index="{number}"] .jp-OutputArea'
        )
        expect(output).to_contain_text(until, timeout=PATIENCE)
        return output

    def complete(self):
        """Press Tab, and return what is offered. Lab waits only a second, which a busy machine may miss."""
        offered = self.page.locator(".jp-Completer:visible .jp-Completer-match")
        for _ in range(20):
            self.page.keyboard.press("Tab")
            with suppress(AssertionError):
                expect(offered.first).to_be_visible()
                break
        return offered.all_inner_texts()

    def run_all(self, until):
        self.do("notebook:run-all-cells")
        expect(self.page.locator(".jp-Notebook:visible")).to_contain_text(until, timeout=PATIENCE)
