import pytest
from inbox import Inbox


@pytest.fixture
def inbox(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Inbox(tmp_path)
