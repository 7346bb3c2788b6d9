"""What `run_model` does with the rows that it is given."""

import sqlite3
import sys
from datetime import datetime

import duckdb
import pytest

from assay import AssayError
from assay.testing import run_model
from support import write_notebook

MERGE = "MERGE INTO gold.t USING silver.t AS a ON gold.t.id = a.id WHEN MATCHED THEN UPDATE"
OLD = [{"id": 1, "v": "old"}, {"id": 9, "v": "old"}]
NEW = [{"id": 1, "v": "new"}, {"id": 2, "v": "new"}]


def as_cell(code):
    return code if code.startswith("gold.") else f"%%sql\n{code}"


def workbook(folder, *gold):
    (folder / "workbook.toml").write_text('name = "shop"')
    silver = ["CREATE TABLE silver.t (id INT, v TEXT)", "INSERT INTO silver.t VALUES (0, 'unknown')"]
    gold = ["CREATE TABLE IF NOT EXISTS gold.t (id INT PRIMARY KEY, v TEXT)", *gold]
    gold.append("CREATE OR REPLACE TABLE gold.copy AS FROM gold.t")
    for name, layer, cells in (("20_silver", "silver", silver), ("30_gold", "gold", gold)):
        opening = f"import assay\n{layer} = assay.open_layer('{layer}', None, keep={layer == 'gold'})"
        write_notebook(folder / f"{name}.ipynb", "out = None", opening, *map(as_cell, cells))
    return folder


@pytest.mark.parametrize("model", ["gold.t", "gold.copy"])
@pytest.mark.parametrize(
    "change",
    [
        f"{MERGE} WHEN NOT MATCHED THEN INSERT",
        "INSERT OR REPLACE INTO gold.t FROM silver.t; CREATE TABLE IF NOT EXISTS gold.t (id INT)",
    ],
)
def test_a_kept_table_starts_from_its_given_rows(tmp_path, model, change):
    assert run_model(workbook(tmp_path, change), model, {"gold.t": OLD, "silver.t": NEW}) == [*NEW, OLD[1]]


def test_a_table_that_is_only_an_input_holds_just_its_given_rows(tmp_path):
    book = workbook(tmp_path, f"{MERGE} WHEN NOT MATCHED BY SOURCE THEN DELETE")
    assert run_model(book, "gold.copy", {"gold.t": OLD}) == OLD
    assert run_model(book, "gold.t", {"gold.t": OLD}) == []


def test_a_given_table_may_have_a_capital_that_duckdb_does_not_fold(tmp_path):
    book = workbook(
        tmp_path, "CREATE TABLE gold.Übersicht AS FROM gold.t; CREATE TABLE gold.u AS FROM gold.Übersicht"
    )
    assert run_model(book, "gold.u", {"gold.Übersicht": NEW}) == NEW


def test_a_snapshot_goes_on_from_its_given_versions(tmp_path):
    book = workbook(tmp_path, "gold.snapshot('h', 'silver.t', key='id', at='2024-02-01')")
    given = {"gold.h": [OLD[0] | {"valid_from": "2024-01-01"}], "silver.t": NEW[:1]}
    assert run_model(book, "gold.h", given, columns=["v", "valid_to"]) == [
        {"v": "new", "valid_to": None},
        {"v": "old", "valid_to": datetime(2024, 2, 1)},
    ]


def test_an_empty_row_is_all_null(tmp_path):
    book = workbook(tmp_path, "CREATE TABLE gold.s AS FROM silver.t")
    assert run_model(book, "gold.s", {"silver.t": [{}]}) == [{"id": None, "v": None}]


