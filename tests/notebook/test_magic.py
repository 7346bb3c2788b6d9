"""The ways in which jupysql would change a cell or its result in silence."""

import os
import signal
import threading
from datetime import datetime

import pandas
import pytest
import sqlalchemy
from cells import shown, sql

from assay import AssayError
from assay.notebook.magic import ConnectionManager
from assay.runner.kernels.kernel import Kernel
from support import MARKUP, write_notebook


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("':foo'", ":foo"),
        ("{'a':1}", {"a": 1}),
        ("'(?:a)'", "(?:a)"),
        ("[1, 2, 3, 4][2:3]", [2, 3]),
        ("1 << 3", 8),
        ("'{#'", "{#"),
        (r"'a\'", "a\\"),
        ("'100% $x; -- y'", "100% $x; -- y"),
    ],
)
def test_sql_reaches_duckdb_as_written(shell, expression, value):
    assert [tuple(row) for row in sql(shell, f"SELECT {expression} AS v")] == [(value,)]


def test_jinja_works_and_an_undefined_name_is_an_error(shell):
    shell.user_ns["n"] = 3
    assert sql(shell, "SELECT {{n}} + 1")[0][0] == 4
    with pytest.raises(AssayError, match="'m' is undefined"):
        sql(shell, "SELECT 1 {{m}}")


def test_an_error_does_not_spoil_later_cells(shell):
    sql(shell, "SELECT 1")
    with pytest.raises(AssayError, match="Could not convert"):
        sql(shell, "SELECT CAST('x' AS INTEGER)")
    assert sql(shell, "SELECT 2")[0][0] == 2


@pytest.mark.parametrize(
    "statement", ["DESCRIBE SELECT 1", "VALUES (1)", "PIVOT (SELECT 'a' AS k, 1 AS v) ON k"]
)
def test_every_kind_of_query_shows_its_rows(shell, statement):
    assert len(list(sql(shell, statement))) == 1


def test_showing_an_old_result_does_not_run_it_again(shell):
    sql(shell, "CREATE TABLE bronze.t (id INTEGER)")
    inserted = sql(shell, "INSERT INTO bronze.t FROM range(30) RETURNING id")
    sql(shell, "SELECT 1")
    shown(shell, inserted)
    assert len(inserted.DataFrame()) == 30
    assert sql(shell, "SELECT count(*) FROM bronze.t")[0][0] == 30


def test_reading_an_assigned_result_does_not_run_it_again(shell):
    sql(shell, "CREATE TABLE t (id INTEGER); INSERT INTO t FROM range(30) RETURNING id", line="inserted <<")
    sql(shell, "SELECT 1")
    assert len(shell.user_ns["inserted"].DataFrame()) == 30
    assert sql(shell, "SELECT count(*) FROM t")[0][0] == 30


def test_another_query_does_not_cut_a_result_short(shell):
    sql(shell, "FROM range(5000)", line="many <<")
    shell.user_ns["bronze"].con.execute("SELECT 1").fetchall()
    assert sorted(shell.user_ns["many"].DataFrame()["range"]) == list(range(5000))


def test_values_are_shown_as_text(shell):
    result = sql(shell, f"CREATE TABLE t AS SELECT '{MARKUP}' AS title; FROM t")
    for thing in (result, shell.run_line_magic("sqlcmd", "profile --table t")):
        html = shown(shell, thing)["text/html"]
        assert "&lt;img src=x" in html and "<img" not in html


def test_each_statement_of_a_cell_is_recorded(shell):
    sql(shell, "CREATE TABLE bronze.t AS SELECT ':a' AS v;\nCREATE TEMP VIEW v AS FROM bronze.t")
    assert [(s["target"], s["sql"]) for s in shell.user_ns["bronze"].record.statements] == [
        ("bronze.t", "CREATE TABLE bronze.t AS SELECT ':a' AS v"),
        ("temp.v", "CREATE TEMP VIEW v AS FROM bronze.t"),
    ]


def test_a_long_result_never_mixes_old_rows_with_new(shell):
    sql(shell, "CREATE TABLE bronze.t AS SELECT 1 AS v FROM range(2000)")
    before = sql(shell, "FROM bronze.t")
    shell.user_ns["bronze"].execute("UPDATE bronze.t SET v = 2")
    with pytest.raises(AssayError, match="Run its query again"):
        before.DataFrame()


def test_what_needs_pandas_or_matplotlib_works_though_they_are_loaded_late(tmp_path):
    write_notebook(
        tmp_path / "n.ipynb",
        "",
        "import sys, assay; assay.open_layer('bronze', 'out')\n"
        "assert not {'pandas', 'matplotlib'} & {*sys.modules}",
        "import pandas; frame = pandas.DataFrame({'v': [1, 2, 2]})",
        "%sqlplot histogram --table frame --column v",
        "%sql sqlite://\n%sql --persist frame",
        "total = %sql SELECT sum(v) FROM frame\nassert total[0][0] == 5",
    )
    kernel = Kernel(tmp_path / "n.ipynb", {})
    assert kernel.run({}, lambda *_: None) is None
    assert "image/png" in kernel.notebook.cells[3].outputs[-1].data


def test_a_statement_may_be_long_and_comments_are_anywhere(shell):
    columns = ",  -- it's; one\n".join(f"{n} /* a; */ AS c{n}" for n in range(3000))
    result = sql(
        shell, f"-- first\nCREATE TABLE t AS SELECT {columns}; -- so\nSELECT c2999, '--' FROM t;\n-- end"
    )
    assert [tuple(row) for row in result] == [(2999, "--")]
    assert sql(shell, "-- nothing") is None


