"""Casts, whether written or implied."""

from collections.abc import Sequence
from dataclasses import replace

from assay.spark.sql import text_parsing
from assay.spark.sql.values import (
    Refusal,
    Type,
    Value,
    element,
    fields,
    folded,
    fresh,
    kind,
    let,
    name,
    spark_type,
    string,
    struct,
    type_of,
    unsure,
)

_FROM_TEXT = {
    "int": text_parsing.integer,
    "decimal": text_parsing.decimal,
    "double": text_parsing.double,
    "boolean": text_parsing.boolean,
    "date": text_parsing.date,
    "timestamp": text_parsing.timestamp,
}
_ALIKE = {
    *(("int", to) for to in ("int", "decimal", "double", "varchar", "boolean")),
    *(("boolean", to) for to in ("int", "varchar")),
    ("decimal", "decimal"),
    ("decimal", "double"),
    ("date", "timestamp"),
    ("timestamp", "date"),
    ("json", "varchar"),
}
MICROS = "unix_micros(CAST({} AS TIMESTAMP))"  # the session's zone is UTC
DAY = 86_400_000_000


def cast(value: Value, to: Type, *, lenient: bool = False) -> Value:
    """`lenient` is TRY_CAST."""
    if str(value.type) == str(to):
        return value
    if known := folded(f"{'TRY_' * lenient}CAST({value.constant} AS {to})", [value]):
        return known
    return Value(f"({_cast(value.sql, value.type, to, lenient)})", to, caveat=value.caveat)


def _cast(sql: str, source: Type, to: Type, lenient: bool) -> str:
    if str(source) == str(to):
        return sql
    target, function = spark_type(to), "try_cast" if lenient else "CAST"
    match pair := (kind(source), kind(to)):
        case ("null", _):
            return f"CAST(NULL AS {target})"
        case _ if pair in _ALIKE and to.id != "ubigint":
            return f"{function}({sql} AS {target})"
        case ("varchar", wanted) if wanted in _FROM_TEXT and to.id != "ubigint":
            return let(sql, read(_FROM_TEXT[wanted](to), str(to), lenient))
        case ("double", "int"):  # halves go to the even number, and Spark would let 2^63 through
            whole = f"{function}(CAST(rint(§) AS DECIMAL(38, 0)) AS {target})"
            beyond = "NULL" if lenient else unsure(f"a DOUBLE that is no {to}", "§")
            if to.id in ("bigint", "hugeint"):
                whole = f"CAST(CAST(rint(§) AS BIGINT) AS {target})"
                beyond = unsure(f"this DOUBLE as {to}", "§") if to.id == "hugeint" else beyond
            fits = "§ >= -9.223372036854775808e18D AND § < 9.223372036854775808e18D"
            return let(sql, f"CASE WHEN {fits} THEN {whole} WHEN § IS NOT NULL THEN {beyond} END")
        case ("decimal", "int"):
            return f"{function}(round({sql}, 0) AS {target})"
        case ("double", "decimal"):  # DuckDB scales in floating point, where Spark reads the digits
            scale = dict(fields(to))["scale"]
            scaled = f"try_cast(round(§ * 1e{scale}D, 0) AS DECIMAL(15, 0)) * {10**-scale:.{scale}f}BD"
            finite = f"coalesce({scaled}, {unsure(f'this DOUBLE as {to}', '§')})"
            return let(sql, f"if(§ IS NULL, NULL, {function}({finite} AS {target}))")
        case ("decimal", "varchar") if len({size for _, size in fields(source)}) == 2:
            return f"CAST({sql} AS STRING)"
        case ("double", "varchar"):
            return double_text(sql)
        case ("date" | "timestamp", "varchar"):
            odd = unsure("the text of a year outside 1 to 9999", "§")
            return let(sql, f"if(year(§) NOT BETWEEN 1 AND 9999, {odd}, CAST(§ AS STRING))")
        case ("timestamp", "time"):
            return f"pmod({MICROS.format(sql)}, {DAY})"
        case ("list", "list"):
            item = fresh(sql)
            return f"transform({sql}, {item} -> {_cast(item, element(source), element(to), lenient)})"
        case ("struct", "struct") if [key for key, _ in fields(source)] == [key for key, _ in fields(to)]:
            parts = [
                (key, _cast(f"({sql}).{name(key)}", was, wanted, lenient))
                for (key, was), (_, wanted) in zip(fields(source), fields(to), strict=True)
            ]
            return f"if({sql} IS NULL, NULL, {struct(parts)})"
    raise Refusal(
        f"a cast from {source} to {to}. Keep the type, or build the value from its parts,"
        " as with array_to_string, to_json or try_strptime"
    )


def read(template: str, what: str, lenient: bool) -> str:
    if lenient:
        return template
    failure = f"raise_error(concat({string(f'Could not convert this text to {what}: ')}, §))"
    return f"if(§ IS NULL, NULL, coalesce({template}, {failure}))"


def double_text(sql: str, digits: int | None = None) -> str:
    """The fewest digits that read back as the same number, as DuckDB writes them; or printf's %.{digits}g."""
    if digits:
        scientific = f"format_string('%.{digits - 1}e', §)"
    else:
        tries = ", ".join(f"format_string('%.{n}e', §)" for n in (14, 15, 16))
        scientific = f"filter(array({tries}), digits -> CAST(digits AS DOUBLE) = §)[0]"
    plain = "regexp_replace(CAST(CAST(§ AS DECIMAL(38, 21)) AS STRING), '{}', '')".format(
        "\\\\.?0+$" if digits else "(?<!\\\\.)0+$"
    )
    spelled = (
        f"if(CAST(substring_index(§, 'e', -1) AS INT) BETWEEN -4 AND {(digits or 16) - 1},"
        f" concat(if(§ LIKE '-0%', '-', ''), {plain}), regexp_replace(§, '\\\\.?0*e', 'e'))"
    )
    return let(
        sql,
        "CASE WHEN isnan(§) THEN 'nan' WHEN abs(§) = CAST('inf' AS DOUBLE) THEN if(§ < 0, '-inf', 'inf')"
        f" WHEN § IS NOT NULL THEN {let(scientific, spelled)} END",
    )


def common_type(values: Sequence[Value]) -> Type:
    if len({str(value.type) for value in values}) == 1:
        return values[0].type
    return type_of(f"coalesce({', '.join(dict.fromkeys(value.stand_in for value in values))})")


def unified(values: Sequence[Value]) -> list[Value]:
    to = common_type(values)
    return [cast(value, to) for value in values]


def varying(value: Value) -> Value:
    """As a column, a literal has its plain type."""
    return replace(value, text=value.sql, constant=None, implies=frozenset())