MAKE = "CREATE TABLE gold.s AS SELECT id FROM silver.t"
CHOSEN = f"%%sql\n{MAKE} WHERE id IN {{{{ ids | literal }}}}"
DELETE = "DELETE FROM gold.s WHERE id = 1"
FRAME = "import pandas as pd\nframe = pd.DataFrame({'id': [2]})"
PYTHON = {
    "append": ["ids = []\nids.append(2)", CHOSEN],
    "pop": ["ids = [2, 1]\nids.pop()", CHOSEN],
    "item": ["ids = [1]\nids[0] = 2", CHOSEN],
    "if": ["ids = [1]\nif ids:\n    ids = [2]", CHOSEN],
    "loop": ["ids = []\nfor n in (2,):\n    ids += [n]", CHOSEN],
    "argument": ["def fill(some):\n    some.append(2)\nids = []\nfill(ids)", CHOSEN],
    "beside a magic": ["%load_ext sql\nids = [2]", CHOSEN],
    "parameter": ["ids = gold.parameter('ids') or [2 + gold.has_comparable_previous]", CHOSEN],
    "execute": [f"gold.con.execute({MAKE!r})", f"gold.con.execute({DELETE!r});"],
    "sql": [f"gold.con.sql({MAKE!r})", f"gold.con.sql({DELETE!r})"],
    "line": [f"%%sql\n{MAKE}", f"%sql {DELETE}"],
    "line in a function": [
        f"%%sql\n{MAKE}",
        "def drop(n):\n    %sql DELETE FROM gold.s WHERE id = {{ n }}\ndrop(1)",
    ],
    "result": ["top = %sql SELECT max(id) AS id FROM silver.t\nids = [top[0].id]", CHOSEN],
    "kept result": ["%%sql top <<\nSELECT max(id) AS id FROM silver.t", "ids = top.dict()['id']", CHOSEN],
    "kept result as a frame": [
        "%%sql\ntop << SELECT max(id) AS id FROM silver.t",
        "frame = top.DataFrame()",
        f"%%sql\n{MAKE} JOIN frame USING (id)",
    ],
    "kept result that no model uses": ["%%sql\nold << FROM previous.s", f"%%sql\n{MAKE} WHERE id = 2"],
    "kept result under a comment": ["%%sql top <<\n-- The last.\nSELECT 2", "ids = top[0]", CHOSEN],
    "relation in a variable": ["rows = gold.con.sql('SELECT 2 AS id')", "rows.create('gold.s')"],
    "relation of a frame": [FRAME, "gold.con.from_df(frame).to_table('gold.s')"],
    "cursor": [f"%%sql\n{MAKE}", f"with gold.con.cursor() as own:\n    own.execute({DELETE!r})"],
    "query": [f"%%sql\n{MAKE}", f"gold.con.query({DELETE!r})"],
    "fetched later": ["gold.con.execute('SELECT 2')", "ids = gold.con.fetchone()", CHOSEN],
    "frame in a function": [
        FRAME,
        f"def make():\n    own = frame\n    gold.con.execute('{MAKE} JOIN own USING (id)')\nmake()",
    ],
    "class": [
        "class Mart:\n    def __init__(self, layer):\n        self.layer = layer\n"
        f"    def make(self):\n        self.layer.execute('{MAKE} WHERE id = 2')",
        "mart = Mart(gold)",
        "mart.make()",
    ],
    "opened by its own name": [
        "from assay import open_layer\ngold = open_layer('gold', out)",
        f"%%sql\n{MAKE} WHERE id = 2",
    ],
    "timed": [f"%%sql\n{MAKE}", f"%%time\ngold.execute({DELETE!r})"],
    "del": ["ids = [1, 2]\ndel ids[0]", CHOSEN],
    "alias": [f"%%sql\n{MAKE}", f"con = gold.con\ncon.execute({DELETE!r})"],
    "layer as an argument": [
        f"%%sql\n{MAKE}",
        f"def drop(layer):\n    layer.execute({DELETE!r})\ndrop(gold)",
    ],
    "relation": [
        f"%%sql\n{MAKE} WHERE false",
        "gold.con.sql('SELECT 2').insert_into('gold.s')",
    ],
    "only looks": [f"%%sql\n{MAKE} WHERE id = 2", "assert not gold.con.execute(f'FROM previous.{1}')"],
    "a column's name": [
        "day = recent = 1 / 0",
        "%%sql\nCREATE TEMP VIEW recent AS SELECT DATE '2024-02-01' AS day",
        f"%%sql\n{MAKE}, recent WHERE id = extract(month FROM day)",
    ],
    "chart of a layer": [
        f"%%sql\n{MAKE} WHERE id = 2",
        "from assay.charts import chart\ndef draw(db):\n    chart(db, 1 / 0)\ndraw(gold)",
    ],
    "frame": [FRAME, f"%%sql\n{MAKE} JOIN frame USING (id)"],
    "frame in a string": [FRAME, f"gold.execute('{MAKE} JOIN frame USING (id)')"],
    "frame in a template": [
        FRAME,
        "n = 0",
        f"gold.execute(f'{MAKE} JOIN frame USING (id) WHERE id > {{n}}')",
    ],
    "frame named as its table": [FRAME, "s = frame", "%%sql\nCREATE TABLE gold.s AS FROM s"],
    "mapped": [f"%%sql\n{MAKE}", f"list(map(gold.execute, [{DELETE!r}]))"],
    "registered": [FRAME, "gold.con.register('ids', frame)", f"%%sql\n{MAKE} JOIN ids USING (id)"],
    "function": [
        f"def make():\n    gold.execute({MAKE!r} + end)\n    gold.check('s')",
        "end = ' WHERE id = 2'\nmake()",
    ],
}


