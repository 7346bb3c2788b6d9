import atexit

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import assay
from assay.core.workbook import Workbook
from assay.notebook.magic import ConnectionManager


@pytest.fixture
def bare_shell(tmp_path, monkeypatch):
    """IPython in this process, which leaves nothing behind for the next test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setattr(ConnectionManager, "current", None)
    monkeypatch.setattr(ConnectionManager, "connections", {})
    monkeypatch.setattr(Workbook, "opened", None)
    monkeypatch.setattr("assay.notebook.current._on_demand", [])
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    yield shell
    atexit.unregister(shell.atexit_operations)  # each would collect all the garbage again
    InteractiveShell.clear_instance()


@pytest.fixture
def shell(bare_shell, tmp_path):
    """With `%%sql` on a draft of bronze."""
    bare_shell.user_ns["bronze"] = assay.open_layer("bronze", tmp_path)
    return bare_shell
