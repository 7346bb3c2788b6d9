"""A call of a macro or a scalar function."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlglot import exp

from assay.core.secrets import HIDDEN
from assay.spark.sql import functions, text_parsing
from assay.spark.sql.casts import cast, common_type, read, unified
from assay.spark.sql.parsing import only, parse, shown
from assay.spark.sql.scope import Scope, plain
from assay.spark.sql.values import (
    HASHED,
    SECRET,
    UNORDERED,
    Refusal,
    Value,
    constant,
    element,
    foldable,
    folded,
    let,
    named,
    spark_type,
    type_of,
)

Translate = Callable[[exp.Expr, Scope], Value]
_IN_ANY_ORDER = {"list_sort", "length", "list_contains", "contains", "list_count", "list_unique"}
_ADVICE = {
    "from_json": "Write CAST(CAST(text AS JSON) AS VARCHAR[])",
    "json_extract": "Write CAST(CAST(text AS JSON) AS VARCHAR[]), or use regexp_extract",
    "list_distinct": "Write without_repeats(items)",
    "random": "Choose rows by md5() of their key",
    "uuid": "Use md5() of the row's key",
}


def applied(function: str, arguments: Sequence[Value]) -> Value:
    """An operator or a function of the list, on its arguments."""
    given = [argument.stand_in for argument in arguments]
    is_operator = function in ("like", "ilike") or not function[0].isalpha()
    call = f"{function}({', '.join(given)})"
    if is_operator:
        call = f"({f' {function} '.join(given)})" if given[1:] else f"({function} {given[0]})"
    if (is_operator or function in foldable()) and (known := folded(call, arguments)):
        return known
    function = functions.SYNONYMS.get(function, function)
    rule = functions.rule_for(function, arguments)
    if is_operator and not rule and any(a.kind == "null" for a in arguments):
        return constant(f"CAST(NULL AS {type_of(call)})")
    if not rule:
        advice = _ADVICE.get(function, "Use the functions and types that docs/spark.md lists")
        raise Refusal(f"{function}({', '.join(str(a.type) for a in arguments)}). {advice}")
    passing = UNORDERED if function in _IN_ANY_ORDER else HASHED if function in tuple("+-*%") else ""
    caveats = {(argument if argument.caveat == passing else plain(argument)).caveat for argument in arguments}
    sql = rule.format(*(a.sql for a in arguments)) if isinstance(rule, str) else rule(*arguments)
    caveat = HASHED if HASHED in caveats or function == "hash" else ""
    return Value(f"(CAST({sql} AS {spark_type(type_of(call))}))", type_of(call), caveat=caveat)


def coalesced(values: Sequence[Value]) -> Value:
    if known := folded(f"coalesce({', '.join(value.stand_in for value in values)})", values):
        return known
    same = unified(values)
    caveat = max(value.caveat for value in values)
    return Value(f"(coalesce({', '.join(value.sql for value in same)}))", same[0].type, caveat=caveat)


def _nullif(value: Value, other: Value) -> Value:
    if known := folded(f"nullif({value.stand_in}, {other.stand_in})", [value, other]):
        return known
    both = common_type([plain(value), plain(other)])
    compared = cast(Value("§", value.type), both).sql if str(both) != str(value.type) else "§"
    return Value(f"({let(value.sql, f'if({compared} = {cast(other, both).sql}, NULL, §)')})", value.type)


def _variable(name: Value, scope: Scope) -> Value:
    found = scope.statement.variables.get(name.known("the name of a variable").lower())
    if found is None:
        raise Refusal(f"getvariable({name.constant}), which was never set. Pass it to open_layer")
    if isinstance(found, Refusal):
        raise found
    return found


def _macro(name: str, node: exp.Expr, scope: Scope, translate: Translate) -> Value:
    macro, *overloads = scope.statement.macros[name]
    refusal = Refusal(f"the macro {name}, which has types or overloads. Write a plain scalar macro")
    if overloads or not (written := macro.get("written")):
        raise refusal
    if HIDDEN in str(written):
        raise Refusal(SECRET)
    try:
        signature = expression_of(f"f{written['signature']}").this
    except Refusal:
        raise refusal from None
    if not all(isinstance(parameter, exp.Column | exp.PropertyEQ) for parameter in signature.expressions):
        raise refusal
    parameters = [parameter.lower() for parameter in macro["parameters"]]
    given = _by_parameter(signature, parameters) | _by_parameter(node, parameters)
    bound = {parameter: translate(given[parameter], scope) for parameter in parameters}
    return translate(expression_of(written["body"]), replace(scope, bound=bound))


def _by_parameter(call: exp.Expr, parameters: Sequence[str]) -> dict[str, exp.Expr]:
    by_name = {a.name.lower(): a.expression for a in call.expressions if isinstance(a, exp.PropertyEQ)}
    in_order = [argument for argument in call.expressions if not isinstance(argument, exp.PropertyEQ)]
    return dict(zip(parameters, in_order, strict=False)) | by_name


def expression_of(sql: str) -> exp.Expr:
    return parse(f"SELECT ({sql}\n)").expressions[0]


def _mapped(function: str, node: exp.Expr, scope: Scope, translate: Translate) -> Value:
    items, rule = translate(node.expressions[0], scope), node.expressions[1]
    only(rule, "this", "expressions", "colon")
    item, place = f"`item{scope.lambdas}`", f"`place{scope.lambdas}`"
    values = [Value(item, element(items.type)), Value(f"({place} + 1L)", named("BIGINT"))]
    own = {name.name.lower(): value for name, value in zip(rule.expressions, values, strict=False)}
    inner = replace(scope, bound={**scope.bound, **own}, lambdas=scope.lambdas + 1)
    body = plain(translate(rule.this, inner))
    head = f"({item}, {place})" if len(own) > 1 else item
    source = (plain(items) if len(own) > 1 else items).sql
    if function == "list_filter":
        kept = cast(body, named("BOOLEAN")).sql
        return Value(f"(filter({source}, {head} -> {kept}))", items.type, caveat=items.caveat)
    return Value(f"(transform({source}, {head} -> {body.sql}))", named(f"{body.type}[]"), caveat=items.caveat)


def _unnested(items: Value, scope: Scope) -> Value:
    if items.kind != "list" or scope.lambdas:
        raise Refusal("unnest of something other than a list. Name each field")
    name = scope.hoisted(scope.stages.unnested, items.sql)
    if len(scope.stages.unnested) > 1:
        raise Refusal("two different lists unnested in one SELECT. Unnest one list of structs")
    return Value(name, element(items.type))


def _in_utc(node: exp.Expr, scope: Scope, translate: Translate) -> Value | None:
    """`epoch_us(TRY_CAST(text AS TIMESTAMPTZ))`, the one use of a zone that needs no zone of the session."""
    inner = node.expressions[0]
    if not isinstance(inner, exp.Cast) or not inner.to.is_type("timestamptz"):
        return None
    text = translate(inner.this, scope)
    if text.kind != "varchar" or text.constant:
        return None
    sql = let(text.sql, read(text_parsing.utc(), "a time", isinstance(inner, exp.TryCast)))
    return applied("epoch_us", [Value(f"({sql})", named("TIMESTAMP"))])


def called(node: exp.Expr, scope: Scope, translate: Translate) -> Value:
    only(node, "this", "expressions")
    function = node.name.lower()
    if function in scope.statement.macros:
        return _macro(function, node, scope, translate)
    if function in ("list_transform", "list_filter"):
        return _mapped(function, node, scope, translate)
    if function == "epoch_us" and (in_utc := _in_utc(node, scope, translate)):
        return in_utc
    if function == "columns":
        raise Refusal(f"{shown(node)}. Name each column")
    arguments = [translate(argument, scope) for argument in node.expressions]
    match function, arguments:
        case ("coalesce" | "ifnull", _):
            return coalesced(arguments)
        case ("nullif", [value, other]):
            return _nullif(value, other)
        case ("getvariable", [name]):
            return _variable(name, scope)
        case ("unnest", [items]):
            return _unnested(items, scope)
    return applied(function, arguments)