def with_gold(folder, *notebooks):
    workbook(folder)
    for number, cells in enumerate(notebooks):
        opening = "import assay\ngold = assay.open_layer('gold', out)"
        write_notebook(folder / f"3{number}_gold.ipynb", "out = None", opening, *cells, "print(1 / 0)")
    return folder


@pytest.mark.parametrize("cells", PYTHON.values(), ids=PYTHON)
def test_all_the_python_behind_a_model_runs_and_no_other(tmp_path, cells):
    assert run_model(with_gold(tmp_path, cells), "gold.s", {"silver.t": NEW}) == [{"id": 2}]


def test_a_later_notebook_of_the_layer_has_its_say(tmp_path):
    book = with_gold(tmp_path, [f"%%sql\n{MAKE}"], [f"%%sql\n{DELETE}"])
    assert run_model(book, "gold.s", {"silver.t": NEW}) == [{"id": 2}]


def test_a_seed_can_be_given(tmp_path):
    book = with_gold(tmp_path, ["%%sql\nCREATE TABLE gold.s AS FROM seeds.iso_countries"])
    assert run_model(book, "gold.s", {"seeds.iso_countries": [{"code": "XX"}]}) == [
        {"code": "XX", "name": None}
    ]


def test_what_cannot_be_run_or_is_misspelt_is_refused(tmp_path):
    book = with_gold(tmp_path, [f"%%sql\n{MAKE}", f"for number in (1,):\n    %sql {DELETE}\n    %pwd"])
    with pytest.raises(AssayError, match="cannot run %pwd"):
        run_model(book, "gold.s", {})
    with pytest.raises(AssayError, match="has a parameter 'numbre'.*number"):
        run_model(book, "gold.s", {}, parameters={"numbre": 1})


def test_a_parameter_replaces_only_its_default(tmp_path):
    book = with_gold(tmp_path, ["ids = [7]", "ids = [n + 1 for n in ids]", CHOSEN])
    assert run_model(book, "gold.s", {"silver.t": NEW}, parameters={"ids": [1]}) == [{"id": 2}]


def test_no_file_gets_the_rows_of_a_test(tmp_path):
    file, other = tmp_path / "real.csv", tmp_path / "real.duckdb"
    duckdb.connect(other).execute("CREATE TABLE s AS SELECT 7").close()
    copy = f"COPY gold.s TO '{file}'"
    attached = f"ATTACH '{other}' AS other; USE other; CREATE OR REPLACE TABLE s AS FROM gold.s; USE memory"
    again = f"INSERT INTO gold.s FROM '{file}' UNION ALL FROM other.s"
    frame = f"import pandas as pd\npd.read_sql('FROM gold.s', gold.con).to_csv('{file}')"
    cells = [
        f"%%sql\n{MAKE}; {copy}; {attached}; {again}",
        f"gold.con.execute({copy!r})",
        f"%sql {copy}",
        frame,
    ]
    assert len(run_model(with_gold(tmp_path, cells), "gold.s", {"silver.t": NEW})) == 6
    assert not file.exists() and duckdb.connect(other).sql("FROM s").fetchall() == [(7,)]


