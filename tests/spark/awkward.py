"""Invented values on which two engines are likely to differ, and SQL for each thing that is translated."""

import random

from assay.core.sql_text import literal


def _column(values, kind="VARCHAR"):
    return f"SELECT CAST(unnest({literal([*values, None])}) AS {kind}) AS x"


def _scrambled(pieces, count):
    chance = random.Random(1)
    return ["".join(chance.choices(pieces, k=chance.randint(1, 5))) for _ in range(count)]


# fmt: off
TEXTS = [
    "", " ", "a", "A b ", "\xa0a\u2003", "\ta\n", "a\n", "a\rb", "a\x0bb", "a\u2028", "a,b,,c", ",",
    "50%", "a_b", "Straße", "İstanbul ıI", "ΟΔΟΣ", "ǅ ﬁ ŉ", "é😀z", "\uffff", "a\\b", "it's", '"q"',
    "${x} `y` §", "\x1f\x7f", "tt0000001", "tt00000001", "aXa.a", "K", "été", "Grand Total:",
]
NUMBERS = [
    "1", " 1 ", "\t1\n", "+1", "-0", "00012", "1.5", "2.5", "-.5", "1.", ".", "-", "", "1_000", "1__0",
    "1d", "1f", "2147483648", "9223372036854775807", "9223372036854775808", "1" * 50, "1,234.5",
    "1.234,5", "1 234", "(1.50)", "12.50-", "−3", "1'000", "007", "0x1F", "-0x1", "١", "inf",
    "-Infinity", "nan", "t", "Yes", "NO", "TRUE ", "0", "1.005", "0.1234567890123456789", "45292.5",
    " $ -  ", "– €", "6.999999999999999", "-0.30000000000000004", "12.2999999999999",
    *_scrambled("0159+-._ ,", 150),
]
EXPONENTS = ["1e2", "1.e1", "1.5E+3", "1e", "1e999", "1.23E+09", "+-1", "1e50", "5e-1", "-1.2345E+02"]
DATES = [
    "2024-02-29", "2023-02-29", "2024-1-2", " 2024-01-02 ", "01/02/2024", "1/2/24", "13/02/2024",
    "20240102", "0001-01-01", "1582-10-10", "2 Jan 2024", "2  JANUARY 2024", "Jan 2, 2024",
    "Tue, 02 Jan 2024", "02Jan2024", "Monday, January 1, 2024", "01/02/2024 12:00:00 AM",
    "2024-01-02T00:00:00.000", "2024-01-02 3:04:05.678901", "24:00:00", "23:59:60", "1:2:3", "12:30 am",
    "12:30PM", "0:30 AM", "13:30 PM", "01:02:03.4", "01:02:03.4567", "2024-01-02 23:59", "31.12.68",
    "1.1.69", "", "soon", *_scrambled(["1", "02", "2024", "/", "-", " ", ":"], 100),
]
ZONED = [
    "2024-01-01T10:00Z", "2024-03-31 02:30:00+0130", "2024-01-01 10:00:00.25 UTC",
    "2024-01-01 00:00:00-05:30", "2024-01-01 10:00:00 +01", "2024-02-30 10:00:00Z", "2024-01-01",
    "1969-12-31T23:59:59.999999000Z", "2024/01/31 1:05 PM GMT+5:30", "2024-01-01 23:00:00 -0500",
]
JSON = [
    '["a","b"]', "[]", " [ ] ", '["a",]', "[,]", '["a "b" c"]', '["a"', '"a"', "a", "", "null", "1",
    '{"a":1}', '["\\u00e9\\n\\"\\\\\\/"]', '["\\ud83d\\ude00"]', '["\\ud83d"]', '["\\x"]', "['a']",
    '["a\tb"]', '["a"] x', '[null,"null"]', "[1,true,-20]", "[01]", '["a,]"]', '["a" "b"]', "[a]",
    '["😀"]',
]
DOUBLES = ["0", "-0.0", "0.5", "1.5", "2.5", "-2.5", "-0.2", "1.005", "0.285", "1e15", "1e16"]
DOUBLES += ["1.5e-5", "0.0001", "123456.789", "0.30000000000000004", "2e23", "1e308", "-1e-300"]
DOUBLES += ["inf", "-inf", "nan", "0.49999999999999994"]
DOUBLES += [str(n / 160) for n in range(-160, 160, 3)] + ["8036916201351687"]
MOMENTS = ["2024-01-31 23:59:59.5", "2024-02-29", "2023-12-31 00:00:01", "1969-12-31 23:30"]
MOMENTS += ["1500-03-01 01:02:03", "2024-03-31 02:30", "2021-01-03 12:00"]
LISTS = ["[]", "[NULL]", "[2, NULL, 1, 2]", "[1]", "[1, NULL]", "[1, 2]"]

