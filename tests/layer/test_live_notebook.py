"""What JupyterLab publishes is what Restart and Run All would publish, or publishing is refused."""

import os
import random

import duckdb
import pytest

from live_notebook import LiveNotebook
from support import query

OPEN = """import assay
from assay.checks import *
bronze = assay.open_layer("bronze", "out")"""
PUBLISH = "bronze.publish(accept_changes=True)"


def sql(statement):
    return f"%%sql\n{statement}"


def check(table, rule):
    return f'bronze.check("{table}", expression_is_true("{rule}"))'


STAGED = "CREATE OR REPLACE TEMP VIEW staged AS SELECT range AS id, range % ? AS who FROM range({{size}})"
ORDERS = "CREATE OR REPLACE TABLE bronze.orders AS SELECT *, price(id) + {} AS amount FROM staged"
CHANGES = ["UPDATE bronze.orders SET amount = amount + 1", "DELETE FROM bronze.orders WHERE id = 1"]
TOTALS = "CREATE OR REPLACE TABLE bronze.{} AS SELECT who, {}(amount) AS total FROM bronze.orders GROUP BY 1"
# Each cell with the versions that its author may give it. The first ones pass.
VERSIONS = [
    [f"size = {size}" for size in (6, 8, 9)],
    [sql(f"CREATE OR REPLACE TEMP MACRO price(n) AS n * {rate}") for rate in (2, 3, -1)],
    [sql(STAGED.replace("?", people)) for people in "23"],
    [sql(ORDERS.format(fee)) for fee in (0, 1, 2)],
    [sql(change) for change in CHANGES],
    [check("orders", rule) for rule in ("amount >= 0", "id < 8", "amount < 20")],
    [sql(TOTALS.format(*how)) for how in (("people", "sum"), ("people", "max"), ("buyers", "sum"))],
    [check(*rule) for rule in (("people", "total >= 0"), ("people", "total < 30"), ("buyers", "who < 9"))],
]
SCRATCH = [
    sql("FROM bronze.orders"),
    sql("INSERT INTO bronze.orders VALUES (7, 1, -5)"),
    'bronze.con.execute("UPDATE bronze.orders SET amount = 1")',
    check("orders", "amount >= 0"),
    "size = 4",
]


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    notebook = LiveNotebook(tmp_path_factory.mktemp("live") / "10_bronze.ipynb", [])
    yield notebook
    notebook.stop()


def opened(notebook, folder, cells):
    """Another notebook in the same kernel, which saves starting one."""
    for id in list(notebook.cells):
        notebook.delete(id)
    for source in [OPEN.replace('"out"', repr(str(folder))), *cells, PUBLISH]:
        notebook.insert(len(notebook.cells), source)
    notebook.save()
    assert notebook.run_all() is None
    return notebook


@pytest.fixture
def lab(kernel, tmp_path):
    return opened(kernel, tmp_path, [versions[0] for versions in VERSIONS])


def from_the_top(cells):
    """The tables that plain DuckDB makes of the cells. Each check must hold for them in the end."""
    con, rules, size = duckdb.connect(), [], None
    con.execute("ATTACH ':memory:' AS bronze")
    for source in cells:
        if source.startswith("size"):
            size = source.split()[-1]
        elif source.startswith("%%sql") and source != SCRATCH[0]:  # a mere look stops no publication
            assert size or "{{" not in source
            con.execute(source.removeprefix("%%sql").replace("{{size}}", str(size)))
        elif source.startswith("bronze.con"):
            con.execute(source.split('"')[1])
        elif source.startswith("bronze.check"):
            rules.append(failing := "FROM bronze.{} WHERE NOT ({})".format(*source.split('"')[1:4:2]))
            con.execute(failing)
    assert not [rule for rule in rules if con.execute(rule).fetchall()]
    return tables(lambda sql: con.execute(sql).fetchall())


def tables(ask):
    names = ask(
        "SELECT table_name FROM duckdb_tables() WHERE database_name = 'bronze' AND schema_name = 'main'"
    )
    return {name: ask(f"FROM bronze.{name} ORDER BY ALL") for (name,) in names}


def assert_as_from_the_top(lab, out):
    assert tables(lambda sql: query(out, sql)) == from_the_top(lab.cells.values())


def fiddle(lab, dice, homes):
    """One thing that a person might do. A kernel can know of an edit only once it is run or saved."""
    body = list(lab.cells)[1:-1]
    id, place = dice.choice(body), dice.randint(1, len(body))
    action = dice.choices(
        ["run", "edit", "run below", "scratch", "delete", "move", "revert"], [4, 6, 2, 2, 1, 1, 2]
    )[0]
    if action == "run":
        lab.run(id)
    elif action == "edit":
        lab.cells[id] = dice.choice(homes.get(id, SCRATCH))
        lab.run(id) if dice.random() < 0.8 else lab.save()
    elif action == "run below":
        lab.run(*list(lab.cells)[place - 1 : -1])
    elif action == "scratch":
        lab.run(new := lab.insert(place, dice.choice(SCRATCH)))
        lab.delete(new) if dice.random() < 0.6 else lab.save()
    elif action == "delete" and len(body) > 1:
        lab.delete(id)
    elif action == "move":
        lab.move(id, place)
        lab.save()
    elif action == "revert":
        revert(lab, homes)