@pytest.mark.parametrize(
    ("sql", "ids"),
    [
        ("ATTACH '@/real.duckdb' AS o (READ_ONLY false); DELETE FROM o.s", [1, 2]),
        (
            "ATTACH OR REPLACE 'duckdb:@/real.duckdb' AS o; INSERT INTO gold.s FROM o.s; DROP TABLE o.s",
            [1, 2, 7],
        ),
        (
            "ATTACH '@/new.duckdb' AS o; COPY FROM DATABASE gold TO o; INSERT INTO gold.s FROM o.s",
            [1, 1, 2, 2],
        ),
        ("COPY gold.s TO ('@/' || 'real.csv')", [1, 2]),
        ("COPY (FROM previous.s) TO '@/real.csv'", [1, 2]),
        ("COPY gold.s TO '@/real.csv'; INSERT INTO gold.s FROM read_csv(['@/real.csv'])", [1, 1, 2, 2]),
        ("COPY (SELECT 1 a, 2 b) TO '@' (PARTITION_BY a); INSERT INTO gold.s FROM '@/real.csv'", [1, 2, 7]),
    ],
)
def test_real_files_are_read_and_never_written(tmp_path, sql, ids):
    (real := tmp_path / "real").mkdir()
    (real / "real.csv").write_text("id\n7\n")
    duckdb.connect(real / "real.duckdb").execute("CREATE TABLE s AS SELECT 7").close()
    before = {file: file.read_bytes() for file in real.iterdir()}
    cells = [f"%%sql\n{MAKE}; {sql.replace('@', str(real))}"]
    rows = run_model(with_gold(tmp_path, cells), "gold.s", {"silver.t": [{"id": 1}, {"id": 2}]})
    assert [row["id"] for row in rows] == ids
    assert {file: file.read_bytes() for file in real.iterdir()} == before


def test_an_export_that_is_left_out_is_not_read_from_the_real_file(tmp_path):
    path = f"'{tmp_path}/' || 'real.csv'"
    (tmp_path / "real.csv").write_text("id\n7\n")
    cells = [f"%%sql\n{MAKE}; COPY gold.s TO ({path}); INSERT INTO gold.s FROM read_csv({path})"]
    with pytest.raises(AssayError, match="computed path"):
        run_model(with_gold(tmp_path, cells), "gold.s", {"silver.t": NEW})


@pytest.mark.parametrize(
    "call",
    [
        "import helpers\nhelpers.fill(gold)\nhelpers.draw(gold)",
        "from helpers import *\nfill(gold)",
        "from helpers import draw, fill as load\nload(layer=gold)\ndraw(gold)",
    ],
)
@pytest.mark.parametrize("word", ["tea", "jam"])
def test_a_write_in_a_module_of_the_project_is_run(tmp_path, call, word):
    (tmp_path / "helpers.py").write_text(
        "from writing import put\ndef fill(layer):\n    put(layer.con)\ndef draw(layer):\n    1 / 0"
    )
    (tmp_path / "writing.py").write_text(
        f"def put(con):\n    con.execute(\"INSERT INTO gold.t VALUES (1, '{word}')\")"
    )
    assert run_model(workbook(tmp_path, f"gold.check('t')\n{call}"), "gold.copy", {}) == [
        {"id": 1, "v": word}
    ]


@pytest.mark.parametrize("export", ["rows.df().to_csv(path, index=False)", "rows.write_csv(path)"])
def test_what_python_writes_on_the_way_goes_to_a_stand_in(tmp_path, export):
    (tmp_path / "s.csv").write_text("real")
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "steps.py").write_text(
        f"def make(gold, path):\n    rows = gold.con.table('silver.t')\n    {export}\n"
        "    gold.execute(f\"CREATE TABLE gold.s AS FROM '{path}'\")"
    )
    book = with_gold(tmp_path, ["from own import steps\nsteps.make(gold, 's.csv')"])
    assert run_model(book, "gold.s", {"silver.t": NEW}) == NEW
    assert (tmp_path / "s.csv").read_text() == "real"


