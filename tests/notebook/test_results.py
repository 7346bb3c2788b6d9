"""How a query's rows are shown, and how they become a DataFrame and a table again."""

import pandas
import pytest
from bs4 import BeautifulSoup
from cells import shown, sql

from assay import AssayError


def page(shell, cell):
    return BeautifulSoup(shown(shell, sql(shell, cell))["text/html"], "html.parser")


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("[1.50, NULL]", "[1.50, NULL]"),
        ("0.00000001::DECIMAL(18, 8)", "0.00000001"),
        ("{'on': DATE '2024-01-31', 'ok': true}", "{'on': 2024-01-31, 'ok': true}"),
        ("['a', 'b, c', '', 'NULL', NULL]", "[a, 'b, c', '', 'NULL', NULL]"),
        ("INTERVAL 14 MONTH", "1 year 2 months"),
        ("[INTERVAL 100 HOUR]", "['100:00:00']"),
        ("'infinity'::DATE", "infinity"),
        ("TIMESTAMP '2024-01-31 10:00:00.5'", "2024-01-31 10:00:00.5"),
        ("TIMESTAMP_NS '2024-01-31 10:00:00.123456789'", "2024-01-31 10:00:00.123456789"),
        (r"'a\xFF'::BLOB", r"a\xFF"),
        ("0.1::DOUBLE + 0.2", "0.3"),
        ("[0.1::FLOAT, 1 / 3]", "[0.1, 0.333333]"),
        ("12345678.9123::DOUBLE", "12345678.91"),
        ("1e-9", "1e-09"),
        ("NULL", "NULL"),
        ("'NULL'", "'NULL'"),
    ],
)
def test_a_value_looks_like_sqls(shell, expression, text):
    query = f"SELECT {expression} AS v"
    assert page(shell, query).td.text == text
    assert shown(shell, sql(shell, query))["text/plain"].splitlines()[1].strip() == text


@pytest.mark.parametrize(
    ("query", "rows", "note", "text_rows", "text_note"),
    [
        ("FROM range(0)", 0, "No rows.", 0, "No rows."),
        ("FROM range(13)", 13, "13 rows.", 13, "13 rows."),
        ("FROM range(200)", 200, "200 rows.", 10, "The first 10 of 200 rows."),
        ("FROM range(1000);", 300, "The first 300 of 1,000 rows.", 10, "The first 10 of 1,000 rows."),
        ("FROM range(54321); -- x", 300, "The first 300 of 54,321 rows.", 10, "The first 10 of 54,321 rows."),
        (
            "FROM range(1_000_000_000_000)",
            300,
            "The first 300 of more than 1,000 rows.",
            10,
            "The first 10 of more than 1,000 rows.",
        ),
    ],
)
def test_the_total_is_told_where_it_is_cheap(shell, query, rows, note, text_rows, text_note):
    html = page(shell, query)
    assert len(html.find_all("td")) == rows and html.small.text.startswith(note)
    assert ("DataFrame()" in html.small.text) == note.startswith("The first")
    _, *lines, last = repr(sql(shell, query)).splitlines()
    assert (len(lines), last) == (text_rows, text_note)


def test_a_filter_over_a_large_table_is_not_counted(shell, monkeypatch):
    monkeypatch.setattr("assay.notebook.row_count.CHEAP_ROWS", 50_000)
    sql(shell, "CREATE TABLE bronze.t AS FROM range(60_000)")
    assert "of 60,000 rows" in repr(sql(shell, "FROM bronze.t"))
    assert "of more than 1,000 rows" in repr(sql(shell, "FROM bronze.t WHERE range % 2 = 0"))


def test_displaylimit_shows_more_or_fewer(shell):
    for limit, rows in [(5, 5), (1500, 1500), (0, 2000)]:
        shell.run_line_magic("config", f"SqlMagic.displaylimit = {limit}")
        assert len(page(shell, "FROM range(2000)").find_all("td")) == rows


def test_long_values_fold_and_a_stored_result_stays_small(shell):
    html = page(shell, "SELECT range(5000) AS numbers, repeat('<b>', 5000) AS text FROM range(300)")
    assert html.summary.text.endswith("… 5,000 items") and not html.b
    assert len(str(html)) < 140_000 and "of 300 rows" in html.small.text


def test_a_plan_keeps_its_lines(shell):
    plan = shell.user_ns["bronze"].con.execute("EXPLAIN FROM range(3)").fetchall()[0][1].rstrip()
    assert page(shell, "EXPLAIN FROM range(3)").pre.text == plan and "\n" in plan


def test_any_row_can_be_picked(shell):
    result = sql(shell, "FROM range(3000) ORDER BY 1")
    assert [result[50][0], result[-1][0]] == [50, 2999]


def test_a_dataframe_keeps_nullable_integers_and_dates(shell):
    rows = "(9007199254740993, DATE '1500-01-31', true, 1, 1::HUGEINT << 100), (NULL, NULL, NULL, 2, NULL)"
    frame = sql(shell, f"FROM (VALUES {rows}) AS t(id, day, ok, n, huge)").DataFrame()
    assert [*map(str, frame.dtypes)] == ["Int64", "datetime64[us]", "boolean", "int64", "object"]
    assert [*frame.iloc[0]] == [9007199254740993, pandas.Timestamp("1500-01-31"), True, 1, 2**100]


def test_persist_is_one_statement_that_creates_replaces_or_appends(shell):
    shell.user_ns["frame"] = pandas.DataFrame({"id": pandas.array([7, None] * 500, "Int64")})
    shell.run_line_magic("sql", "--persist bronze.frame")
    assert len(shell.user_ns["bronze"].record.statements) == 1
    assert [*sql(shell, "FROM bronze.frame LIMIT 2").dicts()] == [
        {"index": 0, "id": 7},
        {"index": 1, "id": None},
    ]
    with pytest.raises(AssayError, match="already exists"):
        shell.run_line_magic("sql", "--persist bronze.frame")
    shell.run_line_magic("sql", "--persist-replace bronze.frame --no-index")
    shell.run_line_magic("sql", "--append bronze.frame --no-index")
    assert list(sql(shell, "SELECT count(*), sum(COLUMNS(*)) FROM bronze.frame")) == [(2000, 7000)]
