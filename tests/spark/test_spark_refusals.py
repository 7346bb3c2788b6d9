"""What Spark might answer differently is refused before it starts. These tests need neither it nor Java."""

import re

import nbformat
import pytest
from engines import HERE, Tables, on_spark

from assay import AssayError
from assay.core.secrets import HIDDEN
from assay.record import Record
from assay.spark import session
from assay.spark.destination import OWN, Destination
from assay.spark.slice_dependence import PythonReader
from support import edit_notebook, write_notebook


@pytest.fixture(scope="module")
def tables():
    return Tables(t="SELECT 1 AS id, 'a' AS g, [1] AS items, DATE '2024-01-01' AS day")


@pytest.mark.parametrize(
    ("sql", "advice"),
    [
        ("SELECT array_to_string(l, ',') FROM (SELECT list(g) AS l FROM t)", "list_sort(list(…))"),
        ("SELECT l[1] FROM (SELECT list(g) AS l FROM t)", "list_sort(list(…))"),
        ("SELECT string_agg(g, ',') FROM t", "ORDER BY"),
        ("SELECT first(g) FROM t", "arg_max"),
        ("SELECT row_number() OVER () FROM t", "ORDER BY"),
        ("FROM t LIMIT 1", "ORDER BY"),
        ("SELECT DISTINCT ON (g) id FROM t", "QUALIFY"),
        ("FROM t, unnest(items) WITH ORDINALITY AS u(item, n)", "list_transform"),
        ("SELECT unnest(items), unnest([1, 2]) FROM t", "one list of structs"),
        ("""SELECT from_json(g, '["VARCHAR"]') FROM t""", "AS VARCHAR[]"),
        ("SELECT g ->> '$[*]' FROM t", "docs/spark.md"),
        ("FROM t WHERE hash(id) % 10 = 0", "md5()"),
        ("FROM t WHERE random() < 0.1", "md5()"),
        ("FROM t USING SAMPLE 10%", "docs/spark.md"),
        ("FROM t ASOF JOIN t AS u ON t.id >= u.id", "docs/spark.md"),
        ("PIVOT t ON g USING count(*)", "FILTER"),
        ("SELECT g, count(*) FROM t GROUP BY ROLLUP (g)", "docs/spark.md"),
        ("SELECT g COLLATE nocase = 'A' FROM t", "docs/spark.md"),
        ("SELECT g.upper() FROM t", "f(x)"),
        ("SELECT regexp_matches(g, g) FROM t", "Give a constant"),
        ("SELECT regexp_matches(g, '(?m)^a') FROM t", "[a-z]"),
        ("SELECT regexp_replace(g, 'a*', '-', 'g') FROM t", "+ in the place of *"),
        ("SELECT strptime(g, '%j') FROM t", "%Y"),
        ("SELECT CAST(day AS TIMESTAMPTZ) FROM t", "TIMESTAMP"),
        ("SELECT CAST(items AS VARCHAR) FROM t", "array_to_string"),
        ("SELECT day + INTERVAL (id) DAY FROM t", "number of days"),
        ("SELECT day + INTERVAL '5.5 hours' FROM t", "CAST('5.5 hours' AS INTERVAL)"),
        ("FROM read_csv('x.csv')", "bronze"),
        ("FROM frame", "DataFrame"),
    ],
)
def test_sql_is_refused_with_the_form_to_use(tables, sql, advice):
    ((place, problem),) = tables.translate(sql).problems
    assert place == HERE and advice in problem


@pytest.mark.parametrize(
    ("macro", "advice"),
    [
        ("typed(p TINYINT) AS p", "types or overloads"),
        ("typed_default(p DECIMAL(4, 1) := 1) AS p", "types or overloads"),
        ("overloaded(p) AS p, (p, q) AS q", "types or overloads"),
        (f"hidden(p) AS p || '{HIDDEN}'", "a secret"),
    ],
)
def test_a_macro_that_is_not_plain_is_refused(tables, macro, advice):
    tables.define(f"CREATE MACRO {macro}")
    ((_, problem),) = tables.translate(f"SELECT {macro.partition('(')[0]}(id) FROM t").problems
    assert advice in problem


def test_a_macro_has_the_defaults_of_its_last_definition(tables):
    tables.define("CREATE MACRO among(p, items := [1]) AS p")
    tables.define('CREATE OR REPLACE MACRO among(p, "Items" := [1, 2], n := 3) AS items[p] + n -- Why.')
    called, spelt = (tables.translate(f"SELECT {e} FROM t") for e in ("among(id, n := 4)", "[1, 2][id] + 4"))
    assert not called.problems and called.rows.sql == spelt.rows.sql


