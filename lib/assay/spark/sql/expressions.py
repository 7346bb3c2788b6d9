"""An expression, node by node. A node that is not named here is refused."""

from collections.abc import Sequence

from sqlglot import exp

from assay.core.sql_text import literal, quote
from assay.spark.sql import aggregates, calls, text_parsing
from assay.spark.sql.casts import cast, common_type, read, unified
from assay.spark.sql.parsing import only, shown, unlisted
from assay.spark.sql.scope import Scope, packed, plain
from assay.spark.sql.values import (
    HASHED,
    Refusal,
    Value,
    constant,
    element,
    fields,
    folded,
    kind,
    let,
    name,
    named,
    sort_key,
)

_OPERATORS: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.IntDiv: "//"}
_OPERATORS |= {exp.Mod: "%", exp.DPipe: "||", exp.Like: "like", exp.ILike: "ilike"}
_SIGNS: dict[type, str] = {exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_SIGNS |= {exp.NullSafeEQ: "IS NOT DISTINCT FROM", exp.NullSafeNEQ: "IS DISTINCT FROM"}


def translate(node: exp.Expr, scope: Scope) -> Value:
    def part(key: str = "this") -> Value:
        return translate(node.args[key], scope)

    match node:
        case exp.Paren():
            return part()
        case exp.Literal():
            return constant(literal(node.this) if node.is_string else node.this)
        case exp.Null() | exp.Boolean() | exp.ByteString() | exp.CurrentDate() | exp.CurrentTimestamp():
            return constant(node.sql("duckdb", comments=False))
        case exp.Interval():
            amount = part()
            unit = node.text("unit")
            # sqlglot reads '1.5 hours' and '1.5' HOUR alike, and DuckDB cuts only the second to one hour.
            if (
                node.this.is_string
                and "." in node.this.name
                and unit.upper() not in ("", "SECOND", "SECONDS")
            ):
                raise Refusal(f"{shown(node)}. Write CAST('{node.this.name} {unit.lower()}' AS INTERVAL)")
            sql = f"INTERVAL ({amount.stand_in}) {unit}" if unit else f"CAST({amount.stand_in} AS INTERVAL)"
            return folded(f"({sql})", [amount]) or Value("", named("INTERVAL"))
        case exp.Column() | exp.Identifier() | exp.Dot():
            return _named(node, scope)
        case exp.Bracket() if len(node.expressions) == 1:
            items, place = part(), translate(node.expressions[0], scope)
            if items.kind == "struct":
                return _field(items, place.known("the name of a field"))
            return calls.applied("list_extract", [items, place])
        case exp.Struct() if all(isinstance(entry, exp.PropertyEQ) for entry in node.expressions):
            parts = [(entry.name, translate(entry.expression, scope)) for entry in node.expressions]
            sql = "{" + ", ".join(f"{quote(key)}: {value.stand_in}" for key, value in parts) + "}"
            return folded(sql, [value for _, value in parts]) or packed(parts)
        case exp.Array():
            return _list([plain(translate(item, scope)) for item in node.expressions])
        case exp.Cast():
            return _cast(node, scope)
        case exp.Neg():
            return calls.applied("-", [part()])
        case exp.Not():
            return _logic("NOT {}", condition(node.this, scope), implies=_present(node.this, scope))
        case exp.And() | exp.Or():
            both = [condition(each, scope) for each in node.flatten()]
            if isinstance(node, exp.Or):
                return _logic(" OR ".join(["{}"] * len(both)), *both)
            implies = frozenset().union(*(each.implies for each in both))
            return _logic(" AND ".join(["{}"] * len(both)), *both, implies=implies)
        case exp.Is() if isinstance(node.expression, exp.Null | exp.Boolean):
            only(node, "this", "expression")
            tested = part() if isinstance(node.expression, exp.Null) else condition(node.this, scope)
            return _logic(f"{{}} IS {node.expression.sql(comments=False)}", tested)
        case exp.Between():
            only(node, "this", "low", "high")
            value, low, high = map(plain, unified([part(), part("low"), part("high")]))
            return _logic("{} AND {}", compared(">=", value, low, scope), compared("<=", value, high, scope))
        case exp.In():
            return _among(node, scope)
        case exp.Case():
            return _case(node, scope)
        case exp.If():
            return _case(exp.Case(ifs=[node.copy()], default=node.args["false"].copy()), scope)
        case exp.Extract():
            return calls.applied("date_part", [constant(literal(node.name)), part("expression")])
        case exp.Exists():
            return Value(f"(EXISTS ({scope.query(node.this, scope.inner()).sql}))", named("BOOLEAN"))
        case exp.Subquery() | exp.Select():
            rows = scope.query(node, scope.inner())
            return Value(f"({rows.sql})", rows.columns[0].type, caveat=rows.columns[0].caveat)
        case exp.Window():
            return aggregates.windowed(node, scope, translate)
        case _ if isinstance(node, exp.Filter) or aggregates.is_aggregate(node, scope):
            return aggregates.aggregated(node, scope, translate)
        case exp.Anonymous():
            return calls.called(node, scope, translate)
        case _ if type(node) in _OPERATORS:
            only(node, "this", "expression", "negate", "safe")
            result = calls.applied(_OPERATORS[type(node)], [part(), part("expression")])
            return _logic("NOT {}", result) if node.args.get("negate") else result
        case _ if type(node) in _SIGNS:
            _require_brackets(node)
            return compared(_SIGNS[type(node)], part(), part("expression"), scope)
    raise unlisted(node)


def _require_brackets(node: exp.Expr) -> None:
    """In `a = b IS NULL`, sqlglot and DuckDB disagree on what IS applies to."""
    right = node.expression.this if isinstance(node.expression, exp.Not) else node.expression
    if isinstance(right, exp.Is) or type(right) in _SIGNS:
        raise Refusal(f"{shown(node)}, which can be read in two ways. Put brackets around the inner test")


def condition(node: exp.Expr, scope: Scope) -> Value:
    return plain(cast(translate(node, scope), named("BOOLEAN")))


def _logic(template: str, *parts: Value, implies: frozenset[str] = frozenset()) -> Value:
    """For what both engines spell alike."""
    known = folded(f"({template.format(*(part.stand_in for part in parts))})", parts)
    return known or Value(f"({template.format(*(p.sql for p in parts))})", named("BOOLEAN"), implies=implies)


def _present(negated: exp.Expr, scope: Scope) -> frozenset[str]:
    is_null = isinstance(negated, exp.Is) and isinstance(negated.expression, exp.Null)
    is_column = is_null and isinstance(negated.this, exp.Column)
    return frozenset([translate(negated.this, scope).text] if is_column else [])


def _comparable(values: Sequence[Value], scope: Scope) -> None:
    if not (scope.statement.is_generated and all(value.caveat == HASHED for value in values)):
        for value in values:
            plain(value)


def compared(sign: str, left: Value, right: Value, scope: Scope) -> Value:
    is_order = sign in ("<", "<=", ">", ">=")
    _comparable([plain(left) if is_order else left, right], scope)
    both = unified([left, right])
    if is_order and both[0].kind in ("list", "struct"):
        both = [Value(sort_key(value.sql, value.type), value.type) for value in both]
    return _logic(f"{{}} {sign} {{}}", *both)


def _named(node: exp.Expr, scope: Scope) -> Value:
    after: list[str] = []
    while isinstance(node, exp.Dot):
        if not isinstance(node.expression, exp.Identifier):
            raise Refusal(f"{shown(node)}. Write f(x) in the place of x.f(), and name each field")
        node, after = node.this, [node.name, *after]
    path: Sequence[str] = after
    if isinstance(node, exp.Column | exp.Identifier):
        parts = [part.name for part in node.parts] if isinstance(node, exp.Column) else [node.name]
        value, path = scope.find([*parts, *after])
    else:
        value = translate(node, scope)
    for key in path:
        value = _field(value, key)
    return value


def _field(value: Value, key: str) -> Value:
    for own, type_ in fields(value.type) if value.kind == "struct" else []:
        if own.lower() == key.lower():
            return Value(f"({value.sql}.{name(own)})", type_)
    raise Refusal(f"the field {key} of {value.type}. Select it from a struct")


def _list(items: Sequence[Value]) -> Value:
    if known := folded(f"[{', '.join(item.stand_in for item in items)}]", items):
        return known
    same = unified(items)
    return Value(f"(array({', '.join(item.sql for item in same)}))", named(f"{same[0].type}[]"))


def _cast(node: exp.Cast, scope: Scope) -> Value:
    only(node, "this", "to", "safe", "requires_string")
    to, lenient, inner = named(node.to.sql("duckdb")), isinstance(node, exp.TryCast), node.this
    if to.id == "list" and isinstance(inner, exp.Cast) and inner.to.is_type("json"):
        text = translate(inner.this, scope)
        if text.kind == "varchar" and (item := text_parsing.JSON_ITEMS.get(kind(element(to)))):
            return cast(Value(f"({let(text.sql, text_parsing.json_items(item))})", named("VARCHAR[]")), to)
        if text.kind == "varchar" and str(to) == "VARCHAR[]":
            is_lenient = lenient and isinstance(inner, exp.TryCast)
            return Value(f"({let(text.sql, read(text_parsing.json_texts(), 'a list', is_lenient))})", to)
    value = translate(inner, scope)
    # A literal would be taken for whatever it is compared with, and a cast is not.
    typed = value.constant and folded(f"{'TRY_' * lenient}CAST({value.constant} AS {to})", [value])
    return typed or cast(value, to, lenient=lenient)


def _case(node: exp.Expr, scope: Scope) -> Value:
    subject = node.this and translate(node.this, scope)
    tests, results = [], []
    for branch in node.args["ifs"]:
        if subject:
            tests.append(compared("=", subject, translate(branch.this, scope), scope))
        else:
            tests.append(condition(branch.this, scope))
        results.append(translate(branch.args["true"], scope.knowing(tests[-1])))
    results.append(translate(node.args.get("default") or exp.Null(), scope))

    def spelled(tests: list[str], results: list[str]) -> str:
        branches = (f"WHEN {test} THEN {result}" for test, result in zip(tests, results, strict=False))
        return f"(CASE {' '.join(branches)} ELSE {results[-1]} END)"

    if known := folded(spelled([t.stand_in for t in tests], [r.stand_in for r in results]), tests + results):
        return known
    same = unified(results)
    sql = spelled([test.sql for test in tests], [result.sql for result in same])
    return Value(sql, same[0].type, caveat=max(result.caveat for result in results))


def _among(node: exp.Expr, scope: Scope) -> Value:
    only(node, "this", "expressions", "query")
    value = translate(node.this, scope)
    if not node.args.get("query"):
        same = list(map(plain, unified([value, *(translate(item, scope) for item in node.expressions)])))
        return _logic(f"{{}} IN ({', '.join(['{}'] * len(node.expressions))})", *same)
    rows = scope.query(node.args["query"], scope.inner())
    source, ((_, key), *_) = scope.statement.opened(rows)
    _comparable([value, key], scope)
    to = common_type([value, key])
    # Spark would take a struct for several columns.
    own, other = (f"array({v.sql})" if to.id == "struct" else v.sql for v in (cast(value, to), cast(key, to)))
    # Outside WHERE, Spark's IN never gives NULL, and its NOT IN sends the whole subquery to every worker.
    found = f"{own} IN (SELECT {other} FROM {source} WHERE {key.sql} IS NOT NULL)"
    has_null = f"(SELECT max({key.sql} IS NULL) FROM {source})"
    branches = [] if is_present(value, node.this, scope) else [
        f"WHEN {value.sql} IS NULL THEN if({has_null} IS NULL, false, NULL)"
    ]  # fmt: skip
    branches.append(f"WHEN {found} THEN true")
    branches += [] if rows.columns[0].is_present else [f"WHEN {has_null} THEN NULL"]
    return Value(f"(CASE {' '.join(branches)} ELSE false END)", named("BOOLEAN"))


def is_present(value: Value, node: exp.Expr, scope: Scope) -> bool:
    return isinstance(node, exp.Struct) or (not value.constant and value.text in scope.present)