@pytest.mark.parametrize(
    "export",
    [
        "rows.to_sql('s', sqlite3.connect('real.db'), if_exists='replace')",
        "rows.to_sql('s', 'sqlite:///real.db', if_exists='replace')",
        "rows.to_sql('s', 'postgresql:///none?host=/no/such/folder')",
        "duckdb.connect('real.duckdb').execute('CREATE OR REPLACE TABLE s AS FROM rows')",
    ],
)
def test_a_real_database_gets_no_row_of_a_test(tmp_path, export):
    sqlite3.connect(tmp_path / "real.db").executescript("CREATE TABLE s (id)").connection.close()
    duckdb.connect(tmp_path / "real.duckdb").execute("CREATE TABLE s (id INT)").close()
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    make = f"def make():\n    gold.execute({MAKE!r})\n    rows = gold.con.table('gold.s').df()\n    {export}"
    book = with_gold(tmp_path, [f"import duckdb, sqlite3\n{make}\n    display(rows)\nmake()"])
    assert [row["id"] for row in run_model(book, "gold.s", {"silver.t": NEW})] == [1, 2]
    assert {file: file.read_bytes() for file in tmp_path.glob("real.*")} == before


@pytest.mark.parametrize("place", ["'../lib'", "str(Path.cwd().parent / 'lib')"])
@pytest.mark.parametrize("number", [1, 2])
def test_a_module_may_lie_in_a_folder_that_the_notebook_adds(tmp_path, place, number):
    for folder in ("lib", "book"):
        (tmp_path / folder).mkdir()
    make = f"def make(gold):\n    gold.execute('CREATE TABLE gold.s AS SELECT {number} AS n')"
    (tmp_path / "lib" / "steps.py").write_text(make)
    cell = f"import sys\nfrom pathlib import Path\nsys.path.append({place})\nimport steps\nsteps.make(gold)"
    before = [*sys.path]
    assert run_model(with_gold(tmp_path / "book", [cell]), "gold.s", {}) == [{"n": number}]
    assert sys.path == before


def test_given_rows_have_a_file_and_the_files_an_order(tmp_path):
    (tmp_path / "workbook.toml").write_text('name = "shop"')
    load = "bronze = assay.open_layer('bronze', out)\nbronze.load('t', ['id'], None, file_column='File')"
    places = "CREATE TABLE silver.t AS FROM bronze.t SELECT id,"
    places += " list_position(getvariable('file_names'), file) n"
    write_notebook(tmp_path / "10_bronze.ipynb", "out = None", f"import assay\n{load}")
    opening = "import assay\nsilver = assay.open_layer('silver', out)"
    write_notebook(tmp_path / "20_silver.ipynb", "out = None", opening, as_cell(places))
    for rows, expected in [
        ([{"id": "a", "file": "t_10.csv"}, {"id": "b", "FILE": "t_9.csv"}], [2, 1]),
        ([{"id": "a"}], [1]),
    ]:
        assert [row["n"] for row in run_model(tmp_path, "silver.t", {"bronze.t": rows})] == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["path = 's.csv'\nrows.to_csv(path, index=False)", "again = pd.read_csv(path)"],
        ["rows.to_csv('s.csv', index=False)", "again = pd.read_csv('s.csv')"],
        [
            "db = sqlite3.connect('s.db')\nrows.to_sql('s', db, index=False)",
            "again = pd.read_sql('SELECT * FROM s', db)",
        ],
    ],
)
def test_a_file_that_python_writes_and_reads_back_has_the_tests_rows(tmp_path, cells):
    (tmp_path / "s.csv").write_text("id,v\n7,real\n")
    first = "import sqlite3\nimport pandas as pd\nrows = gold.con.table('silver.t').df()"
    book = with_gold(tmp_path, [first, *cells, "%%sql\nCREATE TABLE gold.s AS FROM again"])
    assert run_model(book, "gold.s", {"silver.t": NEW}) == NEW
