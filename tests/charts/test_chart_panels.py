"""Panels share their x axis, so an empty one must leave it to the others."""

from datetime import date

import pytest

import assay
from assay import charts


@pytest.mark.parametrize("days", [[date(2024, 1, 1), date(2024, 1, 9)], []], ids=["one empty", "all empty"])
def test_the_dates_stay_while_any_panel_has_rows(tmp_path, monkeypatch, days):
    monkeypatch.chdir(tmp_path)
    draft = assay.open_layer("bronze", tmp_path)
    with charts.chart(draft, "days", "A title", x="Day", y="Rows", panels=2) as (top, bottom):
        top.plot(days, range(len(days)))
    assert (len(bottom.get_xticks()) > 0) == bool(days)
    assert [text.get_text() for text in bottom.texts] == ["No rows to draw"]