TABLES = {
    "texts": _column(TEXTS),
    "numbers": _column(NUMBERS),
    "exponents": _column(EXPONENTS),
    "residues": _column(["5.551115123125783E-17", "-2.7e-17", "1e-9", "1e-7", "1e2"]),
    "dates": _column(DATES),
    "isos": _column(["2024-02-29", "2023-02-29", "2024-01-02T03:04", "2024-01-02 03:04:05.1234567", "x"]),
    "zoned": _column(ZONED),
    "jsons": _column(JSON),
    "counts": _column(["[]", "[0]", "[null]", "[-1,null,9007199254740993]"]),
    "doubles": _column(DOUBLES, "DOUBLE"),
    "decimals": _column(["0", "0.5", "2.5", "-2.5", "1.005", "-0.004", "999.999"], "DECIMAL(9, 3)"),
    "integers": _column(["0", "1", "-1", "7", "-7", "2147483647"], "INTEGER"),
    "moments": _column(MOMENTS, "TIMESTAMP"),
    "lists": _column(LISTS, "INTEGER[]"),
    "t": """FROM (VALUES (1, 'a', 5, 1.25), (2, 'a', NULL, 2.5), (3, 'b', 5, NULL),
        (4, NULL, 9223372036854775807, 0.1), (5, NULL, 9223372036854775807, 0.2),
        (6, 'c', NULL, NULL)) AS v(id, g, n, d)""",
    "u": "FROM (VALUES ('a', 1), ('a', 1), ('z', 2), (NULL, 3)) AS v(g, k)",
}