OPENING = """import assay
from assay.checks import RowRule, accepted_range, define, unique
limit = 5
gold = assay.open_layer("gold", None, limit=limit)
top = gold.con.sql("SELECT max(id) FROM silver.t").fetchall()[0][0]"""


def refused(*cells):
    reader = PythonReader()
    for number, cell in enumerate([OPENING, *cells], 1):
        reader.read(number, cell, wrote=False)
    return reader.problems


@pytest.mark.parametrize(
    "cells",
    [
        ["%%sql\nCREATE TABLE gold.t AS FROM silver.t WHERE id < {{top}}"],
        ["%%sql found <<\nFROM silver.t", "%sql DELETE FROM gold.t WHERE id = {{found[0][0]}}"],
        ["limit = %sql SELECT 1", "%%sql\n{% if limit %}\nDROP TABLE gold.t\n{% endif %}"],
        ['gold.execute(f"CREATE TABLE gold.t AS SELECT {top + 1}")'],
        ["limit += top", 'gold.check("t", accepted_range("id", max_value=limit))'],
        ["rules = []", 'rules.append(accepted_range("id", top))', 'gold.check("t", *rules)'],
        [
            "bounds = {}",
            "def fill():\n    bounds['max_value'] = top\nfill()",
            'gold.check("t", accepted_range("id", **bounds))',
        ],
        ["if top > 9:\n    limit = 1", 'gold.check("t", accepted_range("id", limit))'],
        ['if top > 9:\n    gold.check("t", unique("id"))'],
        ['top > 9 and gold.check("t", unique("id"))'],
        ['for name in ["a", "b"]:\n    if top:\n        continue\n    gold.check(name, unique("id"))'],
        ['def test(n):\n    gold.check("t", accepted_range("id", n))', "test(top)"],
        ['@define\ndef rule(table):\n    return RowRule(str(table.con.sql("…")))', 'gold.check("t", rule())'],
        ["import pandas as pd", 'gold.check(pd.read_csv("x"), unique("id"))'],
        ["from datetime import date", 'gold.check("t", accepted_range("day", date.today()))'],
        ["assert top < 9"],
        ["def rule():\n    return accepted_range('id', limit)", "limit = top", 'gold.check("t", rule())'],
        ["%%time\nlimit = top", 'gold.check("t", accepted_range("id", limit))'],
        ['sql = "DELETE FROM gold.t"', "gold.con.execute(sql)"],
        ['gold.con.execute("DELETE FROM gold.t")'],
        ['assay.check("gold.t", unique("id"))'],
    ],
    ids=lambda cells: cells[-1][:40],
)
def test_what_python_took_from_the_slice_is_refused_in_the_cell_that_uses_it(cells):
    assert [cell for cell, _ in refused(*cells)] == [len(cells) + 1]


def test_python_that_takes_nothing_from_the_slice_is_let_through():
    assert not refused(
        "%%sql\nFROM silver.t WHERE id = {{top}}",
        "%%sql\n{% if limit %}CREATE TABLE gold.t AS SELECT {{limit * 2}}{% endif %}",
        'for name in ["a", "b"]:\n    gold.check(name, *[unique(c) for c in "xy"], when=f"{limit} > 1")',
        'from my_checks import is_iban\ngold.check("t", is_iban("account"))\nprint(top, limit)',
        'from assay.checks import *\ngold.check("t", row_count())',
        "gold.publish()\nassert top",
    )