def test_sqlalchemy_reads_names_that_need_quotes(shell):
    sql(shell, 'CREATE TABLE "pivot" AS SELECT 1 AS "qualify"')
    engine = ConnectionManager.current.connection_sqlalchemy
    query = sqlalchemy.table("pivot", sqlalchemy.column("qualify")).select()
    assert engine.execute(query).fetchall() == [(1,)]


def test_a_statements_comments_reach_the_record(shell):
    sql(shell, "-- One row.\nCREATE TABLE bronze.t AS SELECT 1 AS v; -- The value.\n-- Next.\nFROM bronze.t")
    (statement,) = shell.user_ns["bronze"].record.statements
    assert statement["sql"] == "-- One row.\nCREATE TABLE bronze.t AS SELECT 1 AS v -- The value."


@pytest.mark.parametrize(
    ("line", "cell", "number"),
    [
        ("", "SELECT\n  nothing", 3),
        ("", "\n-- first\nSELECT 1;\n\n/* a\nb */ SELECT\n  1,\n  nothing;\nSELECT 2", 9),
        ("", "SELECT 1;" + "\n" * 10 + "SELECT nothing nothing nothing", 12),
        ("rows <<", "\nSELECT\n  nothing", 4),
        ("", "rows <<\nSELECT\n  nothing", 4),
        ("SELECT 1,", "nothing", 2),
        ("", "SELECT\n{% for n in range(9) %}\n  {{ n }},\n{% endfor %}\n  nothing", 6),
    ],
)
def test_a_line_number_counts_in_the_cell(shell, line, cell, number):
    with pytest.raises(AssayError) as error:
        sql(shell, cell, line)
    place, marker = str(error.value).splitlines()[-2:]
    assert place.startswith(f"LINE {number}: ")
    assert place[marker.index("^") :].startswith("nothing")


@pytest.mark.parametrize("value", ["O'Brien", "x' OR '1'='1", "a\\'; --\n{{ 1 }}", None, -1, [1, 2]])
def test_a_python_value_goes_in_with_one_filter(shell, value):
    shell.user_ns |= {"value": value, "name": 'a "b"'}
    result = sql(shell, "SELECT {{ value | literal }} AS {{ name | identifier }}")
    assert result.dict() == {'a "b"': (value,)}


@pytest.mark.parametrize(
    ("cell", "said"),
    [
        ("SELECT '{{name}}'", r"write \{\{ name \| literal \}\}"),
        ("SELECT {{ other | literal }}", "'other' is undefined"),
        ("SELECT {{ frame | literal }}", "not a DataFrame. Give it one column"),
        ("SELECT\n{{ name", "Jinja, line 3"),
        ("SELECT {{ 1 / 0 }}", "ZeroDivisionError"),
    ],
)
def test_a_slip_in_jinja_is_told_without_a_traceback(shell, cell, said):
    shell.user_ns |= {"name": "O'Brien", "frame": pandas.DataFrame({"id": [1]})}
    with pytest.raises(AssayError, match=said):
        sql(shell, cell)


@pytest.mark.parametrize("start", ["%%sql\n{}", "bronze.con.execute('{}').fetchall()"])
def test_an_interrupt_is_one_word_and_the_next_cell_runs(shell, capsys, start):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    timer = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    outcome = shell.run_cell(start.format("SELECT sum(hash(range)) FROM range(500_000_000)"))
    timer.join()
    assert not outcome.success
    assert capsys.readouterr().out.strip() == "Interrupted."
    assert sql(shell, "SELECT 2")[0][0] == 2


def test_values_out_of_a_dataframe_go_in_as_what_they_are(shell):
    days = pandas.to_datetime(pandas.Series(["2024-01-31", None]))
    shell.user_ns |= {"days": days, "missing": pandas.NA, "data": b"'\xff"}
    cell = "SELECT {{days|literal}}, {{days.values|literal}}, {{missing|literal}}, {{data|literal}}"
    expected = [datetime(2024, 1, 31), None]
    assert sql(shell, cell)[0] == (expected, expected, None, b"'\xff")


def test_a_long_fraction_can_be_multiplied(shell):
    shell.user_ns["rate"] = -1 / 3
    assert sql(shell, "SELECT 3000.00 * {{ rate | literal }}")[0][0] == pytest.approx(-1000)


def test_a_saved_snippet_means_the_same_to_other_magics(shell):
    sql(shell, "SELECT range AS v FROM range(9) WHERE range < 3", line="--save few")
    assert len(sql(shell, "SELECT * FROM few", line="--with few")) == 3
    assert ConnectionManager.current.execute("SELECT count(*) FROM few", ["few"]).fetchall() == [(3,)]


def test_tables_and_columns_are_listed_across_the_layers(shell):
    sql(shell, "CREATE TABLE bronze.t (id INT); COMMENT ON COLUMN bronze.t.id IS 'Its id.'")
    sql(shell, "CREATE TEMP VIEW v AS FROM bronze.t")
    for listed in (shell.run_line_magic("sql", "show tables;"), shell.run_line_magic("sqlcmd", "tables")):
        assert [row.name for row in listed if not row.name.startswith("seeds.")] == ["bronze.t", "v"]
    assert [row.name for row in shell.run_line_magic("sqlcmd", "tables --schema bronze")] == ["bronze.t"]
    for table in ("bronze.t", "T", "t --schema bronze"):
        assert list(shell.run_line_magic("sqlcmd", f"columns --table {table}")) == [
            ("id", "INTEGER", "Its id.")
        ]
    with pytest.raises(AssayError, match="Did you mean 'bronze.t'"):
        shell.run_line_magic("sqlcmd", "columns --table bronze.tt")
