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


def test_rows_on_a_second_scale_are_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with charts.chart(assay.open_layer("bronze", tmp_path), "twin", "A title", x="Day", y="Rows") as axes:
        axes.twinx().plot([1, 2])
    assert not axes.texts


@pytest.mark.parametrize(("values", "label"), [([1, 50_000], "10,000"), ([2000, 6000], "3,000")])
def test_a_log_scale_has_plain_numbers(tmp_path, monkeypatch, values, label):
    monkeypatch.chdir(tmp_path)
    with charts.chart(assay.open_layer("bronze", tmp_path), "log", "A title", x="Day", y="Rows") as axes:
        axes.semilogy(values)
    labels = [text.get_text() for text in axes.get_yticklabels(which="both")]
    assert label in labels and "$" not in "".join(labels)