def test_every_refusal_is_named_by_notebook_and_cell_and_nothing_is_written(shop, tmp_path):
    (shop.notebooks / "20_silver.ipynb").unlink()
    notebook = shop.notebooks / "10_bronze.ipynb"
    edit_notebook(notebook, "bronze.publish()", "")
    cells = [cell["source"] for cell in nbformat.read(notebook, 4).cells]
    write_notebook(
        notebook,
        *cells,
        "%%sql\nCREATE TEMP TABLE unused AS SELECT median(id) FROM bronze.orders",
        "%%sql\nSET VARIABLE top = (SELECT max(id) FROM bronze.orders)",
        "%%sql\nCREATE TEMP VIEW last AS FROM bronze.orders WHERE id = getvariable('top')",
        "%%sql\nCREATE TABLE bronze.items AS SELECT list(item) AS items FROM bronze.orders",
        'bronze.check("last", row_count())\n'
        'bronze.check("items", row_count(bronze.con.table("last").shape[0]))',
        "bronze.publish()",
    )
    arguments = [shop.root, "--out", shop.out, "--source", shop.deliver(), "--to", tmp_path / "to"]
    assert "Nothing is published" in on_spark(*arguments, expect=2)
    shop.run()
    printed = on_spark(*arguments, expect=2)
    assert re.findall(r"✗ 10_bronze.ipynb, cell (\d)", printed) == ["6", "7", "8"]
    assert "computed from the slice (10_bronze.ipynb, cell 5)" in " ".join(printed.split())
    assert not (tmp_path / "to").exists()
    assert "run.json was not written by assay spark" in on_spark(*arguments[:-1], shop.out, expect=2)
    edit_notebook(notebook, "list(item)", "list_sort(list(item))")
    assert "10_bronze.ipynb has changed since bronze was published" in on_spark(*arguments, expect=2)


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--master", "sc://127.0.0.1:15002", "Spark Connect is not supported"),
        ("--to", "s3a://key:hun/ter2@bucket/x", "no password or key"),
        ("--source", "postgresql://ann:hunter2@127.0.0.1/shop", "a URL of Hadoop's"),
    ],
)
def test_an_address_that_cannot_be_used_is_refused_unshown(shop, option, value, message):
    printed = on_spark(shop.root, "--source", shop.data, "--to", shop.out, option, value, expect=2)
    assert message in printed and "ter2" not in printed


def publish(to, text):
    with to.held() as draft:
        (draft / "t").mkdir()
        (draft / "t" / "part.parquet").write_text(text)
        to.publish(Record("gold", "shop", text), {"t": draft / "t"}, draft)


def test_only_what_assay_wrote_is_replaced(tmp_path):
    to = Destination(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    publish(to, "first")
    publish(to, "second")
    with pytest.raises(AssayError, match="holds the shop workbook"):
        to.require_ours("imdb")
    (tmp_path / "gold/t/mine.parquet").write_text("mine")
    with pytest.raises(AssayError, match="mine.parquet was not written by assay spark"):
        publish(to, "third")
    left = {path.name: path.read_text() for path in [*tmp_path.glob("gold/t/*"), tmp_path / "notes.txt"]}
    assert left == {"part.parquet": "second", "mine.parquet": "mine", "notes.txt": "mine"}


def test_a_layer_that_a_killed_run_left_aside_is_put_back(tmp_path):
    to = Destination(tmp_path)
    publish(to, "good")
    (tmp_path / "gold").rename(tmp_path / OWN / "last-gold")
    with to.held():
        assert (tmp_path / "gold/t/part.parquet").read_text() == "good"
        with pytest.raises(AssayError, match="Another run is writing"), to.held():
            pass


def test_what_is_not_installed_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(session, "find_spec", lambda name: None)
    with pytest.raises(AssayError, match="extra `spark`. Install it with `pip install"):
        session.require_installed()
    monkeypatch.setattr(session, "find_spec", lambda name: True)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(AssayError, match="needs Java 17 or later, and JAVA_HOME"):
        session.require_installed()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("Layout())", "Layout(), history=True)", "the history of orders"),
        (
            "bronze.publish()",
            'bronze.snapshot("versions", "orders", key="id")\nbronze.publish()',
            "a snapshot",
        ),
    ],
)
def test_what_goes_on_from_the_last_build_is_refused_by_cell(shop, tmp_path, old, new, problem):
    (shop.notebooks / "20_silver.ipynb").unlink()
    edit_notebook(shop.notebooks / "10_bronze.ipynb", old, new)
    shop.run()
    arguments = [shop.root, "--out", shop.out, "--source", shop.deliver(), "--to", tmp_path / "to"]
    printed = " ".join(on_spark(*arguments, expect=2).split())
    assert printed.count(f"✗ 10_bronze.ipynb, cell 3 Spark cannot take {problem}") == 1


def test_a_model_that_used_a_secret_is_refused(shop, tmp_path):
    (shop.notebooks / "20_silver.ipynb").unlink()
    notebook = shop.notebooks / "10_bronze.ipynb"
    edit_notebook(notebook, '"bronze", out)', '"bronze", out, hash_secret="FAKE_salt")')
    salted = "bronze.execute(\"CREATE TABLE bronze.h AS SELECT md5(getvariable('hash_secret')) AS h\")"
    edit_notebook(
        notebook, "bronze.publish()", f'{salted}\nbronze.check("h", row_count(min_value=1))\nbronze.publish()'
    )
    shop.run()
    arguments = [shop.root, "--out", shop.out, "--source", shop.deliver(), "--to", tmp_path / "to"]
    assert "a secret, which the record does not keep" in " ".join(on_spark(*arguments, expect=2).split())
