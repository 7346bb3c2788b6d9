"""A typed expression, and DuckDB as the authority on types and constants."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import duckdb

from assay.core import database
from assay.core.sql_text import quote, tokens

Type = Any  # DuckDB's own
INTEGERS = ("tinyint", "smallint", "integer", "bigint", "hugeint", "ubigint")
_TYPES = {
    **{name: name.upper() for name in ("boolean", "tinyint", "smallint", "bigint", "double", "date")},
    "integer": "INT",
    "hugeint": "DECIMAL(38, 0)",
    "ubigint": "DECIMAL(20, 0)",
    "varchar": "STRING",
    "timestamp": "TIMESTAMP_NTZ",
    "time": "BIGINT",  # microseconds since midnight
    "null": "INT",  # Spark's VOID cannot be stored or joined on
}
# What may make a value differ between the engines, or between two runs, unless it is used with care.
UNORDERED = "a list(…) in no stated order. Write list_sort(list(…)) or list(… ORDER BY …)"
HASHED = "hash(), which is another function on Spark. Use md5(), or keep it in a temporary table for a check"
SECRET = "a secret, which the record does not keep. Build this table with `assay run`"


class Refusal(Exception):
    """What cannot be translated faithfully, and then the form to use in its place."""


@cache
def _oracle() -> database.Connection:
    return database.open_connection()


@cache
def type_of(sql: str) -> Type:
    """Each `stand_in` becomes a column of its type. A NULL in its place would change some results."""
    types = {
        found[0]: bytes.fromhex(found[1]).decode()
        for token in tokens(sql)
        if (found := re.fullmatch(r"_column_((?:[0-9a-f]{2})+)", token.word))
    }
    columns = "".join(f", CAST(NULL AS {type_}) AS {column}" for column, type_ in types.items())
    try:
        return _oracle().sql(f"SELECT {sql} FROM (SELECT 1{columns})").types[0]
    except duckdb.Error as error:
        reason = str(error).splitlines()[0].partition("Error: ")[2].rstrip(".")
        raise Refusal(f"an expression without one clear type ({reason}). Cast its parts") from None


@cache
def named(name: str) -> Type:
    return type_of(f"CAST(NULL AS {name})")


@cache
def evaluated(sql: str) -> Any:
    return database.one(_oracle(), f"SELECT {sql}")[0]


@cache
def foldable() -> set[str]:
    """The functions whose result follows from their arguments, and the clock."""
    rows = _oracle().execute(
        "SELECT function_name FROM duckdb_functions() GROUP BY 1 HAVING bool_and("
        "function_type = 'scalar' AND stability = 'CONSISTENT' AND len(parameters) > 0)"
    )
    return {name for (name,) in rows.fetchall()} - {"hash", "current_setting"} | {"now", "today", "pi"}


def kind(type_: Type) -> str:
    """What rules go by: `int` is any whole number."""
    if type_.id in INTEGERS:
        return "int"
    return "json" if str(type_) == "JSON" else type_.id.strip('"')


def fields(type_: Type) -> list[tuple[str, Type]]:
    return list(type_.children)


def element(type_: Type) -> Type:
    return type_.children[0][1]


def kinds_in(type_: Type) -> set[str]:
    inner = [child for _, child in fields(type_)] if type_.id in ("list", "struct") else []
    return {kind(type_)}.union(*map(kinds_in, inner))


def name(text: str) -> str:
    if "§" in text or "${" in text:
        raise Refusal(f"the name {text!r}. Rename it without § and ${{")
    return "`" + text.replace("`", "``") + "`"


def string(text: str) -> str:
    """No character of it can end the literal, name a column or start one of Spark's `${…}` variables."""
    escaped = re.sub(r"[\x00-\x1f`${}§]", lambda found: f"\\u{ord(found[0]):04x}", text.replace("\\", "\\\\"))
    return "'" + escaped.replace("'", "\\'") + "'"


def spark_type(type_: Type) -> str:
    match type_.id.strip('"'):
        case "list":
            return f"ARRAY<{spark_type(element(type_))}>"
        case "struct" if all(key for key, _ in fields(type_)):
            return f"STRUCT<{', '.join(f'{name(key)}: {spark_type(t)}' for key, t in fields(type_))}>"
        case "decimal":
            return str(type_)
        case known if known in _TYPES:
            return _TYPES[known]
    raise Refusal(
        f"a value of the type {type_}. Use VARCHAR, BOOLEAN, a signed integer, DECIMAL, DOUBLE, DATE,"
        " TIMESTAMP, or lists and structs of those"
    )