def revert(lab, homes):
    """By undoing, which brings cells back under their ids."""
    for id in list(lab.cells)[1:-1]:
        lab.delete(id)
    for place, (id, versions) in enumerate(homes.items(), 1):
        lab.insert(place, versions[0], id)
    lab.save()


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 3))))
def test_whatever_was_done_the_published_layer_is_that_of_a_fresh_run(lab, tmp_path, seed):
    dice = random.Random(seed)
    homes = dict(zip(list(lab.cells)[1:-1], VERSIONS, strict=True))
    for step in range(25):
        if seed % 3 == 2 and step == 12:
            lab.restart()
            lab.run(next(iter(lab.cells)))
        for _ in range(dice.randint(1, 3)):
            fiddle(lab, dice, homes)
        error = lab.publish()
        if error and dice.random() < 0.7:
            lab.save()
            error = lab.run(*lab.advised(lab.publish() or "")) or lab.publish()
        assert not error or error.startswith(("AssayError", "CheckFailed", "Catalog", "Binder")), error
        if not error:
            assert_as_from_the_top(lab, tmp_path)

    revert(lab, homes)
    for _ in range(3):  # it may ask for a save, and a cell that has not run yet may turn out to need others
        assert lab.run(*lab.advised(lab.publish() or "")) is None
        lab.save()
    assert lab.publish() is None
    assert_as_from_the_top(lab, tmp_path)


def test_mending_a_model_runs_all_its_checks_again(kernel, tmp_path):
    model = sql("CREATE OR REPLACE TABLE bronze.t AS SELECT range AS id FROM range(5)")
    lab = opened(kernel, tmp_path, [model, check("t", "id >= 0"), check("t", "id < 9")])
    lab.run(lab.edit("range(5)", "range(20)"))
    assert "id < 9" in lab.run(lab.find("id < 9"))
    lab.run(lab.edit("range(20)", "range(-3, 5)"))
    assert "id >= 0" in lab.publish()


def test_a_star_import_gives_its_names_each_time_that_it_runs(kernel, tmp_path):
    model = sql("CREATE OR REPLACE TABLE bronze.t AS SELECT 2.5 AS id")
    lab = opened(kernel, tmp_path, [model, "from math import *\n" + check("t", "id < 9") + "\nfloor(pi)"])
    for _ in range(2):
        assert lab.run(*lab.cells) is None


def test_a_variable_that_only_python_has_is_not_taken_for_null(kernel, tmp_path):
    model = sql("CREATE OR REPLACE TABLE bronze.t AS FROM range(5) WHERE getvariable('least') IS NULL")
    lab = opened(kernel, tmp_path, ["least = None", model, check("t", "range > getvariable('most') OR true")])
    assert "getvariable('least') would be NULL" in lab.run(lab.edit("= None", "= 2"), lab.find("range(5)"))
    assert "most=most" in lab.run(lab.edit("least = 2", "most = 2"), lab.find("OR true"))


def test_a_failure_outlives_a_scratch_cell_that_repeats_it(lab):
    assert "amount > 5" in lab.run(lab.edit("amount >= 0", "amount > 5"))
    lab.run(scratch := lab.insert(7, check("orders", "amount > 5")))
    lab.delete(scratch)
    assert "amount > 5" in lab.publish()


@pytest.mark.parametrize(("old", "new"), [("+ 0 AS", "+ 1 AS"), ("% 2", "% 3"), ("size = 6", "size = 8")])
def test_a_table_made_from_an_older_one_is_refused_with_the_cells_to_run(lab, tmp_path, old, new):
    lab.run(lab.edit(old, new))
    cells = lab.advised(lab.publish())
    assert lab.find("AS total") in cells
    assert (lab.run(*cells), lab.publish()) == (None, None)
    assert_as_from_the_top(lab, tmp_path)


def test_a_renamed_model_leaves_no_ghost_and_needs_no_flag(lab, tmp_path):
    lab.edit("bronze.people", "bronze.buyers")
    lab.edit('"people"', '"buyers"')
    lab.edit("accept_changes=True", "")
    lab.save()
    assert lab.run(*list(lab.cells)[1:]) is None
    assert set(tables(lambda sql: query(tmp_path, sql))) == {"orders", "buyers"}


def test_after_a_restart_the_advice_is_which_cells_to_run(lab, tmp_path):
    lab.restart()
    lab.run(*list(lab.cells)[:7])
    error = lab.publish()
    assert lab.advised(error) == list(lab.cells)[7:9] and "accept_changes" not in error


