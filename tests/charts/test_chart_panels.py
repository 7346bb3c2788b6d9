"""Panels share their x axis, so an empty one must leave it to the others."""

from datetime import date

import pytest

from assay import charts


@pytest.mark.parametrize("days", [[date(2024, 1, 1), date(2024, 1, 9)], []], ids=["one empty", "all empty"])
def test_the_dates_stay_while_any_panel_has_rows(tmp_path, monkeypatch, days):
    monkeypatch.setattr(charts, "origin", lambda db: (tmp_path, None))
    with charts.chart(None, "days", "A title", x="Day", y="Rows", panels=2) as (top, bottom):
        top.plot(days, range(len(days)))
    assert (len(bottom.get_xticks()) > 0) == bool(days)
    assert [text.get_text() for text in bottom.texts] == ["No rows to draw"]
    assert (tmp_path / "report" / "charts" / "days.png").exists()