# For each table, expressions of its column x, one to a line or between semicolons.
EXPRESSIONS = {
    "texts": r"""
        nfc_normalize(x || chr(776))
        upper(x); lower(x); trim(x); ltrim(x); rtrim(x); trim(x, 'a '); ltrim(x, 'a'); rtrim(x, '')
        length(x); substr(x, 2); substr(x, 2, 2); left(x, 2); left(x, -1); right(x, 2); right(x, -1)
        lpad(x, 3, 'xy'); md5(x); replace(x, 'a', '$1\'); replace(x, '', '-'); translate(x, 'a😀a,', 'b€c')
        strpos(x, 'z'); strpos(x, ''); starts_with(x, 'a'); ends_with(x, ''); contains(x, '😀')
        concat(x, NULL, 1); concat_ws(' ', x, NULL, 1); concat_ws(x, 1, 2)
        x || 1; x < 'é'; x > '😀'; string_split(x, ','); string_split(x, '')
        string_split(x, '.'); split_part(x, ',', 2); split_part(x, ',', -1); x LIKE 'a_b'; x LIKE 'a\b'
        x NOT LIKE '%\%'; x LIKE 'a'; x ILIKE 'STRA%'; x IN ('a', NULL); nullif(x, '')
        regexp_matches(x, '^a$'); regexp_matches(x, 'a.b'); regexp_matches(x, 'a\sb')
        regexp_matches(x, '\bt\b'); regexp_matches(x, '[^\s\p{Z}]'); regexp_matches(x, '[[:upper:]&&[]')
        regexp_matches(x, '(?i)^k|b'); regexp_full_match(x, 'a|a\n'); regexp_full_match(x, '[]\\a-c]+')
        regexp_full_match(x, '\Q50%\E\x{25}?'); regexp_extract(x, '\w+'); regexp_extract(x, '(z)?(\pL)', 1)
        regexp_replace(x, '(a)', '\1\10$\\'); regexp_replace(x, '[a,]', '', 'g')
        to_json({'x': x, 'n': 1, 'l': [x, NULL]}); greatest(x, 'b', NULL); is_id(x, 'tt'); tidy(x)
        regexp_extract_all(x, '\pL+|,'); unflagged(x || ' p'); flag_of(x || ' (e)')
        sorted_letters(x); list_of(x, ','); trimmed(x); plain_signs(x); is_total(x)
        CASE x WHEN 'a' THEN 1 WHEN NULL THEN 2 ELSE 3.5 END; if(x = '', NULL, x); x IS DISTINCT FROM 'a'
    """,
    "numbers": """
        TRY_CAST(x AS INTEGER); TRY_CAST(x AS BIGINT); TRY_CAST(x AS DOUBLE); TRY_CAST(x AS DECIMAL(9, 2))
        TRY_CAST(x AS BOOLEAN); small_number(x); counter_of(x); as_flag(x); as_integer(x, thousands := ',')
        as_double(minus_first(x), point := ',', thousands := '.'); as_serial(x)
        TRY_CAST(within_places(dash_as_zero(x), 2, thousands := ' ') AS DECIMAL(18, 2))
    """,
    "residues": "as_integer(x); TRY_CAST(within_places(x, 2) AS DECIMAL(18, 2))",
    "exponents": "TRY_CAST(x AS BIGINT); TRY_CAST(x AS DECIMAL(12, 2)); whole_number(x); as_double(x)",
    "dates": """
        date_of(x, '%m/%d/%Y'); DATE '2024-01-01' + time_of(x)
        as_date(x, ['%d.%m.%y', '%m/%d/%y', '%Y%m%d'])
        as_date(x, ['%d %b %Y', '%d %B %Y', '%d%b%Y', '%b %d, %Y', '%a, %d %b %Y', '%A, %B %d, %Y'])
        as_timestamp(x, ['%Y-%m-%d %H:%M', '%Y-%m-%d %H:%M:%S.%f', '%m/%d/%Y %I:%M:%S %p'])
        try_strptime(x, '%Y-%m-%d'); try_strptime(x, '%I:%M%p'); try_strptime(x, '%m/%y')
    """,
    "isos": "TRY_CAST(x AS DATE); TRY_CAST(x AS TIMESTAMP)",
    "zoned": "as_utc(x); as_zoned(x, ['%Y-%m-%d %H:%M:%S', '%Y/%m/%d %I:%M %p'])",
    "jsons": "TRY_CAST(TRY_CAST(x AS JSON) AS VARCHAR[])",
    "counts": """
        TRY(CAST(TRY_CAST(x AS JSON) AS BIGINT[])); CAST(CAST(x AS JSON) AS DECIMAL(20, 2)[])
        CAST(CAST(CAST(x AS JSON) AS BIGINT[]) AS DOUBLE[]) = CAST(CAST(x AS JSON) AS DOUBLE[])
        CAST(CAST(replace(x, '0]', '1.5e-3]') AS JSON) AS DOUBLE[])
        CAST(CAST(regexp_replace(x, '-?[0-9]+', 'true', 'g') AS JSON) AS BOOLEAN[])
    """,
    "doubles": """
        round(x, 1); round(x, 4); round(x, 11)
        CAST(x AS VARCHAR); printf('%.10g', x); round(x); round(x, 2); floor(x); ceil(x); abs(x); -x
        sqrt(x); isnan(x); isfinite(x); TRY_CAST(x AS INTEGER); TRY_CAST(x AS BIGINT); 1 / x; x / 0; x / 3
        x * 10 + 1; x > 1e300; x = x; x = 0; least(x, 1)
        CASE WHEN abs(x) < 1e6 THEN CAST(x AS DECIMAL(12, 2)) END
    """,
    "decimals": """
        CAST(x AS VARCHAR); CAST(x AS INTEGER); CAST(x AS DOUBLE); CAST(x AS DECIMAL(9, 2)); round(x, 2)
        round(x); floor(x); ceil(x); x * x; x + 1; x - 0.0005; x / 3; x % 2; x = 2.5; coalesce(x, 1e0)
        x BETWEEN 0 AND 1
    """,
    "integers": """
        x // 2; x % 3; x / 2; 7 / x; CAST(x AS BIGINT) * x; TRY_CAST(x AS SMALLINT); CAST(x AS BOOLEAN)
        round(x); CAST(x > 0 AS INTEGER); CAST(x > 0 AS VARCHAR); x = '7'; x + NULL; (x > 0) IS NOT TRUE
        x > 0 OR NULL; x = 1 IS NULL; NOT x > 0 IS NULL; x || x % 2 + 1; - x % 4; x // 2 * 2
        1 - x // 2 // 2; x > 0 IS DISTINCT FROM true; true = x IN (1, 7); x BETWEEN 0 AND 1 = true
        x || '' LIKE '-%' IS TRUE; generate_series(1, x % 4); [10, 20][x]
        make_date(2024, 1, abs(x % 9) + 1); DATE '2024-03-01' - x % 9
    """,
    "moments": """
        CAST(x AS VARCHAR); CAST(x AS DATE); CAST(CAST(x AS DATE) AS VARCHAR); year(x); quarter(x)
        month(x); day(x); hour(x); minute(x); second(x); isodow(x); dayofweek(x); dayofyear(x); week(x)
        extract(year FROM x); date_part('month', x); epoch_us(x); make_timestamp(epoch_us(x) + 1)
        strftime(x, '%Y-%m-%dT%H:%M:%S'); x + INTERVAL 1 MONTH; x - INTERVAL '36 hours'
        CAST(x AS DATE) + INTERVAL 1 YEAR; x > '2024-01-31'; CAST(x AS DATE) - DATE '2024-01-01'
        CAST(x AS DATE) + 1; CAST(x AS DATE) = x; strptime(strftime(x, '%d'), '%d')
        date_diff('second', x, TIMESTAMP '2024-02-01'); date_diff('hour', x, DATE '2024-02-01')
        date_diff('day', x, DATE '2024-02-01'); date_diff('month', x, DATE '2024-02-01')
        date_diff('year', x, DATE '2024-02-01'); date_diff('quarter', x, DATE '2024-02-01')
        date_trunc('hour', x); date_trunc('week', x); date_trunc('quarter', x)
        time_bucket(INTERVAL '4 hour', x); time_bucket(INTERVAL '1 week', x)
        time_bucket(INTERVAL '2 month', x); time_bucket(INTERVAL '3 month', x, TIMESTAMP '2020-02-15')
        time_bucket(INTERVAL '5 day', x, TIMESTAMP '2030-01-01')
        generate_series(x, least(x + INTERVAL 2 DAY, TIMESTAMP '2024-03-01'), INTERVAL 1 DAY)
    """,
    "lists": """
        len(x); x[1]; x[-1]; x[0]; x[9]; list_sort(x); list_count(x); list_unique(x); list_contains(x, 2)
        contains(x, 3); list_contains(x, x[2]); list_position(x, 1); list_position(x, x[2])
        without_repeats(x); flatten([x, NULL, [3]]); x || [1.5]; array_to_string(x, '-'); x = [1, NULL]
        x < [1, 2]; CAST(x AS VARCHAR[]); list_transform(x, lambda v, n: {'v': v * n})
        list_filter(x, lambda v: v > 1); coalesce(x, []); list_bool_and(list_transform(x, lambda v: v > 1))
        list_bool_or(list_transform(x, lambda v: v > 1))
        list_sort([{'a': x[2], 'l': x}, {'a': 2, 'l': [NULL]}, NULL, {'a': NULL, 'l': [1, 2]}])
    """,
}

