"""A long statement's progress is for a person, and stays out of logs."""

import time

import duckdb
import pytest

from assay.core import database
from assay.notebook import progress


@pytest.mark.parametrize("in_terminal", [True, False])
def test_progress_shows_only_in_a_terminal(monkeypatch, capsys, in_terminal):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    with progress.watched(duckdb.connect(), "gold.credit", in_terminal):
        time.sleep(0.2)
    assert ("gold.credit:   0%" in capsys.readouterr().err) == in_terminal


@pytest.mark.parametrize("in_terminal", [True, False])
def test_it_is_measured_only_where_it_shows(in_terminal):
    progress.measure(con := database.open_connection(), in_terminal)
    assert database.one(con, "SELECT current_setting('enable_progress_bar')") == (in_terminal,)
