"""`store` gives the same rows whether DuckDB gathers a view's lists or Arrow cuts them."""

import duckdb
import pytest

import assay
from assay.layer import chunked_write, sorted_lists
from assay.record.catalog import views_in

ROWS = """CREATE TEMP TABLE line AS SELECT
    CAST(hash(n) % 300 AS INTEGER) - 50 AS k,
    nullif(CAST(hash(n, 1) % 5 AS INTEGER), 0) AS n,
    ['b', 'A', 'é', '', NULL, 'a longer text than twelve bytes'][CAST(hash(n, 2) % 6 + 1 AS INTEGER)] AS word,
    CAST(['0.5', 'nan', '-inf', NULL][CAST(hash(n, 3) % 4 + 1 AS INTEGER)] AS DOUBLE) AS x,
    if(n % 50 = 0, 'infinity', DATE '2024-01-01' + CAST(n % 9 AS INTEGER)) AS day
FROM range(3000) AS _(n);
CREATE TEMP TABLE owner AS SELECT CAST(range AS INTEGER) AS k, 199 - k AS other FROM range(-60, 260)"""
PLAIN = "SELECT k, list_sort(list({'n': n, 'word': word, 'x': x, 'day': day})) AS items FROM line GROUP BY k"
JOINED = "SELECT owner.k, lists AS found FROM owner LEFT JOIN lists USING (k)"


@pytest.fixture
def layer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(chunked_write, "WORTH_SORTING", 1)
    monkeypatch.setattr(chunked_write, "MOST_ROWS", 1000)
    layer = assay.open_layer("bronze", tmp_path / "out")
    layer.execute(ROWS)
    return layer


@pytest.fixture
def cut(monkeypatch):
    """Whether Arrow made each range's lists."""
    made, original = [], sorted_lists._rows_of

    def noting(*arguments):
        lists = original(*arguments)
        made.append(lists is not None)
        return lists

    monkeypatch.setattr(sorted_lists, "_rows_of", noting)
    return made


def store(layer, lists=PLAIN, whole=JOINED):
    layer.execute(f"CREATE TEMP VIEW lists AS {lists}; CREATE TEMP VIEW whole AS {whole}")

    def state():
        return views_in(layer.con), layer.con.sql("SELECT current_setting('memory_limit')").fetchall()

    before = state()
    try:
        layer.store("t", "whole", by="k", weigh="line")
    finally:
        assert state() == before
    stored, wanted = (
        layer.con.sql(f"SELECT CAST(t AS VARCHAR), typeof(t) FROM {name} AS t ORDER BY ALL").fetchall()
        for name in ("bronze.t", "whole")
    )
    assert stored == wanted


@pytest.mark.parametrize(
    "lists",
    [
        PLAIN,
        "SELECT k, list_sort(list(word) FILTER (n = 1 AND x = 0.5)) AS items,"
        " list_sort(list(day) FILTER (n = 2 AND word = 'b')) AS days FROM line GROUP BY k",
        "SELECT k, list_sort(list(word)) AS items FROM line WHERE n > 1 GROUP BY k",
        "SELECT k, list_sort(list(if(n > 2, {'a': [n, NULL], 'b': .5}, NULL))) AS items FROM line GROUP BY k",
        "WITH few AS (FROM line WHERE k % 3 = 0) SELECT k, list_sort(list(n)) AS items FROM few GROUP BY k",
    ],
)
def test_plain_sorted_lists_are_cut_by_arrow(layer, cut, lists):
    store(layer, lists)
    assert cut == [True] * 4


@pytest.mark.parametrize(
    "setting",
    ["default_order = 'DESC'", "default_null_order = 'NULLS FIRST'", "default_collation = 'noaccent'"],
)
def test_they_are_sorted_as_the_settings_say(layer, setting):
    layer.execute(f"SET {setting}")
    store(layer, PLAIN.replace("'word': word", "'word': if(word = 'b', 'f', word)"))


@pytest.mark.parametrize(
    "whole",
    [
        "SELECT owner.k, items FROM owner LEFT JOIN lists ON lists.k = owner.other",
        "SELECT k, items, (SELECT sum(len(items)) FROM lists) AS of_all FROM lists",
    ],
)
def test_a_view_that_reads_the_lists_of_other_keys_gets_them(layer, cut, whole):
    store(layer, whole=whole)
    assert cut == [True] * 4


@pytest.mark.parametrize(
    "lists",
    [
        "SELECT k, list_sort(list(DISTINCT n)) AS items FROM line GROUP BY k",
        "SELECT k, list_sort(list(n)) AS items, count(*) AS lines FROM line GROUP BY k",
        "SELECT k, list_sort(list(n), 'DESC') AS items FROM line GROUP BY k",
        "SELECT k, list_sort(list(n)) AS items FROM line GROUP BY k HAVING count(*) > 9",
        "SELECT k, list_sort(list(n)) AS items FROM line GROUP BY k ORDER BY k LIMIT 5",
        "SELECT k, list_sort(list(n)) AS items FROM line GROUP BY k, word",
        "SELECT k, list_sort(list(n)) AS items FROM line GROUP BY ROLLUP (k)",
        "SELECT k, list_sort(list(n * INTERVAL 1 DAY)) AS items FROM line GROUP BY k",
        "SELECT k, list_sort(list(n)) AS items FROM (SELECT nullif(k, 7) AS k, n FROM line) GROUP BY k",
    ],
)
def test_any_other_view_is_left_to_duckdb(layer, cut, lists):
    store(layer, lists, "FROM lists")
    assert cut == []


def test_lists_that_have_no_room_are_left_to_duckdb(layer, cut, monkeypatch):
    monkeypatch.setattr(sorted_lists, "MOST_BYTES", 100)
    store(layer)
    assert cut == [False] * 4


@pytest.mark.parametrize(
    ("lists", "whole"),
    [
        ("SELECT k, list_sort(list(word::INTEGER)) AS items FROM line GROUP BY k", JOINED),
        (PLAIN, "SELECT k, items[1].word::INTEGER AS n FROM lists"),
    ],
)
def test_an_error_is_duckdbs_own_and_leaves_the_views_as_they_were(layer, lists, whole):
    with pytest.raises(duckdb.ConversionException):
        store(layer, lists, whole)