QUERIES = [
    """SELECT g, count(*), count(n), count(DISTINCT n), sum(n), avg(id), sum(d), avg(d), min(n), max(g)
        FROM t GROUP BY g""",
    """SELECT g, count_if(n > 5), bool_and(n > 5), bool_or(n > 5), arg_max(n, id), arg_min(g, id), min(id, 2),
        max({'n': n, 'id': id}), min([n, id]), sum(id) FILTER (n = 5), mean_coverage(d)
        FROM t GROUP BY ALL""",
    """SELECT list_sort(list(n)), list_sort(list(DISTINCT g)), list(id ORDER BY n DESC, id DESC),
        list(g ORDER BY g, id), string_agg(g, '-' ORDER BY id), len(list(g) FILTER (false)) FROM t""",
    """SELECT id, avg(CAST(x AS DECIMAL(9, 8))), avg(CAST(x * 1e9 AS BIGINT)) FROM doubles, t
        WHERE x BETWEEN 0.1 AND id / 6 GROUP BY id""",
    """SELECT id, sum(CAST(x AS DECIMAL(9, 8))), avg(CAST(x AS DECIMAL(9, 8))) FROM doubles, t
        WHERE x BETWEEN 0.1 AND id / 6 GROUP BY id""",
    "SELECT count(*), sum(n), count_if(true), min(id, 2), list_sort(list(g)), avg(d) FROM t WHERE id < 0",
    "SELECT upper(g) AS g, count(*) AS n FROM t WHERE n IS NULL OR id > 3 GROUP BY upper(g) HAVING n > 1",
    "SELECT id + 1 AS n, alias.n * 2 AS twice, n AS old FROM t",
    "SELECT id % 2 AS odd, sum(id) AS s, s * 2, max(sum(id)) OVER () FROM t GROUP BY 1",
    """SELECT id, row_number() OVER (ORDER BY n DESC, id), rank() OVER (ORDER BY n),
        dense_rank() OVER (ORDER BY t), sum(id) OVER (ORDER BY g),
        lag(n) OVER w, lead(id, 2, 0) OVER w, first_value(n) OVER w, last_value(n) OVER w,
        count(*) FILTER (n = 5) OVER (w ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING)
        FROM t WINDOW w AS (PARTITION BY g ORDER BY id)""",
    "SELECT id, g FROM t QUALIFY row_number() OVER (PARTITION BY g ORDER BY n NULLS FIRST, id) = 1",
    "SELECT * FROM t FULL JOIN u USING (g)",
    "SELECT t.* EXCLUDE (d) REPLACE (id + 1 AS id), u.g AS h, u FROM t LEFT JOIN u ON t.g = u.g AND k > 0",
    "SELECT * FROM t ANTI JOIN u USING (g) SEMI JOIN (FROM u WHERE k > 1) AS v ON id > k",
    """SELECT id, g IN (SELECT g FROM u), g NOT IN (SELECT g FROM u WHERE g IS NOT NULL),
        g IN (SELECT g FROM u WHERE false), {'g': g} IN (SELECT {'g': g} FROM u) FROM t""",
    """SELECT id, (SELECT count(*) FROM u WHERE u.g = t.g), (SELECT max(k) FROM u) FROM t
        WHERE NOT EXISTS (FROM u WHERE k = id)""",
    "(SELECT g, id FROM t UNION SELECT g, 1.5 FROM u) UNION ALL BY NAME SELECT k AS other, g FROM u",
    """(SELECT g FROM t EXCEPT ALL SELECT g FROM u)
        UNION ALL (SELECT DISTINCT g FROM t INTERSECT SELECT g FROM u)""",
    "SELECT id, times_of(g), without_repeats([place, 1]) FROM (SELECT *, id AS place FROM t)",
    "SELECT id AS n FROM t ORDER BY t.n DESC, n LIMIT 3 OFFSET 2",
    "SELECT x, unnest(x) AS item, item + 1, other FROM lists, unnest(x) AS o(other)",
    "SELECT small_number(x) AS a, CAST(x AS INTEGER) + a AS b, b * 2 FROM numbers WHERE a = 1 AND x = '1'",
    """WITH RECURSIVE up(n) AS (SELECT k FROM u UNION ALL SELECT n + 2 FROM up WHERE n < 3),
        v(a, b) AS (VALUES (1, 'x'), (2.5, NULL)) FROM up, v""",
]
