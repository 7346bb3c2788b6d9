"""Aggregates and window functions. Each becomes a column of an earlier stage of its SELECT."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlglot import exp

from assay.spark.sql.calls import Translate
from assay.spark.sql.casts import cast, varying
from assay.spark.sql.parsing import only, shown, unlisted
from assay.spark.sql.scope import Scope, plain
from assay.spark.sql.values import (
    HASHED,
    UNORDERED,
    Refusal,
    Value,
    fields,
    named,
    nulls_last,
    sort_key,
    spark_type,
    struct,
    type_of,
)

Key = tuple[Value, exp.Expr]  # a value, and the ORDER BY term that says its direction


@dataclass(frozen=True)
class AggregateCall:
    """`column` takes one of Spark's aggregates, and gives the name of its result."""

    column: Callable[[str], str]
    condition: str | None
    is_distinct: bool
    order: Sequence[Key]
    is_summed: bool  # DuckDB then divides that sum for a mean, which can change the last digit

    def of(self, function: str, *arguments: str) -> str:
        given = [f"CASE WHEN {self.condition} THEN {sql} END" if self.condition else sql for sql in arguments]
        return self.column(f"{function}({'DISTINCT ' * self.is_distinct}{', '.join(given)})")


def _sum(call: AggregateCall, value: Value) -> str:
    if value.kind not in ("int", "decimal", "double", "null"):
        raise Refusal(f"a sum or mean of {value.type}. Cast it to a number")
    wide = value.kind == "null" or value.type.id == "bigint"  # DuckDB's sum has 128 bits
    return call.of("sum", f"CAST({value.sql} AS DECIMAL(28, 0))" if wide else value.sql)


def _mean(call: AggregateCall, value: Value) -> str:
    """Spark's own would round a mean of decimals to four more places."""
    scale = 10 ** dict(fields(value.type))["scale"] if value.kind == "decimal" and not call.is_summed else 1
    total = _sum(call, value) + (f" * {scale}" if scale > 1 else "")
    return f"CAST({total} AS DOUBLE) / nullif({call.of('count', value.sql)} * {scale}D, 0)"


def _extreme(function: str) -> Callable[..., str]:
    def rule(call: AggregateCall, value: Value, most: Value | None = None) -> str:
        key = sort_key(value.sql, value.type)
        if most:
            keyed = f"CASE WHEN {call.condition} THEN {key} END" if call.condition else key
            return call.column(f"{function}_by({value.sql}, {keyed}, {most.known('a count')})")
        return call.of(function, key) if key == value.sql else call.of(f"{function}_by", value.sql, key)

    return rule


def _at_extreme(function: str) -> Callable[..., str]:
    def rule(call: AggregateCall, value: Value, by: Value) -> str:
        return call.of(function, value.sql, f"if({value.sql} IS NULL, NULL, {sort_key(by.sql, by.type)})")

    return rule


def _list(call: AggregateCall, value: Value) -> str:
    """Spark's own drops NULLs, and gives an empty list where DuckDB gives NULL."""
    directions = {bool(term.args.get("desc")) for _, term in call.order}
    if len(directions) > 1 or any(term.args.get("nulls_first") for _, term in call.order):
        raise Refusal("a list or string_agg in mixed directions, or NULLS FIRST. Sort a list of structs")
    is_descending = True in directions
    ranks = [
        struct([("present", f"{key.sql} IS NOT NULL"), ("key", sort_key(key.sql, key.type))])
        if is_descending
        else nulls_last(key.sql, key.type)
        for key, _ in call.order
    ]
    entry = struct([*((f"rank{n}", rank) for n, rank in enumerate(ranks)), ("item", value.sql)])
    entries = replace(call, is_distinct=False).of("collect_list", entry)
    items = f"array_distinct({entries})" if call.is_distinct else entries
    items = f"sort_array({items}, {not is_descending})" if ranks else items
    return f"if(size({entries}) = 0, NULL, {items}.item)"


def _string_agg(call: AggregateCall, value: Value, separator: Value | None = None) -> str:
    if not call.order:
        raise Refusal("string_agg in no stated order. Write string_agg(… ORDER BY …)")
    if separator:
        separator.known("a separator")
    items = f"array_compact({_list(call, cast(value, named('VARCHAR')))})"
    return f"if(size({items}) = 0, NULL, array_join({items}, {separator.sql if separator else repr(',')}))"


def _count(call: AggregateCall, value: Value | None = None) -> str:
    return call.of("count", value.sql if value else "1")


def _of_flags(function: str, form: str = "{}") -> Callable[[AggregateCall, Value], str]:
    return lambda call, value: call.of(function, form.format(cast(value, named("BOOLEAN")).sql))


RULES: dict[str, Callable[..., str]] = {
    "count": _count,
    "count_if": _of_flags("sum", "CAST({} AS INT)"),
    "sum": _sum,
    "avg": _mean,
    "min": _extreme("min"),
    "max": _extreme("max"),
    "arg_min": _at_extreme("min_by"),
    "arg_max": _at_extreme("max_by"),
    "bool_and": _of_flags("bool_and"),
    "bool_or": _of_flags("bool_or"),
    "list": _list,
    "string_agg": _string_agg,
}
RULES |= {"array_agg": _list, "min_by": RULES["arg_min"], "max_by": RULES["arg_max"]}
RANKS = ("row_number", "rank", "dense_rank")
NEIGHBOURS = ("lag", "lead", "first_value", "last_value")
ARBITRARY = ("first", "last", "any_value", "arbitrary", "mode")


