"""Each form of query, run by DuckDB and then traced."""

import pandas as pd
import pytest
from tracing import open_draft, origins, traced

MACROS = """
CREATE MACRO second(one, two := 'n') AS upper(two);
CREATE MACRO nested(one) AS second('c', two := one);
CREATE MACRO tagged(items, tag) AS list_transform(items, lambda item, place: item || tag || ')');
CREATE MACRO looked_up(key) AS (SELECT z FROM seeds.b WHERE b.id = key);
CREATE MACRO picked(one) AS one, (one, two) AS two;
CREATE MACRO via_lookup(key) AS looked_up(key) || key;
CREATE MACRO name_of(person) AS person.name;
CREATE MACRO split_name(one) AS {'x': one, 'n': 1};
CREATE MACRO itself(one) AS one;
CREATE MACRO words(one) AS CASE WHEN one <> '' THEN tagged(string_split(one, ' '), '') END;
CREATE MACRO fixed() AS 7;
CREATE MACRO decode(one, two) AS two;
CREATE MACRO rows_of_a() AS TABLE FROM seeds.a;
CREATE MACRO rows_of(name) AS TABLE FROM query_table(name);
"""
PEOPLE = "(SELECT list_sort(list({'name': x, 'part': {'role': y}})) AS people FROM seeds.a)"


