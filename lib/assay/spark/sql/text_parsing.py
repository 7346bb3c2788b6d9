"""TRY_CAST from text, by DuckDB's grammar for each type. In each template, `§` is the text.

Each gives DuckDB's value or NULL. On the rare spelling whose meaning is not certain, it stops the run.
"""

from assay.spark.sql.values import Type, let, spark_type, string, unsure

_DIGITS = r"\d++(?:_\d++)*+"
_PLAIN = rf"(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})"
_EXPONENT = rf"[eE][-+]?{_DIGITS}"
_BARE = "regexp_replace(§, '[\\\\s_]', '')"
_DOUBT = unsure("this text as a number", "§")
_HEX = "[0-9a-fA-F]"
_GAP = r"[ \t\n\r]*+"
_STRING = (
    rf'"(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u(?![dD][89a-fA-F]){_HEX}{{4}}'
    rf'|\\u[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}})*+"'
)
_DAY = r"(\d{4})-(\d\d)-(\d\d)"
_CLOCK = r"([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,6})\d*+)?)?"


def _is(pattern: str) -> str:
    return "§ RLIKE " + string(rf"^(?:{pattern})\z")


def _padded(pattern: str) -> str:
    return _is(rf"\s*+(?:{pattern})\s*+")


def _rounded(to: str) -> str:
    """The branches of a CASE for digits with a point or an exponent. DuckDB has quirks on very long ones."""
    short = rf"[-+]?{_PLAIN}|(?=.{{1,20}}\s*\z)[-+]?{_PLAIN}[eE][-+]?[01]?\d"
    is_huge = f"abs(try_cast({_BARE} AS DOUBLE)) >= 1e39"
    return (
        f" WHEN {_padded(short)} THEN try_cast({_BARE} AS {to})"
        f" WHEN {_padded(f'[-+]?{_PLAIN}{_EXPONENT}[.]?')} THEN if({is_huge}, NULL, {_DOUBT})"
    )


def integer(to: Type) -> str:
    """Spark would refuse '1.5', '1e3', '1_000' and '0x1F', all of which DuckDB reads."""
    target = spark_type(to)
    rare = (
        f"CASE{_rounded('DECIMAL(38, 0)')}"
        f" WHEN {_is(f'0[xX]{_HEX}{{1,15}}')} THEN CAST(conv(substr(§, 3), 16, 10) AS DECIMAL(38, 0))"
        f" WHEN {_padded('0[xX][_0-9a-fA-F]++|0[bB][_01]++')} THEN {_DOUBT} END"
    )
    return f"if({_is('-?[0-9]++')}, try_cast(§ AS {target}), try_cast({rare} AS {target}))"


def decimal(to: Type) -> str:
    return f"CASE{_rounded(str(to))} END"


def double(_: Type) -> str:
    """Spark would take '1d' for 1."""
    sign = r"\+?-?"
    bare = "regexp_replace(§, '^\\\\s*\\\\+|[\\\\s_]', '')"
    return (
        f"CASE WHEN {_is('-?[0-9]++(?:[.][0-9]++)?')} THEN CAST(§ AS DOUBLE)"
        f" WHEN {_padded(f'{sign}{_PLAIN}(?:{_EXPONENT})?')} THEN CAST({bare} AS DOUBLE)"
        f" WHEN {_padded(sign + '(?i:inf|infinity)')}"
        " THEN CAST(if(contains(§, '-'), '-inf', 'inf') AS DOUBLE)"
        f" WHEN {_padded(sign + '(?i:nan)(?:[(][0-9A-Za-z_]*[)])?')} THEN CAST('NaN' AS DOUBLE) END"
    )


def boolean(_: Type) -> str:
    return f"CASE WHEN {_is('(?i)t|true|y|yes|1')} THEN true WHEN {_is('(?i)f|false|n|no|0')} THEN false END"