@dataclass(frozen=True)
class Value:
    """`text` is Spark's SQL, of exactly the `spark_type`. A `constant` has DuckDB's SQL instead.

    Where a condition is true, the expressions in `implies` are not NULL.
    """

    text: str
    type: Type
    constant: str | None = None
    caveat: str = ""
    implies: frozenset[str] = frozenset()

    @property
    def sql(self) -> str:
        return _literal(self.constant, str(self.type)) if self.constant else self.text

    @property
    def kind(self) -> str:
        return kind(self.type)

    @property
    def stand_in(self) -> str:
        """What DuckDB is shown to tell a type. It is more lenient with a literal, so that stays one."""
        return self.constant or f"_column_{str(self.type).encode().hex()}"

    def known(self, what: str) -> Any:
        if not self.constant or (value := evaluated(self.constant)) is None:
            raise Refusal(f"{what} that is NULL or varies by row. Give a constant")
        return value


def constant(sql: str) -> Value:
    return Value("", type_of(sql), sql)


def folded(sql: str, parts: Iterable[Value]) -> Value | None:
    """DuckDB works out what depends on no row, unless that fails: it may be in a branch never taken."""
    if not all(part.constant for part in parts):
        return None
    try:
        evaluated(f"CAST({sql} AS VARCHAR)")
    except duckdb.Error:
        return None
    return constant(sql)


def _literal(sql: str, type_name: str) -> str:
    type_ = type_of(sql)
    target = spark_type(type_)
    text = evaluated(f"CAST({sql} AS VARCHAR)")
    if text is None:
        return f"CAST(NULL AS {target})"
    match kind(type_):
        case "varchar" | "json":
            return string(text)
        case "boolean":
            return text
        case "list":
            items = [constant(f"({sql})[{n + 1}]").sql for n in range(evaluated(f"len({sql})"))]
            return f"CAST(array({', '.join(items)}) AS {target})"
        case "struct":
            return struct([(key, constant(f"({sql}).{quote(key)}").sql) for key, _ in fields(type_)])
        case "time":
            return f"{evaluated(f'epoch_us({sql})')}L"
        case "date" | "timestamp" if not re.fullmatch(r"\d{4}-[-\d :.]+", text):
            raise Refusal(f"the {type_name} {text}. Keep to the years 1 to 9999")
    return f"CAST('{text}' AS {target})"


def struct(parts: Sequence[tuple[str, str]]) -> str:
    return f"named_struct({', '.join(f'{string(key)}, {sql}' for key, sql in parts)})"


def fresh(*within: str) -> str:
    """A name for a lambda's parameter that none of the expressions uses."""
    used = [int(number) for sql in within for number in re.findall(r"`v(\d+)`", sql)]
    return f"`v{max(used, default=0) + 1}`"


def let(sql: str, body: str) -> str:
    """`body` with `sql` for each `§`. What is costly is worked out once, in a lambda."""
    # Spark allows no subquery near a lambda.
    if body.count("§") < 2 or len(sql) < 60 or "(SELECT " in sql + body:
        return body.replace("§", sql)
    variable = fresh(sql, body)
    return f"transform(array({sql}), {variable} -> {body.replace('§', variable)})[0]"


def each(items: str, body: str, function: str = "transform") -> str:
    """`body` has `§` for the element."""
    variable = fresh(items, body)
    return f"{function}({items}, {variable} -> {body.replace('§', variable)})"


def unsure(what: str, value: str) -> str:
    """SQL that stops the run, for a value on which the engines might differ."""
    return (
        f"raise_error(concat({string(f'Spark may differ from DuckDB on {what}: ')}, CAST({value} AS STRING)))"
    )


def sort_key(sql: str, type_: Type) -> str:
    """Inside a list or struct, DuckDB sorts NULL last and Spark sorts it first."""
    if type_.id not in ("list", "struct"):
        return sql
    return f"if({sql} IS NULL, NULL, {_ranked(sql, type_)})"


def _ranked(sql: str, type_: Type) -> str:
    if type_.id == "list":
        item = fresh(sql)
        return f"transform({sql}, {item} -> {nulls_last(item, element(type_))})"
    if type_.id == "struct":
        return struct([(key, nulls_last(f"{sql}.{name(key)}", t)) for key, t in fields(type_)])
    return sql


def nulls_last(sql: str, type_: Type) -> str:
    return struct([("absent", f"{sql} IS NULL"), ("key", _ranked(sql, type_))])