@pytest.fixture(scope="module")
def layer(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        layer = open_draft(tmp_path_factory.mktemp("queries"), monkeypatch)
    layer.execute(MACROS)
    layer.con.register("frame", pd.DataFrame({"id": ["1"], "w": [2]}))
    return layer


def table(layer, query):
    del layer.record.statements[MACROS.count(";") :]
    return traced(layer, f"CREATE OR REPLACE TABLE bronze.t AS {query}")


def test_sqlglot_prints_no_warning(layer, caplog):
    assert origins(table(layer, "SELECT (SELECT max(w) FROM frame) AS most")) == ["?"]
    assert not caplog.records


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("FROM seeds.a", ["a.id", "a.x", "a.y"]),
        ('SELECT "X" || Y, A.Id FROM Seeds.A', ["a.x a.y", "a.id"]),
        ("SELECT seeds.a.x, memory.seeds.a.y FROM memory.seeds.a", ["a.x", "a.y"]),
        ("SELECT z FROM seeds.a JOIN seeds.b ON a.x = b.x WHERE y > '' ORDER BY a.id", ["b.z"]),
        ("SELECT CASE WHEN id = '1' THEN x END, if(x = '', y, '') FROM seeds.a", ["a.id a.x", "a.x a.y"]),
        (
            "SELECT 1, count(*), count(x), count(*) FILTER (y > '') FROM seeds.a",
            ["a constant", "a count of rows", "a.x", "a.y"],
        ),
        ("SELECT getvariable('v'), uuid(), [] FROM seeds.a", ["a parameter", "uuid()", "a constant"]),
        ("SELECT concat(j -> '$', y) FROM (SELECT to_json(x) AS j, y FROM seeds.a)", ["a.x a.y"]),
        ("SELECT y AS x, x AS old, upper(old) AS loud FROM seeds.a", ["a.y", "a.x", "a.x"]),
        (
            "SELECT y AS x, alias.x || id AS w, upper(alias.w), alias.x FROM seeds.a",
            ["a.y", "a.id a.y", "a.id a.y", "a.y"],
        ),
        ("SELECT y AS x, alias.x FROM seeds.a AS alias", ["a.y", "a.x"]),
        ("SELECT * EXCLUDE (id) REPLACE (id AS x) RENAME (y AS w) FROM seeds.a", ["a.id", "a.y"]),
        ("SELECT * EXCLUDE (b.id, a.x) FROM seeds.a, seeds.b", ["a.id", "a.y", "b.x", "b.z"]),
        ("SELECT b.*, y FROM seeds.a, seeds.b", ["b.id", "b.x", "b.z", "a.y"]),
        ("FROM seeds.a JOIN seeds.b USING (id)", ["a.id", "a.x", "a.y", "b.x", "b.z"]),
        ("SELECT id FROM seeds.a RIGHT JOIN seeds.b USING (id)", ["b.id"]),
        ("FROM seeds.a NATURAL FULL JOIN seeds.b", ["a.id b.id", "a.x b.x", "a.y", "b.z"]),
        ("FROM seeds.a ANTI JOIN seeds.b USING (id)", ["a.id", "a.x", "a.y"]),
        ("SELECT a.x, z FROM (seeds.a JOIN seeds.b USING (id))", ["a.x", "b.z"]),
        ("SELECT n FROM seeds.a AS r(m, n)", ["a.x"]),
        ("SELECT x, y FROM seeds.a UNION ALL SELECT z, x FROM seeds.b", ["a.x b.z", "a.y b.x"]),
        ("SELECT x, y FROM seeds.a UNION ALL BY NAME SELECT z, x FROM seeds.b", ["a.x b.x", "a.y", "b.z"]),
        ("SELECT x FROM seeds.a EXCEPT SELECT z FROM seeds.b", ["a.x"]),
        ("WITH a(n) AS (SELECT z FROM seeds.b), c AS (FROM a) SELECT n FROM c", ["b.z"]),
        (
            "WITH RECURSIVE r AS (SELECT x, y, 0 AS n FROM seeds.a"
            " UNION ALL SELECT y, y, n + 1 FROM r WHERE n < 1) FROM r",
            ["a.x a.y", "a.y", "a constant"],
        ),
        ("SELECT (SELECT max(z || y) FROM seeds.b WHERE b.id = a.id) FROM seeds.a", ["a.y b.z"]),
        (
            "SELECT x IN (SELECT z FROM seeds.b), EXISTS (FROM seeds.b) FROM seeds.a",
            ["a.x b.z", "whether a row exists"],
        ),
        ("SELECT w FROM seeds.a, LATERAL (SELECT y AS w)", ["a.y"]),
        (
            "SELECT lag(x) OVER w, row_number() OVER (PARTITION BY y) FROM seeds.a WINDOW w AS (ORDER BY id)",
            ["a.id a.x", "a.y"],
        ),
        ("SELECT id, list(x ORDER BY y) FROM seeds.a GROUP BY ALL", ["a.id", "a.x a.y"]),
        ("SELECT unnest(string_split(x, ',')) FROM seeds.a", ["a.x"]),
        ("SELECT item, place FROM seeds.a, unnest([y]) WITH ORDINALITY AS u(item, place)", ["a.y", "a.y"]),
        (
            "SELECT n, v FROM range(2) AS r(n), (VALUES (1), (2)) AS c(v)",
            ["a generated series", "a constant"],
        ),
        (
            "SELECT list_transform([y], lambda x: x || id), [x || '' FOR x IN [y]] FROM seeds.a",
            ["a.id a.y", "a.y"],
        ),
        (
            "SELECT list_filter([x], lambda e: e <> y), list_transform([x], lambda e: 1) FROM seeds.a",
            ["a.x a.y", "a.x"],
        ),
        ("SELECT list_reduce([x], lambda s, e: s || e || y) FROM seeds.a", ["a.x a.y"]),
        ("SELECT r.x, r['y'], to_json(r) FROM (SELECT a AS r FROM seeds.a)", ["a.x", "a.y", "a.id a.x a.y"]),
        (
            f"SELECT people, people[1].name, list_transform(people, lambda p: p.part.role) FROM {PEOPLE}",
            ["a.x a.y", "a.x", "a.y"],
        ),
        (f"SELECT p.name FROM (SELECT unnest(people) AS p FROM {PEOPLE})", ["a.x"]),
        (f"SELECT p.name FROM {PEOPLE}, unnest(people) AS u(p)", ["a.x"]),
        ("SELECT x.upper(), a.y.concat(id).lower(), (x).second(y) FROM seeds.a", ["a.x", "a.id a.y", "a.y"]),
        (
            "SELECT second(x, y), second(x), nested(y), tagged([x], id) FROM seeds.a",
            ["a.y", "a constant", "a.y", "a.id a.x"],
        ),
        (
            "SELECT (x || a.y).upper(), list_transform([x], lambda e: e.lower()) FROM seeds.a",
            ["a.x a.y", "a.x"],
        ),
        (
            "SELECT list_transform([[x]], lambda e: list_transform(e, lambda e: e || y)) FROM seeds.a",
            ["a.x a.y"],
        ),
        ("SELECT 1 AS n, x AS n FROM seeds.a UNION ALL SELECT 2, z FROM seeds.b", ["a constant", "a.x b.z"]),
        (
            "FROM (SELECT x FROM seeds.a UNION BY NAME SELECT z FROM seeds.b"
            " UNION BY NAME SELECT y AS z FROM seeds.a)",
            ["a.x", "a.y b.z"],
        ),
        (
            "WITH RECURSIVE r(p, q, s, n) AS (SELECT id, x, y, 0 FROM seeds.a"
            " UNION ALL SELECT q, s, s, n + 1 FROM r WHERE n < 3) SELECT p FROM r",
            ["a.id a.x a.y"],
        ),
        ("FROM (FROM seeds.a JOIN seeds.b USING (id))", ["a.id", "a.x", "a.y", "b.x", "b.z"]),
        ("SELECT w FROM seeds.a, (SELECT y AS w)", ["a.y"]),
        ("SELECT v FROM seeds.a, (VALUES (x), (y)) AS c(v)", ["a.x a.y"]),
        ("SELECT j.k FROM (SELECT {'k': x, 'l': y} AS s, s AS j FROM seeds.a)", ["a.x"]),
        ("SELECT y FROM seeds.a JOIN (seeds.b JOIN seeds.b AS c USING (id)) USING (id)", ["a.y"]),
        ("SELECT u.i FROM seeds.a LEFT JOIN LATERAL unnest([x]) AS u(i) ON true", ["a.x"]),
        ("SELECT i FROM seeds.a, unnest([x]) AS u(s), unnest([s, y]) AS v(i)", ["a.x a.y"]),
        ("SELECT x FROM seeds.a INTERSECT (SELECT z FROM seeds.b UNION SELECT 'k')", ["a.x b.z"]),
        ('SELECT ARRAY(SELECT z FROM seeds.b), id AS "A b.c" FROM seeds.a', ["b.z", "a.id"]),
        ('SELECT "a B.c" FROM (SELECT id AS "A b.c" FROM seeds.a)', ["a.id"]),
        (
            "SELECT id, sum(length(x)) OVER (ROWS 1 PRECEDING) FROM seeds.a"
            " ASOF JOIN (SELECT id FROM seeds.b) USING (id)",
            ["a.id", "a.x"],
        ),
        ("FROM seeds.a, (SELECT z, x FROM seeds.b) AS r(m)", ["a.id", "a.x", "a.y", "b.z", "b.x"]),
        ("SELECT m FROM seeds.a, (SELECT z FROM seeds.b UNION SELECT y) AS r(m)", ["a.y b.z"]),
        ("SELECT w FROM seeds.a, (SELECT z AS y, y AS w FROM seeds.b)", ["b.z"]),
        ('SELECT "Ärger" FROM (SELECT x AS "Ärger" FROM seeds.a)', ["a.x"]),
        ("SELECT (SELECT {'m': x, 'n': z} FROM seeds.b).n", ["b.z"]),
        (
            "SELECT sum(length(x)) OVER (w ORDER BY y) FROM seeds.a WINDOW w AS (PARTITION BY id)",
            ["a.id a.x a.y"],
        ),
        ("SELECT x FROM seeds.a ANTI JOIN (seeds.b JOIN seeds.b AS c USING (id)) USING (id)", ["a.x"]),
        ("SELECT x FROM (seeds.a ANTI JOIN seeds.b USING (id))", ["a.x"]),
        (
            "SELECT via_lookup(y), fixed(), decode(x, y), name_of({'name': x, 'role': y}) FROM seeds.a",
            ["a.y b.z", "a constant", "a.y", "a.x"],
        ),
        (
            f"SELECT list_transform(people, lambda p: name_of(p)), [upper(p.part.role) FOR p IN people][1],"
            f" list_filter(people, lambda p, n: n > 1)[1].name FROM {PEOPLE}",
            ["a.x", "a.x a.y", "a.x"],
        ),
        ("SELECT main.upper(x), list_transform([y], lambda e, n: n) FROM seeds.a", ["a.x", "a.y"]),
        (
            "SELECT count(*) OVER (ROWS n PRECEDING), sum(n) OVER w, count(*) OVER (ROWS 1 PRECEDING)"
            " FROM (SELECT id::INT AS n, x FROM seeds.a)"
            " WINDOW w AS (ROWS BETWEEN 1 PRECEDING AND length(x) FOLLOWING)",
            ["a.id", "a.id a.x", "a count of rows"],
        ),
        (f"SELECT p.name, n FROM (SELECT unnest(people), 1 FROM {PEOPLE}) AS r(p, n)", ["a.x", "a constant"]),
        ("SELECT x FROM (SELECT x, unnest({'x': y}) FROM seeds.a)", ["a.x"]),
        ("VALUES (1, 2)", ["a constant", "a constant"]),
        (
            "SELECT list_transform([y], lambda X: x), list_transform([y], lambda e: E) FROM seeds.a",
            ["a.y", "a.y"],
        ),
        ("SELECT x FROM (SELECT ({'x': y}).x, x FROM seeds.a)", ["a.x"]),
        (
            "SELECT date_trunc(y, NULL::DATE), datediff(x, NULL::DATE, NULL::DATE), MAP {x: y}"
            " FROM seeds.a WHERE false",
            ["a.y", "a.x", "a.x a.y"],
        ),
        (
            "SELECT reduce([x], lambda s, e: e || y), to_json({x: y, 'k': id}) FROM seeds.a",
            ["a.x a.y", "a.id a.y"],
        ),
        ("SELECT x, y FROM (SELECT y::TEXT, 'x', x, id AS y FROM seeds.a)", ["a.x", "a.id"]),
        ("SELECT x FROM (SELECT y AS x FROM seeds.a), (SELECT x::TEXT -- Why.\nFROM seeds.b)", ["a.y"]),
        ("SELECT (SELECT max(z) FROM seeds.b WHERE x > '')::TEXT, (x) FROM seeds.a", ["b.z", "a.x"]),
        ("WITH c AS (SELECT x, y FROM seeds.a) FROM c AS d(y, x)", ["a.x", "a.y"]),
        (
            "WITH c AS (SELECT x, y FROM seeds.a) SELECT c.x, d.x, w"
            " FROM c JOIN c AS d(y, x) USING (y), c AS e(w)",
            ["a.x", "a.y", "a.x"],
        ),
        ("SELECT looked_up(y), picked(x), picked(x, y) FROM seeds.a", ["b.z", "a.x", "a.y"]),
        (
            "SELECT DATE '2020-01-01' + INTERVAL (CAST(id AS INT)) DAY,"
            " extract(year FROM TRY_CAST(x AS DATE)) FROM seeds.a",
            ["a.id", "a.x"],
        ),
    ],
)
def test_a_column_comes_from_what_its_value_is_computed_from(layer, query, expected):
    assert origins(table(layer, query)) == expected