def is_aggregate(node: exp.Expr, scope: Scope) -> bool:
    name = node.name.lower() if isinstance(node, exp.Anonymous) else ""
    return name in (*RULES, *ARBITRARY) and name not in scope.statement.macros


def ordering(keys: Sequence[Key]) -> str:
    """DuckDB puts NULL last in either direction."""
    return ", ".join(
        f"{sort_key(plain(value).sql, value.type)} {'DESC' if term.args.get('desc') else 'ASC'}"
        f" NULLS {'FIRST' if term.args.get('nulls_first') else 'LAST'}"
        for value, term in keys
    )


def _keys(order: exp.Expr | None, scope: Scope, translate: Translate) -> list[Key]:
    return [(plain(translate(term.this, scope)), term) for term in (order.expressions if order else [])]


def aggregated(node: exp.Expr, scope: Scope, translate: Translate, over: str | None = None) -> Value:
    own = scope if over else replace(scope, grouped=None, present=frozenset())
    condition = None
    if isinstance(node, exp.Filter):
        condition = cast(translate(node.expression.this, own), named("BOOLEAN")).sql
        node = node.this
    if not is_aggregate(node, scope):
        raise unlisted(node)
    function, given, order = node.name.lower(), list(node.expressions), None
    if function in ARBITRARY:
        raise Refusal(f"{function}(), which takes whichever row comes first. Use min, max or arg_max")
    if given and isinstance(given[-1], exp.Order):
        order, given[-1] = given[-1], given[-1].this
    is_distinct = bool(given) and isinstance(given[0], exp.Distinct)
    given = [*given[0].expressions, *given[1:]] if is_distinct else given
    if given and isinstance(given[-1], exp.Order):
        order, given[-1] = given[-1], given[-1].this
    values = [translate(argument, own) for argument in given if not isinstance(argument, exp.Star)]
    is_checksum = function == "sum" and values[0].caveat == HASHED and not is_distinct
    for value in [] if is_checksum else values:
        plain(value)

    def column(sql: str) -> str:
        return scope.hoisted(scope.stages.windows if over else scope.stages.aggregates, sql + (over or ""))

    calls = (node.parent_select or node).find_all(exp.Anonymous)
    is_summed = any(other.name.lower() == "sum" and other.expressions == given for other in calls)
    call = AggregateCall(column, condition, is_distinct, _keys(order, own, translate), is_summed and not over)
    if values[1:] and is_distinct and function != "string_agg":
        raise unlisted(node)
    type_ = type_of(f"{function}({', '.join(value.stand_in for value in values)})")
    caveat = HASHED if is_checksum else UNORDERED if RULES[function] is _list and not order else ""
    return Value(f"(CAST({RULES[function](call, *values)} AS {spark_type(type_)}))", type_, caveat=caveat)


def _frame(spec: exp.Expr, scope: Scope, translate: Translate) -> str:
    only(spec, "kind", "start", "start_side", "end", "end_side")
    kind, ends = spec.text("kind").upper(), []
    for end in ("start", "end"):
        bound = spec.args.get(end) or "CURRENT ROW"
        if isinstance(bound, exp.Expr):
            bound = kind == "ROWS" and str(int(translate(bound, scope).known("a frame")))
        if not bound or kind not in ("ROWS", "RANGE"):
            raise Refusal(f"the frame {shown(spec)}. Use ROWS, or a RANGE with no number in it")
        ends.append(f"{bound} {spec.text(f'{end}_side')}")
    return f" {kind} BETWEEN {ends[0]} AND {ends[1]}"


def windowed(node: exp.Expr, scope: Scope, translate: Translate) -> Value:
    only(node, "this", "partition_by", "order", "spec", "alias", "over")
    scope, parts, base = replace(scope, present=frozenset()), dict[str, Any](), node
    while base:
        parts = {key: part for key, part in base.args.items() if part} | parts
        base = scope.windows.get(base.alias.lower())  # type: ignore[assignment]
    keys = _keys(parts.get("order"), scope, translate)
    within = [scope.statement.as_key(translate(key, scope)).sql for key in parts.get("partition_by", [])]
    over = (f"PARTITION BY {', '.join(within)}" if within else "") + (
        f" ORDER BY {ordering(keys)}" * bool(keys)
    )
    frame = _frame(parts["spec"], scope, translate) if "spec" in parts else ""
    function = node.this.name.lower() if isinstance(node.this, exp.Anonymous) else ""
    if not keys and (function in RANKS + NEIGHBOURS or frame.startswith(" ROWS")):
        raise Refusal(f"{shown(node)}, which goes by the order of the files. Give the window an ORDER BY")
    if function not in RANKS + NEIGHBOURS:
        return aggregated(node.this, scope, translate, f" OVER ({over}{frame})")
    values = [plain(translate(argument, scope)) for argument in node.this.expressions]
    type_ = varying(values[0]).type if values else named("BIGINT")
    given = [value.sql for value in values[:1]] + [str(value.known("an offset")) for value in values[1:2]]
    given += [cast(value, type_).sql for value in values[2:]]
    sql = f"{function}({', '.join(given)}) OVER ({over}{frame if function.endswith('value') else ''})"
    return Value(f"(CAST({scope.hoisted(scope.stages.windows, sql)} AS {spark_type(type_)}))", type_)
