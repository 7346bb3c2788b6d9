import pytest
from IPython.core.interactiveshell import InteractiveShell

import assay


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """IPython in this process, with `%%sql` on a draft of bronze."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = InteractiveShell.instance()
    shell.user_ns["bronze"] = assay.open_layer("bronze", tmp_path)
    yield shell
    InteractiveShell.clear_instance()