@pytest.mark.parametrize(
    ("query", "expected", "reason"),
    [
        ("FROM rows_of_a()", "???", "table macro rows_of_a()"),
        ("SELECT x FROM rows_of('seeds.a')", "?", "table macro rows_of()"),
        ("SELECT upper(COLUMNS('x|y')), id FROM seeds.a", ["?", "?", "a.id"], "COLUMNS()"),
        ("SELECT concat(*COLUMNS('x|y')), id FROM seeds.a", ["?", "a.id"], "COLUMNS()"),
        ("SELECT * LIKE 'x%' FROM seeds.a", "?", "pattern"),
        (
            "SELECT s.*, id FROM (SELECT id, {'m': x, 'n': y} AS s FROM seeds.a)",
            ["?", "?", "a.id"],
            "struct.*",
        ),
        ("SELECT unnest({'m': x, 'n': y}), id FROM seeds.a", ["?", "?", "a.id"], "several columns"),
        ("SELECT unnest([{'m': x}], recursive := true) FROM seeds.a", "?", "recursive UNNEST"),
        ("SELECT x, y FROM seeds.a UNION ALL SELECT COLUMNS('x|y') FROM seeds.a", "??", "COLUMNS()"),
        ("PIVOT seeds.a ON x IN ('p') USING first(y)", "??", "PIVOT"),
        ("FROM seeds.a UNPIVOT (v FOR k IN (x, y))", "???", "PIVOT"),
        ("SELECT w, y FROM frame JOIN seeds.a USING (id)", ["?", "a.y"], "frame, a DataFrame"),
        (
            "SELECT w, a.* FROM frame JOIN seeds.a USING (id)",
            ["?", "a.id", "a.x", "a.y"],
            "frame, a DataFrame",
        ),
        ("SELECT w AS v, y AS w, w AS u FROM frame, seeds.a", ["?", "a.y", "?"], "frame, a DataFrame"),
        ("SELECT n FROM (SELECT COLUMNS('x|y'), id FROM seeds.a) AS r(m, n)", "?", "COLUMNS()"),
        ("WITH c AS (SELECT COLUMNS('x|y'), id FROM seeds.a) SELECT n FROM c AS r(m, n)", "?", "COLUMNS()"),
        ("SELECT unnest({'x': y, 'n': id}), x FROM seeds.a", "???", "several columns"),
        ("SELECT x FROM (SELECT unnest({'x': y}), x FROM seeds.a)", "?", "several columns"),
        (
            "SELECT n FROM (SELECT unnest({'k': x, 'l': y}), id FROM seeds.a) AS r(m, n)",
            "?",
            "several columns",
        ),
        ("WITH c(m, n) AS (SELECT unnest(a), 1 FROM seeds.a) SELECT n FROM c", "?", "several columns"),
        ("SELECT x FROM (SELECT COLUMNS('x'), y AS x FROM seeds.a)", "?", "COLUMNS()"),
        ("SELECT COLUMNS('x'), y AS x FROM seeds.a", "??", "COLUMNS()"),
        ("SELECT enum_last(x::ENUM('p', 'z')), y FROM seeds.a", ["?", "a.y"], "enum"),
        ("SELECT #2 FROM seeds.a", "?", "#2"),
        (
            "SELECT CAST(id AS INT) ! AS f, 1 AS g FROM seeds.a WHERE x <> 'seeds.b' -- FROM seeds.b",
            "??",
            "cannot parse",
        ),
    ],
)
def test_what_cannot_be_traced_says_why_and_keeps_its_table(layer, query, expected, reason):
    graph = table(layer, query)
    assert origins(graph) == list(expected)
    assert reason in graph.column("bronze.t", graph.columns("bronze.t")[0]).untraced
    assert graph.parents("bronze.t") == ["seeds.a"]