def _iso(zone: str, offset: str, what: str) -> str:
    pattern = rf"{_DAY}(?:[T ]{_CLOCK}{zone})" + ("" if zone else "?")
    groups = "|".join(f"${n}" for n in range(1, 11 if zone else 8))
    parts = f"split(regexp_replace(§, {string(f'^{pattern}$')}, '{groups}'), '[|]')"
    numbers = ", ".join(f"CAST(concat('0', §[{n}]) AS INT)" for n in range(5))
    moment = f"try_make_timestamp_ntz({numbers}, CAST(concat('0', §[5], '.', §[6], '0') AS DECIMAL(9, 7)))"
    # Anything that DuckDB can read starts with a year and a month, or is one of its three words.
    readable = r"(?is)\s*+-?(?:\d++[-/\\ ]\d\d?[-/\\ ]\d.*|inf|infinity|epoch)\s*"
    return (
        f"CASE WHEN {_is(pattern)} AND § NOT LIKE '0000%' THEN {let(parts, offset.replace('¶', moment))}"
        f" WHEN {_is(readable)} THEN {unsure(what, '§')} END"
    )


def timestamp(_: Type) -> str:
    return _iso("", "¶", "a time that is not as in 2024-12-31 23:59:59, and needs try_strptime")


def date(to: Type) -> str:
    return f"CAST({timestamp(to)} AS DATE)"


def utc() -> str:
    """The time in UTC, of a text that states its zone."""
    minutes = "(CAST(concat('0', §[8]) AS INT) * 60 + CAST(concat('0', §[9]) AS INT))"
    shifted = f"timestampadd(MINUTE, if(§[7] = '-', 1, -1) * {minutes}, ¶)"
    return _iso(r"(?:Z| UTC|([-+])(\d\d)(?::?(\d\d))?)", shifted, "a time with an odd zone or none")


def json_texts() -> str:
    """As JSON and then as VARCHAR[]. Spark would let much that is no JSON through."""
    item = rf"(?:{_STRING}|0|-?[1-9]\d{{0,17}}+|true|false|null)"
    flat = rf"{_GAP}\[{_GAP}(?:{item}{_GAP}(?:,{_GAP}|(?=\])))*+\]{_GAP}"
    scalar = rf"(?:{_STRING}|-?(?:0|[1-9]\d*+)(?:[.eE][-+.eE\d]++)?|true|false|null|-?(?i:nan|infinity|inf))"
    tokens = rf"(?:[\[\]{{}},: \t\n\r]|{scalar}(?={_GAP}[,:\]}}]))*"
    other = rf"{_GAP}(?:\[(?!{_GAP},){tokens}\]|\"\s*\[.*\]\s*\"){_GAP}"
    whole = "regexp_replace(§, ',\\\\s*\\\\]\\\\s*$', ']')"
    return (
        f"CASE WHEN {_is(flat)} THEN from_json({whole}, 'ARRAY<STRING>', map('mode', 'FAILFAST'))"
        f" WHEN {_is(other)} THEN {unsure('JSON that is not a flat list of texts', '§')} END"
    )


_WHOLE = r"-?(?:0|[1-9]\d*+)"
JSON_ITEMS = {
    "int": _WHOLE,
    "decimal": rf"{_WHOLE}(?:\.\d++)?",
    "double": rf"{_WHOLE}(?:\.\d++)?(?:[eE][-+]?\d\d?)?",
    "boolean": "true|false",
}


def json_items(item: str) -> str:
    """The texts in a flat list of numbers or booleans, as bronze has one from Parquet."""
    flat = rf"\[(?:{item}|null)(?:,(?:{item}|null))*+\]"
    texts = "transform(split(btrim(§, '[]'), ','), one -> nullif(one, 'null'))"
    other = unsure("JSON that is not a flat list of its type", "§")
    return (
        f"CASE WHEN § = '[]' THEN array() WHEN {_is(flat)} THEN {texts} WHEN § IS NOT NULL THEN {other} END"
    )