def test_either_notebook_of_a_layer_can_be_reworked_alone(tmp_path):
    opening = OPEN.replace('"out"', '"../out"')
    (folder := tmp_path / "notebooks").mkdir()
    cells = [versions[0] for versions in VERSIONS]
    first = LiveNotebook(folder / "10_bronze.ipynb", [opening, *cells[:6], PUBLISH])
    second = LiveNotebook(folder / "15_more.ipynb", [opening, *cells[6:], PUBLISH])
    try:
        assert "has not left its draft" in second.run_all()
        assert first.run_all() is None and "15_more publishes it" in first.said
        assert second.run_all() is None
        for notebook, old, new in (second, "sum(", "max("), (first, "+ 0 AS", "+ 1 AS"):
            notebook.edit(old, new)
            notebook.save()
            assert (notebook.run_all(), second.run_all()) == (None, None)
            published = tables(lambda sql: query(tmp_path / "out", sql))
            assert published == from_the_top([*first.cells.values(), *second.cells.values()])
    finally:
        first.stop()
        second.stop()


def model(value, rows="range(2)"):
    return sql(f"CREATE OR REPLACE TABLE bronze.t AS SELECT DISTINCT {value} AS v FROM {rows}")


REGISTER = """import contextlib
with contextlib.suppress(Exception):
    bronze.con.remove_function("gross")
bronze.con.create_function("gross", {}, ["BIGINT"], "BIGINT")"""
EDITED = {
    "class": ["class Config:\n    rate = 20", model("{{Config.rate}}")],
    "method": ["rate = 20", "class C:\n    def f(self):\n        return rate\nc = C()", model("{{c.f()}}")],
    "dataclass": [
        "from dataclasses import dataclass\n@dataclass\nclass D:\n    rate: int = 20",
        model("{{D().rate}}"),
    ],
    "enum": ["import enum\nclass E(enum.Enum):\n    RATE = 20", model("{{E.RATE.value}}")],
    "keyword": ["def rate(*, r=20):\n    return r", model("{{rate()}}")],
    "cache": ["import functools\n@functools.cache\ndef rate():\n    return 20", model("{{rate()}}")],
    "environment": ["import os\nos.environ['RATE'] = '20'", model("{{os.environ['RATE']}}")],
    "function's global": ["rate = 20", REGISTER.format("lambda n: n * rate"), model("gross(1)")],
    "function": ["def times(n):\n    return n * 20", REGISTER.format("times"), model("gross(1)")],
}


@pytest.mark.parametrize("cells", EDITED.values(), ids=EDITED)
def test_an_edit_of_any_python_behind_a_model_is_noticed(kernel, tmp_path, cells):
    lab = opened(kernel, tmp_path, [*cells, check("t", "v > 0")])
    assert (lab.run(lab.find(cells[0])), lab.publish()) == (None, None)
    lab.run(lab.edit(cells[0], cells[0].replace("20", "25")))
    assert (lab.run(*lab.advised(lab.publish())), lab.publish()) == (None, None)
    assert query(tmp_path, "FROM bronze.t") == [(25,)]


def test_a_model_that_ran_twice_does_not_shift_its_keys(kernel, tmp_path):
    cells = [sql("CREATE OR REPLACE TEMP SEQUENCE s"), model("nextval('s')"), check("t", "v > 0")]
    lab = opened(kernel, tmp_path, cells)
    lab.run(lab.find("nextval"))
    assert (lab.run(*lab.advised(lab.publish())), lab.publish()) == (None, None)
    assert query(tmp_path, "FROM bronze.t ORDER BY v") == [(1,), (2,)]


def test_an_edit_of_where_bare_names_are_found_is_noticed(kernel, tmp_path):
    both = "CREATE OR REPLACE TABLE bronze.iso_countries AS SELECT 1 AS n"
    counting = model("count(*) = 1", "iso_countries")
    cells = [sql(both), sql("USE memory.seeds"), counting, check("t", "true"), check("iso_countries", "true")]
    lab = opened(kernel, tmp_path, cells)
    lab.run(lab.edit("USE memory.seeds", "USE bronze"))
    assert (lab.run(*lab.advised(lab.publish())), lab.publish()) == (None, None)
    assert query(tmp_path, "FROM bronze.t") == [(True,)]


def test_a_setting_from_a_deleted_cell_takes_a_restart(kernel, tmp_path):
    lab = opened(kernel, tmp_path, [model("1 + 1"), check("t", "v > 0")])
    lab.run(scratch := lab.insert(1, sql("SET TimeZone = 'Asia/Tokyo'")))
    lab.delete(scratch)
    lab.run(lab.edit("1 + 1", "1 + 2"))
    lab.save()
    assert "No cell can put the setting timezone back" in lab.publish()