def test_a_stored_struct_is_spread_by_its_type(layer):
    made = """SELECT {'x': y, 'n': id} AS s, [y] AS l, x FROM seeds.a;
        CREATE OR REPLACE TABLE bronze.u AS
        SELECT r.x, x_1, k.m FROM (SELECT unnest(s), x FROM bronze.t) AS r,
            (SELECT unnest(l), x FROM bronze.t) AS k(e, m)"""
    assert origins(table(layer, made), "bronze.u") == ["?", "a.x", "a.x"]


@pytest.mark.parametrize(
    "item",
    [
        "unnest(split_name(y))",
        "unnest(itself({'x': y}))",
        "unnest(regexp_extract(y, '(.)', ['x']))",
        "unnest(map_entries(MAP {y: y})[1]), id AS key",
        "unlist({'x': y})",
        "main.unnest({'x': y})",
        "* EXCLUDE (x, y) REPLACE (unnest({'x': y}) AS id)",
    ],
)
def test_a_field_that_unnest_spreads_is_not_taken_for_another_column_of_its_name(layer, item):
    assert origins(table(layer, f"SELECT x FROM (SELECT {item}, x FROM seeds.a)")) == ["?"]


@pytest.mark.parametrize(
    "items", ["words(y)", "to_json([y]) -> '$[*]'", "[y] || [y]", "[y][1:]", "list(y) OVER ()"]
)
def test_unnest_of_what_is_certainly_a_list_is_traced(layer, items):
    query = f"SELECT v, x FROM (SELECT unnest({items}) AS v, x FROM seeds.a)"
    assert origins(table(layer, query)) == ["a.y", "a.x"]


