"""What one run has traced is not traced again by the next, unless it could differ."""

from unittest.mock import Mock

import pytest

import assay
from assay.checks import row_count
from assay.lineage import trace
from assay.record import published_records
from assay.record.column_sources import table_states
from assay.record.column_sources.known import KnownInputs

FIRST = {"pair": "1 AS a, 2 AS b", "macro": "x", "model": "f(a, b) AS one, * FROM bronze.pair"}
EDITS = {
    "pair": "1 AS b, 2 AS a",
    "macro": "y",
    "model": "f(b, a) AS one, * FROM bronze.pair",
}


@pytest.fixture
def build(tmp_path, monkeypatch):
    def build(pair, macro, model):
        layer = assay.open_layer("bronze", tmp_path / "out")
        layer.execute(
            f"CREATE MACRO f(x, y) AS {macro}; CREATE TABLE bronze.pair AS SELECT {pair};"
            f"CREATE TABLE bronze.made (one, two, three) AS SELECT {model}"
        )
        for table in ("pair", "made"):
            layer.check(table, row_count(min_value=1))
        layer.publish()
        return tmp_path / "out"

    monkeypatch.chdir(tmp_path)
    return build


def origins(out, code=None, **options):
    known = code and KnownInputs(out, code, **options)
    graph = trace(published_records(out), known=known)
    found = {name: graph.column("bronze.made", name) for name in graph.columns("bronze.made")}
    if known:
        known.save()
    return found


@pytest.mark.parametrize("edited", EDITS)
def test_an_edit_to_the_model_or_to_what_it_uses_is_traced_anew(build, edited):
    before = origins(build(**FIRST), "1")
    out = build(**FIRST | {edited: EDITS[edited]})
    assert origins(out, "1") == origins(out) != before


def test_only_other_code_or_force_traces_the_same_statements_again(build, monkeypatch):
    before = origins(build(**FIRST), "1")
    monkeypatch.setattr(table_states, "traced", traced := Mock(wraps=table_states.traced))
    out = build(**FIRST)
    assert (origins(out, "1"), traced.call_count) == (before, 0)
    assert (origins(out, "1", reuse=False), traced.call_count) == (before, 2)
    assert (origins(out, "2"), traced.call_count) == (before, 4)
