"""The scalar functions and operators that give DuckDB's answer on Spark, for the types listed with each.

A rule is a template, or a function of the arguments. Its result is cast to the type that DuckDB gives.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial

from assay.core.sql_text import literal
from assay.spark.sql import lists, regexes, times
from assay.spark.sql.casts import cast, double_text, unified
from assay.spark.sql.values import (
    Refusal,
    Value,
    evaluated,
    kinds_in,
    let,
    named,
    string,
    type_of,
    unsure,
)

Rule = str | Callable[..., str]
_KINDS = {
    "text": {"varchar", "json"},
    "exact": {"int", "decimal"},
    "number": {"int", "decimal", "double"},
    "moment": {"date", "timestamp"},
}
_SPACES = string(" \xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B))))
_COMPOSED = "reflect('com.ibm.icu.text.Normalizer', 'compose', {0}, false)"
_INFINITY = "CAST('inf' AS DOUBLE)"


@cache
def case_tables() -> dict[str, str]:
    """Session variables. DuckDB changes case one letter for one, where Spark makes ß into SS."""
    points = "SELECT if(range BETWEEN 55296 AND 57343, 32, range) AS n FROM range(1, 131072)"  # two planes
    letters = f"SELECT chr(CAST(n AS INTEGER)) AS c FROM ({points})"
    return {
        f"assay_{case}_{end}": evaluated(
            f"(SELECT string_agg({sql}, '' ORDER BY c) FROM ({letters}) WHERE {case}(c) <> c)"
        )
        for case in ("upper", "lower")
        for end, sql in (("from", "c"), ("to", f"{case}(c)"))
    }


def _case(case: str, text: Value) -> str:
    exact = f"translate(§, assay_{case}_from, assay_{case}_to)"
    return let(text.sql, f"if(octet_length(§) = length(§), {case}(§), {exact})")


def _double(value: Value) -> str:
    return cast(value, named("DOUBLE")).sql


def _text(value: Value) -> str:
    return cast(value, named("VARCHAR")).sql


def _arithmetic(sign: str, left: Value, right: Value) -> str:
    result = type_of(f"{left.stand_in} {sign} {right.stand_in}")
    if result.id != "decimal":
        return f"{cast(left, result).sql} {sign} {cast(right, result).sql}"
    # Past 38 digits Spark would round, but the session forbids that: it fails instead.
    return f"{left.sql} {sign} {right.sql}"


def _divide(left: Value, right: Value) -> str:
    if right.constant and evaluated(right.constant):
        return f"{_double(left)} / {_double(right)}"
    by_zero = f"{_double(left)} * if(CAST(§ AS STRING) = '-0.0', -{_INFINITY}, {_INFINITY})"
    return let(_double(right), f"if(§ = 0, {by_zero}, {_double(left)} / §)")


def _round(value: Value, places: Value | None = None) -> str:
    digits = places.known("a number of places") if places else 0
    if not 0 <= digits <= 11:
        raise Refusal("rounding to tens, or to more than 11 places. Scale the number, and round that")
    if value.kind != "double":
        return f"round({value.sql}, {digits})"
    # Spark rounds the shortest digits that name the number. DuckDB rounds the number itself, so where the
    # scaled one looks like a half, the error of that product decides. Dekker's split of it gives that.
    scale, high = f"1e{digits}D", "(abs(§) * 134217729D - (abs(§) * 134217729D - abs(§)))"
    scaled = f"(abs(§) * {scale})"
    error = f"({high} * {scale} - {scaled}) + (abs(§) - {high}) * {scale}"
    whole = f"if({scaled} % 1 = 0.5D, {scaled} + if({error} < 0, -0.5D, 0.5D), rint({scaled}))"
    return let(value.sql, f"if({scaled} < {_INFINITY}, signum(§) * {whole} / {scale}, §)")


def _substr(text: Value, start: Value, size: Value | None = None) -> str:
    def least(value: Value, bound: int) -> str:
        return let(value.sql, f"if(§ < {bound}, {unsure('substr with the argument', '§')}, §)")

    return f"substr({text.sql}, {least(start, 1)}{f', {least(size, 0)}' if size else ''})"


def _split(text: Value, separator: Value) -> str:
    if between := separator.known("a separator"):
        return f"split({text.sql}, {string(regexes.escaped(between))}, -1)"
    return f"regexp_extract_all({text.sql}, '(?s).', 0)"


def _split_part(text: Value, separator: Value, place: Value) -> str:
    return let(_split(text, separator), f"if(§ IS NULL, NULL, coalesce({lists.item_at('§', place)}, ''))")


def _regex(pattern: Value, form: str = "{}") -> str:
    return string(form.format(regexes.java(pattern.known("a regular expression"))))


def _require_some_text(function: str, pattern: Value) -> None:
    """The engines go on differently after an empty match."""
    if "\\b" in pattern.known("a pattern") or evaluated(f"regexp_matches('', {pattern.constant})"):
        raise Refusal(f"{function} with a pattern that can match no text. Write + in the place of *")


def _regexp_extract_all(text: Value, pattern: Value) -> str:
    _require_some_text("regexp_extract_all", pattern)
    return f"regexp_extract_all({text.sql}, {_regex(pattern)}, 0)"


def _regexp_replace(text: Value, pattern: Value, by: Value, options: Value | None = None) -> str:
    new = regexes.replacement(by.known("a replacement"))
    _require_some_text("regexp_replace", pattern)
    if not options:  # Spark replaces every match, so the first takes the rest of the text with it
        whole = _regex(pattern, "(?:{})(?<rest>(?s:.*))")
        return f"regexp_replace({text.sql}, {whole}, {string(new + '${rest}')})"
    if options.known("an option") != "g":
        raise Refusal("an option other than 'g' for regexp_replace. Put (?i) in the pattern")
    return f"regexp_replace({text.sql}, {_regex(pattern)}, {string(new)})"


def _like(text: Value, pattern: Value) -> str:
    return f"{text.sql} RLIKE {string(regexes.like(pattern.known('a LIKE pattern')))}"


def _ilike(text: Value, pattern: Value) -> str:
    lower = evaluated(f"lower({literal(pattern.known('a LIKE pattern'))})")
    return f"{_case('lower', text)} RLIKE {string(regexes.like(lower))}"


def _printf(form: Value, value: Value) -> str:
    if not (found := re.fullmatch(r"%\.(1[0-5]|[1-9])g", form.known("a format"))):
        raise Refusal("printf with this format. Use concat, round and lpad")
    return double_text(value.sql, int(found[1]))


def _concat(*parts: Value, between: str = "''") -> str:
    if any(part.kind == "list" for part in parts):
        raise Refusal("concat of lists. Write one || other")
    return f"concat_ws({between}, {', '.join(map(_text, parts))})"


def _to_json(value: Value) -> str:
    if kinds_in(value.type) - {"struct", "list", "varchar", "int", "boolean"}:
        raise Refusal(f"to_json of {value.type}. Cast what is not text, a whole number or a flag to VARCHAR")
    return f"to_json({value.sql}, map('ignoreNullFields', 'false'))"


def _hash(*values: Value) -> str:
    parts = (cast(value, named("HUGEINT")) if value.kind == "int" else value for value in values)
    return f"xxhash64({', '.join(part.sql for part in parts)}) & 9223372036854775807"


def _extreme(function: str, *values: Value) -> str:
    if values[0].kind in ("list", "struct"):
        raise Refusal(f"{function} of lists or structs. Compare them in a CASE")
    return f"{function}({', '.join(value.sql for value in unified([*values, *values[: len(values) == 1]]))})"


RULES: dict[str, dict[str, Rule]] = {
    "+": {
        "number number": partial(_arithmetic, "+"),
        "date int": "date_add({0}, CAST({1} AS INT))",
        "date time": lambda day, time: times.from_micros(f"{times.micros(day)} + {time.sql}"),
        "moment interval": partial(times.shifted, sign=1),
    },
    "-": {
        "number": "- {0}",
        "number number": partial(_arithmetic, "-"),
        "date int": "date_sub({0}, CAST({1} AS INT))",
        "date date": "datediff({0}, {1})",
        "moment interval": partial(times.shifted, sign=-1),
    },
    "*": {"number number": partial(_arithmetic, "*")},
    "/": {"number number": _divide},
    "//": {"int int": "{0} DIV {1}"},
    "%": {"exact exact": "{0} % {1}"},
    "||": {
        "list list": lambda *both: f"concat({', '.join(items.sql for items in unified(both))})",
        "any any": lambda left, right: f"concat({_text(left)}, {_text(right)})",
    },
    "like": {"text text": _like},
    "ilike": {"text text": _ilike},
    "abs": {"number": "abs({0})"},
    "round": {"number": _round, "number int": _round},
    "floor": {
        "decimal": "floor({0})",
        "double": lambda x: let(x.sql, "if(rint(§) > §, rint(§) - 1, rint(§))"),
    },
    "ceil": {
        "decimal": "ceil({0})",
        "double": lambda x: let(x.sql, "if(rint(§) < §, -(-rint(§) - 1), rint(§))"),
    },
    "sqrt": {"number": lambda value: f"sqrt({_double(value)})"},
    "isnan": {"double": lambda value: let(value.sql, "if(§ IS NULL, NULL, isnan(§))")},
    "isfinite": {"double": f"abs({{0}}) < {_INFINITY}"},
    "greatest": {"...": partial(_extreme, "greatest")},
    "least": {"...": partial(_extreme, "least")},
    "hash": {"...": _hash},
    "md5": {"text": "md5({0})"},
    # Spark has no such function, but it ships with ICU. `reflect` does not work within `let`.
    "nfc_normalize": {"text": f"if(octet_length({{0}}) > length({{0}}), {_COMPOSED}, {{0}})"},
    "upper": {"text": partial(_case, "upper")},
    "lower": {"text": partial(_case, "lower")},
    "trim": {"text": f"trim(BOTH {_SPACES} FROM {{0}})", "text text": "trim(BOTH {1} FROM {0})"},
    "ltrim": {"text": f"trim(LEADING {_SPACES} FROM {{0}})", "text text": "trim(LEADING {1} FROM {0})"},
    "rtrim": {"text": f"trim(TRAILING {_SPACES} FROM {{0}})", "text text": "trim(TRAILING {1} FROM {0})"},
    "length": {"text": "length({0})", "list": "size({0})"},
    "substr": {"text int": _substr, "text int int": _substr},
    "left": {"text int": "left({0}, if({1} < 0, length({0}) + {1}, {1}))"},
    "right": {"text int": "right({0}, if({1} < 0, length({0}) + {1}, {1}))"},
    "lpad": {"text int text": "lpad({0}, {1}, {2})"},
    "replace": {"text text text": "replace({0}, {1}, {2})"},
    "translate": {"text text text": "translate({0}, {1}, {2})"},
    "starts_with": {"text text": "startswith({0}, {1})"},
    "ends_with": {"text text": "endswith({0}, {1})"},
    "contains": {"text text": "contains({0}, {1})", "list any": lists.contains},
    "strpos": {"text text": "instr({0}, {1})"},
    "concat": {"...": _concat},
    "concat_ws": {"...": lambda between, *parts: _concat(*parts, between=_text(between))},
    "printf": {"text double": _printf},
    "string_split": {"text text": _split},
    "split_part": {"text text int": _split_part},
    "regexp_matches": {"text text": lambda text, pattern: f"{text.sql} RLIKE {_regex(pattern)}"},
    "regexp_full_match": {
        "text text": lambda text, pattern: text.sql + " RLIKE " + _regex(pattern, "^(?:{})\\z")
    },
    "regexp_extract": {
        "text text": lambda text, pattern: f"regexp_extract({text.sql}, {_regex(pattern)}, 0)",
        "text text int": lambda text, pattern, n: f"regexp_extract({text.sql}, {_regex(pattern)}, {n.sql})",
    },
    "regexp_extract_all": {"text text": _regexp_extract_all},
    "regexp_replace": {"text text text": _regexp_replace, "text text text text": _regexp_replace},
    "try": {"any": "{0}"},  # a value for which DuckDB would give NULL stops the run
    "to_json": {"struct": _to_json, "list": _to_json},
    "list_extract": {"list int": lambda items, place: lists.item_at(items.sql, place)},
    "list_contains": {"list any": lists.contains},
    "list_position": {"list any": lists.position},
    "list_sort": {"list": lists.in_order},
    "list_count": {"list": lambda items: f"size({lists.present(items)})"},
    "list_unique": {"list": lambda items: f"size(array_distinct({lists.present(items)}))"},
    "list_bool_and": {"list": "array_min({0})"},
    "list_bool_or": {"list": "array_max({0})"},
    "flatten": {"list": lambda items: f"flatten({lists.present(items)})"},
    "array_to_string": {"list text": lists.joined},
    "generate_series": {
        "int int": "if({0} > {1}, array(), sequence(CAST({0} AS BIGINT), CAST({1} AS BIGINT), 1L))",
        "moment moment interval": times.series,
    },
    **{part: {"moment": sql} for part, sql in times.PARTS.items()},
    "date_part": {"text moment": times.date_part},
    "date_diff": {"text moment moment": times.date_diff},
    "date_trunc": {"text moment": times.date_trunc},
    "time_bucket": {"interval moment": times.time_bucket, "interval moment moment": times.time_bucket},
    "make_date": {"int int int": "make_date({0}, {1}, {2})"},
    "make_timestamp": {"int": times.from_micros("{0}")},
    "epoch_us": {"moment": times.micros},
    "strftime": {"moment text": times.strftime},
    "strptime": {"text any": times.strptime},
    "try_strptime": {"text any": partial(times.strptime, lenient=True)},
}
SYNONYMS = {
    "len": "length",
    "substring": "substr",
    "ceiling": "ceil",
    "instr": "strpos",
    "str_split": "string_split",
    "datediff": "date_diff",
    "array_contains": "list_contains",
}


def rule_for(function: str, arguments: Sequence[Value]) -> Rule | None:
    for signature, rule in RULES.get(function, {}).items():
        wanted = signature.split()
        if signature == "..." or (
            len(wanted) == len(arguments)
            and all(
                w == "any" or a.kind in _KINDS.get(w, {w}) for w, a in zip(wanted, arguments, strict=True)
            )
        ):
            return rule
    return None