def test_the_values_of_an_enum_from_a_query_are_no_constant(layer):
    layer.execute("CREATE TYPE kind AS ENUM (SELECT z FROM seeds.b)")
    assert origins(table(layer, "SELECT enum_range(NULL::kind), z::kind FROM seeds.b")) == ["?", "b.z"]


def test_a_pivot_that_finds_its_own_columns_keeps_its_table(layer):
    graph = table(layer, "PIVOT seeds.a ON x USING first(y)")
    assert (origins(graph), graph.parents("bronze.t")) == (["?", "?"], ["seeds.a"])


def test_tables_that_only_filter_or_stand_in_a_macro_are_parents(layer):
    assert table(layer, "FROM seeds.a WHERE id IN (SELECT id FROM seeds.b)").parents("bronze.t") == [
        "seeds.a",
        "seeds.b",
    ]
    assert table(layer, "SELECT looked_up('1')").parents("bronze.t") == ["seeds.b"]


def test_a_files_path_stays_out_of_the_reason(layer):
    graph = table(layer, f"FROM '{layer.workbook.sql}/seeds/a.csv'")
    assert graph.column("bronze.t", "x").untraced == "it is read straight from a file"


def test_an_untraced_column_prints_no_warning_of_sqlglot(layer, caplog):
    assert origins(table(layer, "SELECT k FROM (SELECT unnest({'k': x, 'm': y}) FROM seeds.a)")) == ["?"]
    assert not caplog.records
