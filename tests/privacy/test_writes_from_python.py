"""A private value stays private, and gets no invented origin, by whichever call Python stores it."""

import pytest
from test_carried_rows import people, private, publish

import assay
from assay.lineage import trace
from assay.record import published_records

WHO = "SELECT name AS who FROM silver.people"
FILL = "INSERT INTO gold.t FROM passed"
# Each with whether its origin can be known.
WAYS = {
    "register": (lambda con: con.register("passed", con.sql(WHO).df()).execute(FILL), False),
    "register a relation": (lambda con: con.register("passed", con.sql(WHO)).execute(FILL), False),
    "view of a relation": (lambda con: (con.sql(WHO).create_view("passed"), con.execute(FILL)), True),
    "insert_into": (lambda con: con.sql(WHO).insert_into("gold.t"), True),
    "from_df": (lambda con: con.from_df(con.sql(WHO).df()).insert_into("gold.t"), False),
    "append": (
        lambda con: (
            con.execute("CREATE TEMP TABLE passed (who TEXT)")
            .append("passed", con.sql(WHO).df())
            .execute(FILL)
        ),
        False,
    ),
}


@pytest.mark.parametrize(("write", "is_traced"), WAYS.values(), ids=WAYS)
def test_each_call_of_the_connection(tmp_path, monkeypatch, write, is_traced):
    monkeypatch.chdir(tmp_path)
    people(out := tmp_path / "out", "id, name", "name")
    gold = assay.open_layer("gold", out)
    gold.execute("CREATE TABLE gold.t (who TEXT)")
    write(gold.con)
    publish(gold)
    assert private(out) == {"t.who"}
    origin = trace(published_records(out)).column("gold.t", "who")
    assert (origin.parents, bool(origin.untraced)) == ([("silver.people", "name")] * is_traced, not is_traced)
